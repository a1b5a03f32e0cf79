# Part of vetting.pyx: the usual forms of the names in spec/names.md. Each function starts after the name.


cdef bint vet_named(Cursor* cursor, Room room) except -1:
    cdef Text name = take_text(cursor)
    if is_users_name(name):
        return is_utf8(name) and vet_value(cursor, room)
    cdef int known = known_name(name.data, name.size)
    cdef size_t size = scan_known(known, rest_of(cursor), remaining(cursor))
    if room.levels < DEEPEST_FORM - 1:  # so that no form below need count its Tuple or its attributes
        return False
    if size:
        return take(cursor, size, "value") != NULL
    if known == EV_SCALAR:
        return pass_byte(cursor, TENSOR) and rank_ahead(cursor) == 0 and vet_tensor(cursor)
    if known == EV_COMPLEX:
        return pass_byte(cursor, DOUBLE_LIST) and pass_byte(cursor, 2) and take(cursor, 16, "items") != NULL
    if known == EV_TENSOR:
        return vet_marked_tensor(cursor, room)
    if is_literal(name, "ev.container"):
        return vet_marked_container(cursor, room)
    if known == EV_BIGINT:
        return pass_byte(cursor, BYTES) and vet_bigint(cursor)
    if is_literal(name, "ev.strings"):
        return vet_strings(cursor) != NONE
    return vet_pairs(cursor, room, True) if is_literal(name, "ev.map") else vet_kept_name(cursor, name, room)


cdef bint vet_kept_name(Cursor* cursor, Text name, Room room) except -1:
    """Take the names that are a `Named` in the stored form."""
    if is_literal(name, "ev.set") or is_literal(name, "ev.frozenset"):
        return vet_set(cursor, room)
    if is_literal(name, "ev.path"):
        return vet_path(cursor)
    if is_literal(name, "ev.datetime64") or is_literal(name, "ev.timedelta64"):
        return vet_numpy_time(cursor)
    if is_dict_name(name):
        return comes_next(cursor, DICT_STRING_KEY) and vet_value(cursor, room)
    if is_literal(name, "ev.deque"):
        return vet_deque(cursor, room)
    if is_literal(name, "ev.range"):
        return vet_range(cursor)
    if is_literal(name, "ev.slice"):
        return vet_slice(cursor, inside(room))
    if is_literal(name, "ev.dict"):
        return vet_pairs(cursor, room, False)
    return pass_byte(cursor, STRING) and is_constant(name, take_text(cursor))


cdef bint is_constant(Text name, Text text) except -1:
    """Say whether a text is one of the usual dtypes or devices under that name."""
    if is_literal(name, "ev.device"):
        return is_literal(text, "cpu") or is_literal(text, "cuda") or (
            text.size == 6 and starts_with(text.data, text.size, "cuda:") and is_digit(text.data[5])
        )
    if not (is_literal(name, "ev.dtype") or is_literal(name, "ev.scalar_type") or is_literal(name, "ev.torch_dtype")):
        return False
    return PyBytes_FromStringAndSize(<const char*>text.data, text.size) in dtype_names


cdef inline int rank_ahead(Cursor* cursor) noexcept:
    """Return the rank of the tensor whose tag has just been passed, or -1."""
    return rest_of(cursor)[2] if remaining(cursor) > 2 else -1


cdef inline bint vet_bigint(Cursor* cursor) except -1:
    cdef Text number = take_text(cursor)
    return is_bigint(number.data, number.size)


cdef bint vet_set(Cursor* cursor, Room room) except -1:
    """Take items in ascending order of their bytes, as writers put them. So they are distinct."""
    cdef uint8_t tag = take(cursor, 1, "tag")[0]
    if not (tag == LIST or tag == INT_LIST):
        return False
    cdef uint64_t index, count = take_uvar(cursor, "count")
    cdef size_t width = take_width(cursor, tag)
    cdef Text item, before = Text(NULL, 0)
    if count > room.keys or width == 0:
        return False
    for index in range(count):
        item.data = rest_of(cursor)
        if not (take(cursor, width, "items") != NULL if tag == INT_LIST else vet_member(cursor, inside(room))):
            return False
        item.size = rest_of(cursor) - item.data
        if index and memcmp(before.data, item.data, min(before.size, item.size)) >= 0:
            return False
        before = item
    return True


cdef inline bint vet_member(Cursor* cursor, Room room) except -1:
    """Take only what equals no item with other bytes. So 1.0, True and a decimal are left to the decoder."""
    cdef Cursor ahead = cursor[0]
    cdef uint8_t tag = take(&ahead, 1, "tag")[0]
    if tag != NAMED:
        return (tag == STRING or tag == INT or tag == BYTES or tag == NONE) and vet_value(cursor, room)
    cdef Text name = take_text(&ahead)
    cdef int known = known_name(name.data, name.size)
    return (known == EV_UUID or known == EV_DATE or is_users_name(name)) and vet_value(cursor, room)


cdef bint vet_pairs(Cursor* cursor, Room room, bint is_map) except -1:
    """Take the entries of an `ev.map` or an `ev.dict`, if their keys are few and have distinct bytes."""
    cdef Text keys[MOST_KEYS]
    if not pass_byte(cursor, LIST):
        return False
    cdef uint64_t index, count = take_uvar(cursor, "count")
    if count > min(room.keys, <uint64_t>MOST_KEYS):
        return False
    for index in range(count):
        if not pass_pair(cursor) or (is_map and comes_next(cursor, NAMED)):
            return False
        keys[index].data = rest_of(cursor)
        if not vet_key(cursor, inside(inside(room))):
            return False
        keys[index].size = rest_of(cursor) - keys[index].data
        if is_repeated(keys, index) or not vet_value(cursor, inside(inside(room))):
            return False
    return True


