# Part of shredder.pyx: values that are stored under a name. `everyday.pxd` parses those that Arrow has a type for.

cdef extern from * nogil:
    r"""
    #define EV_UNIT_KEY "\x0c\x02\x04" "unit" "\x02"
    #define EV_IS_SCALAR "\x06" "scalar" "\x05\x01"
    #define EV_ONE_INT64 "\x06\x02\x01\x04\x00\x00"
    """
    const char* EV_ONE_INT64  # a Tuple of two, and the start of an int64 tensor of rank 0
    const char* EV_UNIT_KEY
    const char* EV_IS_SCALAR

cdef enum:
    MOST_SET_ITEMS = 64  # since each is compared with all before it
    MOST_DAYS = 106_751_990  # of a duration whose microseconds certainly fit in an int64

cdef enum:  # the first byte of a datetime's detail, as in `_convert/tables/pieces.py`
    IS_AWARE = 1
    HAS_FOLD = 2
    HAS_LABEL = 4
    DETAIL_SIZE = 9  # with the offset in microseconds, and before the zone or the label
    LONGEST_ZONE = 127


cdef bint shred_named(Tree* tree, Node* place, size_t slot, Input* source, int levels) noexcept nogil:
    cdef size_t start = source.at - 1
    cdef Bytes name
    if levels <= 0 or not take_sized(source, &name):
        return False
    cdef int known = known_name(name.data, name.size)
    if EV_DATETIME <= known <= EV_DECIMAL:
        return levels >= DEEPEST_FORM and shred_everyday(tree, place, slot, source, known)
    if known == EV_SCALAR:
        return take_literal(source, b"\x01", 1) and shred_tensor(tree, place, slot, source, SCALARS)
    if known == EV_SET or known == EV_FROZENSET or is_class_name(name):
        return shred_under_name(tree, place, slot, source, name, levels - 1)
    if is_equal(name, b"ev.datetime64", 13) or is_equal(name, b"ev.timedelta64", 14):
        return levels >= DEEPEST_FORM and shred_numpy_time(tree, place, slot, source, name.size == 13)
    if is_equal(name, b"ev.bigint", 9) and starts_with_uint64(source):
        return add_fixed(claim(tree, place, UINTS, no_key(), slot), take(source, 11) + 2, 8)
    if known == EV_TENSOR or is_equal(name, b"ev.container", 12):  # a mark, which the decoder takes off
        return False
    return shred_opaque(tree, place, slot, source, start, levels)


cdef inline bint is_class_name(Bytes name) noexcept nogil:
    """Whether a name is a user's own, which says nothing about the form of its value."""
    return not (has_prefix(name, b"ev.", 3) or has_prefix(name, b"transformers.", 13))


cdef bint shred_under_name(Tree* tree, Node* place, size_t slot, Input* source, Bytes name, int levels) noexcept nogil:
    """A set is shredded as its list, and an object of a registered class as what was stored for it."""
    cdef uint8_t tag
    if place.kind == UNDER_NAME or not take_byte(source, &tag) or tag == NONE:
        return False
    if not is_class_name(name) and not (tree.trusts_sets or is_plain_set(source[0], tag, tree.most_set_items)):
        return False
    cdef Node* holder = child_of(tree, place, &place.likely, UNDER_NAME, name)
    return holder != NULL and shred_payload(tree, holder, slot, source, tag, levels)


cdef bint is_plain_set(Input source, uint8_t tag, size_t most) noexcept nogil:
    """Whether a few distinct ints or strings follow. For other items, only the decoder knows which are equal."""
    cdef Bytes items[MOST_SET_ITEMS]
    cdef uint64_t index, earlier, count
    cdef uint8_t code = UINT8
    if not ((tag == LIST or tag == INT_LIST) and take_count(&source, &count) and count <= most):
        return False
    if tag == INT_LIST and not take_byte(&source, &code):
        return False
    for index in range(count):
        if tag == INT_LIST:
            items[index] = Bytes(take(&source, packed_width(code)), packed_width(code))
        elif not (take_literal(&source, b"\x02", 1) and take_sized(&source, &items[index])):
            return False
        if items[index].data == NULL:
            return False
        for earlier in range(index):
            if is_equal(items[index], items[earlier].data, items[earlier].size):
                return False
    return True


cdef inline bint starts_with_uint64(Input* source) noexcept nogil:
    """Whether Bytes follow that hold a number from 2^63 to 2^64 - 1."""
    cdef const uint8_t* data = source.start + source.at
    return source.size - source.at >= 11 and data[0] == BYTES and data[1] == 9 and data[9] >= 0x80 and data[10] == 0


