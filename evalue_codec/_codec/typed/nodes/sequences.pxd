# The C types of sequences.py.

cimport cython

from .base cimport Node, State


cdef class Items(Node):
    cdef readonly Node item
    cdef object opened
    @cython.locals(index=Py_ssize_t, result=list)
    cdef list each(self, list items, State state)


cdef class Entries(Node):
    cdef readonly Node key, item
    cdef object opened


@cython.final
cdef class Field:
    cdef readonly object key, default
    cdef readonly Node node
    cpdef object value_of(self, object item, State state)


cdef class Row(Node):
    cdef readonly list fields
    cdef readonly object kind
    @cython.locals(field=Field)
    cdef object check(self, object value, State state)


cdef class VariadicRow(Node):
    cdef readonly list nodes
    cdef readonly Py_ssize_t repeated
    @cython.locals(node=Node)
    cdef object check(self, object value, State state)
