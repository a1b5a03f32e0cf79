# cython: language_level=3, auto_pickle=False
"""Reads many ranges of a file at once. For a small record, a Python call costs as much as the read.

It uses no second thread: on a busy machine, starting one takes longer than reading a batch.
"""

from cpython cimport array
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from libc.stdint cimport int64_t

import array

cdef extern from * nogil:
    """
    #ifdef _WIN32
    #define pread(descriptor, target, size, offset) (-1)
    #else
    #include <unistd.h>
    #endif
    """
    Py_ssize_t pread(int descriptor, void* target, size_t size, int64_t offset)

cdef array.array no_numbers = array.array("q")


def gather(int descriptor, list offsets not None, list sizes not None, /):
    cdef Py_ssize_t number, count = len(sizes), total = 0
    cdef array.array starts = array.clone(no_numbers, count, False), lengths = array.clone(starts, count, False)
    for number in range(count):
        starts.data.as_longlongs[number] = offsets[number]
        lengths.data.as_longlongs[number] = <unsigned int>sizes[number]
        total += lengths.data.as_longlongs[number]
    block = PyByteArray_FromStringAndSize(NULL, total)
    cdef char* target = PyByteArray_AS_STRING(block)
    with nogil:
        is_whole = read_ranges(descriptor, starts.data.as_longlongs, lengths.data.as_longlongs, count, target)
    return block if is_whole else None


cdef bint read_ranges(
    int descriptor, long long* offsets, long long* sizes, Py_ssize_t count, char* target
) noexcept nogil:
    cdef Py_ssize_t at = 0
    cdef long long offset, size
    while at < count:
        offset = offsets[at]
        size = sizes[at]
        at += 1
        while at < count and offsets[at] == offset + size:
            size = size + sizes[at]
            at += 1
        if pread(descriptor, target, size, offset) != size:
            return False
        target += size
    return True
