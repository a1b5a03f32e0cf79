# cython: language_level=3, auto_pickle=False, cdivision=True
"""Builds the content of a pack: sorts values into groups, cuts them into cells, and writes the columns.

The cells of a value always cover all of its bytes. So a poor cut can cost space, but never changes a value.
"""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport rint
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memmove, memset

from .packs cimport CHOICE, CONSTANT, FIXED, MAX_OPTIONS, VARYING
from ..values.cursor cimport Cursor, take, take_items, take_uvar
from ..values.format cimport *
from ..values.sink cimport Sink, contents, extend, open_sink, put_byte, put_bytes, put_uvar

from cpython.ref cimport Py_XDECREF

from evalue_codec._format import frames
from evalue_codec._format.dtypes import DTYPES
from evalue_codec._format.errors import DecodeError

cdef enum:
    MOST_SHAPES = 48  # a value is compared with each in turn
    WHOLE = MOST_SHAPES  # stands for the shape of the values that are not cut
    SMALLEST_GROUP = 4  # with fewer records, the headers of the columns would cost more than they save

cdef struct Cell:
    uint32_t start, size  # in the values' memory

cdef struct Record:
    Cell value
    uint32_t first_cell
    uint32_t shape

cdef uint8_t element_size[256]  # 0 for an unknown code
for known_code, known_dtype in DTYPES.items():
    element_size[known_code] = known_dtype.size

include "shapes.pxi"
include "column_writing.pxi"


@cython.final
cdef class Memory:
    """Memory that is freed with this object."""

    cdef void* data

    def __cinit__(self, size_t size):
        self.data = PyMem_Malloc(size)
        if self.data == NULL:
            raise MemoryError()

    def __dealloc__(self):
        PyMem_Free(self.data)


def pack_content(values, sizes, /):
    cdef Py_buffer view
    cdef Content content
    cdef size_t count = len(sizes)
    cdef list block_starts = []
    cdef Memory records = Memory(count * sizeof(Record))
    PyObject_GetBuffer(values, &view, PyBUF_SIMPLE)
    open_content(&content, <const uint8_t*>view.buf, block_starts)
    try:
        if not (1 <= count <= frames.MAX_PACK_RECORDS and view.len <= frames.MAX_PACK_BYTES):
            raise ValueError("these values do not fit a pack")
        find_values(<Record*>records.data, count, sizes, view.len)
        write_content(&content, <Record*>records.data, count, view.len)
        return contents(&content.sink), block_starts
    finally:
        Py_XDECREF(content.sink.grown)
        PyBuffer_Release(&view)


cdef int find_values(Record* records, size_t count, object sizes, size_t total) except -1:
    cdef size_t size, number = 0, at = 0
    for size in sizes:
        if number == count or not 0 < size <= total - at:
            raise ValueError("the sizes are not those of the values")
        records[number].value = Cell(at, size)
        at += size
        number += 1
    if at != total or number != count:
        raise ValueError("the sizes are not those of the values")
    return 0


cdef int write_content(Content* content, Record* records, size_t count, size_t total) except -1:
    # Each field takes at least one byte of its value, so there are no more fields or cells than bytes.
    cdef Memory fields = Memory((min(total, <size_t>(MOST_SHAPES * MOST_FIELDS)) + MOST_FIELDS) * sizeof(Field))
    cdef Memory cells = Memory((total + MOST_FIELDS) * sizeof(Cell))
    cdef Memory members = Memory(count * sizeof(uint32_t))
    cdef Memory column = Memory(count * sizeof(Cell))
    cdef Shapes shapes
    cdef size_t shape
    cdef size_t sizes[MOST_SHAPES + 1]
    open_shapes(&shapes, content.values, <Field*>fields.data, <Cell*>cells.data)
    sort_into_shapes(&shapes, records, count)
    dissolve_small_groups(records, count, sizes)
    write_membership(&content.sink, records, count, sizes)
    content.cells = <Cell*>column.data
    for shape in range(<size_t>MOST_SHAPES + 1):
        if sizes[shape]:
            write_group(content, &shapes, shape, records, count, <uint32_t*>members.data)
    return 0


cdef void dissolve_small_groups(Record* records, size_t count, size_t* sizes) noexcept:
    """Leave the values of rare shapes whole. `sizes` gets the number of records of each shape."""
    cdef size_t number
    memset(sizes, 0, (MOST_SHAPES + 1) * sizeof(size_t))
    for number in range(count):
        sizes[records[number].shape] += 1
    for number in range(count):
        if records[number].shape != WHOLE and sizes[records[number].shape] < SMALLEST_GROUP:
            sizes[records[number].shape] -= 1
            sizes[WHOLE] += 1
            records[number].shape = WHOLE


cdef int write_membership(Sink* sink, Record* records, size_t count, size_t* sizes) except -1:
    cdef uint8_t group_of[MOST_SHAPES + 1]
    cdef size_t number, groups = 0
    for number in range(<size_t>MOST_SHAPES + 1):
        group_of[number] = groups
        groups += sizes[number] > 0
    put_uvar(sink, groups)
    if groups > 1:
        for number in range(count):
            put_byte(sink, group_of[records[number].shape])
    return 0


cdef int write_group(Content* content, Shapes* shapes, size_t shape, Record* records, size_t count, uint32_t* members) except -1:
    """Write the columns of the records that have this shape. `members` is room for a number for each."""
    cdef size_t number, row, rows = 0
    cdef Field* field
    for number in range(count):
        if records[number].shape == shape:
            members[rows] = records[number].first_cell
            content.cells[rows] = records[number].value
            rows += 1
    begin_group(content, rows)
    if shape == WHOLE:
        write_varying(content, 1)
        return end_group(content)
    for number in range(shapes.all[shape].count):
        field = &shapes.all[shape].fields[number]
        add_constant(content, field.before)
        if field.kind != END:
            for row in range(rows):
                content.cells[row] = shapes.cells[members[row] + number]
            write_field(content, field)
    return end_group(content)
