from cpython.ref cimport PyObject

from .cursor cimport Cursor

cdef struct TensorHooks:
    PyObject* wrap  # None inside a literal name
    PyObject* get_blob
    PyObject* viewed  # the memoryview that arrays may share, or None
    bint literal

cdef object read_tensor(Cursor* cursor, TensorHooks* hooks)
