# cython: language_level=3, auto_pickle=False, cdivision=True
"""Verifies a pack, finds the columns of its content, and joins their cells into the values of records.

Every size is checked while the columns are found, so joining needs no checks. A pack that is damaged or
invalid is left to `_frames/packs.py`, which says what is wrong with it.
"""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Malloc, PyMem_Realloc
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from .checksum cimport crc, short_crc
from ..values.cursor cimport Cursor, remaining, take, take_items, take_uvar
from ..values.format cimport copy_short, load_int64, load_uint16, load_uint32

from evalue_codec._format import frames
from evalue_codec._format.errors import DecodeError

cdef extern from * nogil:
    """
    /* With a constant width, the compiler makes vector shuffles of these loops. */
    #define EV_JOIN(width) for (size_t item = 0; item < count; item++) \
        for (size_t byte = 0; byte < (width); byte++) target[item * (width) + byte] = source[byte * stride + item]
    static void join_elements(
        uint8_t *__restrict target, const uint8_t *__restrict source, size_t count, size_t width, size_t stride
    ) {
        if (width == 2) { EV_JOIN(2); } else if (width == 4) { EV_JOIN(4); } else { EV_JOIN(width); }
    }
    """
    void join_elements(uint8_t* target, const uint8_t* source, size_t count, size_t width, size_t stride)

cdef enum:
    HEADER_SIZE = 32
    ALIGNMENT = 64
    CRC_SIZE = 4
    MUST_UNDERSTAND = 0x00FF

cdef bytes first_bytes = frames.MAGIC + bytes([frames.VERSION, frames.PACK])
cdef size_t max_records = frames.MAX_PACK_RECORDS
cdef size_t max_frame = frames.MAX_PACK_FRAME
cdef size_t max_bytes = frames.MAX_PACK_BYTES
cdef object expanded_pack = None  # imported when it is first needed

cdef struct Parser:
    Cursor cursor
    size_t columns, room_for_columns
    size_t bounds, room_for_bounds
    size_t value_bytes  # of all cells so far
    size_t largest  # the largest cells of the group's columns so far, added up


@cython.final
@cython.no_gc
cdef class Pack:
    """The bare values of a valid pack. It never changes, so threads can share it."""

    def __init__(self):
        raise TypeError("only `read_pack` makes a Pack")

    def __dealloc__(self):
        PyMem_Free(self.rows)
        PyMem_Free(self.columns)
        PyMem_Free(self.bounds)

    def __len__(self):
        return self.count

    def __getitem__(self, size_t number):
        cdef uint8_t small[4096]
        if number >= self.count:
            raise IndexError(number)
        if self.largest <= sizeof(small):
            return PyBytes_FromStringAndSize(<char*>small, self.write_value(number, small))
        cdef bytes room = PyBytes_FromStringAndSize(NULL, self.largest)
        return room[: self.write_value(number, <uint8_t*>PyBytes_AS_STRING(room))]

    cdef size_t write_value(self, size_t number, uint8_t* target) noexcept nogil:
        """Write the value of a record below `count`, and return its size. `target` must hold `largest` bytes."""
        cdef Group* group = &self.groups[0 if self.membership == NULL else self.membership[number]]
        cdef size_t row = number if self.membership == NULL else self.rows[number]
        cdef const Column* column = self.columns + group.first_column
        cdef const Column* end = column + group.columns
        cdef const uint32_t* bounds = self.bounds
        cdef uint8_t* at = target
        while column < end:
            at += write_cell(column, bounds, row, at)
            column += 1
        return at - target


cdef inline size_t write_cell(const Column* column, const uint32_t* bounds, size_t row, uint8_t* target) noexcept nogil:
    cdef size_t byte, start, length = column.length, planes = column.planes, plane_size = column.plane_size
    cdef const uint8_t* data = column.data
    if column.form == CONSTANT:
        copy_cell(target, data, length)
        return length
    if column.form == FIXED:
        start = row * length
    else:
        bounds += column.bounds + (row if column.form == VARYING else column.choices[row])
        start = bounds[0]
        length = bounds[1] - start
    if length == 1:
        for byte in range(planes):
            target[byte] = data[start + byte * plane_size]
    elif planes == 1:
        copy_cell(target, data + start, length)
    else:
        join_elements(target, data + start, length, planes, plane_size)
    return length * planes


