# The C types of choices.py.

cimport cython

from .base cimport Node, State


cdef class Union(Node):
    cdef readonly set exacts
    cdef readonly list options
    @cython.locals(option=Node)
    cdef object check(self, object value, State state)
    @cython.locals(option=Node)
    cdef object first_fit(self, list options, object value, State state)


cdef class Recursion(Node):
    cdef public Node target
