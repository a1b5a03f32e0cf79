from cpython cimport array
from libc.stdint cimport uint8_t, uint64_t

cdef class Peeker:
    cdef tuple paths
    cdef dict sought  # by their marks
    cdef uint64_t sought_bits  # one for each of those marks, which spares most texts the look-up
    cdef object is_known_zone
    cdef dict zones
    cdef bytes last_zone  # that was known
    cdef readonly array.array found

    cdef int look(self, const uint8_t* data, size_t size) except -1
