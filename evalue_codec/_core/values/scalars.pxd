# Scalars and text, written.

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from .format cimport BOOL, DOUBLE, INT, NONE, STRING, copy_short
from .objects cimport *
from .sink cimport Sink, extend, put_byte, put_bytes, put_uvar


cdef inline bint write_scalar(Sink* sink, PyObject* value) except -1:
    """Write nothing, and say so, for any other value. It runs no Python code."""
    cdef int64_t integer
    cdef double real
    if is_str(value):
        return write_string(sink, value)
    if as_int64(value, &integer):
        write_number(sink, INT, &integer)
    elif is_float(value):
        real = float_value(value)
        write_number(sink, DOUBLE, &real)
    elif is_bool(value):
        put_byte(sink, BOOL)
        put_byte(sink, value == Py_True)
    elif value == <PyObject*>None:
        put_byte(sink, NONE)
    else:
        return False
    return True


cdef inline int write_number(Sink* sink, uint8_t tag, const void* number) except -1:
    cdef uint8_t* at = extend(sink, 9)
    at[0] = tag
    memcpy(at + 1, number, 8)
    return 0


cdef inline bint write_string(Sink* sink, PyObject* text) except -1:
    if not is_valid_text(text):
        return False
    put_byte(sink, STRING)
    write_text(sink, text)
    return True


cdef inline bint is_valid_text(PyObject* value) noexcept:
    return is_str(value) and (is_ascii(value) or not has_surrogate(value))


cdef inline int write_text(Sink* sink, PyObject* text) except -1:
    cdef Py_ssize_t size = text_length(text)
    cdef uint8_t* at
    if is_ascii(text) and size < 0x80:
        at = extend(sink, 1 + size)
        at[0] = size
        copy_short(at + 1, ascii_data(text), size)
        return 0
    return write_long_text(sink, text)


cdef inline int write_long_text(Sink* sink, PyObject* text) except -1:
    cdef Py_ssize_t size
    cdef const char* data = utf8_data(text, &size)
    put_uvar(sink, size)
    return put_bytes(sink, data, size)
