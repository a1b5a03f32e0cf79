# Part of shredder.pyx: the bytes of one value, read with no GIL. `take` alone hands them out, and checks the
# bounds. Nothing here raises. What is malformed gives False or NULL, and the decoder then words the error.

cdef extern from * nogil:
    r"""
    #define EV_PLAIN_CLOCK EV_ZONE_KEY "\x00" EV_LABEL_KEY "\x00" EV_FOLD_KEY "\x00"
    #define EV_TEXT_AND_ATTRIBUTES "\x06\x02\x02"
    """
    const char* EV_TEXT_AND_ATTRIBUTES  # a Tuple of two, and the tag of a String
    const char* EV_PLAIN_CLOCK  # the attributes of a time with no zone's name, no label and no fold

cdef struct Input:
    const uint8_t* start
    size_t at
    size_t size
    bint has_blobs  # to which the parts that are skipped may refer

cdef struct Bytes:
    const uint8_t* data
    size_t size

cdef struct Tensor:
    uint8_t code
    uint8_t rank
    int64_t dims[MAX_RANK]
    Bytes order  # empty for C order
    Bytes elements

cdef uint8_t element_size[256]  # 0 for an unknown dtype

for known_code, known_dtype in DTYPES.items():
    element_size[known_code] = known_dtype.size


cdef inline const uint8_t* take(Input* source, uint64_t size) noexcept nogil:
    if size > source.size - source.at:
        return NULL
    source.at += size
    return source.start + source.at - size


cdef inline const uint8_t* take_items(Input* source, uint64_t count, size_t width) noexcept nogil:
    return take(source, count * width) if count <= source.size else NULL  # so that the product cannot wrap


cdef inline bint take_byte(Input* source, uint8_t* byte) noexcept nogil:
    if source.at >= source.size:
        return False
    byte[0] = source.start[source.at]
    source.at += 1
    return True


cdef inline bint take_count(Input* source, uint64_t* count) noexcept nogil:
    cdef uint8_t byte
    if not take_byte(source, &byte):
        return False
    count[0] = byte & 0x7F
    return byte < 0x80 or take_long_count(source, count)


cdef bint take_long_count(Input* source, uint64_t* count) noexcept nogil:
    cdef uint8_t byte
    cdef int position
    for position in range(1, MAX_UVAR_SIZE):
        if not take_byte(source, &byte) or byte == 0:
            return False
        count[0] |= <uint64_t>(byte & 0x7F) << (7 * position)
        if byte < 0x80:
            return True
    return False


cdef inline bint take_sized(Input* source, Bytes* found) noexcept nogil:
    """Take a count, and then as many bytes."""
    cdef uint64_t size
    if not take_count(source, &size):
        return False
    found.data = take(source, size)
    found.size = size
    return found.data != NULL


cdef inline bint take_literal(Input* source, const char* expected, size_t size) noexcept nogil:
    cdef const uint8_t* found = take(source, size)
    return found != NULL and memcmp(found, expected, size) == 0


cdef bint take_tensor(Input* source, Tensor* tensor, bint may_be_in_blob) noexcept nogil:
    cdef uint8_t flags
    cdef uint64_t blob
    if not (take_byte(source, &tensor.code) and take_byte(source, &flags) and take_byte(source, &tensor.rank)):
        return False
    cdef size_t width = element_size[tensor.code]
    if width == 0 or flags > HAS_DIM_ORDER | IN_BLOB or tensor.rank > MAX_RANK or not take_dims(source, tensor):
        return False
    tensor.order.size = tensor.rank if flags & HAS_DIM_ORDER else 0
    tensor.order.data = take(source, tensor.order.size)
    if tensor.order.data == NULL or not is_permutation(tensor.order):
        return False
    if flags & IN_BLOB:
        return may_be_in_blob and take_count(source, &blob)
    cdef size_t padding = (width - source.at % width) % width
    if not take_literal(source, <const char*>zeros, padding):
        return False
    tensor.elements.data = take(source, tensor.elements.size)
    return tensor.elements.data != NULL


cdef inline bint take_dims(Input* source, Tensor* tensor) noexcept nogil:
    cdef uint64_t dim, size = element_size[tensor.code]
    cdef bint is_empty = False
    cdef int axis
    for axis in range(tensor.rank):
        if not take_count(source, &dim) or dim > <uint64_t>INT64_MAX // size:
            return False
        tensor.dims[axis] = dim
        is_empty |= dim == 0
        size *= dim if dim else 1
    tensor.elements.size = 0 if is_empty else size
    return size <= SIZE_MAX


cdef inline bint is_permutation(Bytes order) noexcept nogil:
    cdef uint64_t seen = 0
    cdef size_t position
    for position in range(order.size):
        if order.data[position] >= order.size or seen >> order.data[position] & 1:
            return False
        seen |= <uint64_t>1 << order.data[position]
    return True


