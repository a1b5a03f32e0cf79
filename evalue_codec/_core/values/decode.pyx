# cython: language_level=3, auto_pickle=False, cdivision=True
"""Values, read."""

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBuffer_IsContiguous
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.complex cimport PyComplex_FromDoubles
from cpython.datetime cimport (
    PyDelta_CheckExact, date_new, datetime_new, get_utc, import_datetime, time_new, timedelta_days, timedelta_new,
    timedelta_seconds, timezone_new,
)
from cpython.dict cimport PyDict_GetItem, PyDict_SetItem
from cpython.list cimport PyList_New
from cpython.memoryview cimport PyMemoryView_FromObject, PyMemoryView_GET_BUFFER
from cpython.ref cimport PyObject, Py_XDECREF, Py_XINCREF
from cpython.set cimport PyFrozenSet_New, PySet_Add, PySet_New
from cpython.tuple cimport PyTuple_New
from libc.stdint cimport int8_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from .cursor cimport Cursor, faults, remaining, resume_collector, take, take_items, take_uvar
from .decode_tensor cimport Blobs, TensorHooks, read_bytes_in_blob, read_tensor
from .everyday cimport *
from .format cimport *
from .objects cimport *
from .vetting cimport is_surely_valid, new_encoded, stays_named
from .plans cimport *
from .references cimport References, close_references, hold, make_room, open_references, release
from .text cimport LONGEST_CACHED_KEY, Ends, KeyCache, all_ascii, as_text, ends_of, read_key, read_text

from evalue_codec._format.dtypes import DTYPES, numpy_dtype
from evalue_codec._format.engine import Checked, Tagged
from evalue_codec._format.errors import DecodeError, ValidationError, default_offset, leave_item, leave_named
from evalue_codec._format.named import Named
from evalue_codec._format.sparse import Scans
from evalue_codec._format.tags import Tag
from evalue_codec._format.zones import zone_called

cnp.import_array()
import_datetime()

cdef enum:
    LARGEST_PRESIZED_DICT = 1024  # so that nested claims cannot add up to much
    WORTH_A_PAUSE = 512  # bytes; a smaller value sets off at most one collection

cdef enum:  # the fields of a `Decoding`
    DEPTH_LIMIT, KEY_LIMIT, WRAP, NAMED_HOOK, LITERAL_NAMES, KEEP_TAGS
    CHECK, GUIDE, LIMITS, KEEPS_ENCODED, EXAMPLES

cdef struct Decoder:
    Cursor cursor
    TensorHooks tensors
    PyObject* named
    PyObject* naming  # the same hook if it is a `Naming`, or else NULL
    PyObject* literal_names
    PyObject* scans  # made for the first Named value that the hook reads
    PyObject* zones  # by name; made for the first time that has one
    PyObject* examples  # None, or see `Decoding`
    int depth
    int max_depth
    uint64_t max_keys
    bint keep_tags
    bint is_attempt  # see `attempt`
    References stack

cdef KeyCache keys
cdef PyObject* token_ids[1 << 16]  # the ints of uint16 lists, each made once: at most 2.5 MiB


def decode(data, decoding, get_blob=None, bint view=False, /):
    return decode_buffer(data, <tuple>decoding, get_blob, view)


cdef object decode_buffer(object data, tuple decoding, object get_blob, bint view):
    if is_bytes(<PyObject*>data) and not view:
        return decode_bytes(<uint8_t*>PyBytes_AS_STRING(data), length_of(<PyObject*>data), decoding, get_blob, None)
    data = PyMemoryView_FromObject(data)  # which keeps the bytes in place
    if not PyBuffer_IsContiguous(PyMemoryView_GET_BUFFER(data), b"C"):
        data = PyMemoryView_FromObject(data.tobytes())
    cdef Py_buffer* buffer = PyMemoryView_GET_BUFFER(data)
    return decode_bytes(<uint8_t*>buffer.buf, buffer.len, decoding, get_blob, data if view else None)


cdef object decode_bytes(const uint8_t* data, size_t size, tuple decoding, object get_blob, object viewed):
    cdef Decoder d
    cdef PyObject** fields = items_of(<PyObject*>decoding)
    set_options(&d, fields, get_blob, viewed)
    if fields[KEEPS_ENCODED] == Py_True and type(get_blob) is not Blobs:
        if is_surely_valid(data, size, d.max_depth, d.max_keys):
            return new_encoded(data, size)
    d.cursor = Cursor(data, 0, size, size > WORTH_A_PAUSE and pause_collector())
    try:
        if <object>fields[GUIDE] is None:
            value = read_value(&d)
        else:
            value = read_typed(&d, decoding)
    finally:
        resume_collector(&d.cursor)
        close_references(&d.stack)
        Py_XDECREF(d.scans)
        Py_XDECREF(d.zones)
    if remaining(&d.cursor):
        raise faults(&d.cursor).trailing_bytes(d.cursor.at, remaining(&d.cursor))
    if type(get_blob) is Blobs and (<Blobs>get_blob).used < (<Blobs>get_blob).count:
        raise faults(&d.cursor).unused_blob(size, (<Blobs>get_blob).used)
    return value


