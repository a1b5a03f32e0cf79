# Part of packing.pyx. A *shape* is what values with the same keys and tags have in common: constant bytes, with
# a *field* between each two runs of them. The first value of a shape is parsed, and the others are only compared.

cdef enum:  # the kinds of fields
    INTEGER  # `width` bytes
    FLOAT  # 8 bytes
    TEXT  # a count, and that many bytes
    COUNT  # a count, which says how many ELEMENTS follow
    DIMS  # a tensor's rank, dims, order and padding, which say the same
    ELEMENTS  # of `width` bytes each
    NESTED  # a value that is not cut, such as a list of any length
    END  # follows the last constant bytes

cdef enum:
    MOST_FIELDS = 1024

cdef struct Field:
    Cell before  # the constant bytes, in the shape's first value
    uint8_t kind
    uint8_t width
    bint has_order  # of DIMS
    bint has_doubles  # of ELEMENTS: whether they are those of a list of floats

cdef struct Shape:
    Field* fields
    size_t count

cdef struct Shapes:
    const uint8_t* values
    Shape all[MOST_SHAPES]
    size_t count
    Field* free_fields
    Cell* cells
    size_t cells_used

cdef struct Cutter:
    Cursor cursor
    size_t base  # where the value starts in the values' memory
    Shape* shape  # NULL while a value is only skipped
    size_t constant_from
    uint64_t elements  # what the last COUNT or DIMS said


cdef inline Cutter cutter_at(const uint8_t* values, Cell value, Shape* shape) noexcept:
    cdef Cutter cutter
    memset(&cutter, 0, sizeof(Cutter))
    cutter.cursor.start, cutter.cursor.size = values + value.start, value.size
    cutter.base, cutter.shape = value.start, shape
    return cutter


cdef void open_shapes(Shapes* shapes, const uint8_t* values, Field* fields, Cell* cells) noexcept:
    shapes.values = values
    shapes.count = shapes.cells_used = 0
    shapes.free_fields = fields
    shapes.cells = cells


cdef int sort_into_shapes(Shapes* shapes, Record* records, size_t count) except -1:
    """Give each record its shape, and its cells."""
    cdef size_t number, shape = WHOLE
    for number in range(count):
        try:
            shape = shape_of(shapes, records[number].value, shape)
        except DecodeError:
            shape = WHOLE
        records[number].shape = shape
        records[number].first_cell = shapes.cells_used
        if shape != WHOLE:
            shapes.cells_used += shapes.all[shape].count - 1
    return 0


cdef inline Py_ssize_t shape_of(Shapes* shapes, Cell value, size_t previous) except -1:
    cdef size_t shape
    if previous != WHOLE and fits(shapes, &shapes.all[previous], value):
        return previous
    for shape in range(shapes.count):
        if shape != previous and fits(shapes, &shapes.all[shape], value):
            return shape
    if shapes.count == MOST_SHAPES:
        return WHOLE
    add_shape(shapes, value)
    return shapes.count - 1 if fits(shapes, &shapes.all[shapes.count - 1], value) else WHOLE


cdef bint fits(Shapes* shapes, Shape* shape, Cell value) except -1:
    """Say whether a value has this shape. If so, its cells are in the free part of `shapes.cells`."""
    cdef const uint8_t* values = shapes.values
    cdef Cutter cutter = cutter_at(values, value, NULL)
    cdef Cell* cell = shapes.cells + shapes.cells_used
    cdef Field* field = shape.fields
    cdef size_t start
    while True:
        start = cutter.cursor.at + field.before.size
        if start > value.size or not are_equal(values + field.before.start, cutter.cursor.start + cutter.cursor.at, field.before.size):
            return False
        if field.kind == END:
            return start == value.size
        cutter.cursor.at = start
        pass_field(&cutter, field)
        cell[0] = Cell(value.start + start, cutter.cursor.at - start)
        cell += 1
        field += 1


