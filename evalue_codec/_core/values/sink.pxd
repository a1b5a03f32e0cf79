# The encoder's output: in the caller's scratch memory while it fits, then a bytes object that grows in place.

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.ref cimport PyObject, Py_XDECREF
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy

from .format cimport MAX_UVAR_SIZE, copy_short

cdef extern from "Python.h":
    ctypedef struct PyVarObject
    PyObject* new_bytes "PyBytes_FromStringAndSize"(const char* data, Py_ssize_t size) except NULL
    int resize_bytes "_PyBytes_Resize"(PyObject** bytes, Py_ssize_t size) except -1
    char* bytes_data "PyBytes_AS_STRING"(PyObject* bytes)
    void set_size "Py_SET_SIZE"(PyVarObject* bytes, Py_ssize_t size)

cdef extern from *:
    """
    /* Fresh memory costs a fault for each page, and one call commits them all for much less. */
    #ifdef __linux__
    #include <sys/mman.h>
    #define POPULATE_WRITE 23  /* Linux 5.14; an older one refuses it, which does no harm */
    static inline void commit_pages(char *data, size_t size) {
        unsigned char is_present = 1;
        char *last = (char *)((uintptr_t)(data + size - 4096) & -(uintptr_t)4096);
        char *first = (char *)((uintptr_t)data & -(uintptr_t)4096);
        if (mincore(last, 1, &is_present) == 0 && !(is_present & 1)) madvise(first, last - first, POPULATE_WRITE);
    }
    /* All of the allocation, so that it stays one mapping, which realloc can move with no copy. */
    static inline void prefer_huge_pages(char *data, size_t size) {
        char *first = (char *)((uintptr_t)data & -(uintptr_t)4096);
        madvise(first, data + size + 1 - first, MADV_HUGEPAGE);
    }
    #else
    #define commit_pages(data, size)
    #define prefer_huge_pages(data, size)
    #endif

    static size_t last_grown_size;  /* of the module that opens and closes sinks */
    """
    size_t last_grown_size
    void commit_pages(char* data, size_t size) noexcept
    void prefer_huge_pages(char* data, size_t size) noexcept

cdef enum:
    WORTH_HUGE_PAGES = 4 << 20  # as numpy has it
    MANY_PAGES = 128 << 10
    SPARE_ROOM = 8192
    LARGEST_REUSED = 32 << 20  # glibc maps anything larger afresh

cdef struct Sink:
    uint8_t* data
    size_t size
    size_t capacity  # up to which it can be filled with no call of `grow_sink`
    size_t allocated
    size_t expected  # values often repeat, and malloc reuses its pages only when asked for the same size
    PyObject* grown


cdef inline void open_sink(Sink* sink, uint8_t* scratch, size_t capacity) noexcept:
    sink.data = scratch
    sink.size = 0
    sink.capacity = capacity
    sink.allocated = capacity
    sink.grown = NULL
    sink.expected = 0
    if capacity and last_grown_size < LARGEST_REUSED:  # with no scratch memory, even a tiny value grows
        sink.expected = last_grown_size + last_grown_size // 32


cdef inline int grow_sink(Sink* sink, size_t count) except -1:
    if count > <size_t>PY_SSIZE_T_MAX // 4:
        raise MemoryError()
    cdef size_t needed = sink.size + count
    if needed > sink.allocated:
        allocate(sink, max(needed + SPARE_ROOM, 2 * sink.allocated, sink.expected))
    sink.capacity = min(needed + MANY_PAGES, sink.allocated)
    if sink.capacity - sink.size >= MANY_PAGES:
        commit_pages(<char*>sink.data + sink.size, sink.capacity - sink.size)
    return 0


cdef inline int allocate(Sink* sink, size_t size) except -1:
    if sink.grown == NULL:
        sink.grown = new_bytes(NULL, size)
        if sink.size >= MANY_PAGES:
            commit_pages(bytes_data(sink.grown), sink.size)
        memcpy(bytes_data(sink.grown), sink.data, sink.size)
    else:
        resize_bytes(&sink.grown, size)
    sink.data = <uint8_t*>bytes_data(sink.grown)
    sink.allocated = size
    if size >= WORTH_HUGE_PAGES:
        prefer_huge_pages(<char*>sink.data, size)
    return 0


cdef inline uint8_t* reserve(Sink* sink, size_t count) except NULL:
    """Room for up to `count` more bytes, which count only once the caller adds them to `size`."""
    if count > sink.capacity - sink.size:
        grow_sink(sink, count)
    return sink.data + sink.size


cdef inline uint8_t* extend(Sink* sink, size_t count) except NULL:
    """Add `count` bytes, which the caller then fills."""
    cdef uint8_t* start = reserve(sink, count)
    sink.size += count
    return start


cdef inline int put_byte(Sink* sink, uint8_t byte) except -1:
    extend(sink, 1)[0] = byte
    return 0


cdef inline int put_bytes(Sink* sink, const void* data, size_t count) except -1:
    copy_short(extend(sink, count), <const uint8_t*>data, count)
    return 0


cdef inline int put_uvar(Sink* sink, uint64_t number) except -1:
    cdef uint8_t* at = reserve(sink, MAX_UVAR_SIZE + 1)
    while number >= 0x80:
        at[0] = <uint8_t>(number | 0x80)
        number >>= 7
        at += 1
    at[0] = <uint8_t>number
    sink.size = at + 1 - sink.data
    return 0


cdef inline int put_count(Sink* sink, uint8_t tag, size_t count) except -1:
    put_byte(sink, tag)
    return put_uvar(sink, count)


cdef inline bytes contents(Sink* sink):
    if sink.grown == NULL:
        result = PyBytes_FromStringAndSize(NULL, sink.size)
        if sink.size >= MANY_PAGES:
            commit_pages(bytes_data(<PyObject*>result), sink.size)
        memcpy(bytes_data(<PyObject*>result), sink.data, sink.size)
        return result
    if sink.allocated - sink.size <= sink.size // 16:  # it is freed at the size that the next will ask for
        set_size(<PyVarObject*>sink.grown, sink.size)
        sink.data[sink.size] = 0
    else:
        resize_bytes(&sink.grown, sink.size)
    return <bytes>sink.grown


cdef inline void close_sink(Sink* sink) noexcept:
    global last_grown_size
    if sink.size >= MANY_PAGES and sink.grown != NULL:
        last_grown_size = sink.size
    Py_XDECREF(sink.grown)
