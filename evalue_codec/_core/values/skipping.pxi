# Part of peeking.pyx: goes past a value, and checks no more than it takes to find its end.


cdef inline int skip_value(Cursor* cursor, int depth) except -1:
    cdef uint8_t tag = take(cursor, 1, "tag")[0]
    if tag == INT or tag == DOUBLE or tag == BOOL:
        take(cursor, 1 if tag == BOOL else 8, "number")
    elif tag == STRING:
        take_text(cursor)
    elif tag == TENSOR:
        skip_tensor(cursor)
    elif tag != NONE:
        skip_counted(cursor, tag, take_uvar(cursor, "count"), depth)
    return 0


cdef int skip_counted(Cursor* cursor, uint8_t tag, uint64_t count, int depth) except -1:
    """Go past the rest of a value that starts with a count."""
    cdef uint64_t index
    cdef size_t width = take_width(cursor, tag)
    if depth > MAX_DEPTH or width == 0 or (tag > NAMED and tag != BYTES_IN_BLOB):
        raise DecodeError("left to the decoder")
    if tag == BYTES_IN_BLOB:
        take_uvar(cursor, "blob")
    elif tag in (LIST, TUPLE, TENSOR_LIST, DICT_STRING_KEY, DICT_INT_KEY):
        for index in range(count):
            skip_item(cursor, tag, depth + 1)
    else:
        take_items(cursor, count, width, "items")
    return skip_value(cursor, depth + 1) if tag == NAMED else 0


cdef inline int skip_item(Cursor* cursor, uint8_t container, int depth) except -1:
    if container == DICT_STRING_KEY:
        take_text(cursor)
    elif container == DICT_INT_KEY:
        take(cursor, 8, "key")
    return skip_tensor(cursor) if container == TENSOR_LIST else skip_value(cursor, depth)
