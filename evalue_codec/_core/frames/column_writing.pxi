# Part of packing.pyx: chooses the columns for the cells of one field, and writes them.

cdef enum:
    LONGEST_IN_PLANES = 64  # bytes of a text. A longer one is more likely to be prose than a time or an id.
    SHORTEST_CONSTANT = 3  # fewer equal bytes cost less as planes than as a column of their own
    WORTH_A_BLOCK = 2048  # bytes of a plane, for a Huffman code of its own
    LOW_BYTES = 6  # of a double
    MOST_PENDING = 32
    OPTION_SLOTS = 1024

cdef struct Content:
    Sink sink
    const uint8_t* values
    void* block_starts  # a list
    Cell* cells  # of the field that is being written, one for each row
    size_t rows
    size_t columns, group_start
    Cell pending[MOST_PENDING]  # constant bytes that wait to become one column
    size_t pending_count


cdef void open_content(Content* content, const uint8_t* values, list block_starts) noexcept:
    open_sink(&content.sink, <uint8_t*>content.pending, 0)
    content.values = values
    content.block_starts = <void*>block_starts
    content.pending_count = 0


cdef int begin_group(Content* content, size_t rows) except -1:
    content.rows = rows
    content.columns = 0
    content.group_start = content.sink.size
    return put_byte(&content.sink, 0)


cdef int end_group(Content* content) except -1:
    """Put the number of columns in front of them. A byte was left for it, and it may need more."""
    write_pending(content)
    cdef size_t end = content.sink.size, start = content.group_start
    cdef uint8_t count[MAX_UVAR_SIZE]
    put_uvar(&content.sink, content.columns)
    cdef size_t size = content.sink.size - end
    memcpy(count, content.sink.data + end, size)
    if size > 1:
        memmove(content.sink.data + start + size, content.sink.data + start + 1, end - start - 1)
    memcpy(content.sink.data + start, count, size)
    content.sink.size -= 1
    return 0


cdef int add_constant(Content* content, Cell constant) except -1:
    if content.pending_count == MOST_PENDING:
        write_pending(content)
    if constant.size:
        content.pending[content.pending_count] = constant
        content.pending_count += 1
    return 0


cdef int write_pending(Content* content) except -1:
    cdef size_t number, size = 0
    for number in range(content.pending_count):
        size += content.pending[number].size
    if size:
        content.columns += 1
        put_byte(&content.sink, CONSTANT)
        put_uvar(&content.sink, size)
    for number in range(content.pending_count):
        put_bytes(&content.sink, content.values + content.pending[number].start, content.pending[number].size)
    content.pending_count = 0
    return 0


cdef int begin_column(Content* content, uint8_t form) except -1:
    write_pending(content)
    content.columns += 1
    return put_byte(&content.sink, form)


cdef int write_field(Content* content, Field* field) except -1:
    cdef uint8_t planes
    cdef size_t size = content.cells[0].size
    cdef bint is_fixed = field.kind <= FLOAT or have_one_size(content)
    if is_fixed and are_all_equal(content):
        return add_constant(content, content.cells[0])
    if field.kind != INTEGER and field.kind != ELEMENTS and write_choice(content):
        return 0
    if field.kind == ELEMENTS:
        planes = 1 if field.has_doubles and are_rounded(content) else field.width
        return write_fixed(content, 0, size, planes) if is_fixed else write_varying(content, planes)
    if not is_fixed:
        return write_texts(content) if field.kind == TEXT else write_varying(content, 1)
    if field.kind == FLOAT:
        return write_floats(content)
    return write_differing_bytes(content, size) if size <= LONGEST_IN_PLANES else write_fixed(content, 0, size, 1)


cdef inline bint have_one_size(Content* content) noexcept:
    cdef size_t row
    for row in range(1, content.rows):
        if content.cells[row].size != content.cells[0].size:
            return False
    return True


cdef inline bint are_all_equal(Content* content) noexcept:
    cdef size_t row
    cdef Cell first = content.cells[0]
    for row in range(1, content.rows):
        if not are_equal(content.values + first.start, content.values + content.cells[row].start, first.size):
            return False
    return True


