# The C types of objects.py.

cimport cython

from .base cimport Custom, Node, State
from .sequences cimport Field


cdef object new_object


cdef class SetAsList(Node):
    cdef readonly Node target


cdef class KeyRule:
    cdef readonly str expected
    cdef readonly frozenset known, written
    cpdef object require_fit(self, dict entries)
    cdef Py_ssize_t misfit(self, dict entries) except -1


cdef class Record(Node):
    cdef public list fields, may_be_sets
    cdef public KeyRule keys
    @cython.locals(field=Field)
    cdef object with_its_sets(self, object instance, dict given)
    cdef public object kind, build, rebuild, after, is_plain, keywords, keeps_instances
    @cython.locals(field=Field)
    cdef object of_dict(self, dict entries, State state)
    cdef object of_other(self, object value, State state)
    @cython.locals(field=Field)
    cdef dict values_of(self, dict entries, State state)


cdef class Model(Custom):
    cdef public object outline, validate, reword, is_compiled, class_attribute, fields_for_core, key
    cdef public object current_keys
    cdef KeyRule keys
    @cython.locals(keys=KeyRule)
    cdef Py_ssize_t misfit(self, object value) except -1


cdef class Outline(Node):
    cdef readonly list fields
    cdef KeyRule keys
    @cython.locals(field=Field)
    cdef object built(self, object value, State state)


cdef class Lenient(Node):
    cdef readonly Node target
    cdef bint guards_keys
