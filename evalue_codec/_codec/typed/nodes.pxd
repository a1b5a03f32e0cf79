# The C types of nodes.py.

cimport cython

cdef object new_object


cdef class State:
    cdef object dims, tried


cdef class Node:
    cdef readonly str expected
    cdef readonly object exact, native
    cdef object check(self, object value, State state)
    cdef object built(self, object value, State state)
    cdef Py_ssize_t misfit(self, object value) except -1
    cdef object mismatch(self, object value)


cdef class Check:
    cdef readonly Node node


cdef class Custom(Node):
    cdef object convert


cdef class Items(Node):
    cdef readonly Node item
    cdef object opened
    @cython.locals(index=Py_ssize_t, result=list)
    cdef list each(self, list items, State state)


cdef class Entries(Node):
    cdef readonly Node key, item
    cdef object opened


cdef class Field:
    cdef readonly object key, default
    cdef readonly Node node


cdef class Row(Node):
    cdef readonly list fields
    cdef object kind
    @cython.locals(field=Field)
    cdef object check(self, object value, State state)


cdef class VariadicRow(Node):
    cdef readonly list nodes
    cdef readonly Py_ssize_t repeated


cdef class SetAsList(Node):
    cdef readonly Node target


cdef class KeyRule:
    cdef readonly str expected
    cdef readonly frozenset known, written
    cpdef object require_fit(self, dict entries)
    cdef Py_ssize_t misfit(self, dict entries) except -1


cdef class Model(Custom):
    cdef KeyRule keys


cdef class Outline(Node):
    cdef readonly list fields
    cdef KeyRule keys
    @cython.locals(field=Field)
    cdef object built(self, object value, State state)


cdef class Record(Node):
    cdef public list fields, may_be_sets
    cdef public KeyRule keys
    @cython.locals(field=Field)
    cdef object with_its_sets(self, object instance, dict given)
    cdef public object kind, build, rebuild, after, is_plain
    @cython.locals(field=Field)
    cdef object of_dict(self, dict entries, State state)
    cdef object of_other(self, object value, State state)
    @cython.locals(field=Field)
    cdef dict values_of(self, dict entries, State state)


cdef class Union(Node):
    cdef readonly set exacts
    cdef readonly list options
    @cython.locals(option=Node)
    cdef object check(self, object value, State state)
    @cython.locals(option=Node)
    cdef object first_fit(self, list options, object value, State state)


cdef class Recursion(Node):
    cdef public Node target


cdef class Lenient(Node):
    cdef readonly Node target
    cdef bint guards_keys


cdef class Tensor(Node):
    cdef object convert, accepts, last_dtype
    cdef bint shares_memory
    cdef readonly list dims
    cdef Py_ssize_t variadic
    @cython.locals(axis=Py_ssize_t, end=Py_ssize_t)
    cdef bint has_shape(self, tuple shape, dict sizes) except -1
    cdef object wrong_shape(self, object tensor, list bound)


cdef object checked(Node node, object value, State state)
cdef object checked_at(object step, Node node, object value, State state)
cdef object field_value(Field field, object item, State state)
cdef object remembered(Node node, object value, State state)
cdef object made(Node node, object make, object parts)
