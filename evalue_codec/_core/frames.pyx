# cython: language_level=3, auto_pickle=False
"""Record frames that are small enough to be in memory whole: built, verified and decoded.

Whatever is not an intact, uncompressed record is left to `_records`, which finds out what it is.
"""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from .checksum cimport crc, short_crc
from .decode cimport decode_bytes
from .decode_tensor cimport Blob, Blobs, new_blobs
from .encode cimport encode_value
from .encode_tensor cimport BlobTable
from .format cimport load_uint32

from evalue_codec._format import faults
from evalue_codec._format.errors import DecodeError, relocate
from evalue_codec._format.frames import SMALL_FRAME

cdef enum:
    ALIGNMENT = 64
    CRC_SIZE = 4

cdef packed struct Header:
    uint8_t start[8]
    uint64_t frame_size
    uint64_t value_size
    uint32_t blob_count
    uint32_t crc

cdef packed struct BlobEntry:
    uint8_t codec
    uint64_t stored_size
    uint64_t raw_size

cdef const char* RECORD_START = b"\x89EVF\x01\x00\x00\x00"  # the magic, version 1, a record
cdef uint8_t zeros[2 * ALIGNMENT]
cdef size_t small_frame = SMALL_FRAME
cdef object no_blobs = faults.no_blobs


# After the header, a frame is a row of parts: the value with the blob table, then each blob. Every part
# is followed by its CRC and by padding, and the last one's padding leaves room for the closing CRC.


cdef inline size_t after_part(size_t end, bint is_last) noexcept:
    return (end + CRC_SIZE * (1 + is_last) + ALIGNMENT - 1) & ~<size_t>(ALIGNMENT - 1)


def encode_record(value, lower, size_t most_blob_bytes, /):
    cdef BlobTable table = BlobTable.__new__(BlobTable)
    data = encode_value(value, lower, table)
    if table.nbytes > most_blob_bytes or <size_t>len(data) > small_frame:
        return data, table.stored_tensors()
    return build_frame(data, table)


cdef bytes build_frame(bytes value, BlobTable table):
    cdef Header header = header_for(len(value), table)
    frame = PyBytes_FromStringAndSize(NULL, header.frame_size)
    cdef uint8_t* data = <uint8_t*>PyBytes_AS_STRING(frame)
    cdef size_t number, size, at = sizeof(Header) + header.value_size
    cdef uint32_t closing = short_crc(&header.crc, CRC_SIZE, 0)
    cdef BlobEntry entry
    memcpy(data, &header, sizeof(Header))
    memcpy(data + sizeof(Header), PyBytes_AS_STRING(value), header.value_size)
    for number in range(header.blob_count):
        entry = BlobEntry(0, table.sizes[number], table.sizes[number])
        memcpy(data + at, &entry, sizeof(BlobEntry))
        at += sizeof(BlobEntry)
    at = seal_part(data, sizeof(Header), at, header.blob_count == 0, &closing)
    if header.blob_count:
        for identity, number in table.numbers.items():
            table.copy_to(number, identity, data + at)
            size = table.sizes[number]
            at = seal_part(data, at, at + size, number + 1 == header.blob_count, &closing)
    memcpy(data + at - CRC_SIZE, &closing, CRC_SIZE)
    return frame


cdef inline Header header_for(size_t value_size, BlobTable table) except *:
    cdef Header header
    cdef size_t number, count = 0 if table.sizes is None else len(table.sizes)
    cdef size_t end = after_part(sizeof(Header) + value_size + count * sizeof(BlobEntry), count == 0)
    for number in range(count):
        end = after_part(end + <size_t>table.sizes[number], number + 1 == count)
    memcpy(header.start, RECORD_START, sizeof(header.start))
    header.frame_size, header.value_size, header.blob_count = end, value_size, count
    header.crc = short_crc(&header, sizeof(Header) - CRC_SIZE, 0)
    return header


cdef inline size_t seal_part(uint8_t* data, size_t start, size_t end, bint is_last, uint32_t* closing) except 0:
    """Write a part's CRC and padding, and return where they end. The CRC is of the frame's own copy."""
    cdef uint32_t checksum = crc(data + start, end - start)
    cdef size_t following = after_part(end, is_last)
    memset(data + end, 0, following - end)
    memcpy(data + end, &checksum, CRC_SIZE)
    closing[0] = short_crc(&checksum, CRC_SIZE, closing[0])
    return following


def decode_record(block, size_t at, decoding, bint with_blobs=True, /):
    cdef Py_buffer view
    PyObject_GetBuffer(block, &view, PyBUF_SIMPLE)
    try:
        if at > <size_t>view.len:
            return None
        return read_frame(<const uint8_t*>view.buf + at, view.len - at, <tuple>decoding, with_blobs)
    finally:
        PyBuffer_Release(&view)


cdef object read_frame(const uint8_t* data, size_t available, tuple decoding, bint with_blobs):
    cdef Header header
    if not read_header(&header, data, available) or (header.blob_count and not with_blobs):
        return None
    cdef Blobs blobs = new_blobs(header.blob_count) if header.blob_count else None
    if not is_intact(&header, data, blobs):
        return None
    try:
        value = decode_bytes(
            data + sizeof(Header), header.value_size, decoding, no_blobs if blobs is None else blobs, None
        )
    except DecodeError as error:
        relocate(error, sizeof(Header))
        raise
    return value, header.frame_size


cdef inline bint read_header(Header* header, const uint8_t* data, size_t available) noexcept:
    """Whether a record's header is here, with the whole of its frame. If so, no sum of its sizes can wrap."""
    if available < sizeof(Header):
        return False
    memcpy(header, data, sizeof(Header))
    return (
        memcmp(header.start, RECORD_START, sizeof(header.start)) == 0
        and header.value_size < header.frame_size <= available
        and header.blob_count < header.frame_size // ALIGNMENT
        and header.crc == short_crc(header, sizeof(Header) - CRC_SIZE, 0)
    )


cdef inline bint is_intact(Header* header, const uint8_t* data, Blobs blobs) except -1:
    """Check every byte after the header, and note in `blobs` where each blob lies."""
    cdef uint32_t closing = short_crc(&header.crc, CRC_SIZE, 0)
    cdef size_t number, count = header.blob_count, table = sizeof(Header) + header.value_size
    cdef size_t end = table + count * sizeof(BlobEntry)
    cdef size_t at = check_part(header, data, sizeof(Header), end, count == 0, &closing)
    cdef BlobEntry entry
    for number in range(count):
        if at == 0:
            return False
        memcpy(&entry, data + table + number * sizeof(BlobEntry), sizeof(BlobEntry))
        if entry.codec != 0 or entry.stored_size != entry.raw_size or entry.raw_size > header.frame_size:
            return False
        blobs.blobs[number] = Blob(data + at, entry.raw_size, 0)
        at = check_part(header, data, at, at + entry.raw_size, number + 1 == count, &closing)
    return at == header.frame_size and closing == load_uint32(data + at - CRC_SIZE)


cdef inline Py_ssize_t check_part(
    Header* header, const uint8_t* data, size_t start, size_t end, bint is_last, uint32_t* closing
) except -1:
    """Where a part's padding ends; or 0 if it overruns the frame, or if its CRC or padding is wrong."""
    cdef size_t following = after_part(end, is_last)
    if following > header.frame_size or crc(data + start, end - start) != load_uint32(data + end):
        return 0
    closing[0] = short_crc(data + end, CRC_SIZE, closing[0])
    return 0 if memcmp(data + end + CRC_SIZE, zeros, following - end - CRC_SIZE * (1 + is_last)) else following
