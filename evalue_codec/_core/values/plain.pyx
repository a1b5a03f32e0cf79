# cython: language_level=3, auto_pickle=False
"""Quick answers about plain values. `_values/plain.py` says which those are."""

cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp

from .format cimport *
from .objects cimport as_int64, next_entry
from .scalars cimport is_valid_text, write_scalar, write_text
from .sink cimport Sink, close_sink, contents, open_sink, put_byte, put_bytes, put_uvar
from .vetting cimport Encoded

from evalue_codec._format.dtypes import DTYPES, code_of
from evalue_codec._format.named import WITH_ATTRIBUTES, Named

cnp.import_array()

cdef extern from "numpy/arrayscalars.h":
    """
    #define is_numpy_scalar(value) PyArray_IsScalar(value, Generic)
    """
    bint is_numpy_scalar(object value)
    object array_from_scalar "PyArray_FromScalar"(object scalar, void* dtype)

cdef enum:
    NOT_FINITE = 0x80  # in an outline, beside the tags
    END = 0x81
    NUMPY_SCALAR = 0x82
    USUAL_OUTLINE = 1024  # bytes

cdef object named_type = Named
cdef frozenset with_attributes = WITH_ATTRIBUTES
cdef int builtin_codes[<int>cnp.NPY_DOUBLE + 1]  # by numpy's number for the type

for number in range(<int>cnp.NPY_DOUBLE + 1):
    builtin_codes[number] = code_of(cnp.PyArray_DescrFromType(number))


cdef int dtype_code(object value) except -2:
    """Return the code of a plain array's dtype, or -1 for any other value."""
    if not cnp.PyArray_CheckExact(value):
        return -1
    if not (cnp.PyArray_IS_C_CONTIGUOUS(value) and cnp.PyArray_ISNOTSWAPPED(value)):
        return -1
    if cnp.PyArray_TYPE(value) <= cnp.NPY_DOUBLE:
        return builtin_codes[cnp.PyArray_TYPE(value)]
    code = code_of(value.dtype)
    return -1 if code is None or DTYPES[code].mask or value.dtype.names is not None else code


cdef inline bint is_plain_array(object value) except -1:
    return dtype_code(value) >= 0


cdef cnp.ndarray scalar_as_array(object value):
    """Return a plain array of rank 0 for one of numpy's numbers, or None for any other value."""
    if not is_numpy_scalar(value):
        return None
    cdef cnp.ndarray array = array_from_scalar(value, NULL)
    return array if array.dtype.type is type(value) and is_plain_array(array) else None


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
    return is_plain_at(value, False, 0)


def is_plain_or_named(value, /):
    return is_plain_at(value, True, 0)


cdef bint is_plain_at(object value, bint with_names, int depth) except -1:
    if type(value) is dict:
        for key, item in (<dict>value).items():
            if scalar_tag(key) != STRING or depth == MAX_DEPTH or not is_plain_at(item, with_names, depth + 1):
                return False
        return depth < MAX_DEPTH
    if type(value) is list or type(value) is tuple:
        for item in value:
            if depth == MAX_DEPTH or not is_plain_at(item, with_names, depth + 1):
                return False
        return depth < MAX_DEPTH
    if scalar_tag(value) >= 0 or is_plain_array(value):
        return True
    if not with_names or depth == MAX_DEPTH:
        return False
    if type(value) is named_type:
        return scalar_tag(value.name) == STRING and is_plain_at(value.value, True, depth + 1)
    return type(value) is complex or scalar_as_array(value) is not None


def are_identical(first, second, /):
    return are_identical_at(first, second, 0)


cdef bint are_identical_at(object first, object second, int depth) except -1:
    if type(first) is not type(second) or depth > MAX_DEPTH:
        return False
    if type(first) is Encoded:
        return (<Encoded>first).data == (<Encoded>second).data
    if type(first) is dict:
        return have_identical_entries(first, second, depth + 1)
    if type(first) is list or type(first) is tuple:
        return have_identical_items(first, second, depth + 1)
    if type(first) is float:
        return have_identical_bits(first, second)
    if scalar_tag(first) >= 0 or type(first) is int:
        return first == second
    if type(first) is named_type:
        return are_identical_at(first.name, second.name, depth) and are_identical_at(first.value, second.value, depth + 1)
    if type(first) is complex:
        return have_identical_bits(first.real, second.real) and have_identical_bits(first.imag, second.imag)
    if is_numpy_scalar(first):
        first, second = scalar_as_array(first), scalar_as_array(second)
    return is_plain_array(first) and is_plain_array(second) and are_identical_arrays(first, second)


