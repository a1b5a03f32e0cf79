# cython: language_level=3, auto_pickle=False, cdivision=True
"""Values, written."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.complex cimport Py_complex, PyComplex_AsCComplex
from cpython.datetime cimport (
    PyDelta_CheckExact, date_day, date_month, date_year, datetime_fold, datetime_hour, datetime_microsecond,
    datetime_minute, datetime_second, datetime_tzinfo, get_utc, import_datetime, time_fold, time_hour,
    time_microsecond, time_minute, time_second, time_tzinfo, timedelta_days, timedelta_microseconds,
    timedelta_seconds,
)
from cpython.dict cimport PyDict_GetItem
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject_GetAttr
from cpython.ref cimport PyObject, Py_XDECREF, Py_XINCREF
from cpython.set cimport PySet_GET_SIZE
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memset

from .encode_tensor cimport is_tensor, write_bytes, write_tensor
from .everyday cimport *
from .format cimport *
from .objects cimport *
from .packed cimport write_packed
from .plans cimport *
from .references cimport References, close_references, hold, make_room, open_references, release
from .scalars cimport is_valid_text, write_scalar, write_text
from .sink cimport Sink, close_sink, contents, extend, open_sink, put_byte, put_bytes, put_count, reserve

from abc import get_cache_token

from evalue_codec._format import faults
from evalue_codec._format.engine import Tagged
from evalue_codec._format.errors import EncodeError, leave_item, leave_named

cnp.import_array()
import_datetime()

cdef enum:
    OTHER = -1  # has no typed list
    SCRATCH_SIZE = 1 << 19

cdef struct Encoder:
    PyObject* lower
    PyObject* add_blob
    PyObject* shortcuts  # those of `lower`, which keeps them; NULL if it has none
    bint is_current  # whether they are known to be up to date
    bint is_exact  # whether `lower` stands for `exact=True`
    int depth
    References stack
    Sink sink

# Growing a bytes object touches new pages on every call, which costs more than one copy out of here.
cdef uint8_t scratch[SCRATCH_SIZE]
cdef bint scratch_is_taken = False  # by another thread, or by the call that a callback interrupted
cdef object tagged_type = Tagged


def encode(value, lower, add_blob=None, /):
    return encode_value(value, lower, add_blob, 0, as_bytes, None)


cdef object as_bytes(Sink* sink, object add_blob, object context):
    return contents(sink)


cdef object encode_value(object value, object lower, object add_blob, size_t start, Finish finish, object context):
    """The value is written from `start` on, which must keep the alignment of every dtype."""
    global scratch_is_taken
    cdef Encoder encoder
    cdef bint was_taken = scratch_is_taken
    use_hook(&encoder, lower)
    encoder.add_blob = <PyObject*>add_blob
    encoder.depth = 0
    open_references(&encoder.stack)
    open_sink(&encoder.sink, scratch, 0 if was_taken else SCRATCH_SIZE)
    scratch_is_taken = True
    try:
        if start:
            extend(&encoder.sink, start)
        write_value(&encoder, <PyObject*>value)
        return finish(&encoder.sink, add_blob, context)
    finally:
        if not was_taken:
            scratch_is_taken = False
        close_references(&encoder.stack)
        close_sink(&encoder.sink)


cdef inline void use_hook(Encoder* e, object lower) noexcept:
    cdef bint has_shortcuts = isinstance(lower, Lowering) and (<Lowering>lower).shortcuts is not None
    e.lower = <PyObject*>lower
    e.shortcuts = <PyObject*>(<Lowering>lower).shortcuts if has_shortcuts else NULL
    e.is_exact = has_shortcuts and (<Lowering>lower).inexact is not None
    e.is_current = False


cdef inline int write_value(Encoder* e, PyObject* value) except -1:
    return 0 if write_scalar(&e.sink, value) else write_other(e, value)


cdef int write_other(Encoder* e, PyObject* value) except -1:
    cdef PyObject* found = NULL if is_dict(value) or is_list(value) else shortcut_for(e, value)
    if found != NULL:
        shortcut = <Shortcut>found  # which a hook may take out of the table
        if write_by(e, value, shortcut):
            return 0
    elif (not e.is_exact or needs_no_mark(value)) and write_compound(e, value):
        return 0
    return write_exactly(e, value) if e.is_exact else write_lowered(e, value)


cdef int write_lowered(Encoder* e, PyObject* value) except -1:
    lowered = (<object>e.lower)(<object>value)
    if not (write_scalar(&e.sink, <PyObject*>lowered) or write_compound(e, <PyObject*>lowered)):
        raise EncodeError("the value changed while it was being encoded")
    return 0


cdef inline bint needs_no_mark(PyObject* value) noexcept:
    return is_dict(value) or is_list(value) or is_tuple(value) or is_bytes(value)


cdef int write_exactly(Encoder* e, PyObject* value) except -1:
    """Let the hook put the marks on all of a value, and write the result as if without `exact=True`."""
    lower = <Lowering>e.lower
    marked = lower.mark(<object>value, e.depth)
    inexact = lower.inexact
    use_hook(e, inexact)
    write_value(e, <PyObject*>marked)
    use_hook(e, lower)
    return 0


# Each `write_` function that returns a bint writes nothing, and says so, if the value is not its kind.


cdef bint write_compound(Encoder* e, PyObject* value) except -1:
    if is_dict(value):
        return write_dict(e, value)
    if is_list(value):
        return write_flat_list(e, value) or write_held_list(e, hold_items(e, value))
    if is_tuple(value):
        write_items(e, TUPLE, hold_items(e, value))
    elif is_str(value):  # which `write_scalar` has refused
        raise faults.surrogate()
    elif is_bytes(value):
        write_bytes(&e.sink, <object>value, <object>e.add_blob)
    elif is_tensor(value):
        put_byte(&e.sink, TENSOR)
        write_tensor(&e.sink, <object>value, <object>e.add_blob)
    elif type(<object>value) is tagged_type:
        write_tagged(e, (<object>value)[0], (<object>value)[1])
    else:
        return False
    return True


cdef inline int enter(Encoder* e) except -1:
    e.depth += 1
    if e.depth > MAX_DEPTH:
        raise faults.too_deep_to_encode()
    return 0


cdef inline int write_key(Encoder* e, PyObject* text) except -1:
    if not is_valid_text(text):
        raise faults.surrogate()
    return write_text(&e.sink, text)


cdef int write_tagged(Encoder* e, uint8_t tag, object payload) except -1:
    if tag == NAMED:
        return write_named(e, <str?>payload[0], payload[1])
    if tag == LIST:
        items = tuple(payload)
        return write_items(e, LIST, hold_items(e, <PyObject*>items))
    if tag == DICT_INT_KEY:
        enter(e)
        e.depth -= 1
    put_count(&e.sink, tag, 0)
    return put_byte(&e.sink, UINT8) if tag == INT_LIST else 0


cdef int write_named(Encoder* e, str name, object value) except -1:
    enter(e)
    put_byte(&e.sink, NAMED)
    write_key(e, <PyObject*>name)
    try:
        write_value(e, <PyObject*>value)
    except EncodeError as error:
        leave_named(error, name)
        raise
    e.depth -= 1
    return 0


include "list_writing.pxi"
include "dict_writing.pxi"
include "shortcuts.pxi"
include "object_writing.pxi"
include "set_writing.pxi"
include "everyday_writing.pxi"
