# cython: language_level=3, auto_pickle=False
"""CRC-32: from zlib-ng, except for a few bytes, where calling it would cost more than the work."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from .format cimport load_uint32

cdef enum:
    LONGEST_SHORT = 256

cdef uint32_t table[8][256]  # what a byte adds to the CRC, when 0 to 7 more bytes follow it


cdef class Window:
    """Shows C memory to `crc32`, which takes the address before it lets other threads run."""

    cdef const uint8_t* data
    cdef size_t size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, <void*>self.data, self.size, True, flags)


cdef Window window = Window()
cdef object long_crc = None  # imported when it is first needed, since it brings gzip with it


cdef void fill_table() noexcept:
    cdef uint32_t byte, state
    cdef int bit
    for byte in range(256):
        state = byte
        for bit in range(64):
            state = state >> 1 ^ (0xEDB88320U if state & 1 else 0)
            table[bit // 8][byte] = state


fill_table()


cdef uint32_t short_crc(const void* data, size_t size, uint32_t seed) noexcept:
    cdef const uint8_t* at = <const uint8_t*>data
    cdef uint32_t state = ~seed
    while size >= 8:
        state ^= <uint32_t>load_uint32(at)
        state = (
            table[7][state & 0xFF] ^ table[6][state >> 8 & 0xFF]
            ^ table[5][state >> 16 & 0xFF] ^ table[4][state >> 24]
        ) ^ (table[3][at[4]] ^ table[2][at[5]] ^ table[1][at[6]] ^ table[0][at[7]])
        at += 8
        size -= 8
    if size >= 4:
        state ^= <uint32_t>load_uint32(at)
        state = (
            table[3][state & 0xFF] ^ table[2][state >> 8 & 0xFF]
            ^ table[1][state >> 16 & 0xFF] ^ table[0][state >> 24]
        )
        at += 4
        size -= 4
    while size:
        state = table[0][(state ^ at[0]) & 0xFF] ^ state >> 8
        at += 1
        size -= 1
    return ~state


cdef int64_t crc(const uint8_t* data, size_t size) except -1:
    global long_crc
    if size <= LONGEST_SHORT:
        return short_crc(data, size, 0)
    if long_crc is None:
        from zlib_ng.zlib_ng import crc32

        long_crc = crc32
    window.data = data
    window.size = size
    return long_crc(window)


def piece_crcs(data, /):
    cdef Py_buffer view
    cdef size_t number, start
    cdef uint32_t checksum
    PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
    try:
        fields = PyBytes_FromStringAndSize(NULL, 4 * ((view.len + CHECKED_PIECE - 1) // CHECKED_PIECE))
        for number in range(<size_t>len(fields) // 4):
            start = number * CHECKED_PIECE
            checksum = crc(<const uint8_t*>view.buf + start, min(<size_t>CHECKED_PIECE, view.len - start))
            memcpy(PyBytes_AS_STRING(fields) + 4 * number, &checksum, 4)
        return fields
    finally:
        PyBuffer_Release(&view)
