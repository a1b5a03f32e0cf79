# Part of records.pyx: a look at one scalar of a record, with no object made. It lets a search pass over most
# records. Whatever is not plain, or is malformed, is UNKNOWN, and is left to the decoder.

cdef enum:  # as in `_frames/peeks.py`
    ABSENT, NUMBER, TEXT, UNKNOWN

cdef enum:
    DEEPEST = 64

cdef int64_t exact_in_a_double = <int64_t>1 << 53


cdef int peek(Value* value, tuple keys, double* number) except -1:
    """Say what the keys lead to. `number` gets a NUMBER, or the CRC of a TEXT."""
    cdef Cursor cursor = Cursor(value.data, 0, value.size, False)
    try:
        for key in keys:
            if take(&cursor, 1, "tag")[0] != DICT_STRING_KEY:
                return UNKNOWN
            if not find_entry(&cursor, <bytes?>key):
                return ABSENT
        return peek_scalar(&cursor, number)
    except DecodeError:
        return UNKNOWN


cdef inline bint find_entry(Cursor* cursor, bytes key) except -1:
    cdef uint64_t index, size, count = take_uvar(cursor, "count")
    cdef const uint8_t* found
    for index in range(count):
        size = take_uvar(cursor, "length")
        found = take(cursor, size, "text")
        if size == <uint64_t>len(key) and memcmp(found, PyBytes_AS_STRING(key), size) == 0:
            return True
        skip_value(cursor, 1)
    return False


cdef inline int peek_scalar(Cursor* cursor, double* number) except -1:
    cdef uint8_t tag = take(cursor, 1, "tag")[0]
    cdef int64_t whole
    cdef uint64_t size
    if tag == DOUBLE:
        number[0] = load_double(take(cursor, 8, "double"))
    elif tag == BOOL:
        number[0] = take(cursor, 1, "bool")[0]
    elif tag == INT:
        whole = load_int64(take(cursor, 8, "int"))
        number[0] = <double>whole
        return NUMBER if -exact_in_a_double <= whole <= exact_in_a_double else UNKNOWN
    elif tag == STRING:
        size = take_uvar(cursor, "length")
        number[0] = short_crc(take(cursor, size, "text"), size, 0)
        return TEXT
    else:
        return UNKNOWN
    return NUMBER


cdef int skip_value(Cursor* cursor, int depth) except -1:
    cdef uint8_t tag = take(cursor, 1, "tag")[0]
    if tag == INT or tag == DOUBLE or tag == BOOL:
        take(cursor, 1 if tag == BOOL else 8, "number")
    elif tag == TENSOR:
        skip_tensor(cursor)
    elif tag != NONE:
        skip_counted(cursor, tag, take_uvar(cursor, "count"), depth)
    return 0


cdef inline int skip_counted(Cursor* cursor, uint8_t tag, uint64_t count, int depth) except -1:
    """Go past the rest of a value that starts with a count."""
    cdef uint64_t index
    cdef size_t width = 1
    if tag == INT_LIST:
        width = int_list_width(take(cursor, 1, "dtype")[0])
    if depth > DEEPEST or width == 0 or (tag > NAMED and tag != BYTES_IN_BLOB):
        raise DecodeError("left to the decoder")
    if tag == BYTES_IN_BLOB:
        take_uvar(cursor, "blob")
    elif tag in (LIST, TUPLE, TENSOR_LIST, DICT_STRING_KEY, DICT_INT_KEY):
        for index in range(count):
            skip_item(cursor, tag, depth + 1)
    else:
        take_items(cursor, count, 8 if tag == DOUBLE_LIST else width, "items")
    return skip_value(cursor, depth + 1) if tag == NAMED else 0


cdef inline int skip_item(Cursor* cursor, uint8_t container, int depth) except -1:
    if container == DICT_STRING_KEY:
        take(cursor, take_uvar(cursor, "length"), "text")
    elif container == DICT_INT_KEY:
        take(cursor, 8, "key")
    return skip_tensor(cursor) if container == TENSOR_LIST else skip_value(cursor, depth)