cdef inline bint shred_everyday(Tree* tree, Node* place, size_t slot, Input* source, int name) noexcept nogil:
    cdef const uint8_t* data = source.start + source.at
    cdef size_t size, available = source.size - source.at
    cdef Moment moment
    cdef Duration duration
    cdef uint8_t uuid[16]
    cdef int64_t number  # whose first bytes are also those of a narrower int
    cdef bint is_added
    moment.year = moment.month = moment.day = 0  # or the compiler warns
    if name == EV_DATETIME:
        size = scan_datetime(data, available, &moment)
        is_added = size and add_datetime(tree, place, slot, &moment)
    elif name == EV_UUID:
        size = scan_uuid(data, available, uuid)
        is_added = size and add_fixed(claim(tree, place, UUIDS, no_key(), slot), uuid, 16)
    elif name == EV_DECIMAL:
        size = scan_decimal(data, available)
        is_added = size and add_sized(claim(tree, place, DECIMALS, no_key(), slot), Bytes(data + 2, size - 2))
    elif name == EV_DATE:
        size = scan_date(data, available, &moment)
        number = days_since_1970(&moment) if size else 0
        is_added = size and add_fixed(claim(tree, place, DATES, no_key(), slot), &number, 4)
    elif name == EV_TIME:
        size = scan_time(data, available, &moment)
        if size == 0 or moment.has_offset or moment.zone_size or moment.fold:
            return False
        number = microseconds_since_midnight(&moment)
        is_added = add_fixed(claim(tree, place, TIMES, no_key(), slot), &number, 8)
    else:
        size = scan_timedelta(data, available, &duration)
        if size == 0 or not -MOST_DAYS <= duration.days <= MOST_DAYS:
            return False
        number = (86_400 * duration.days + duration.seconds) * 1_000_000 + duration.microseconds
        is_added = add_fixed(claim(tree, place, TIMEDELTAS, no_key(), slot), &number, 8)
    return is_added and take(source, size) != NULL


cdef inline bint add_datetime(Tree* tree, Node* place, size_t slot, Moment* moment) noexcept nogil:
    """Datetimes share a branch if they have one offset, fold, and zone or label."""
    cdef uint8_t detail[DETAIL_SIZE + LONGEST_ZONE]
    cdef int64_t offset = <int64_t>moment.offset * 1_000_000, instant = microseconds_since_1970(moment)
    cdef Bytes text = Bytes(moment.zone, moment.zone_size)
    if moment.label_size:
        text = Bytes(moment.label, moment.label_size)
    if text.size > LONGEST_ZONE or (text.size and not moment.has_offset) or (moment.label_size and not is_utf8(text)):
        return False
    detail[0] = (IS_AWARE if moment.has_offset else 0) | (HAS_FOLD if moment.fold else 0)
    detail[0] |= HAS_LABEL if moment.label_size else 0
    memcpy(detail + 1, &offset, 8)
    if text.size:
        memcpy(detail + DETAIL_SIZE, text.data, text.size)
    return add_fixed(claim(tree, place, DATETIMES, Bytes(&detail[0], DETAIL_SIZE + text.size), slot), &instant, 8)


cdef bint shred_numpy_time(Tree* tree, Node* place, size_t slot, Input* source, bint is_instant) noexcept nogil:
    """Shred one of numpy's scalars of time, in one of the units that Arrow has."""
    cdef Bytes unit
    if not take_literal(source, EV_ONE_INT64, literal_size(EV_ONE_INT64)):
        return False
    cdef const uint8_t* count = take(source, 8) if take_literal(source, <const char*>zeros, -source.at & 7) else NULL
    if count == NULL or load_int64(count) == INT64_MIN:  # which is no time at all
        return False
    if not (take_literal(source, EV_UNIT_KEY, literal_size(EV_UNIT_KEY)) and take_sized(source, &unit)):
        return False
    if not (is_equal(unit, b"ns", 2) or is_equal(unit, b"us", 2) or is_equal(unit, b"ms", 2) or is_equal(unit, b"s", 1)):
        return False
    if not take_literal(source, EV_IS_SCALAR, literal_size(EV_IS_SCALAR)):
        return False
    return add_fixed(claim(tree, place, DATETIMES64 if is_instant else TIMEDELTAS64, unit, slot), count, 8)


cdef inline bint has_prefix(Bytes name, const char* prefix, size_t size) noexcept nogil:
    return name.size >= size and memcmp(name.data, prefix, size) == 0