cdef bint are_rounded(Content* content) noexcept:
    """Say whether the lists start with numbers of two or three decimals. Those repeat, which planes would hide."""
    cdef size_t row, fractions = 0
    cdef double number
    for row in range(content.rows):
        if content.cells[row].size:
            memcpy(&number, content.values + content.cells[row].start, sizeof(double))
            if rint(number * 1000) / 1000 != number:
                return False
            # Tenths, quarters and the like have so few patterns of bytes that planes suit them better.
            fractions += rint(number * 10) / 10 != number and rint(number * 8) != number * 8
    return fractions > 0


cdef int write_floats(Content* content) except -1:
    """Signs and exponents go into planes. The low bytes stay together, since rounded numbers repeat them."""
    write_fixed(content, 0, LOW_BYTES, 1)
    return write_fixed(content, LOW_BYTES, 8 - LOW_BYTES, 8 - LOW_BYTES)


cdef int write_differing_bytes(Content* content, size_t size) except -1:
    """Write cells of one size as constants where they all agree, and with a plane for each other byte."""
    cdef uint8_t differs[LONGEST_IN_PLANES]
    cdef size_t at, start = 0, agreeing
    find_differences(content, size, differs)
    while start < size:
        at = start
        while at < size and not differs[at]:
            at += 1
        add_constant(content, Cell(content.cells[0].start + start, at - start))
        start = at
        agreeing = 0
        while at < size and agreeing < SHORTEST_CONSTANT:
            agreeing = 0 if differs[at] else agreeing + 1
            at += 1
        at -= agreeing
        if at > start:
            write_fixed(content, start, at - start, at - start)
        start = at
    return 0


cdef void find_differences(Content* content, size_t size, uint8_t* differs) noexcept:
    """Set the bytes of `differs` at which some cell differs from the first, and clear the others."""
    cdef const uint8_t* first = content.values + content.cells[0].start
    cdef size_t row, at = 0, width = 8 if size >= 8 else 1
    cdef uint64_t found
    while at < size:
        at = min(at, size - width)
        found = 0
        if width == 8:
            for row in range(content.rows):
                found |= load_int64(content.values + content.cells[row].start + at) ^ load_int64(first + at)
        else:
            for row in range(content.rows):
                found |= content.values[content.cells[row].start + at] ^ first[at]
        memcpy(differs + at, &found, width)
        at += width


cdef int write_fixed(Content* content, size_t offset, size_t size, uint8_t planes) except -1:
    """Write `size` bytes of each cell, from `offset` on."""
    cdef size_t row, byte, rows = content.rows, length = size // planes
    cdef const uint8_t* values = content.values + offset
    cdef const Cell* cells = content.cells
    begin_column(content, FIXED)
    put_byte(&content.sink, planes)
    put_uvar(&content.sink, size)
    cdef uint8_t* target = room_for_planes(content, planes, rows * length)
    if length == 1:
        for byte in range(planes):
            for row in range(rows):
                target[byte * rows + row] = values[cells[row].start + byte]
    else:
        for row in range(rows):
            write_elements(target + row * length, values + cells[row].start, length, planes, rows * length)
    return 0


cdef int write_texts(Content* content) except -1:
    """Write texts of different sizes. Counts of one byte go first, where zstd finds them again as lengths."""
    cdef size_t row
    for row in range(content.rows):
        if content.cells[row].size > 0x80:
            return write_varying(content, 1)
    write_fixed(content, 0, 1, 1)
    for row in range(content.rows):
        content.cells[row].start += 1
        content.cells[row].size -= 1
    return write_varying(content, 1)


