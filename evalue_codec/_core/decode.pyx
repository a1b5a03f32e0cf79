# cython: language_level=3, auto_pickle=False, cdivision=True
"""Values, read."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.dict cimport PyDict_SetItem
from cpython.list cimport PyList_New
from cpython.memoryview cimport PyMemoryView_FromObject, PyMemoryView_GET_BUFFER
from cpython.buffer cimport PyBuffer_IsContiguous
from cpython.ref cimport PyObject, Py_XINCREF
from cpython.tuple cimport PyTuple_New
from libc.stdint cimport int8_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from .cursor cimport Cursor, remaining, take, take_items, take_uvar
from .decode_tensor cimport TensorHooks, read_tensor
from .format cimport *
from .references cimport References, close_references, hold, make_room, open_references
from .objects cimport *
from .text cimport KeyCache, read_key, read_text

from evalue_codec._format import faults
from evalue_codec._format.engine import Tagged
from evalue_codec._format.errors import DecodeError, default_offset, leave_item, leave_named
from evalue_codec._format.named import Named
from evalue_codec._format.tags import Tag

cdef enum:
    LARGEST_PRESIZED_DICT = 1024  # so that nested claims cannot add up to much

cdef struct Decoder:
    Cursor cursor
    TensorHooks tensors
    PyObject* named
    PyObject* literal_names
    int depth
    int max_depth
    uint64_t max_keys
    bint keep_tags
    bint collector_paused
    References stack

cdef KeyCache keys
cdef PyObject* token_ids[1 << 16]  # the ints of uint16 lists, each made once: at most 2.5 MiB


def decode(data, decoding, get_blob=None, bint view=False, /):
    return run(data, <tuple>decoding, get_blob, view)


def with_fast_path(general, decoding):
    """`general`, except that a call with the default options reaches the decoder without a Python frame."""

    def loads(data, *, view=False, framework="numpy", limits=None, registry=None):
        if limits is None and registry is None and framework == "numpy":
            return run(data, <tuple>decoding, None, view)
        return general(data, view=view, framework=framework, limits=limits, registry=registry)

    return loads


cdef object run(object data, tuple decoding, object get_blob, bint view):
    cdef Decoder d
    data = open_cursor(&d.cursor, data, view)
    cdef PyObject** fields = items_of(<PyObject*>decoding)
    d.max_depth, d.max_keys, d.keep_tags = <object>fields[0], <object>fields[1], <object>fields[5]
    viewed = data if view else None
    d.tensors = TensorHooks(fields[2], <PyObject*>get_blob, <PyObject*>viewed, False)
    d.named, d.literal_names, d.depth = fields[3], fields[4], 0
    open_references(&d.stack)
    d.collector_paused = pause_collector()
    try:
        value = read_value(&d)
    finally:
        resume_collector(&d)
        close_references(&d.stack)
    if remaining(&d.cursor):
        raise faults.trailing_bytes(d.cursor.at, remaining(&d.cursor))
    return value


cdef inline void resume_collector(Decoder* d) noexcept:
    """Before any hook or other thread can run, so that none finds the collector off."""
    if d.collector_paused:
        d.collector_paused = False
        PyGC_Enable()


cdef inline object read_next_tensor(Decoder* d):
    resume_collector(d)
    return read_tensor(&d.cursor, &d.tensors)


cdef inline object open_cursor(Cursor* cursor, object data, bint view):
    """Point `cursor` at `data`, and return what keeps those bytes in place."""
    cursor.at = 0
    if is_bytes(<PyObject*>data) and not view:
        cursor.start, cursor.size = <const uint8_t*>PyBytes_AS_STRING(data), length_of(<PyObject*>data)
        return data
    data = PyMemoryView_FromObject(data)
    if not PyBuffer_IsContiguous(PyMemoryView_GET_BUFFER(data), b"C"):
        data = PyMemoryView_FromObject(data.tobytes())
    cursor.start = <const uint8_t*>PyMemoryView_GET_BUFFER(data).buf
    cursor.size = PyMemoryView_GET_BUFFER(data).len
    return data


cdef inline object read_value(Decoder* d):
    cdef Cursor* cursor = &d.cursor
    cdef uint8_t tag = take(cursor, 1, "tag")[0]
    if tag == STRING:
        return read_text(cursor)
    if tag == INT:
        return load_int64(take(cursor, 8, "int"))
    if tag == DOUBLE:
        return load_double(take(cursor, 8, "double"))
    if tag == BOOL:
        return as_bool(cursor, take(cursor, 1, "bool"))
    if tag == NONE:
        return None
    if d.keep_tags and BOOL_LIST <= tag <= DICT_INT_KEY:
        resume_collector(d)
        return Tagged(Tag(tag), read_compound(d, tag))
    return read_compound(d, tag)


cdef object read_compound(Decoder* d, uint8_t tag):
    cdef uint64_t size
    if tag == DICT_STRING_KEY or tag == DICT_INT_KEY:
        return read_dict(d, tag)
    if tag == LIST or tag == TUPLE or tag == TENSOR_LIST:
        return read_items(d, tag)
    if tag == TENSOR:
        return read_next_tensor(d)
    if tag == INT_LIST:
        return read_ints(&d.cursor)
    if tag == DOUBLE_LIST:
        return read_doubles(&d.cursor)
    if tag == BOOL_LIST:
        return read_bools(&d.cursor)
    if tag == BYTES:
        size = take_uvar(&d.cursor, "length")
        return PyBytes_FromStringAndSize(<const char*>take(&d.cursor, size, "bytes"), size)
    if tag == NAMED:
        return read_named(d)
    raise faults.unknown_tag(d.cursor.at - 1, tag)


cdef inline object as_bool(Cursor* cursor, const uint8_t* byte):
    if byte[0] > 1:
        raise faults.bad_bool(byte - cursor.start, byte[0])
    return True if byte[0] else False


cdef list read_bools(Cursor* cursor):
    cdef uint64_t index, count = take_uvar(cursor, "count")
    cdef const uint8_t* data = take(cursor, count, "items")
    return [as_bool(cursor, data + index) for index in range(count)]


cdef list read_doubles(Cursor* cursor):
    cdef uint64_t index, count = take_uvar(cursor, "count")
    cdef const uint8_t* data = take_items(cursor, count, 8, "items")
    cdef list result = PyList_New(count)
    cdef PyObject** items = items_of(<PyObject*>result)
    for index in range(count):
        items[index] = new_float(load_double(data + 8 * index))
    return result


cdef list read_ints(Cursor* cursor):
    cdef uint64_t index, count = take_uvar(cursor, "count")
    cdef uint8_t code = take(cursor, 1, "dtype")[0]
    if int_list_width(code) == 0:
        raise faults.bad_int_list_dtype(cursor.at - 1, code)
    cdef const uint8_t* data = take_items(cursor, count, int_list_width(code), "items")
    cdef list result = PyList_New(count)
    cdef PyObject** items = items_of(<PyObject*>result)
    for index in range(count):
        number = packed_int(data, index, code)
        items[index] = token_id(number) if code == UINT16 else new_int(number)
    return result


cdef inline PyObject* token_id(int64_t number) except NULL:
    if token_ids[number] == NULL:
        token_ids[number] = new_int(number)
    Py_XINCREF(token_ids[number])
    return token_ids[number]


cdef inline int64_t packed_int(const uint8_t* data, size_t index, uint8_t code) noexcept:
    if code == UINT8:
        return data[index]
    if code == UINT16:
        return load_uint16(data + 2 * index)
    if code == UINT32:
        return load_uint32(data + 4 * index)
    if code == INT8:
        return <int8_t>data[index]
    if code == INT16:
        return load_int16(data + 2 * index)
    return load_int32(data + 4 * index) if code == INT32 else load_int64(data + 8 * index)


cdef inline int enter(Decoder* d) except -1:
    d.depth += 1
    if d.depth > d.max_depth:
        raise faults.too_deep(d.cursor.at - 1, d.max_depth)
    return 0


cdef object read_items(Decoder* d, uint8_t tag):
    """Read a Tuple, a List or a TensorList, which exists only once all its items do."""
    cdef int depth = d.depth
    if tag != TENSOR_LIST:
        enter(d)
    cdef uint64_t index = 0, count = take_uvar(&d.cursor, "count")
    cdef size_t base = d.stack.size
    try:
        for index in range(count):
            item = read_next_tensor(d) if tag == TENSOR_LIST else read_value(d)
            make_room(&d.stack, 1)
            hold(&d.stack, <PyObject*>item)
    except DecodeError as error:
        leave_item(error, index, <object>d.stack.items[base] if index else ...)
        raise
    result = PyTuple_New(count) if tag == TUPLE else PyList_New(count)
    if count:
        memcpy(items_of(<PyObject*>result), d.stack.items + base, count * sizeof(PyObject*))
    d.stack.size = base
    d.depth = depth
    return result


cdef dict read_dict(Decoder* d, uint8_t tag):
    enter(d)
    cdef size_t offset = d.cursor.at
    cdef uint64_t index, count = take_uvar(&d.cursor, "count")
    if tag == DICT_INT_KEY and count > d.max_keys:
        raise faults.too_many_keys(offset, count, d.max_keys)
    cdef dict result = new_dict(min(count, remaining(&d.cursor) // 2, <uint64_t>LARGEST_PRESIZED_DICT))
    for index in range(count):
        offset = d.cursor.at
        if tag == DICT_STRING_KEY:
            key = <object>read_key(&d.cursor, &keys)
        else:
            key = load_int64(take(&d.cursor, 8, "key"))
        try:
            PyDict_SetItem(result, key, read_value(d))
        except DecodeError as error:
            leave_item(error, key)
            raise
        if <uint64_t>dict_size(<PyObject*>result) == index:
            raise faults.repeated_key(offset, key)
    d.depth -= 1
    return result


cdef object read_named(Decoder* d):
    cdef size_t offset = d.cursor.at - 1
    cdef TensorHooks outside = d.tensors
    cdef bint keep_tags = d.keep_tags
    resume_collector(d)
    enter(d)
    name = read_key(&d.cursor, &keys)
    d.keep_tags = False
    if name in <frozenset>d.literal_names:
        d.tensors.wrap, d.tensors.literal = <PyObject*>None, True
    try:
        value = read_value(d)
        d.tensors, d.keep_tags, d.depth = outside, keep_tags, d.depth - 1
        return Named(name, value) if outside.literal else (<object>d.named)(name, value)
    except DecodeError as error:
        default_offset(error, offset)
        leave_named(error, name)
        raise