cdef inline void copy_cell(uint8_t* target, const uint8_t* source, size_t size) noexcept nogil:
    if 16 < size <= 32:
        memcpy(target, source, 16)
        memcpy(target + size - 16, source + size - 16, 16)
    else:
        copy_short(target, source, size)


def read_pack(block, /):
    cdef Py_buffer view
    PyObject_GetBuffer(block, &view, PyBUF_SIMPLE)
    try:
        return intact_pack(<const uint8_t*>view.buf, view.len)
    finally:
        PyBuffer_Release(&view)


cdef Pack intact_pack(const uint8_t* data, size_t available):
    """Verify and expand the pack at `data`. Return None unless all of it is there, intact and valid."""
    global expanded_pack
    if available < ALIGNMENT or not has_pack_header(data):
        return None
    cdef size_t frame_size = load_int64(data + 8), stored_size = load_int64(data + 16), count = load_uint32(data + 24)
    if frame_size > available or not has_intact_body(data, frame_size, stored_size):
        return None
    if expanded_pack is None:
        from evalue_codec._format import zstd_frames

        expanded_pack = zstd_frames.expanded_pack
    cdef Pack pack = Pack.__new__(Pack)
    pack.frame_size = frame_size
    try:
        pack.content = expanded_pack(PyBytes_FromStringAndSize(<const char*>data + HEADER_SIZE, stored_size))
        find_columns(pack, count)
    except DecodeError:
        return None
    pack.count = count
    return pack


