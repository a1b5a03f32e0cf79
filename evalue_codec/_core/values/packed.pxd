# The packed lists, written: BoolList, IntList and DoubleList.

from cpython.ref cimport PyObject
from libc.stdint cimport INT8_MAX, INT8_MIN, INT16_MAX, INT16_MIN, INT32_MAX, INT32_MIN
from libc.stdint cimport UINT8_MAX, UINT16_MAX, UINT32_MAX, int64_t, uint8_t
from libc.string cimport memcpy

from .format cimport *
from .objects cimport Py_True, as_int64, float_value, is_bool, is_float, is_int
from .sink cimport Sink, extend, put_count, reserve


cdef inline bint write_packed(Sink* sink, PyObject** items, size_t count) except -1:
    """Write nothing unless all the items have one type. No Python code runs, so they cannot change."""
    cdef size_t start = sink.size
    cdef inline bint written = False
    if is_int(items[0]):
        written = write_ints(sink, items, count)
    elif is_float(items[0]):
        written = write_doubles(sink, items, count)
    elif is_bool(items[0]):
        written = write_bools(sink, items, count)
    if not written:
        sink.size = start
    return written


cdef inline bint write_bools(Sink* sink, PyObject** items, size_t count) except -1:
    put_count(sink, BOOL_LIST, count)
    cdef uint8_t* data = extend(sink, count)
    cdef size_t index
    for index in range(count):
        if not is_bool(items[index]):
            return False
        data[index] = items[index] == Py_True
    return True


cdef inline bint write_doubles(Sink* sink, PyObject** items, size_t count) except -1:
    put_count(sink, DOUBLE_LIST, count)
    cdef uint8_t* data = extend(sink, 8 * count)
    cdef size_t index
    cdef double number
    for index in range(count):
        if not is_float(items[index]):
            return False
        number = float_value(items[index])
        memcpy(data + 8 * index, &number, 8)
    return True


cdef inline bint write_ints(Sink* sink, PyObject** items, size_t count) except -1:
    """Visit each object once, storing it as int64, then narrow the result in place."""
    put_count(sink, INT_LIST, count)
    cdef uint8_t* data = reserve(sink, 1 + 8 * count) + 1
    cdef int64_t number, low = 0, high = 0
    cdef size_t index
    for index in range(count):
        if not as_int64(items[index], &number):
            return False
        low = min(low, number)
        high = max(high, number)
        memcpy(data + 8 * index, &number, 8)
    data[-1] = int_list_code(low, high)
    cdef size_t width = int_list_width(data[-1])
    if width < 8:
        for index in range(1, count):
            number = load_int64(data + 8 * index)
            memcpy(data + width * index, &number, 4)  # the next element overwrites what is too much
    sink.size += 1 + width * count
    return True


cdef inline uint8_t int_list_code(int64_t low, int64_t high) noexcept:
    if low >= 0:
        return UINT8 if high <= UINT8_MAX else UINT16 if high <= UINT16_MAX else (
            UINT32 if high <= <int64_t>UINT32_MAX else INT64
        )
    if low >= INT8_MIN and high <= INT8_MAX:
        return INT8
    if low >= INT16_MIN and high <= INT16_MAX:
        return INT16
    return INT32 if low >= INT32_MIN and high <= INT32_MAX else INT64
