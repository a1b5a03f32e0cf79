# cython: language_level=3, auto_pickle=False
"""Record frames that are small enough to be in memory whole: built, verified and decoded.

Whatever is not an intact, uncompressed record is left to `_records`, which finds out what it is.
"""

cimport cython
from cpython cimport array
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.object cimport Py_SIZE
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from .checksum cimport crc, short_crc
from .decode cimport decode_bytes
from .decode_tensor cimport Blob, Blobs, new_blobs
from .encode cimport encode_value
from .encode_tensor cimport BlobTable
from .format cimport load_uint32
from .sink cimport Sink, contents, extend

import array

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
cdef array.array no_sizes = array.array("q")


cdef inline int add_size(array.array sizes, long long size) except -1:
    cdef Py_ssize_t count = Py_SIZE(sizes)
    array.resize_smart(sizes, count + 1)
    sizes.data.as_longlongs[count] = size
    return 0


# After the header, a frame is a row of parts: the value with the blob table, then each blob. Every part
# is followed by its CRC and by padding, and the last one's padding leaves room for the closing CRC.


cdef inline size_t after_part(size_t end, bint is_last) noexcept:
    return (end + CRC_SIZE * (1 + is_last) + ALIGNMENT - 1) & ~<size_t>(ALIGNMENT - 1)


@cython.final
cdef class Backlog:
    """Frames that wait in `memory` to be written. Adding one lets no other thread and no signal handler run."""

    cdef readonly bytearray memory
    cdef readonly array.array sizes
    cdef public size_t used, room

    def __init__(self, bytearray memory not None):
        self.memory = memory
        self.sizes = array.clone(no_sizes, 0, False)

    def offer(self, bytes frame not None):
        return self.add(frame, len(frame))

    cdef bint add(self, const uint8_t* frame, size_t size) except -1:
        if size > self.room or self.used + size > <size_t>len(self.memory):
            return False
        add_size(self.sizes, size)
        memcpy(PyByteArray_AS_STRING(self.memory) + self.used, frame, size)
        self.used += size
        self.room -= size
        return True


def encode_record(lower, size_t most_blob_bytes, value, Backlog backlog=None, /):
    cdef BlobTable table = BlobTable.__new__(BlobTable)
    table.most_bytes = most_blob_bytes
    return encode_value(value, lower, table, sizeof(Header), finish_record, backlog)


cdef object finish_record(Sink* sink, object blob_table, object backlog):
    cdef BlobTable table = <BlobTable>blob_table
    if table.nbytes > table.most_bytes or sink.size > small_frame:
        value = PyBytes_FromStringAndSize(<char*>sink.data + sizeof(Header), sink.size - sizeof(Header))
        return value, table.stored_tensors()
    build_frame(sink, table)
    return None if backlog is not None and (<Backlog>backlog).add(sink.data, sink.size) else contents(sink)


cdef int build_frame(Sink* sink, BlobTable table) except -1:
    """Around the value in the sink, which has left room for the header."""
    cdef size_t number, size, at = sink.size
    cdef Header header = header_for(at - sizeof(Header), table)
    cdef uint8_t* data = extend(sink, header.frame_size - at) - at
    cdef uint32_t closing = short_crc(&header.crc, CRC_SIZE, 0)
    cdef BlobEntry entry
    memcpy(data, &header, sizeof(Header))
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
    return 0


cdef inline Header header_for(size_t value_size, BlobTable table) except *:
    cdef Header header
    cdef size_t number, count = 0 if table.sizes is None else len(table.sizes)
    cdef size_t end = after_part(sizeof(Header) + value_size + count * sizeof(BlobEntry), count == 0)
    for number in range(count):
        end = after_part(end + <size_t>table.sizes[number], number + 1 == count)
    memcpy(header.start, RECORD_START, sizeof(header.start))
    header.frame_size = end
    header.value_size = value_size
    header.blob_count = count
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