cdef int write_varying(Content* content, uint8_t planes) except -1:
    cdef size_t row, length, plane_size = 0
    begin_column(content, VARYING)
    put_byte(&content.sink, planes)
    for row in range(content.rows):
        put_uvar(&content.sink, content.cells[row].size // planes)
        plane_size += content.cells[row].size // planes
    cdef uint8_t* target = room_for_planes(content, planes, plane_size)
    for row in range(content.rows):
        length = content.cells[row].size // planes
        write_elements(target, content.values + content.cells[row].start, length, planes, plane_size)
        target += length
    return 0


cdef uint8_t* room_for_planes(Content* content, size_t planes, size_t plane_size) except NULL:
    """Add the room for a column's planes. Each large one starts a zstd block, and so does what follows."""
    cdef size_t plane
    if plane_size >= WORTH_A_BLOCK and planes * plane_size >= 4 * WORTH_A_BLOCK:
        for plane in range(planes + 1):
            (<list>content.block_starts).append(content.sink.size + plane * plane_size)
    return extend(&content.sink, planes * plane_size)


cdef extern from *:
    """
    /* With a constant width, the compiler makes vector shuffles of these loops. */
    #define EV_SPLIT(width) for (size_t byte = 0; byte < (width); byte++) \
        for (size_t item = 0; item < count; item++) target[byte * stride + item] = source[item * (width) + byte]
    static void split_elements(
        uint8_t *__restrict target, const uint8_t *__restrict source, size_t count, size_t width, size_t stride
    ) {
        if (width == 2) { EV_SPLIT(2); } else if (width == 4) { EV_SPLIT(4); } else { EV_SPLIT(width); }
    }
    """
    void split_elements(uint8_t* target, const uint8_t* source, size_t count, size_t width, size_t stride) noexcept


cdef inline void write_elements(uint8_t* target, const uint8_t* source, size_t count, size_t planes, size_t plane_size) noexcept:
    if planes == 1:
        copy_short(target, source, count)
    else:
        split_elements(target, source, count, planes, plane_size)


cdef bint write_choice(Content* content) except -1:
    """Write the cells as a choice if few of them are distinct, and say whether they were."""
    cdef Cell options[MAX_OPTIONS]
    cdef uint8_t choices[4096]
    cdef size_t number, count = find_options(content, options, choices) if content.rows <= sizeof(choices) else 0
    if count == 0:
        return False
    begin_column(content, CHOICE)
    put_uvar(&content.sink, count)
    for number in range(count):
        put_uvar(&content.sink, options[number].size)
    for number in range(count):
        put_bytes(&content.sink, content.values + options[number].start, options[number].size)
    put_bytes(&content.sink, choices, content.rows)
    return True


cdef size_t find_options(Content* content, Cell* options, uint8_t* choices) noexcept:
    """Number the distinct cells and return their count, or return 0 as soon as they seem too many."""
    cdef uint16_t slots[OPTION_SLOTS]  # an option's number plus 1, by its hash
    cdef size_t row, slot, count = 0, most = min(<size_t>MAX_OPTIONS, content.rows // 2)
    cdef const uint8_t* values = content.values
    cdef Cell cell
    memset(slots, 0, sizeof(slots))
    for row in range(content.rows):
        cell = content.cells[row]
        slot = hash_of(values + cell.start, cell.size)
        while slots[slot] and not is_same_cell(values, cell, options[slots[slot] - 1]):
            slot = (slot + 1) % OPTION_SLOTS
        if not slots[slot]:
            if count == most or count > 8 + row * 3 // 4:
                return 0
            options[count] = cell
            count += 1
            slots[slot] = count
        choices[row] = slots[slot] - 1
    return count


cdef inline bint is_same_cell(const uint8_t* values, Cell one, Cell other) noexcept:
    return one.size == other.size and are_equal(values + one.start, values + other.start, one.size)


cdef inline size_t hash_of(const uint8_t* data, size_t size) noexcept:
    """Hash the start, the middle and the end of a cell to one of the `OPTION_SLOTS`."""
    cdef uint64_t mixed = size
    if size >= 8:
        mixed += <uint64_t>load_int64(data) + 31 * <uint64_t>load_int64(data + (size - 8) // 2)
        mixed += 961 * <uint64_t>load_int64(data + size - 8)
    elif size:
        mixed += (<uint64_t>data[0] << 8) + (<uint64_t>data[size // 2] << 16) + (<uint64_t>data[size - 1] << 24)
    return (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15ULL >> 54