cdef inline bint have_identical_bits(double first, double second) noexcept:
    return memcmp(&first, &second, sizeof(double)) == 0


cdef inline bint have_identical_entries(dict first, dict second, int depth) except -1:
    """Compare two dicts. Keys that are not text must be in the same order, since a look-up of 1 also finds 1.0."""
    cdef Py_ssize_t position = 0
    cdef PyObject* other_key
    cdef PyObject* other_item
    if len(first) != len(second):
        return False
    for key, item in first.items():
        if not next_entry(<PyObject*>second, &position, &other_key, &other_item):
            return False
        other = <object>other_item
        if type(key) is str:
            other = other if <PyObject*>key == other_key else second.get(key, ...)
        elif not are_identical_at(key, <object>other_key, depth):
            return False
        if not are_identical_at(item, other, depth):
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


def outline(value, bint with_names=False, /):
    cdef uint8_t scratch[USUAL_OUTLINE]
    cdef Sink sink
    open_sink(&sink, scratch, USUAL_OUTLINE)
    try:
        return contents(&sink) if put_outline(&sink, value, with_names, 0) else None
    finally:
        close_sink(&sink)


cdef bint put_outline(Sink* sink, object value, bint with_names, int depth) except -1:
    cdef int tag = scalar_tag(value)
    if tag >= 0:
        return put_byte(sink, tag) == 0
    if type(value) is dict:
        return depth < MAX_DEPTH and put_entries(sink, value, with_names, depth + 1)
    if type(value) is list or type(value) is tuple:
        return depth < MAX_DEPTH and put_items(sink, value, with_names, depth + 1)
    if not is_plain_array(value):
        return with_names and depth < MAX_DEPTH and put_named(sink, value, depth + 1)
    put_byte(sink, TENSOR)
    put_uvar(sink, cnp.PyArray_TYPE(value))
    put_byte(sink, cnp.PyArray_NDIM(value))
    for axis in range(cnp.PyArray_NDIM(value)):
        put_uvar(sink, cnp.PyArray_DIMS(value)[axis])
    return True


cdef bint put_named(Sink* sink, object value, int depth) except -1:
    """Add the outline of a `Named`, a complex number or one of numpy's numbers."""
    if type(value) is complex:
        return put_byte(sink, DOUBLE_LIST) == 0
    if type(value) is not named_type:
        return put_numpy_scalar(sink, value)
    name, content = value.name, value.value
    if scalar_tag(name) != STRING:
        return False
    put_byte(sink, NAMED)
    write_text(sink, <PyObject*>name)
    if name in with_attributes and type(content) is tuple and len(content) == 2 and type(content[1]) is dict:
        return put_attributes(sink, content[1]) and put_outline(sink, content[0], True, depth)
    return put_outline(sink, content, True, depth)


cdef inline bint put_numpy_scalar(Sink* sink, object value) except -1:
    cdef cnp.ndarray array = scalar_as_array(value)
    if array is None:
        return False
    put_byte(sink, NUMPY_SCALAR)
    put_byte(sink, dtype_code(array))
    return put_byte(sink, scalar_tag(cnp.PyArray_GETITEM(array, cnp.PyArray_DATA(array))) == NOT_FINITE) == 0


cdef inline bint put_attributes(Sink* sink, dict attributes) except -1:
    """Add a name's attributes with their values, since those are part of its type."""
    put_byte(sink, END)
    put_uvar(sink, len(attributes))
    for key, item in attributes.items():
        if not (write_scalar(sink, <PyObject*>key) and write_scalar(sink, <PyObject*>item)):
            return False
    return True


cdef inline bint put_entries(Sink* sink, dict entries, bint with_names, int depth) except -1:
    put_byte(sink, DICT_STRING_KEY)
    put_uvar(sink, len(entries))
    for key, item in entries.items():
        if scalar_tag(key) != STRING or write_text(sink, <PyObject*>key):
            return False
        if not put_outline(sink, item, with_names, depth):
            return False
    return True


cdef inline bint put_items(Sink* sink, object items, bint with_names, int depth) except -1:
    """An item whose outline is that of the one before it adds nothing."""
    put_byte(sink, LIST if type(items) is list else TUPLE)
    cdef size_t size, start = sink.size, before = sink.size
    for item in items:
        if not put_outline(sink, item, with_names, depth):
            return False
        size = sink.size - start
        if size == start - before and memcmp(sink.data + before, sink.data + start, size) == 0:
            sink.size = start
        else:
            before = start
            start = sink.size
    return put_byte(sink, END) == 0
