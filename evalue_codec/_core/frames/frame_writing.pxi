# Record frames, built.

cdef enum:
    LONGEST_WITH_OPENING = 1024  # bytes of a value. A longer one's header is a small part of its cost.


@cython.final
@cython.no_gc
cdef class Backlog:
    """Records that wait in `memory` to be written. Adding one lets no other thread and no signal handler run."""

    cdef readonly object memory
    cdef Py_buffer view
    cdef readonly array.array sizes
    cdef readonly uint32_t binding
    cdef readonly bint holds_values
    cdef public size_t used, room

    def __cinit__(self, memory, bint holds_values=False):
        PyObject_GetBuffer(memory, &self.view, PyBUF_WRITABLE)
        self.memory = memory
        self.holds_values = holds_values
        self.sizes = array.clone(no_sizes, 0, False)

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    def offer(self, bytes frame not None):
        return self.add(frame, len(frame))

    def offer_value(self, bytes value not None):
        return self.add_value(value, len(value))

    cdef inline bint add_value(self, const uint8_t* value, size_t size) except -1:
        cdef size_t as_a_frame = (sizeof(Header) + size + 2 * CRC_SIZE + ALIGNMENT - 1) & ~<size_t>(ALIGNMENT - 1)
        if not self.holds_values or as_a_frame > self.room or self.used + size > <size_t>self.view.len:
            return False
        add_size(self.sizes, size)
        memcpy(<uint8_t*>self.view.buf + self.used, value, size)
        self.used += size
        self.room -= as_a_frame
        return True

    cdef bint add(self, const uint8_t* frame, size_t size) except -1:
        if size < CRC_SIZE or not self.has_room_for_frame(size):
            return False
        memcpy(<uint8_t*>self.view.buf + self.used, frame, size)
        return self.accept_frame(size)

    cdef inline bint add_as_frame(self, const uint8_t* value, size_t size) except -1:
        """Build the frame of a short value that has no blobs, right where it is to wait."""
        cdef Opening* opening = opening_for(size)
        cdef size_t frame_size = opening.header.frame_size
        cdef uint32_t checksum = crc(value, size)  # before the room is checked, since other threads may run
        if not self.has_room_for_frame(frame_size):
            return False
        cdef uint8_t* frame = <uint8_t*>self.view.buf + self.used
        cdef uint32_t closing = short_crc(&checksum, CRC_SIZE, opening.closing)
        memset(frame + frame_size - ALIGNMENT, 0, ALIGNMENT)
        memset(frame + sizeof(Header) + size, 0, 2 * CRC_SIZE)
        memcpy(frame, &opening.header, sizeof(Header))
        memcpy(frame + sizeof(Header), value, size)
        memcpy(frame + sizeof(Header) + size, &checksum, CRC_SIZE)
        memcpy(frame + frame_size - CRC_SIZE, &closing, CRC_SIZE)
        return self.accept_frame(frame_size)

    cdef inline bint has_room_for_frame(self, size_t size) noexcept:
        return not self.holds_values and size <= self.room and self.used + size <= <size_t>self.view.len

    cdef inline bint accept_frame(self, size_t size) except -1:
        add_size(self.sizes, size)
        self.used += size
        self.room -= size
        self.binding = short_crc(<uint8_t*>self.view.buf + self.used - CRC_SIZE, CRC_SIZE, self.binding)
        return True


cdef struct Opening:
    Header header
    uint32_t closing  # the closing CRC, as far as the header gives it

cdef Opening openings[LONGEST_WITH_OPENING]  # by the size of the value, each filled on first use


cdef inline Opening* opening_for(size_t value_size) except NULL:
    """Return what all frames with no blobs and a value of this size start with."""
    cdef Opening* opening = &openings[value_size]
    if not opening.header.frame_size:
        opening.header = header_for(value_size, BlobTable.__new__(BlobTable), 0)
        opening.closing = short_crc(&opening.header.crc, CRC_SIZE, 0)
    return opening


cdef class QuickWriter:
    """The base of the writers. Its `write` adds a small record to `_backlog` with no Python frame."""

    cdef public object _lower
    cdef public bint _packs
    cdef public Backlog _backlog

    def write(self, value):
        """Add one record. If the value cannot be encoded, nothing is written and the writer stays usable."""
        cdef BlobTable table = BlobTable.__new__(BlobTable)
        lower, backlog = self._lower, self._backlog  # which another thread may replace meanwhile
        table.most_bytes = small_frame
        encoded = encode_value(value, lower, table, sizeof(Header), finish_value if self._packs else finish_record, backlog)
        if encoded is not None:
            self._append(encoded)


