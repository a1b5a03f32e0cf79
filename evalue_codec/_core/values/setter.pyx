# cython: language_level=3, auto_pickle=False
"""Sets one element of an array without a Python frame."""

cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from .objects cimport as_int64, float_value, is_bool, is_float, is_tuple, items_of, length_of

import numpy as np

cnp.import_array()

cdef object numpy_integer = np.integer
cdef object numpy_float = (np.float64, np.float32, np.float16)


cdef class ElementSetter:
    """Stores a number that is plainly in range at an index of ints, and leaves all else to `_assign`."""

    cdef public cnp.ndarray _array
    cdef public double _low, _high
    cdef public bint _whole

    def __setitem__(self, index, value):
        number = plain_number(value)
        cdef char* element = self.element_at(<PyObject*>index) if self.holds(<PyObject*>number) else NULL
        if element == NULL:
            self._assign(index, value)
        else:
            cnp.PyArray_SETITEM(self._array, element, number)

    cdef bint holds(self, PyObject* number) noexcept:
        cdef int64_t integer
        if as_int64(number, &integer):
            return self._low <= <double>integer <= self._high
        if is_float(number):
            return not self._whole and self._low <= float_value(number) <= self._high
        return is_bool(number) and self._low <= 0 and self._high >= 1

    cdef char* element_at(self, PyObject* index) noexcept:
        cdef PyObject** positions = items_of(index) if is_tuple(index) else &index
        cdef Py_ssize_t axis, rank = length_of(index) if is_tuple(index) else 1
        cdef int64_t position, size
        if self._array is None or rank != cnp.PyArray_NDIM(self._array):
            return NULL
        cdef char* element = cnp.PyArray_BYTES(self._array)
        for axis in range(rank):
            size = cnp.PyArray_DIM(self._array, axis)
            if not as_int64(positions[axis], &position) or not -size <= position < size:
                return NULL
            element += (position + size if position < 0 else position) * cnp.PyArray_STRIDE(self._array, axis)
        return element


cdef inline object plain_number(object value):
    if type(value) is float or type(value) is int:
        return value
    if isinstance(value, numpy_float):
        return float(value)
    return int(value) if isinstance(value, numpy_integer) else value