cdef inline bint has_pack_header(const uint8_t* data) noexcept:
    cdef const char* expected = PyBytes_AS_STRING(first_bytes)
    cdef uint64_t frame_size = load_int64(data + 8), stored_size = load_int64(data + 16)
    return (
        load_uint32(data) == load_uint32(expected)
        and load_uint16(data + 4) == load_uint16(expected + 4)
        and not load_uint16(data + 6) & MUST_UNDERSTAND
        and stored_size < frame_size <= max_frame
        and frame_size == (HEADER_SIZE + stored_size + 2 * CRC_SIZE + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT
        and 1 <= <size_t>load_uint32(data + 24) <= max_records
        and load_uint32(data + HEADER_SIZE - CRC_SIZE) == short_crc(data, HEADER_SIZE - CRC_SIZE, 0)
    )


cdef inline bint has_intact_body(const uint8_t* data, size_t frame_size, size_t stored_size) except -1:
    cdef size_t at, crc_at = HEADER_SIZE + stored_size, closing_at = frame_size - CRC_SIZE
    cdef uint32_t closing = short_crc(data + crc_at, CRC_SIZE, short_crc(data + HEADER_SIZE - CRC_SIZE, CRC_SIZE, 0))
    for at in range(crc_at + CRC_SIZE, closing_at):
        if data[at]:
            return False
    return closing == load_uint32(data + closing_at) and crc(data + HEADER_SIZE, stored_size) == load_uint32(data + crc_at)


cdef inline int require(bint condition) except -1:
    if not condition:
        raise DecodeError("left to the general reader")
    return 0


cdef int find_columns(Pack pack, size_t count) except -1:
    cdef Parser parser
    cdef size_t number
    memset(&parser, 0, sizeof(Parser))
    parser.cursor = Cursor(<const uint8_t*>PyBytes_AS_STRING(pack.content), 0, len(pack.content), False)
    cdef size_t groups = take_uvar(&parser.cursor, "groups")
    require(1 <= groups <= MAX_GROUPS)
    if groups == 1:
        pack.groups[0].records = count
    else:
        read_membership(pack, take(&parser.cursor, count, "membership"), count, groups)
    for number in range(groups):
        read_group(pack, &parser, &pack.groups[number])
    return require(remaining(&parser.cursor) == 0)


cdef int read_membership(Pack pack, const uint8_t* membership, size_t count, size_t groups) except -1:
    cdef size_t number
    pack.membership = membership
    pack.rows = <uint32_t*>PyMem_Malloc(count * sizeof(uint32_t))
    if pack.rows == NULL:
        raise MemoryError()
    for number in range(count):
        require(membership[number] < groups)
        pack.rows[number] = pack.groups[membership[number]].records
        pack.groups[membership[number]].records += 1
    return 0


cdef int read_group(Pack pack, Parser* parser, Group* group) except -1:
    cdef size_t number, columns = take_uvar(&parser.cursor, "columns")
    require(group.records > 0 and 1 <= columns <= remaining(&parser.cursor) // 3)  # no column is shorter
    pack.columns = <Column*>grown(pack.columns, &parser.room_for_columns, parser.columns + columns, sizeof(Column))
    group.first_column = parser.columns
    group.columns = columns
    parser.columns += columns
    parser.largest = 0
    for number in range(group.first_column, parser.columns):
        read_column(pack, parser, &pack.columns[number], group.records)
        require(parser.value_bytes <= max_bytes)
    pack.largest = max(pack.largest, parser.largest)
    for number in range(group.records):
        require(has_bytes(pack, group, number))
    return 0


cdef inline bint has_bytes(Pack pack, Group* group, size_t row) noexcept:
    """Say whether a record's value is not empty. Usually its first column settles that."""
    cdef size_t number, at
    cdef Column* column
    for number in range(group.columns):
        column = &pack.columns[group.first_column + number]
        if column.form == CONSTANT or column.form == FIXED:
            return True
        at = column.bounds + (row if column.form == VARYING else column.choices[row])
        if pack.bounds[at + 1] > pack.bounds[at]:
            return True
    return False


cdef int read_column(Pack pack, Parser* parser, Column* column, size_t records) except -1:
    cdef Cursor* cursor = &parser.cursor
    memset(column, 0, sizeof(Column))
    column.form = take(cursor, 1, "form")[0]
    column.planes = take(cursor, 1, "planes")[0] if column.form == FIXED or column.form == VARYING else 1
    require(column.form <= CHOICE and column.planes > 0)
    if column.form == VARYING:
        column.plane_size = read_bounds(pack, parser, column, records)
        column.data = take_items(cursor, column.plane_size, column.planes, "cells")
        parser.value_bytes += <size_t>column.plane_size * column.planes
        return 0
    if column.form == CHOICE:
        return read_choice(pack, parser, column, records)
    cdef size_t size = take_uvar(cursor, "size")
    require(size > 0 and size % column.planes == 0)
    column.data = take_items(cursor, size, 1 if column.form == CONSTANT else records, "cells")
    column.length = size // column.planes
    column.plane_size = column.length * records
    parser.value_bytes += size * records
    parser.largest += size
    return 0


cdef int read_choice(Pack pack, Parser* parser, Column* column, size_t records) except -1:
    cdef size_t row, total = 0, options = take_uvar(&parser.cursor, "options")
    require(1 <= options <= MAX_OPTIONS)
    column.data = take(&parser.cursor, read_bounds(pack, parser, column, options), "options")
    column.choices = take(&parser.cursor, records, "choices")
    cdef const uint32_t* bounds = pack.bounds + column.bounds
    for row in range(records):
        require(column.choices[row] < options)
        total += bounds[column.choices[row] + 1] - bounds[column.choices[row]]
        require(total <= max_bytes)
    parser.value_bytes += total
    return 0


cdef Py_ssize_t read_bounds(Pack pack, Parser* parser, Column* column, size_t count) except -1:
    """Read the lengths of a column's cells or options, note where each starts, and return their sum."""
    cdef uint64_t length, longest = 0, total = 0
    cdef size_t number
    require(count <= remaining(&parser.cursor))
    pack.bounds = <uint32_t*>grown(pack.bounds, &parser.room_for_bounds, parser.bounds + count + 1, sizeof(uint32_t))
    cdef uint32_t* bounds = pack.bounds + parser.bounds
    column.bounds = parser.bounds
    parser.bounds += count + 1
    bounds[0] = 0
    for number in range(count):
        length = take_uvar(&parser.cursor, "length")
        total += length
        require(total <= max_bytes)
        longest = max(longest, length)
        bounds[number + 1] = total
    parser.largest += longest * column.planes
    return total


cdef void* grown(void* items, size_t* room, size_t needed, size_t item_size) except NULL:
    """Return memory that has room for `needed` items. If that fails, the old memory stays valid."""
    if needed <= room[0]:
        return items
    cdef size_t wanted = max(needed, 2 * room[0])
    items = PyMem_Realloc(items, wanted * item_size)
    if items == NULL:
        raise MemoryError()
    room[0] = wanted
    return items
