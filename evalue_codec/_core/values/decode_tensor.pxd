cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t

from .cursor cimport Cursor

cdef struct TensorHooks:
    PyObject* wrap  # None inside a literal name
    PyObject* get_blob  # a function, `Blobs`, or None outside a frame
    PyObject* viewed  # the memoryview that arrays may share, or None
    bint literal
    bint wraps  # outside literal names

cdef struct Blob:
    const uint8_t* data
    size_t size
    size_t first_use  # where in the value the first tensor that refers to it starts; 0 for Bytes

cdef class Blobs:
    cdef Blob* blobs
    cdef size_t count, used
    cdef list tensors  # two places for each blob; see `read_blob`
    cdef object viewed  # as in `TensorHooks`

cdef class DirectWrap:
    cdef object copy_of(self, const uint8_t* data, size_t size, uint8_t code, int rank, cnp.npy_intp* dims)

cdef Blobs new_blobs(size_t count)
cdef object read_tensor(Cursor* cursor, TensorHooks* hooks)
cdef int skip_tensor(Cursor* cursor) except -1
cdef object read_bytes_in_blob(Cursor* cursor, TensorHooks* hooks)
