# Part of shredder.pyx: the walk over one value, which puts each of its parts into a slot of its place.
#
# Each function gives False if the value is malformed, or needs the general way. `levels` is how deep the value
# may still nest.

cdef enum:
    LONGEST_SHORT_TUPLE = 16  # as in `_convert/tables/pieces.py`


cdef inline bint shred_value(Tree* tree, Node* place, size_t slot, Input* source, int levels) noexcept nogil:
    cdef uint8_t tag
    if not take_byte(source, &tag):
        return False
    if place.guide.kept != NULL or place.guide.dropped != NULL or place.guide.opaque != NULL:
        return shred_guided(tree, place, slot, source, tag, levels)
    return shred_payload(tree, place, slot, source, tag, levels)


cdef bint shred_guided(Tree* tree, Node* place, size_t slot, Input* source, uint8_t tag, int levels) noexcept nogil:
    """Shred a value that a path leads into. Only dicts are trimmed here, and `_paths` trims the rest."""
    cdef bint is_trimmed = place.guide.kept != NULL or place.guide.dropped != NULL
    cdef Bytes name
    if tag != NONE and is_opaque(place):
        return not is_trimmed and shred_opaque(tree, place, slot, source, source.at - 1, levels)
    if not is_trimmed or tag == DICT_STRING_KEY or tag == NONE:
        return shred_payload(tree, place, slot, source, tag, levels)
    if place.guide.kept == NULL:
        return STRING <= tag <= BOOL and shred_payload(tree, place, slot, source, tag, levels)
    # Some fields of a registered class are a plain dict.
    if not (tag == NAMED and take_sized(source, &name) and is_class_name(name) and is_utf8(name)):
        return False
    return take_byte(source, &tag) and tag == DICT_STRING_KEY and shred_dict(tree, place, slot, source, levels - 1)


cdef inline bint is_opaque(Node* place) noexcept nogil:
    return place.guide.opaque != NULL and place.guide.opaque.is_end


cdef inline bint shred_payload(
    Tree* tree, Node* place, size_t slot, Input* source, uint8_t tag, int levels
) noexcept nogil:
    """Shred what follows a tag."""
    cdef Bytes text
    cdef const uint8_t* data
    if tag == STRING or tag == BYTES:
        if not take_sized(source, &text) or (tag == STRING and not is_utf8(text)):
            return False
        return add_sized(claim(tree, place, TEXTS if tag == STRING else BINARIES, no_key(), slot), text)
    if tag == INT or tag == DOUBLE:
        data = take(source, 8)
        return data != NULL and add_fixed(claim(tree, place, INTS if tag == INT else FLOATS, no_key(), slot), data, 8)
    if tag == BOOL:
        data = take(source, 1)
        return data != NULL and data[0] <= 1 and add_fixed(claim(tree, place, BOOLS, no_key(), slot), data, 1)
    if tag == NONE:
        return claim(tree, place, NONES, no_key(), slot) != NULL
    return shred_compound(tree, place, slot, source, tag, levels)


cdef inline bint add_fixed(Node* branch, const void* data, size_t size) noexcept nogil:
    return branch != NULL and append(&branch.data, data, size)


cdef inline bint add_sized(Node* branch, Bytes value) noexcept nogil:
    return add_fixed(branch, value.data, value.size) and add_end(branch, branch.data.size)


cdef bint shred_compound(Tree* tree, Node* place, size_t slot, Input* source, uint8_t tag, int levels) noexcept nogil:
    cdef uint64_t count
    if tag == DICT_STRING_KEY:
        return shred_dict(tree, place, slot, source, levels)
    if tag == NAMED:
        return shred_named(tree, place, slot, source, levels)
    if tag == TENSOR:
        return shred_tensor(tree, place, slot, source, TENSORS)
    if tag == DICT_INT_KEY:
        return shred_opaque(tree, place, slot, source, source.at - 1, levels)
    if tag > LIST or not take_count(source, &count) or count > source.size:
        return False
    if (tag == LIST or tag == TUPLE) and levels <= 0:
        return False
    if tag == TUPLE and count <= LONGEST_SHORT_TUPLE:
        return shred_positions(tree, place, slot, source, <uint8_t>count, levels - 1)
    return shred_items(tree, claim(tree, place, TUPLES if tag == TUPLE else LISTS, no_key(), slot), source, tag, count, levels - 1)


cdef bint shred_dict(Tree* tree, Node* place, size_t slot, Input* source, int levels) noexcept nogil:
    cdef uint64_t index, count
    cdef Bytes key
    cdef Node* field
    cdef Node* branch = claim(tree, place, DICTS, no_key(), slot)
    if branch == NULL or levels <= 0 or not take_count(source, &count):
        return False
    cdef Node** likely = &branch.likely
    cdef int64_t wanted = -1
    if place.kind == ROOT and place.guide.kept != NULL:
        wanted = place.guide.kept.children
    for index in range(count):
        field = child_of(tree, branch, likely, FIELD, key) if take_sized(source, &key) else NULL
        if field == NULL or field.count == branch.count:  # the key is repeated
            return False
        field.count = branch.count
        likely = &field.follower
        if field.is_skipped:
            if not skip_value(source, levels - 1):
                return False
            continue
        if not shred_value(tree, field, branch.count - 1, source, levels - 1):
            return False
        wanted -= 1
        if wanted == 0:  # nothing that is asked for can follow in this record
            source.at = source.size
            break
    return True


