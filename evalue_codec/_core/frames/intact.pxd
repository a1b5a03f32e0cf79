# A frame's layout, and those of its checks that need no GIL.

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .checksum cimport CHECKED_PIECE, crc_without_gil, short_crc
from ..values.format cimport load_uint32

cdef enum:
    ALIGNMENT = 64
    CRC_SIZE = 4
    MAGIC = 0x46564589
    VERSION = 2
    RECORD = 0
    COMPRESSED_VALUE = 0x0001
    MUST_UNDERSTAND = 0x00FF

cdef packed struct Header:
    uint32_t magic
    uint8_t version
    uint8_t kind
    uint16_t flags
    uint64_t frame_size
    uint64_t value_size
    uint32_t blob_count
    uint32_t crc

cdef packed struct BlobEntry:
    uint8_t codec
    uint64_t stored_size
    uint64_t raw_size

cdef struct Part:
    size_t start, end
    size_t pieces  # each has a CRC. All but the last are of `CHECKED_PIECE` bytes.
    bint is_last


# After the header, a frame is a row of parts: the value with the blob table, then each blob. Every part
# is followed by its CRCs and by padding, and the last one's padding leaves room for the closing CRC.


cdef inline Part first_part(Header* header) noexcept nogil:
    cdef size_t end = sizeof(Header) + header.value_size + header.blob_count * sizeof(BlobEntry)
    return Part(sizeof(Header), end, 1, header.blob_count == 0)


cdef inline Part blob_part(Header* header, size_t number, size_t start, size_t size) noexcept nogil:
    cdef size_t pieces = (size + CHECKED_PIECE - 1) // CHECKED_PIECE if size and header.version > 1 else 1
    return Part(start, start + size, pieces, number + 1 == header.blob_count)


cdef inline size_t after_part(Part part) noexcept nogil:
    return (part.end + CRC_SIZE * (part.pieces + part.is_last) + ALIGNMENT - 1) & ~<size_t>(ALIGNMENT - 1)


cdef inline bint read_header(Header* header, const uint8_t* data, size_t available) noexcept nogil:
    """Whether a record's header is here, with the whole of its frame. If so, no sum of its sizes can wrap."""
    if available < sizeof(Header):
        return False
    memcpy(header, data, sizeof(Header))
    return (
        header.magic == MAGIC
        and header.kind == RECORD
        and is_understood(header)
        and header.value_size < header.frame_size <= available
        and header.blob_count < header.frame_size // ALIGNMENT
        and header.crc == short_crc(header, sizeof(Header) - CRC_SIZE, 0)
    )


cdef inline bint is_understood(Header* header) noexcept nogil:
    if header.version == VERSION:
        return header.flags & MUST_UNDERSTAND <= COMPRESSED_VALUE
    return header.version == 1 and header.flags == 0


cdef inline bint has_intact_value(Header* header, const uint8_t* data) noexcept nogil:
    """Check a frame that `read_header` has accepted: all of it, or with blobs, the value and the blob table."""
    cdef Part part = first_part(header)
    cdef uint32_t crcs[2]
    cdef uint8_t padding = 0
    cdef size_t at
    if after_part(part) > header.frame_size:
        return False
    crcs[0] = header.crc
    crcs[1] = crc_without_gil(data + part.start, part.end - part.start)
    if crcs[1] != load_uint32(data + part.end):
        return False
    if header.blob_count:
        return True
    for at in range(part.end + CRC_SIZE, header.frame_size - CRC_SIZE):
        padding |= data[at]
    return (
        padding == 0
        and after_part(part) == header.frame_size
        and short_crc(crcs, sizeof(crcs), 0) == load_uint32(data + header.frame_size - CRC_SIZE)
    )
