# cython: language_level=3, auto_pickle=False
"""Records without blobs, framed and unframed in C. `_framing.plain` says the same in Python."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from .format cimport load_int64

from zlib_ng.zlib_ng import crc32

cdef enum:
    HEADER_SIZE = 32
    VALUE_SIZE_AT = 16
    LONGEST_TRAILER = 72
    REMEMBERED_SIZES = 2048

cdef struct Layout:
    size_t value_size
    size_t frame_size  # 0 in a slot that is not yet used
    uint32_t seed
    uint8_t header[HEADER_SIZE]

cdef object checksum = crc32


cdef class PlainFrames:
    cdef object _header_for
    cdef Layout _layouts[REMEMBERED_SIZES]

    def __init__(self, header_for):
        self._header_for = header_for

    def frame(self, bytes value not None):
        cdef Layout layout = self.layout(len(value))
        frame = PyBytes_FromStringAndSize(NULL, layout.frame_size)
        cdef uint8_t* data = <uint8_t*>PyBytes_AS_STRING(frame)
        memcpy(data, layout.header, HEADER_SIZE)
        memcpy(data + HEADER_SIZE, PyBytes_AS_STRING(value), layout.value_size)
        write_trailer(data + HEADER_SIZE + layout.value_size, &layout, value)
        return frame

    def values(self, bytes block not None, size_t at):
        cdef const uint8_t* data = <const uint8_t*>PyBytes_AS_STRING(block)
        cdef uint8_t trailer[LONGEST_TRAILER]
        cdef size_t value_end, size = len(block)
        cdef Layout layout
        values, sizes = [], []
        while at < size and size - at > HEADER_SIZE:
            value_size = <uint64_t>load_int64(data + at + VALUE_SIZE_AT)
            if value_size >= size:
                break
            layout = self.layout(value_size)
            if layout.frame_size > size - at or memcmp(data + at, layout.header, HEADER_SIZE):
                break
            value = PyBytes_FromStringAndSize(<const char*>data + at + HEADER_SIZE, layout.value_size)
            value_end = at + HEADER_SIZE + layout.value_size
            if memcmp(data + value_end, trailer, write_trailer(trailer, &layout, value)):
                break
            values.append(value)
            sizes.append(layout.frame_size)
            at += layout.frame_size
        return values, sizes

    cdef Layout layout(self, size_t value_size) except *:
        cdef Layout layout = self._layouts[value_size % REMEMBERED_SIZES]
        if layout.frame_size == 0 or layout.value_size != value_size:
            header = self._header_for(value_size)
            layout.value_size, layout.frame_size, layout.seed = value_size, header.frame_size, header.seed
            memcpy(layout.header, PyBytes_AS_STRING(header.data), HEADER_SIZE)
            self._layouts[value_size % REMEMBERED_SIZES] = layout
        return layout


cdef Py_ssize_t write_trailer(uint8_t* trailer, Layout* layout, bytes value) except -1:
    cdef size_t size = layout.frame_size - HEADER_SIZE - layout.value_size
    cdef uint32_t crc = checksum(value)
    cdef uint32_t closing = checksum(PyBytes_FromStringAndSize(<const char*>&crc, 4), layout.seed)
    memset(trailer, 0, size)
    memcpy(trailer, &crc, 4)
    memcpy(trailer + size - 4, &closing, 4)
    return size