def encode_record(lower, size_t most_blob_bytes, compress, value, Backlog backlog=None, /):
    cdef BlobTable table = BlobTable.__new__(BlobTable)
    table.most_bytes = most_blob_bytes
    table.compress = compress
    return encode_value(value, lower, table, sizeof(Header), finish_record, backlog)


def encode_for_pack(lower, value, Backlog backlog=None, /):
    return encode_value(value, lower, BlobTable.__new__(BlobTable), sizeof(Header), finish_value, backlog)


cdef object finish_value(Sink* sink, object blob_table, object backlog):
    cdef BlobTable table = <BlobTable>blob_table
    cdef size_t size = sink.size - sizeof(Header)
    if table.sizes is None and size <= max_packed_value and backlog is not None:
        if (<Backlog>backlog).add_value(sink.data + sizeof(Header), size):
            return None
    return value_in(sink), table.stored_tensors()


cdef object write_record(object lower, object value):
    """`encode_record`, with the usual options."""
    cdef BlobTable table = BlobTable.__new__(BlobTable)
    table.most_bytes = small_frame
    return encode_value(value, lower, table, sizeof(Header), finish_record, None)


cdef object finish_record(Sink* sink, object blob_table, object backlog):
    cdef BlobTable table = <BlobTable>blob_table
    cdef size_t size = sink.size - sizeof(Header)
    if backlog is not None and size < LONGEST_WITH_OPENING and table.sizes is None and table.compress is None:
        if (<Backlog>backlog).add_as_frame(sink.data + sizeof(Header), size):
            return None
    if table.nbytes > table.most_bytes or sink.size > small_frame:
        return value_in(sink), table.stored_tensors()
    build_frame(sink, table, 0 if table.compress is None else compress_value(sink, table.compress))
    return None if backlog is not None and (<Backlog>backlog).add(sink.data, sink.size) else contents(sink)


cdef inline bytes value_in(Sink* sink):
    return PyBytes_FromStringAndSize(<char*>sink.data + sizeof(Header), sink.size - sizeof(Header))


cdef int compress_value(Sink* sink, object compress) except -1:
    """Put the value's compressed form in its place, if that pays. Return the frame's flags."""
    cdef bytes compressed = compress(value_in(sink))
    if compressed is None:
        return 0
    sink.size = sizeof(Header)
    memcpy(extend(sink, len(compressed)), PyBytes_AS_STRING(compressed), len(compressed))
    return COMPRESSED_VALUE


cdef int build_frame(Sink* sink, BlobTable table, uint16_t flags) except -1:
    """Around the value in the sink, which has left room for the header."""
    cdef size_t number, at = sink.size
    cdef Header header = header_for(at - sizeof(Header), table, flags)
    cdef uint8_t* data = extend(sink, header.frame_size - at) - at
    cdef uint32_t closing = short_crc(&header.crc, CRC_SIZE, 0)
    cdef BlobEntry entry
    memcpy(data, &header, sizeof(Header))
    for number in range(header.blob_count):
        entry = BlobEntry(0, table.sizes[number], table.sizes[number])
        memcpy(data + at + number * sizeof(BlobEntry), &entry, sizeof(BlobEntry))
    at = seal_part(data, first_part(&header), &closing)
    if header.blob_count:
        for identity, number in table.numbers.items():
            table.copy_to(number, identity, data + at)
            at = seal_part(data, blob_part(&header, number, at, table.sizes[number]), &closing)
    memcpy(data + at - CRC_SIZE, &closing, CRC_SIZE)
    return 0


cdef inline Header header_for(size_t value_size, BlobTable table, uint16_t flags) except *:
    cdef size_t number, count = 0 if table.sizes is None else len(table.sizes)
    cdef Header header = Header(MAGIC, VERSION, RECORD, flags, 0, value_size, count, 0)
    header.frame_size = after_part(first_part(&header))
    for number in range(count):
        header.frame_size = after_part(blob_part(&header, number, header.frame_size, table.sizes[number]))
    header.crc = short_crc(&header, sizeof(Header) - CRC_SIZE, 0)
    return header


cdef inline size_t seal_part(uint8_t* data, Part part, uint32_t* closing) except 0:
    """Write a part's CRCs and padding, and return where they end. The CRCs are of the frame's own copy."""
    cdef size_t number, following = after_part(part)
    cdef uint32_t checksum
    memset(data + part.end, 0, following - part.end)
    for number in range(part.pieces):
        checksum = piece_crc(data, part, number)
        memcpy(data + part.end + CRC_SIZE * number, &checksum, CRC_SIZE)
        closing[0] = short_crc(&checksum, CRC_SIZE, closing[0])
    return following