cdef inline bint vet_key(Cursor* cursor, Room room) except -1:
    """Take what `vet_member` takes, or a flat Tuple of that with no name."""
    if not pass_byte(cursor, TUPLE):
        return vet_member(cursor, room)
    cdef uint64_t index, count = take_uvar(cursor, "count")
    for index in range(count):
        if comes_next(cursor, NAMED) or not vet_member(cursor, room):
            return False
    return room.levels > 0


cdef int vet_strings(Cursor* cursor) except -1:
    """Take an `ev.strings` of rank 1 that is not empty. Return the tag of its items, or NONE."""
    if not (pass_pair(cursor) and pass_byte(cursor, INT_LIST) and pass_byte(cursor, 1)):
        return NONE
    cdef bint is_short = pass_byte(cursor, UINT8)
    if not (is_short or pass_byte(cursor, UINT16)):
        return NONE
    cdef int64_t index, count = take(cursor, 1, "dim")[0] if is_short else load_uint16(take(cursor, 2, "dim"))
    if not (count and pass_byte(cursor, LIST) and take_uvar(cursor, "count") == count):
        return NONE
    cdef uint8_t tag = STRING if comes_next(cursor, STRING) else BYTES
    cdef Text item
    for index in range(count):
        if not pass_byte(cursor, tag):
            return NONE
        item = take_text(cursor)
        if tag == STRING and not is_utf8(item):
            return NONE
    return tag


cdef bint vet_marked_tensor(Cursor* cursor, Room room) except -1:
    if not pass_pair(cursor):
        return False
    if pass_literal(cursor, EV_STRINGS_NAME):
        return room.levels >= 4 and vet_strings(cursor) != NONE and vet_dtype_of_strings(cursor)
    if not (pass_byte(cursor, TENSOR) and vet_tensor(cursor)):
        return False
    return pass_literal(cursor, EV_NUMPY_MARK) or pass_literal(cursor, EV_TORCH_MARK)


cdef inline bint vet_dtype_of_strings(Cursor* cursor) except -1:
    """Take the mark of an array of text, bytes or objects."""
    if not pass_literal(cursor, EV_ARRAY_DTYPE_KEY):
        return False
    cdef Text dtype = take_text(cursor)
    cdef bint has_width = starts_with(dtype.data, dtype.size, "<U") or starts_with(dtype.data, dtype.size, "|S")
    if not (2 < dtype.size <= 11 and after_digits(dtype.data, 2, dtype.size) == dtype.size if has_width else is_literal(dtype, "|O")):
        return False
    return pass_literal(cursor, EV_NO_GRADIENT)


cdef bint vet_marked_container(Cursor* cursor, Room room) except -1:
    if not pass_pair(cursor):
        return False
    cdef bint is_dict = comes_next(cursor, DICT_STRING_KEY), is_bytes = comes_next(cursor, BYTES)
    if not (vet_value(cursor, inside(room)) and pass_literal(cursor, EV_TYPE_KEY)):
        return False
    cdef Text kind = take_text(cursor)
    return is_literal(kind, "collections.OrderedDict") if is_dict else is_bytes and is_literal(kind, "builtins.bytearray")


cdef bint vet_path(Cursor* cursor) except -1:
    if not (pass_pair(cursor) and pass_byte(cursor, STRING) and is_utf8(take_text(cursor))):
        return False
    return (pass_literal(cursor, EV_POSIX_FLAVOR) or pass_literal(cursor, EV_WINDOWS_FLAVOR)) and vet_bool(cursor)


cdef bint vet_numpy_time(Cursor* cursor) except -1:
    if not (pass_pair(cursor) and pass_byte(cursor, TENSOR) and comes_next(cursor, INT64)):
        return False
    cdef int rank = rank_ahead(cursor)
    if not (vet_tensor(cursor) and pass_literal(cursor, EV_UNIT_KEY) and nanoseconds_in(take_text(cursor))):
        return False
    return pass_literal(cursor, EV_SCALAR_KEY) and take(cursor, 1, "bool")[0] <= (rank == 0)


cdef bint vet_deque(Cursor* cursor, Room room) except -1:
    if not pass_pair(cursor):
        return False
    cdef Cursor ahead = cursor[0]
    if not BOOL_LIST <= take(&ahead, 1, "tag")[0] <= LIST:
        return False
    cdef int64_t count = take_uvar(&ahead, "count")
    if not (vet_value(cursor, inside(room)) and pass_literal(cursor, EV_MAXLEN_KEY)):
        return False
    return pass_byte(cursor, NONE) or (pass_byte(cursor, INT) and load_int64(take(cursor, 8, "int")) >= count)


cdef bint vet_range(Cursor* cursor) except -1:
    if not (pass_literal(cursor, EV_START_KEY) and pass_byte(cursor, INT) and take(cursor, 8, "int") != NULL):
        return False
    if not (pass_literal(cursor, EV_STOP_KEY) and pass_byte(cursor, INT) and take(cursor, 8, "int") != NULL):
        return False
    return pass_literal(cursor, EV_STEP_KEY) and pass_byte(cursor, INT) and load_int64(take(cursor, 8, "int")) != 0


cdef bint vet_slice(Cursor* cursor, Room room) except -1:
    if not (pass_literal(cursor, EV_START_KEY) and vet_value(cursor, room)):
        return False
    if not (pass_literal(cursor, EV_STOP_KEY) and vet_value(cursor, room)):
        return False
    return pass_literal(cursor, EV_STEP_KEY) and vet_value(cursor, room)