cdef bint shred_positions(Tree* tree, Node* place, size_t slot, Input* source, uint8_t count, int levels) noexcept nogil:
    cdef uint8_t index
    cdef Node* position
    cdef Node* branch = claim(tree, place, SHORT_TUPLES, Bytes(&count, 1), slot)
    if branch == NULL:
        return False
    cdef Node** likely = &branch.likely
    for index in range(count):
        position = child_of(tree, branch, likely, POSITION, Bytes(&index, 1))
        if position == NULL or not shred_value(tree, position, branch.count - 1, source, levels):
            return False
        likely = &position.follower
    return True


cdef bint shred_items(Tree* tree, Node* branch, Input* source, uint8_t tag, size_t count, int levels) noexcept nogil:
    cdef Node* item = NULL if branch == NULL else child_of(tree, branch, &branch.likely, ITEM, no_key())
    if item == NULL or not add_end(branch, item.count + count):
        return False
    cdef size_t slot, first = item.count
    item.count += count
    if tag != LIST and tag != TUPLE and is_opaque(item):  # these items have no bytes of their own to copy
        return False
    if BOOL_LIST <= tag <= DOUBLE_LIST:
        return shred_packed(tree, item, first, source, tag, count)
    for slot in range(first, first + count):
        if tag == TENSOR_LIST:
            if not shred_tensor(tree, item, slot, source, TENSORS):
                return False
        elif not shred_value(tree, item, slot, source, levels):
            return False
    return True


cdef bint shred_packed(Tree* tree, Node* item, size_t first, Input* source, uint8_t tag, size_t count) noexcept nogil:
    """Shred the items of a BoolList, an IntList or a DoubleList."""
    cdef uint8_t code = UINT8 if tag == BOOL_LIST else INT64
    if tag == INT_LIST and not (take_byte(source, &code) and packed_width(code)):
        return False
    cdef const uint8_t* data = take_items(source, count, packed_width(code))
    if data == NULL or count == 0:
        return data != NULL
    cdef Kind kind = BOOLS if tag == BOOL_LIST else INTS if tag == INT_LIST else FLOATS
    cdef Node* branch = claim(tree, item, kind, no_key(), first, count)
    cdef size_t index
    for index in range(count if tag == BOOL_LIST else 0):
        if data[index] > 1:
            return False
    if tag == BOOL_LIST or code == INT64:
        return add_fixed(branch, data, count * packed_width(code))
    cdef int64_t* numbers = NULL if branch == NULL else <int64_t*>extend(&branch.data, 8 * count)
    if numbers != NULL:
        widen(numbers, data, count, code)
    return numbers != NULL


cdef inline void widen(int64_t* numbers, const uint8_t* data, size_t count, uint8_t code) noexcept nogil:
    cdef size_t at
    if code == UINT8 or code == INT8:
        for at in range(count):
            numbers[at] = <int64_t>data[at] if code == UINT8 else <int64_t><int8_t>data[at]
    elif code == UINT16 or code == INT16:
        for at in range(count):
            numbers[at] = load_uint16(data + 2 * at) if code == UINT16 else load_int16(data + 2 * at)
    else:
        for at in range(count):
            numbers[at] = load_uint32(data + 4 * at) if code == UINT32 else load_int32(data + 4 * at)


cdef bint shred_tensor(Tree* tree, Node* place, size_t slot, Input* source, Kind kind) noexcept nogil:
    """Tensors share a branch if they have one dtype, rank and dim order."""
    cdef Tensor tensor
    cdef uint8_t detail[2 + MAX_RANK]
    if not take_tensor(source, &tensor, False) or (kind == SCALARS and tensor.rank):
        return False
    detail[0] = tensor.code
    detail[1] = tensor.rank
    memcpy(detail + 2, tensor.order.data, tensor.order.size)
    cdef Node* branch = claim(tree, place, kind, Bytes(&detail[0], 2 + tensor.order.size), slot)
    return add_sized(branch, tensor.elements) and append(&branch.extra, tensor.dims, 8 * tensor.rank)


cdef bint shred_opaque(Tree* tree, Node* place, size_t slot, Input* source, size_t start, int levels) noexcept nogil:
    """Copy the bytes of the value at `start`, and note how they were aligned, since tensors in it are padded."""
    cdef uint8_t phase = start % 16
    cdef Input alone = Input(source.start, start, source.size, False)
    if place.kind == UNDER_NAME or not skip_value(&alone, levels):
        return False
    source.at = alone.at
    cdef Node* branch = claim(tree, place, OPAQUES, no_key(), slot)
    return add_sized(branch, Bytes(source.start + start, source.at - start)) and append(&branch.extra, &phase, 1)