cdef inline int set_options(Decoder* d, PyObject** fields, object get_blob, object viewed) except -1:
    cdef PyObject* wrap = fields[WRAP]
    d.max_depth = <object>fields[DEPTH_LIMIT]
    d.max_keys = <object>fields[KEY_LIMIT]
    d.keep_tags = <object>fields[KEEP_TAGS]
    d.tensors = TensorHooks(wrap, <PyObject*>get_blob, <PyObject*>viewed, False, <object>wrap is not None)
    d.named = fields[NAMED_HOOK]
    d.naming = d.named if isinstance(<object>d.named, Naming) else NULL
    d.literal_names = fields[LITERAL_NAMES]
    d.examples = fields[EXAMPLES]
    d.scans = d.zones = NULL
    d.is_attempt = False
    d.depth = 0
    open_references(&d.stack)
    return 0


cdef inline object read_next_tensor(Decoder* d):
    if d.is_attempt and remaining(&d.cursor) > 1 and d.cursor.start[d.cursor.at + 1] & IN_BLOB:
        before_python(d)
    resume_collector(&d.cursor)
    return read_tensor(&d.cursor, &d.tensors)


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
        resume_collector(&d.cursor)
        return Tagged(Tag(tag), read_compound(d, tag))
    return read_compound(d, tag)


cdef object read_any(Decoder* d):
    """Call `read_value`, from a place that is too rare to deserve a copy of its code."""
    return read_value(d)


cdef object read_compound(Decoder* d, uint8_t tag):
    cdef uint64_t size
    if tag == DICT_STRING_KEY or tag == DICT_INT_KEY:
        return read_dict(d, tag, NULL)
    if tag == LIST or tag == TUPLE or tag == TENSOR_LIST:
        return read_items(d, tag, NULL)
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
    if tag == BYTES_IN_BLOB and <object>d.tensors.get_blob is not None:
        before_python(d)
        return read_bytes_in_blob(&d.cursor, &d.tensors)
    raise faults(&d.cursor).unknown_tag(d.cursor.at - 1, tag)


cdef inline object as_bool(Cursor* cursor, const uint8_t* byte):
    if byte[0] > 1:
        raise faults(cursor).bad_bool(byte - cursor.start, byte[0])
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
        raise faults(cursor).bad_int_list_dtype(cursor.at - 1, code)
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
        raise faults(&d.cursor).too_deep(d.cursor.at - 1, d.max_depth)
    return 0


cdef object read_items(Decoder* d, uint8_t tag, PyObject* guide):
    """Read a Tuple, a List or a TensorList, which exists only once all its items do."""
    cdef int depth = d.depth
    if tag != TENSOR_LIST:
        enter(d)
    cdef uint64_t index = 0, count = take_uvar(&d.cursor, "count")
    cdef size_t base = d.stack.size
    try:
        for index in range(count):
            if guide != NULL:
                push(d, read_guided(d, <Guide>guide))
            else:
                push(d, read_next_tensor(d) if tag == TENSOR_LIST else read_value(d))
    except DecodeError as error:
        leave_item(error, index, <object>d.stack.items[base] if index else ...)
        raise
    d.depth = depth
    return pop_into(d, base, PyTuple_New(count) if tag == TUPLE else PyList_New(count))


cdef inline int push(Decoder* d, object item) except -1:
    make_room(&d.stack, 1)
    hold(&d.stack, <PyObject*>item)
    return 0


cdef inline object pop_into(Decoder* d, size_t base, object sequence):
    """Move what is held from `base` on into a new list or tuple of that length."""
    if d.stack.size > base:
        memcpy(items_of(<PyObject*>sequence), d.stack.items + base, (d.stack.size - base) * sizeof(PyObject*))
    d.stack.size = base
    return sequence


cdef dict read_dict(Decoder* d, uint8_t tag, PyObject* guide):
    enter(d)
    cdef size_t offset = d.cursor.at
    cdef uint64_t count = take_uvar(&d.cursor, "count")
    if tag == DICT_INT_KEY and count > d.max_keys:
        raise faults(&d.cursor).too_many_keys(offset, count, d.max_keys)
    cdef dict result = new_dict(min(count, remaining(&d.cursor) // 2, <uint64_t>LARGEST_PRESIZED_DICT))
    read_entries(d, tag, result, 0, count, guide)
    d.depth -= 1
    return result


cdef inline int read_entries(
    Decoder* d, uint8_t tag, dict result, uint64_t first, uint64_t count, PyObject* guide
) except -1:
    """Add to a dict that has its `first` entries, until it has `count`."""
    cdef size_t offset
    cdef uint64_t index
    cdef bint in_value = False
    key = None
    try:  # around the whole loop, since entering one costs as much as a short value does
        for index in range(first, count):
            offset = d.cursor.at
            if tag == DICT_STRING_KEY:
                key = <object>read_key(&d.cursor, &keys)
            else:
                key = load_int64(take(&d.cursor, 8, "key"))
            in_value = True
            PyDict_SetItem(result, key, read_value(d) if guide == NULL else read_guided(d, <Guide>guide))
            in_value = False
            if <uint64_t>dict_size(<PyObject*>result) == index:
                raise faults(&d.cursor).repeated_key(offset, key)
    except DecodeError as error:
        if in_value:
            leave_item(error, key)
        raise
    return 0


include "everyday_reading.pxi"
include "examples.pxi"
include "guided.pxi"
