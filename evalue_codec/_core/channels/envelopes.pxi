# Messages whose blobs lie in a segment that both sides have mapped already. `ipc/_links/shared.py` does the rest.

cdef object named_tag = Tag.NAMED
cdef size_t fewest_bytes = WORTH_SHARING, most_bytes = WORTH_TWO_CORES


@cython.final
@cython.no_gc
cdef class Envelope:
    """Until it is handed over, it holds the segment, and gives that back if the message is dropped."""

    cdef bytes frame
    cdef object segment
    cdef Lease lease

    def hand_over(self):
        self.lease.mapping = None  # a sender's segment has no twin, so its leases need no counting
        return self.frame, self.segment


def encode_message(lower, size_t most_blob_bytes, store, value, /):
    cdef BlobTable table = BlobTable.__new__(BlobTable)
    table.most_bytes = most_blob_bytes
    return encode_value(value, lower, table, HEADER_SIZE, finish_message, store)


cdef object finish_message(Sink* sink, object blob_table, object store):
    cdef BlobTable table = <BlobTable>blob_table
    cdef size_t at = BLOB_ALIGNMENT
    if not fewest_bytes <= table.nbytes < most_bytes:
        return finish_record(sink, table, None)
    cdef Envelope envelope = claim_from(store.segments, table.nbytes + BLOB_ALIGNMENT * (1 + len(table.sizes)))
    if envelope is None:
        return finish_record(sink, table, None)
    for identity, number in table.numbers.items():
        table.copy_to(number, identity, <uint8_t*>envelope.lease.mapping.head + at)
        at += padded(table.sizes[number])
    data = PyBytes_FromStringAndSize(<char*>sink.data + HEADER_SIZE, sink.size - HEADER_SIZE)
    sealed = encode_record(None, WORTH_TWO_CORES, None, tuple.__new__(Tagged, (named_tag, (ENVELOPE, (data, table.sizes)))))
    if type(sealed) is not bytes:
        return finish_record(sink, table, None)
    envelope.frame = sealed
    return envelope


cdef Envelope claim_from(list segments, size_t size):
    cdef Envelope envelope = Envelope.__new__(Envelope)
    cdef Mapping mapping
    for envelope.segment in segments:
        mapping = envelope.segment.memory
        if mapping.size >= size and mapping.change_state(FREE, BUSY):
            envelope.lease = lease_on(mapping)
            return envelope
    return None


cdef tuple open_envelope(bytes frame):
    """The value's bytes and its blobs' sizes, or None if anything is amiss."""
    try:
        named, frame_size = decode_record(frame, opening, True)
        data, sizes = named.payload
    except (DecodeError, AttributeError, TypeError, ValueError):
        return None
    if frame_size != len(frame) or type(data) is not bytes or type(sizes) is not list:
        return None
    return (data, sizes) if all([type(size) is int and size >= 0 for size in sizes]) else None


def _only_envelopes(name, value, scans):
    return tuple.__new__(Tagged, (named_tag, value)) if name == ENVELOPE else None


cdef object opening = Decoding(4, 0, None, _only_envelopes, frozenset(), False, None, None, NO_LIMITS)
