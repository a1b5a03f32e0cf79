# The C types of shapes.py.

cimport cython

from .base cimport Node, State


cdef class Tensor(Node):
    cdef object convert, last_dtype
    cdef readonly object accepts
    cdef bint shares_memory
    cdef readonly list dims
    cdef Py_ssize_t variadic
    @cython.locals(axis=Py_ssize_t, end=Py_ssize_t)
    cdef bint has_shape(self, tuple shape, dict sizes) except -1
    cdef object wrong_shape(self, object tensor, list bound)
