# cython: language_level=3, auto_pickle=False
"""CRC-32: by a table for a few bytes, and then by folding or from zlib-ng, whichever is faster here."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport SIZE_MAX, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from .folding cimport can_fold, fold, has_avx512
from ..values.format cimport load_uint32

cdef enum:
    SHORTEST_FOLDED = 48
    LONGEST_SHORT = 256  # up to here, calling zlib-ng would cost more than the work
    FOLDED_SIZE = 16
    WORTH_AVX512 = 4096

cdef size_t longest_folded = 0 if not can_fold() else WORTH_AVX512 if has_avx512() else SIZE_MAX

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


cdef uint32_t short_crc(const void* data, size_t size, uint32_t seed) noexcept nogil:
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


cdef uint32_t folded_crc(const uint8_t* data, size_t size) noexcept nogil:
    cdef uint8_t folded[FOLDED_SIZE]
    cdef size_t left_over = size % FOLDED_SIZE
    if size < SHORTEST_FOLDED:
        return short_crc(data, size, 0)
    # The odd bytes are taken from the start, since a writer has only just stored the last ones.
    fold(data + left_over, size - left_over, ~short_crc(data, left_over, 0), folded)
    return short_crc(folded, FOLDED_SIZE, 0xFFFFFFFFU)


cdef uint32_t crc_without_gil(const uint8_t* data, size_t size) noexcept nogil:
    return folded_crc(data, size) if longest_folded else short_crc(data, size, 0)


cdef int64_t crc(const uint8_t* data, size_t size) except -1:
    global long_crc
    if size <= longest_folded:
        return folded_crc(data, size)
    if size <= LONGEST_SHORT:
        return short_crc(data, size, 0)
    if long_crc is None:
        from zlib_ng.zlib_ng import crc32

        long_crc = crc32
    window.data = data
    window.size = size
    return long_crc(window)


cdef void fold_pieces(const uint8_t* data, size_t size, char* fields) noexcept nogil:
    cdef size_t number, start
    cdef uint32_t checksum
    for number in range((size + CHECKED_PIECE - 1) // CHECKED_PIECE):
        start = number * CHECKED_PIECE
        checksum = folded_crc(data + start, min(<size_t>CHECKED_PIECE, size - start))
        memcpy(fields + 4 * number, &checksum, 4)


def piece_crcs(data, /):
    cdef Py_buffer view
    cdef size_t number, start
    cdef uint32_t checksum
    cdef char* target
    PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
    try:
        fields = PyBytes_FromStringAndSize(NULL, 4 * ((view.len + CHECKED_PIECE - 1) // CHECKED_PIECE))
        target = PyBytes_AS_STRING(fields)
        if CHECKED_PIECE <= <size_t>view.len <= longest_folded:
            with nogil:
                fold_pieces(<const uint8_t*>view.buf, view.len, target)
            return fields
        for number in range(<size_t>len(fields) // 4):
            start = number * CHECKED_PIECE
            checksum = crc(<const uint8_t*>view.buf + start, min(<size_t>CHECKED_PIECE, view.len - start))
            memcpy(target + 4 * number, &checksum, 4)
        return fields
    finally:
        PyBuffer_Release(&view)
