# cython: language_level=3, auto_pickle=False
"""`dumps` and `loads`, as far as they need run no Python code. The general ones do the rest."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.memoryview cimport PyMemoryView_FromObject, PyMemoryView_GET_BUFFER
from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t

from ..values.decode cimport decode_buffer, decode_bytes
from ..values.encode cimport as_bytes, encode_value
from .records cimport read_record, write_record
from ..values.objects cimport documented, is_bytes, items_of, length_of

cdef enum:
    RECENT_OPTIONS = 8
    FRAME_START = 0x89

cdef object find_lower, default_lower, exact_lower, finish_frame
cdef object general_loads, make_decoding, NUMPY = "numpy"
cdef tuple default_decoding
cdef list recent = [(None,) * 5] * RECENT_OPTIONS  # options, then their `Decoding`


def fast_dumps(general, bytes documentation, lower_hook, finish):
    global find_lower, default_lower, finish_frame
    find_lower = lower_hook
    default_lower = lower_hook(None, False)
    finish_frame = finish
    return documented(dumps, documentation)


def fast_loads(general, bytes documentation, decoding_for):
    global general_loads, make_decoding, default_decoding
    general_loads = general
    make_decoding = decoding_for
    default_decoding = <tuple>decoding_for()
    return documented(loads, documentation)


def forget_options():
    recent[:] = [(None,) * 5] * RECENT_OPTIONS


@cython.binding(False)
def dumps(value, *, checksum=False, exact=False, registry=None):
    lower = default_lower if registry is None and not exact else lower_for(registry, exact)
    if not checksum:
        return encode_value(value, lower, None, 0, as_bytes, None)
    frame = write_record(lower, value)
    return frame if type(frame) is bytes else finish_frame(*frame)


cdef object lower_for(object registry, bint exact):
    global exact_lower
    if registry is not None:
        return find_lower(registry, exact)
    if exact_lower is None:
        exact_lower = find_lower(None, True)
    return exact_lower


@cython.binding(False)
def loads(data, *, type=None, view=False, framework="numpy", limits=None, registry=None):
    cdef tuple decoding = default_decoding
    cdef const uint8_t* start
    cdef size_t size, frame_size
    if limits is not None or registry is not None or type is not None or framework is not NUMPY:
        decoding = find_decoding(framework, limits, registry, type)
    if is_bytes(<PyObject*>data) and not view:
        start = <const uint8_t*>PyBytes_AS_STRING(data)
        size = length_of(<PyObject*>data)
        if size == 0 or start[0] != FRAME_START:
            return decode_bytes(start, size, decoding, None, None)
        frame_size = size
        value = read_record(start, size, &frame_size, decoding, True)
        if frame_size:
            return value
    elif (not view or framework == "numpy") and is_bare(data):
        return decode_buffer(data, decoding, None, view)
    return general_loads(data, type=type, view=view, framework=framework, limits=limits, registry=registry)


cdef bint is_bare(object data) except -1:
    """Whether a buffer is known not to start as a frame does."""
    cdef Py_buffer* buffer
    held = PyMemoryView_FromObject(data)
    buffer = PyMemoryView_GET_BUFFER(held)
    return buffer.len > 0 and buffer.suboffsets == NULL and (<const uint8_t*>buffer.buf)[0] != FRAME_START


cdef inline tuple find_decoding(object framework, object limits, object registry, object kind):
    cdef PyObject** entry
    cdef int index
    for index in range(RECENT_OPTIONS):
        entry = items_of(items_of(<PyObject*>recent)[index])
        if <object>entry[0] is framework and <object>entry[1] is limits and <object>entry[2] is registry:
            if <object>entry[3] is kind and <object>entry[4] is not None:
                return <tuple>entry[4]
    decoding = make_decoding(framework, limits, registry, kind)
    recent[:] = [(framework, limits, registry, kind, decoding), *recent[: RECENT_OPTIONS - 1]]
    return <tuple>decoding
