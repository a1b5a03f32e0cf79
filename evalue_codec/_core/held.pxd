# A stack of owned references.
#
# The encoder copies a container's items here before it writes them, so no callback or thread can
# change or free them meanwhile. The decoder collects items here, so a claimed count allocates nothing.
# After an error, one `release(held, 0)` frees whatever every level was holding.

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport PyObject, Py_XDECREF, Py_XINCREF
from libc.string cimport memcpy

cdef enum:
    HELD_IN_PLACE = 128

cdef struct Held:
    PyObject** items
    size_t size
    size_t capacity
    PyObject* in_place[HELD_IN_PLACE]


cdef inline void open_held(Held* held) noexcept:
    held.items = held.in_place
    held.size = 0
    held.capacity = HELD_IN_PLACE


cdef inline int grow_held(Held* held, size_t count) except -1:
    cdef size_t capacity = max(held.size + count, 2 * held.capacity)
    cdef PyObject** items = <PyObject**>PyMem_Malloc(capacity * sizeof(PyObject*))
    if items == NULL:
        raise MemoryError()
    memcpy(items, held.items, held.size * sizeof(PyObject*))
    if held.items != held.in_place:
        PyMem_Free(held.items)
    held.items = items
    held.capacity = capacity
    return 0


cdef inline int make_room(Held* held, size_t count) except -1:
    return grow_held(held, count) if count > held.capacity - held.size else 0


cdef inline void hold(Held* held, PyObject* item) noexcept:
    """Push a new reference to `item`, into room that was made for it."""
    Py_XINCREF(item)
    held.items[held.size] = item
    held.size += 1


cdef inline void release(Held* held, size_t size) noexcept:
    while held.size > size:
        held.size -= 1
        Py_XDECREF(held.items[held.size])


cdef inline void close_held(Held* held) noexcept:
    release(held, 0)
    if held.items != held.in_place:
        PyMem_Free(held.items)
