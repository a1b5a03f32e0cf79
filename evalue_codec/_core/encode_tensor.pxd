from cpython.ref cimport PyObject

from .sink cimport Sink

cdef bint is_tensor(PyObject* value) except -1
cdef int write_tensor(Sink* sink, object tensor, object add_blob) except -1
