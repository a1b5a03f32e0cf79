# The C types of plans.pyx. plans.pyi says what each attribute means.

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t, uint64_t, uintptr_t

from .objects cimport class_attribute_of, items_of, length_of

cdef enum:  # the forms of a `Shortcut` beside the `EV_` names, and of a `Layout`
    ANY_NAME = 100
    MEMBERS
    COPY
    ATTRIBUTES
    ITEMS
    ENTRIES
    ARGUMENTS

cdef struct Pair:
    PyObject* key
    PyObject* value


@cython.final
cdef class ByIdentity:
    cdef Pair* pairs  # an open hash table, never more than a quarter full
    cdef size_t mask
    cdef list held  # the keys and values, which `pairs` only borrows
    cdef object abc_token
    cdef int resize(self, size_t size) except -1


cdef inline Pair* place_of(ByIdentity table, PyObject* key) noexcept:
    cdef size_t at = (<uint64_t><uintptr_t>key * 0x9E3779B97F4A7C15ULL) >> 40 & table.mask
    while table.pairs[at].key != key and table.pairs[at].key != NULL:
        at = (at + 1) & table.mask
    return &table.pairs[at]


cdef inline PyObject* look_up(ByIdentity table, PyObject* key) noexcept:
    """Return a borrowed reference, or NULL."""
    return place_of(table, key).value


@cython.final
cdef class Shortcut:
    cdef int form
    cdef readonly str name
    cdef bytes head  # the tag and the name of the Named, or nothing
    cdef readonly ByIdentity known
    cdef object function, unset
    cdef uint8_t code, width
    cdef tuple keys, attributes, tag, final_classes, class_attribute
    cdef bint in_dict, needs_all, is_of_users_class
    cdef Py_ssize_t* offsets  # of the slots: those of the fields, and then those that must be empty
    cdef Py_ssize_t field_slots, empty_slots
    cdef public tuple guides


cdef class Lowering:
    cdef readonly ByIdentity shortcuts
    cdef readonly Lowering inexact


@cython.final
cdef class Guide:
    cdef public object check, container
    cdef readonly bint takes_any
    cdef public bint takes_whole_floats
    cdef tuple exact_types
    cdef unsigned exact_tags  # a bit for the tag of each scalar among them
    cdef public dict choices
    cdef public Guide item, entry, attempt
    cdef public bytes key_tags
    cdef public Layout layout


@cython.final
cdef class Layout:
    cdef int form
    cdef readonly object kind
    cdef tuple keys, guides, keywords, class_attribute
    cdef bytes optional
    cdef object after, build, refuse
    cdef Py_ssize_t unused
    cdef bint runs_code, runs_python


cdef class Naming:
    cdef readonly bint rebuilds, reads_marks
    cdef dict guides, constants
    cdef public object torch_wrap


cdef bint fits(Guide guide, object value, int depth) except -1
cdef Py_ssize_t offset_of(object kind, object slot) except -1


cdef inline bint still_has(PyObject* kind, tuple attribute) noexcept:
    """Whether a class has the name and the value that a plan was made for, if the plan depends on any."""
    if attribute is None:
        return True
    cdef PyObject** pair = items_of(<PyObject*>attribute)
    return class_attribute_of(kind, pair[0]) == pair[1]


cdef inline bint is_exact(Guide guide, PyObject* value) noexcept:
    cdef Py_ssize_t index
    for index in range(length_of(<PyObject*>guide.exact_types)):
        if items_of(<PyObject*>guide.exact_types)[index] == <PyObject*>value.ob_type:
            return True
    return guide.takes_any
