# Record frames, built.


@cython.final
cdef class Backlog:
    """Records that wait in `memory` to be written. Adding one lets no other thread and no signal handler run."""

    cdef readonly bytearray memory
    cdef readonly array.array sizes
    cdef readonly uint32_t binding
    cdef readonly bint holds_values
    cdef public size_t used, room

    def __init__(self, bytearray memory not None, bint holds_values=False):
        self.memory = memory
        self.holds_values = holds_values
        self.sizes = array.clone(no_sizes, 0, False)

    def offer(self, bytes frame not None):
        return self.add(frame, len(frame))

    def offer_value(self, bytes value not None):
        return self.add_value(value, len(value))

    cdef inline bint add_value(self, const uint8_t* value, size_t size) except -1:
        cdef size_t as_a_frame = (sizeof(Header) + size + 2 * CRC_SIZE + ALIGNMENT - 1) & ~<size_t>(ALIGNMENT - 1)
        if not self.holds_values or as_a_frame > self.room or self.used + size > <size_t>len(self.memory):
            return False
        add_size(self.sizes, size)
        memcpy(PyByteArray_AS_STRING(self.memory) + self.used, value, size)
        self.used += size
        self.room -= as_a_frame
        return True

    cdef bint add(self, const uint8_t* frame, size_t size) except -1:
        if self.holds_values or size < CRC_SIZE or size > self.room or self.used + size > <size_t>len(self.memory):
            return False
        add_size(self.sizes, size)
        memcpy(PyByteArray_AS_STRING(self.memory) + self.used, frame, size)
        self.binding = short_crc(frame + size - CRC_SIZE, CRC_SIZE, self.binding)
        self.used += size
        self.room -= size
        return True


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
