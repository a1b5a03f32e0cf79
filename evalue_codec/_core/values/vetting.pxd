from libc.stdint cimport uint8_t, uint64_t

from .cursor cimport Cursor

cdef class Encoded:
    cdef readonly bytes data

cdef bint is_surely_valid(const uint8_t* data, size_t size, int max_depth, uint64_t max_keys) except -1
cdef bint stays_named(Cursor cursor, str name, int levels, uint64_t max_keys) except -1
cdef Encoded new_encoded(const uint8_t* data, size_t size)
