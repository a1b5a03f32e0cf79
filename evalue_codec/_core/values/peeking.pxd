from cpython cimport array
from libc.stdint cimport uint8_t

cdef class Peeker:
    cdef tuple paths
    cdef object is_known_zone
    cdef dict zones
    cdef bytes last_zone  # that was known
    cdef readonly array.array found

    cdef int look(self, const uint8_t* data, size_t size) except -1
