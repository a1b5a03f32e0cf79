# The decoder's input. `take` is the only function that hands out its bytes, and it checks the bounds.

from libc.stdint cimport uint8_t, uint64_t

from .format cimport MAX_UVAR_SIZE

cdef struct Cursor:
    const uint8_t* start
    size_t at
    size_t size


cdef inline size_t remaining(Cursor* cursor) noexcept:
    return cursor.size - cursor.at


cdef inline int fail_truncated(Cursor* cursor, const char* what, uint64_t count, size_t width) except -1:
    from evalue_codec._format.faults import truncated

    raise truncated(cursor.at, what.decode("ascii"), <object>count * <object>width, remaining(cursor))


cdef inline int fail_uvar(size_t offset, const char* what) except -1:
    from evalue_codec._format.faults import bad_uvar

    raise bad_uvar(offset, what.decode("ascii"))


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
    return fail_uvar(offset, what)


cdef inline long long take_uvar(Cursor* cursor, const char* what) except -1:
    cdef uint8_t byte = take(cursor, 1, what)[0]
    return byte if byte < 0x80 else take_long_uvar(cursor, byte, what)