@cython.final
@cython.no_gc
cdef class Run:
    """The intact, plain records that follow one another in a block."""

    cdef Py_buffer view
    cdef readonly size_t at
    cdef tuple decoding
    cdef bint with_blobs
    cdef readonly array.array sizes

    def __cinit__(self, block, decoding, bint with_blobs):
        self.decoding = <tuple>decoding
        self.with_blobs = with_blobs
        PyObject_GetBuffer(block, &self.view, PyBUF_SIMPLE)

    def __init__(self, block, decoding, with_blobs):
        self.sizes = array.clone(no_sizes, 0, False)

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    def __iter__(self):
        return self

    def __next__(self):
        cdef size_t size = 0, at = self.at
        value = self.read(at, self.view.len - at, &size)
        if size == 0:
            raise StopIteration
        self.at = at + size
        add_size(self.sizes, size)
        return value

    cdef object read(self, size_t at, size_t available, size_t* size):
        """The record at `at`, if its size is `size[0]` or that is 0. Sets its size, or 0 if it is left."""
        cdef const uint8_t* data = <const uint8_t*>self.view.buf + at
        cdef size_t listed = size[0]
        cdef Header header
        size[0] = 0
        if not read_header(&header, data, available) or (listed and listed != header.frame_size):
            return None
        cdef Blobs blobs = new_blobs(header.blob_count) if header.blob_count else None
        if (header.blob_count and not self.with_blobs) or not is_intact(&header, data, blobs):
            return None
        size[0] = header.frame_size
        try:
            return decode_bytes(
                data + sizeof(Header), header.value_size, self.decoding, no_blobs if blobs is None else blobs, None
            )
        except DecodeError as error:
            relocate(error, sizeof(Header))
            raise


def decode_record(block, decoding, bint with_blobs, /):
    cdef Run run = Run.__new__(Run, block, decoding, with_blobs)
    cdef size_t size = 0
    value = run.read(0, run.view.len, &size)
    return (value, size) if size else None


@cython.final
cdef class Listed:
    """The records that fill a block, by their sizes. Each is decoded when it is asked for."""

    cdef Run run
    cdef array.array starts
    cdef object general

    def __cinit__(self, block, list sizes not None, decoding, bint with_blobs, general):
        cdef size_t size, at = 0
        self.run = Run.__new__(Run, block, decoding, with_blobs)
        self.general = general
        self.starts = array.clone(no_sizes, 1, True)
        for size in sizes:
            if size > self.run.view.len - at:
                raise ValueError("the sizes overrun the block")
            at += size
            add_size(self.starts, at)

    def __getitem__(self, size_t number):
        if number >= <size_t>Py_SIZE(self.starts) - 1:
            raise IndexError(number)
        return self.record(number)

    def all(self):
        cdef Py_ssize_t number
        return [self.record(number) for number in range(Py_SIZE(self.starts) - 1)]

    cdef object record(self, size_t number):
        cdef size_t at = self.starts.data.as_longlongs[number]
        cdef size_t size = self.starts.data.as_longlongs[number + 1] - at
        try:
            value = self.run.read(at, size, &size)
        except DecodeError as error:
            return self.general(number, at, error)
        return value if size else self.general(number, at, None)


def decode_head(start, size_t frame_size, decoding, get_blob, /):
    cdef Run run = Run.__new__(Run, start, decoding, False)
    cdef const uint8_t* data = <const uint8_t*>run.view.buf
    cdef size_t available = run.view.len, end
    cdef uint32_t closing = 0
    cdef Header header
    if available < sizeof(Header) or not read_header(&header, data, frame_size) or header.frame_size != frame_size:
        return None
    end = sizeof(Header) + header.value_size + header.blob_count * sizeof(BlobEntry)
    if after_part(end, header.blob_count == 0) > available:
        return None
    if not check_part(&header, data, sizeof(Header), end, header.blob_count == 0, &closing):
        return None
    return decode_bytes(data + sizeof(Header), header.value_size, run.decoding, get_blob, None)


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
