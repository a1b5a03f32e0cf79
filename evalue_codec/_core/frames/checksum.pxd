from libc.stdint cimport int64_t, uint8_t, uint32_t

cdef uint32_t short_crc(const void* data, size_t size, uint32_t seed) noexcept nogil
cdef uint32_t crc_without_gil(const uint8_t* data, size_t size) noexcept nogil
cdef int64_t crc(const uint8_t* data, size_t size) except -1

cdef enum:
    CHECKED_PIECE = 64 << 10
