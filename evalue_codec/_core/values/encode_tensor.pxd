cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t

from .sink cimport Sink

@cython.no_gc
@cython.final
cdef class BlobTable:
    cdef dict numbers  # by what tied tensors have in common; None until there is a blob
    cdef list sources  # dense native arrays, and `StoredTensor`s; and `bytes`, which share no blob
    cdef list sizes
    cdef size_t nbytes, most_bytes  # in all, and for a frame that is built whole
    cdef object compress  # gives the compressed form of a value's bytes, or None if that does not pay
    cdef size_t add(self, object identity, object source, size_t size) except? 0
    cdef int copy_to(self, size_t number, object identity, uint8_t* target) except -1
    cdef list stored_tensors(self)

cdef bint is_tensor(PyObject* value) except -1
cdef int write_tensor(Sink* sink, object tensor, object add_blob) except -1
cdef int write_bytes(Sink* sink, object data, object add_blob) except -1