cdef inline bint are_equal(const uint8_t* one, const uint8_t* other, size_t size) noexcept:
    """Compare a few bytes, for less than the cost of calling `memcmp`."""
    cdef size_t at = 0
    if size >= 8:
        while at + 8 < size:
            if load_int64(one + at) != load_int64(other + at):
                return False
            at += 8
        return load_int64(one + size - 8) == load_int64(other + size - 8)
    if size >= 4:
        return load_uint32(one) == load_uint32(other) and load_uint32(one + size - 4) == load_uint32(other + size - 4)
    return size == 0 or (one[0] == other[0] and one[size // 2] == other[size // 2] and one[size - 1] == other[size - 1])


cdef inline int pass_field(Cutter* cutter, Field* field) except -1:
    cdef Cursor* cursor = &cutter.cursor
    if field.kind <= FLOAT:
        take(cursor, field.width, "number")
    elif field.kind == TEXT:
        take(cursor, take_uvar(cursor, "length"), "text")
    elif field.kind == COUNT:
        cutter.elements = take_uvar(cursor, "count")
    elif field.kind == ELEMENTS:
        take_items(cursor, cutter.elements, field.width, "elements")
    elif field.kind == DIMS:
        cutter.elements = pass_dims(cursor, field)
    else:
        cursor.at = end_of_value(cursor[0])
    return 0


cdef long long pass_dims(Cursor* cursor, Field* field) except -1:
    """Go from a tensor's rank to its data, and return its number of elements."""
    cdef uint64_t elements = 1
    cdef size_t axis, rank = take(cursor, 1, "rank")[0]
    for axis in range(rank):
        elements *= <uint64_t>take_uvar(cursor, "dim")
    take(cursor, rank * field.has_order, "order")
    take(cursor, (field.width - cursor.at % field.width) % field.width, "padding")
    return min(elements, <uint64_t>cursor.size)


cdef Py_ssize_t end_of_value(Cursor cursor) except -1:
    cdef Cutter cutter = cutter_at(cursor.start, Cell(0, 0), NULL)
    cutter.cursor = cursor
    cut_value(&cutter, 0)
    return cutter.cursor.at


cdef int add_shape(Shapes* shapes, Cell value) except -1:
    cdef Shape* shape = &shapes.all[shapes.count]
    cdef Cutter cutter = cutter_at(shapes.values, value, shape)
    shape[0] = Shape(shapes.free_fields, 0)
    cut_value(&cutter, 0)
    add_field(&cutter, END, 0, False)
    shapes.free_fields += shape.count
    shapes.count += 1
    return 0


cdef inline int add_field(Cutter* cutter, uint8_t kind, uint8_t width, bint has_order) except -1:
    """Go past a field, and add it to the shape with the bytes since the previous field."""
    cdef Field field
    field.before = Cell(cutter.base + cutter.constant_from, cutter.cursor.at - cutter.constant_from)
    field.kind, field.width, field.has_order, field.has_doubles = kind, width, has_order, False
    if kind != END:
        pass_field(cutter, &field)
    if cutter.shape != NULL:
        if cutter.shape.count == MOST_FIELDS:
            raise DecodeError("the value is left whole")
        cutter.shape.fields[cutter.shape.count] = field
        cutter.shape.count += 1
        cutter.constant_from = cutter.cursor.at
    return 0


cdef int cut_value(Cutter* cutter, int depth) except -1:
    cdef uint8_t tag = take(&cutter.cursor, 1, "tag")[0]
    if tag == INT or tag == BOOL:
        return add_field(cutter, INTEGER, 8 if tag == INT else 1, False)
    if tag == DOUBLE:
        return add_field(cutter, FLOAT, 8, False)
    if tag == STRING or tag == BYTES:
        return add_field(cutter, TEXT, 1, False)
    if tag == TENSOR:
        return cut_tensor(cutter)
    if tag == BOOL_LIST or tag == INT_LIST or tag == DOUBLE_LIST:
        return cut_numbers(cutter, tag)
    if tag > NAMED or depth > MAX_DEPTH:
        raise DecodeError("the value is left whole")
    if cutter.shape != NULL and (tag == LIST or tag == TENSOR_LIST or tag == DICT_INT_KEY):
        cutter.cursor.at -= 1
        return add_field(cutter, NESTED, 1, False)
    return 0 if tag == NONE else cut_container(cutter, tag, depth + 1)


cdef inline int cut_container(Cutter* cutter, uint8_t tag, int depth) except -1:
    cdef Cursor* cursor = &cutter.cursor
    cdef uint64_t index, count = 1 if tag == NAMED else take_uvar(cursor, "count")
    for index in range(count):
        if tag == DICT_STRING_KEY or tag == NAMED:
            take(cursor, take_uvar(cursor, "length"), "text")
        elif tag == DICT_INT_KEY:
            take(cursor, 8, "key")
        if tag == TENSOR_LIST:
            cut_tensor(cutter)
        else:
            cut_value(cutter, depth)
    return 0


cdef int cut_numbers(Cutter* cutter, uint8_t tag) except -1:
    add_field(cutter, COUNT, 1, False)
    cdef size_t width = 8 if tag == DOUBLE_LIST else 1
    if tag == INT_LIST:
        width = int_list_width(take(&cutter.cursor, 1, "dtype")[0])
    if width == 0:
        raise DecodeError("the value is left whole")
    add_field(cutter, ELEMENTS, width, False)
    if cutter.shape != NULL:
        cutter.shape.fields[cutter.shape.count - 1].has_doubles = tag == DOUBLE_LIST
    return 0


cdef int cut_tensor(Cutter* cutter) except -1:
    cdef const uint8_t* head = take(&cutter.cursor, 2, "dtype")
    cdef uint8_t width = element_size[head[0]]
    if width == 0 or head[1] > HAS_DIM_ORDER:
        raise DecodeError("the value is left whole")
    add_field(cutter, DIMS, width, head[1])
    return add_field(cutter, ELEMENTS, width, False)
