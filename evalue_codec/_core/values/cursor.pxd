# The decoder's input. `take` is the only function that hands out its bytes, and it checks the bounds.

from libc.stdint cimport uint8_t, uint64_t

from .format cimport MAX_UVAR_SIZE
from .objects cimport PyGC_Enable

cdef struct Cursor:
    const uint8_t* start
    size_t at
    size_t size
    bint collector_paused


cdef inline void resume_collector(Cursor* cursor) noexcept:
    """Call it before any Python code runs, so that no hook and no other thread finds the collector off."""
    if cursor.collector_paused:
        cursor.collector_paused = False
        PyGC_Enable()


cdef inline object faults(Cursor* cursor):
    """The module that words errors. That is Python code, so the decoder reaches it only through here."""
    resume_collector(cursor)
    from evalue_codec._format import faults as wording

    return wording


cdef inline size_t remaining(Cursor* cursor) noexcept:
    return cursor.size - cursor.at


cdef inline int fail_truncated(Cursor* cursor, const char* what, uint64_t count, size_t width) except -1:
    raise faults(cursor).truncated(cursor.at, what.decode("ascii"), <object>count * <object>width, remaining(cursor))


cdef inline int fail_uvar(Cursor* cursor, size_t offset, const char* what) except -1:
    raise faults(cursor).bad_uvar(offset, what.decode("ascii"))


cdef inline const uint8_t* take(Cursor* cursor, uint64_t count, const char* what) except NULL:
    if count > remaining(cursor):
        fail_truncated(cursor, what, count, 1)
    cursor.at += count
    return cursor.start + cursor.at - count


cdef inline const uint8_t* take_items(
    Cursor* cursor, uint64_t count, size_t width, const char* what
) except NULL:
    if count > remaining(cursor) // width:  # checked first, since the product could wrap
        fail_truncated(cursor, what, count, width)
    return take(cursor, count * width, what)


cdef inline uint64_t take_long_uvar(Cursor* cursor, uint8_t byte, const char* what) except? 0:
    cdef size_t offset = cursor.at - 1
    cdef uint64_t number = byte & 0x7F
    cdef int position
    for position in range(1, MAX_UVAR_SIZE):
        byte = take(cursor, 1, what)[0]
        number |= <uint64_t>(byte & 0x7F) << (7 * position)
        if byte == 0:
            break
        if byte < 0x80:
            return number
    return fail_uvar(cursor, offset, what)


cdef inline long long take_uvar(Cursor* cursor, const char* what) except -1:
    cdef uint8_t byte = take(cursor, 1, what)[0]
    return byte if byte < 0x80 else take_long_uvar(cursor, byte, what)
