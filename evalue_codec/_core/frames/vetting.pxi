# Part of records.pyx: finds the most usual values valid, with no object made. It never finds one invalid: for
# whatever is not plain, or is malformed, it only says False, and the decoder is the judge.

cdef enum:
    MOST_VETTED_KEYS = 32  # each is compared with all before it

cdef struct Key:
    const uint8_t* data
    size_t size


cdef bint is_plainly_valid(Value* value, int max_depth) except -1:
    cdef Cursor cursor = Cursor(value.data, 0, value.size, False)
    if value.has_blobs:
        return False
    try:
        return vet_value(&cursor, max_depth) and cursor.at == cursor.size
    except DecodeError:
        return False


cdef bint vet_value(Cursor* cursor, int levels_left) except -1:
    cdef uint8_t tag = take(cursor, 1, "tag")[0]
    if tag == INT or tag == DOUBLE:
        return take(cursor, 8, "number") != NULL
    if tag == STRING:
        return vet_text(cursor).data != NULL
    if tag == BOOL:
        return take(cursor, 1, "bool")[0] <= 1
    if tag == TENSOR:
        return vet_tensor(cursor)
    if tag == INT_LIST or tag == DOUBLE_LIST or tag == BYTES:
        return skip_counted(cursor, tag, take_uvar(cursor, "count"), 0) == 0
    if tag == DICT_STRING_KEY:
        return levels_left > 0 and vet_entries(cursor, levels_left - 1)
    if tag == LIST or tag == TUPLE:
        return levels_left > 0 and vet_items(cursor, levels_left - 1)
    return tag == NONE


cdef inline bint vet_items(Cursor* cursor, int levels_left) except -1:
    cdef uint64_t index, count = take_uvar(cursor, "count")
    for index in range(count):
        if not vet_value(cursor, levels_left):
            return False
    return True


cdef inline bint vet_entries(Cursor* cursor, int levels_left) except -1:
    cdef Key keys[MOST_VETTED_KEYS]
    cdef uint64_t index, earlier, count = take_uvar(cursor, "count")
    if count > MOST_VETTED_KEYS:
        return False
    for index in range(count):
        keys[index] = vet_text(cursor)
        if keys[index].data == NULL or not vet_value(cursor, levels_left):
            return False
        for earlier in range(index):
            if keys[earlier].size == keys[index].size and not memcmp(keys[earlier].data, keys[index].data, keys[index].size):
                return False
    return True


cdef inline Key vet_text(Cursor* cursor) except *:
    """Its `data` is NULL unless it is ASCII."""
    cdef size_t size = take_uvar(cursor, "length")
    cdef const uint8_t* data = take(cursor, size, "text")
    if size and not all_ascii(data, size):
        data = NULL
    return Key(data, size)


cdef inline bint vet_tensor(Cursor* cursor) except -1:
    if cursor.size - cursor.at < 2 or cursor.start[cursor.at + 1] & IN_BLOB:
        return False
    return skip_tensor(cursor) == 0
