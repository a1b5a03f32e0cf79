# Text, read. Records repeat their keys, and a cached one needs neither allocating nor hashing.

from cpython.ref cimport PyObject, Py_XDECREF, Py_XINCREF
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcmp

from .cursor cimport Cursor, faults, take, take_uvar
from .format cimport copy_short, load_int64, load_uint32
from .objects cimport ascii_data, is_ascii, new_text

cdef enum:
    KEY_CACHE_BITS = 12
    LONGEST_CACHED_KEY = 64

cdef extern from *:
    const uint64_t HIGH_BITS "0x8080808080808080ULL"

cdef struct Ends:  # of some text. Up to 16 bytes, they and its size are all of it
    uint64_t first
    uint64_t last

cdef struct CachedKey:
    Ends ends
    size_t size
    PyObject* key

cdef struct KeyCache:
    CachedKey slots[1 << KEY_CACHE_BITS]


cdef inline str read_text(Cursor* cursor):
    cdef uint64_t size = take_uvar(cursor, "length")
    return as_text(cursor, take(cursor, size, "text"), size)


cdef inline str read_key(Cursor* cursor, KeyCache* cache):
    cdef uint64_t size = take_uvar(cursor, "length")
    cdef const uint8_t* data = take(cursor, size, "text")
    if not 0 < size <= LONGEST_CACHED_KEY:
        return as_text(cursor, data, size)
    cdef Ends ends = ends_of(data, size)
    cdef uint64_t mixed = (ends.first + 31 * ends.last + size) * 0x9E3779B97F4A7C15ULL
    cdef CachedKey* slot = &cache.slots[mixed >> (64 - KEY_CACHE_BITS)]
    if slot.size == size and slot.ends.first == ends.first and slot.ends.last == ends.last:
        if size <= 16 or memcmp(ascii_data(slot.key), data, size) == 0:
            return <str>slot.key
    key = as_text(cursor, data, size)
    if is_ascii(<PyObject*>key):
        Py_XINCREF(<PyObject*>key)
        Py_XDECREF(slot.key)
        # From the key, not the input: another thread could have changed that, and the cache outlives it.
        slot.ends = ends_of(ascii_data(<PyObject*>key), size)
        slot.size = size
        slot.key = <PyObject*>key
    return key


cdef inline Ends ends_of(const uint8_t* data, size_t size) noexcept:
    if size >= 8:
        return Ends(load_int64(data), load_int64(data + size - 8))
    if size >= 4:
        return Ends(load_uint32(data), load_uint32(data + size - 4))
    return Ends(data[0] | data[size // 2] << 8, data[size - 1])


cdef inline str as_text(Cursor* cursor, const uint8_t* data, size_t size):
    if size < 2 or not all_ascii(data, size):  # CPython shares the shortest strings
        return as_utf8(cursor, data, size)
    text = new_text(size, 127)
    copy_short(ascii_data(<PyObject*>text), data, size)
    return text


cdef inline bint all_ascii(const uint8_t* data, size_t size) noexcept:
    cdef Ends ends = ends_of(data, size)
    cdef uint64_t bits = ends.first | ends.last
    cdef size_t at = 8
    while at + 8 < size and not bits & HIGH_BITS:
        bits |= <uint64_t>load_int64(data + at)
        at += 8
    return not bits & HIGH_BITS


cdef inline str as_utf8(Cursor* cursor, const uint8_t* data, size_t size):
    try:
        return PyUnicode_DecodeUTF8(<const char*>data, size, NULL)
    except UnicodeDecodeError:
        raise faults(cursor).bad_text(data - cursor.start) from None