cdef inline size_t packed_width(uint8_t code) noexcept nogil:
    """The size of an IntList's elements, or 0 for a dtype that it may not have."""
    return element_size[code] if code <= INT64 or code == UINT16 or code == UINT32 else 0


cdef inline bint skip_value(Input* source, int levels) noexcept nogil:
    """Go past a value that may nest so many levels deep. Its text and its names are not checked."""
    cdef uint8_t tag
    cdef Bytes skipped
    if not take_byte(source, &tag):
        return False
    if tag == STRING or tag == BYTES or tag == BOOL_LIST:
        return take_sized(source, &skipped)
    if tag == INT or tag == DOUBLE:
        return take(source, 8) != NULL
    if tag == BOOL:
        return take(source, 1) != NULL
    return tag == NONE or skip_compound(source, tag, levels)


cdef bint skip_compound(Input* source, uint8_t tag, int levels) noexcept nogil:
    cdef uint64_t index, count
    cdef uint8_t code
    cdef Bytes key
    if tag == NAMED:
        if levels <= 0 or not take_sized(source, &key):
            return False
        return (levels >= DEEPEST_FORM and skip_plain_time(source)) or skip_value(source, levels - 1)
    if tag == TENSOR:
        return skip_tensors(source, 1)
    if tag == BYTES_IN_BLOB:
        return source.has_blobs and take_count(source, &count) and take_count(source, &index)
    if tag > DICT_INT_KEY or not take_count(source, &count):
        return False
    if tag == INT_LIST:
        return take_byte(source, &code) and packed_width(code) and take_items(source, count, packed_width(code)) != NULL
    if tag == DOUBLE_LIST:
        return take_items(source, count, 8) != NULL
    if tag == TENSOR_LIST:
        return skip_tensors(source, count)
    for index in range(count if levels > 0 else 0):
        if tag == DICT_STRING_KEY and not take_sized(source, &key):
            return False
        if (tag == DICT_INT_KEY and take(source, 8) == NULL) or not skip_value(source, levels - 1):
            return False
    return levels > 0


cdef inline bint skip_plain_time(Input* source) noexcept nogil:
    """Go past the value of a usual time in a few steps, since most logs have one in each record."""
    cdef Input rest = source[0]
    cdef uint8_t size
    if not take_literal(&rest, EV_TEXT_AND_ATTRIBUTES, literal_size(EV_TEXT_AND_ATTRIBUTES)):
        return False
    if not (take_byte(&rest, &size) and size < 0x80 and take(&rest, size) != NULL):
        return False
    if not take_literal(&rest, EV_PLAIN_CLOCK, literal_size(EV_PLAIN_CLOCK)):
        return False
    source.at = rest.at
    return True


cdef bint skip_tensors(Input* source, uint64_t count) noexcept nogil:
    cdef Tensor tensor
    cdef uint64_t index
    for index in range(count):
        if not take_tensor(source, &tensor, source.has_blobs):
            return False
    return True


cdef inline bint is_equal(Bytes first, const void* second, size_t size) noexcept nogil:
    """Keys are short, and two overlapping loads cost less than a call."""
    cdef const uint8_t* other = <const uint8_t*>second
    if first.size != size:
        return False
    if size > 16:
        return memcmp(first.data, other, size) == 0
    if size >= 8:
        return load_int64(first.data) == load_int64(other) and load_int64(first.data + size - 8) == load_int64(other + size - 8)
    if size >= 4:
        return load_uint32(first.data) == load_uint32(other) and load_uint32(first.data + size - 4) == load_uint32(other + size - 4)
    return size == 0 or (
        first.data[0] == other[0] and first.data[size // 2] == other[size // 2] and first.data[size - 1] == other[size - 1]
    )


cdef inline bint is_utf8(Bytes text) noexcept nogil:
    cdef uint8_t bits = 0
    cdef size_t at
    for at in range(text.size):
        bits |= text.data[at]
    return bits < 0x80 or has_valid_sequences(text)


cdef bint has_valid_sequences(Bytes text) noexcept nogil:
    """Whether each UTF-8 sequence is complete and in its shortest form, and none is a surrogate."""
    cdef size_t at = 0, length, index
    cdef uint32_t point, least
    while at < text.size:
        point = text.data[at]
        length = 1 if point < 0x80 else 2 if point < 0xE0 else 3 if point < 0xF0 else 4
        if length > 1:
            if not 0xC0 <= point < 0xF8 or length > text.size - at:
                return False
            point &= 0x7F >> length
            for index in range(at + 1, at + length):
                if text.data[index] & 0xC0 != 0x80:
                    return False
                point = point << 6 | text.data[index] & 0x3F
            least = 0x80 if length == 2 else 0x800 if length == 3 else 0x10000
            if not least <= point <= 0x10FFFF or 0xD800 <= point <= 0xDFFF:
                return False
        at += length
    return True
