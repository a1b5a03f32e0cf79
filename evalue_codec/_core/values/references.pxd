# A stack of owned references.
#
# The encoder copies a container's items here before it writes them, so no callback or thread can
# change or free them meanwhile. The decoder collects items here, so a claimed count allocates nothing.
# After an error, one `release(stack, 0)` frees whatever every level was holding.

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport PyObject, Py_XDECREF, Py_XINCREF
from libc.string cimport memcpy

cdef enum:
    REFERENCES_IN_PLACE = 128

cdef struct References:
    PyObject** items
    size_t size
    size_t capacity
    PyObject* in_place[REFERENCES_IN_PLACE]


cdef inline void open_references(References* stack) noexcept:
    stack.items = stack.in_place
    stack.size = 0
    stack.capacity = REFERENCES_IN_PLACE


cdef inline int grow_references(References* stack, size_t count) except -1:
    cdef size_t capacity = max(stack.size + count, 2 * stack.capacity)
    cdef PyObject** items = <PyObject**>PyMem_Malloc(capacity * sizeof(PyObject*))
    if items == NULL:
        raise MemoryError()
    memcpy(items, stack.items, stack.size * sizeof(PyObject*))
    if stack.items != stack.in_place:
        PyMem_Free(stack.items)
    stack.items = items
    stack.capacity = capacity
    return 0


cdef inline int make_room(References* stack, size_t count) except -1:
    return grow_references(stack, count) if count > stack.capacity - stack.size else 0


cdef inline void hold(References* stack, PyObject* item) noexcept:
    """Push a new reference to `item`, into room that was made for it."""
    Py_XINCREF(item)
    stack.items[stack.size] = item
    stack.size += 1


cdef inline void release(References* stack, size_t size) noexcept:
    while stack.size > size:
        stack.size -= 1
        Py_XDECREF(stack.items[stack.size])


cdef inline void close_references(References* stack) noexcept:
    release(stack, 0)
    if stack.items != stack.in_place:
        PyMem_Free(stack.items)
