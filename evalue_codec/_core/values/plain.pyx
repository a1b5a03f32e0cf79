# cython: language_level=3, auto_pickle=False
"""Quick answers about plain values. `_values/plain.py` says which those are."""

cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp

from .format cimport *
from .objects cimport as_int64
from .scalars cimport is_valid_text, write_text
from .sink cimport Sink, close_sink, contents, open_sink, put_byte, put_bytes, put_uvar

from evalue_codec._format.dtypes import DTYPES, code_of

cnp.import_array()

cdef enum:
    NOT_FINITE = 0x80  # in an outline, beside the tags
    END = 0x81
    USUAL_OUTLINE = 1024  # bytes


cdef bint is_plain_array(object value) except -1:
    if not cnp.PyArray_CheckExact(value):
        return False
    if not (cnp.PyArray_IS_C_CONTIGUOUS(value) and cnp.PyArray_ISNOTSWAPPED(value)):
        return False
    if cnp.PyArray_TYPE(value) <= cnp.NPY_DOUBLE:
        return True
    code = code_of(value.dtype)
    return code is not None and not DTYPES[code].mask and value.dtype.names is None


cdef inline int scalar_tag(object value) except -2:
    """It is -1 for what is no plain scalar."""
    cdef int64_t number
    if type(value) is str:
        return STRING if is_valid_text(<PyObject*>value) else -1
    if type(value) is int:
        return INT if as_int64(<PyObject*>value, &number) else -1
    if type(value) is float:
        return DOUBLE if isfinite(<double>value) else NOT_FINITE
    if type(value) is bool:
        return BOOL
    if type(value) is bytes:
        return BYTES
    return NONE if value is None else -1


def is_plain(value, /):
    return is_plain_at(value, 0)


cdef bint is_plain_at(object value, int depth) except -1:
    if type(value) is dict:
        for key, item in (<dict>value).items():
            if scalar_tag(key) != STRING or depth == MAX_DEPTH or not is_plain_at(item, depth + 1):
                return False
        return depth < MAX_DEPTH
    if type(value) is list or type(value) is tuple:
        for item in value:
            if depth == MAX_DEPTH or not is_plain_at(item, depth + 1):
                return False
        return depth < MAX_DEPTH
    return scalar_tag(value) >= 0 or is_plain_array(value)


def are_identical(first, second, /):
    return are_identical_at(first, second, 0)


cdef bint are_identical_at(object first, object second, int depth) except -1:
    if type(first) is not type(second) or depth > MAX_DEPTH:
        return False
    if type(first) is dict:
        return have_identical_entries(first, second, depth + 1)
    if type(first) is list or type(first) is tuple:
        return have_identical_items(first, second, depth + 1)
    if type(first) is float:
        return have_identical_bits(first, second)
    if scalar_tag(first) >= 0:
        return first == second
    return is_plain_array(first) and is_plain_array(second) and are_identical_arrays(first, second)


cdef inline bint have_identical_bits(double first, double second) noexcept:
    return memcmp(&first, &second, sizeof(double)) == 0


cdef inline bint have_identical_entries(dict first, dict second, int depth) except -1:
    if len(first) != len(second):
        return False
    for key, item in first.items():
        if type(key) is not str or not are_identical_at(item, second.get(key, ...), depth):
            return False
    return True


cdef inline bint have_identical_items(object first, object second, int depth) except -1:
    cdef Py_ssize_t index
    if len(first) != len(second):
        return False
    for index in range(len(first)):
        if not are_identical_at(first[index], second[index], depth):
            return False
    return True


cdef inline bint are_identical_arrays(cnp.ndarray first, cnp.ndarray second) noexcept:
    return (
        cnp.PyArray_TYPE(first) == cnp.PyArray_TYPE(second)
        and cnp.PyArray_SAMESHAPE(first, second)
        and cnp.PyArray_IS_C_CONTIGUOUS(first)
        and cnp.PyArray_IS_C_CONTIGUOUS(second)
        and memcmp(cnp.PyArray_DATA(first), cnp.PyArray_DATA(second), cnp.PyArray_NBYTES(first)) == 0
    )


def outline(value, /):
    cdef uint8_t scratch[USUAL_OUTLINE]
    cdef Sink sink
    open_sink(&sink, scratch, USUAL_OUTLINE)
    try:
        return contents(&sink) if put_outline(&sink, value, 0) else None
    finally:
        close_sink(&sink)


cdef bint put_outline(Sink* sink, object value, int depth) except -1:
    cdef int tag = scalar_tag(value)
    if tag >= 0:
        return put_byte(sink, tag) == 0
    if type(value) is dict:
        return depth < MAX_DEPTH and put_entries(sink, value, depth + 1)
    if type(value) is list or type(value) is tuple:
        return depth < MAX_DEPTH and put_items(sink, value, depth + 1)
    if not is_plain_array(value):
        return False
    put_byte(sink, TENSOR)
    put_uvar(sink, cnp.PyArray_TYPE(value))
    put_byte(sink, cnp.PyArray_NDIM(value))
    for axis in range(cnp.PyArray_NDIM(value)):
        put_uvar(sink, cnp.PyArray_DIMS(value)[axis])
    return True


cdef inline bint put_entries(Sink* sink, dict entries, int depth) except -1:
    put_byte(sink, DICT_STRING_KEY)
    put_uvar(sink, len(entries))
    for key, item in entries.items():
        if scalar_tag(key) != STRING or write_text(sink, <PyObject*>key) or not put_outline(sink, item, depth):
            return False
    return True


cdef inline bint put_items(Sink* sink, object items, int depth) except -1:
    """An item whose outline is that of the one before it adds nothing."""
    put_byte(sink, LIST if type(items) is list else TUPLE)
    cdef size_t size, start = sink.size, before = sink.size
    for item in items:
        if not put_outline(sink, item, depth):
            return False
        size = sink.size - start
        if size == start - before and memcmp(sink.data + before, sink.data + start, size) == 0:
            sink.size = start
        else:
            before = start
            start = sink.size
    return put_byte(sink, END) == 0
