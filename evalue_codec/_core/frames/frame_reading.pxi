# Record frames, verified and decoded.


cdef struct Value:
    const uint8_t* data
    size_t size
    bint has_blobs


@cython.final
@cython.no_gc
cdef class Run:
    """The records of the intact, plain frames and packs that follow one another in a block.

    Iterating decodes each record. To work on its bytes instead, call `look`, and then `step` or `next`.
    """

    cdef Py_buffer view
    cdef size_t in_block  # how far it has come there
    cdef readonly size_t at  # the same, counted from its first block
    cdef readonly size_t records, in_pack
    cdef tuple decoding
    cdef bint with_blobs
    cdef readonly array.array entries
    cdef readonly uint32_t binding
    cdef object viewed
    cdef bint holds_failures
    cdef object failure
    cdef Pack pack  # the one at `in_block`, once it has been verified
    cdef bytes room  # for one of its values
    cdef size_t max_value_bytes
    cdef size_t seen_size  # of the record frame that `look` has verified

    def __cinit__(self, block, decoding, bint with_blobs, size_t in_pack=0):
        self.decoding = <tuple>decoding
        self.with_blobs = with_blobs
        self.in_pack = in_pack
        PyObject_GetBuffer(block, &self.view, PyBUF_SIMPLE)

    def __init__(self, block, decoding, with_blobs, in_pack=0):
        self.entries = array.clone(no_sizes, 0, False)

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    @property
    def has_open_pack(self):
        return self.pack is not None

    def __iter__(self):
        return self

    def __next__(self):
        if not self.holds_failures:
            return self.next_value()
        try:
            return self.next_value()
        except StopIteration:
            raise
        except BaseException as error:
            self.failure = error
        raise StopIteration

    def holding_failures(self):
        self.holds_failures = True
        return self

    def raise_failure(self):
        failure, self.failure = self.failure, None
        if failure is not None:
            raise failure

    cdef inline object next_value(self):
        cdef size_t size = 0, start = self.in_block
        cdef Value packed
        if self.pack is None and not self.in_pack:
            value = self.read(start, self.view.len - start, &size)
            if size:
                self.pass_frame(start, size, size)
                self.records += 1
                return value
        if not self.look_in_pack(&packed):
            raise StopIteration
        room = self.room  # which must outlive any hook that the decoder calls
        value = decode_bytes(packed.data, packed.size, self.decoding, no_blobs, None)
        self.step()
        return value

    def go_on_in(self, block):
        cdef Py_buffer following
        PyObject_GetBuffer(block, &following, PyBUF_SIMPLE)
        PyBuffer_Release(&self.view)
        self.view = following
        self.in_block = self.seen_size = 0
        self.pack = None

    def viewing(self):
        self.viewed = memoryview(<object>self.view.obj)
        self.with_blobs = True
        return self

    def verify(self):
        cdef int max_depth = self.decoding[0]
        cdef uint64_t max_keys = self.decoding[1]
        cdef Value value
        while True:
            if self.look(&value, False) and is_surely_valid(value.data, value.size, max_depth, max_keys):
                self.step()
            elif next(self, self) is self:
                return

    def peek(self, Peeker peeker not None):
        cdef Value value
        while self.look(&value, True):
            peeker.look(value.data, value.size)
            self.step()

    cdef inline bint look(self, Value* value, bint with_blobs) except -1:
        """Verify the next record, and find its bare value. That stays valid until the run goes on.

        Return False at the run's end, at a value that is compressed alone, and at blobs unless `with_blobs`.
        """
        cdef const uint8_t* data = <const uint8_t*>self.view.buf + self.in_block
        cdef Header header
        if self.pack is not None or self.in_pack or not read_header(&header, data, self.view.len - self.in_block):
            return self.look_in_pack(value)
        if header.flags & COMPRESSED_VALUE or (header.blob_count and not with_blobs):
            return False
        if not is_intact(&header, data, new_blobs(header.blob_count) if header.blob_count else None):
            return False
        value[0] = Value(data + sizeof(Header), header.value_size, header.blob_count > 0)
        self.seen_size = header.frame_size
        return True

    cdef inline int step(self) except -1:
        """Go past the record that `look` has found."""
        cdef Pack pack = self.pack
        self.records += 1
        if pack is None:
            return self.pass_frame(self.in_block, self.seen_size, self.seen_size)
        self.in_pack += 1
        if self.in_pack < pack.count:
            return 0
        self.pack = None
        self.in_pack = 0
        return self.pass_frame(self.in_block, pack.frame_size, pack.frame_size + PACK_MARK + (<int64_t>pack.count << 32))

    cdef inline bint look_in_pack(self, Value* value) except -1:
        """Join the next value of the pack here, if there is one. One that is over the limit ends the run."""
        if self.pack is None and not self.open_pack():
            return False
        cdef uint8_t* room = <uint8_t*>PyBytes_AS_STRING(self.room)
        value[0] = Value(room, self.pack.write_value(self.in_pack, room), False)
        return value.size <= self.max_value_bytes

    cdef bint open_pack(self) except -1:
        cdef Pack pack = intact_pack(<const uint8_t*>self.view.buf + self.in_block, self.view.len - self.in_block)
        if pack is None or self.in_pack >= pack.count:
            return False
        self.max_value_bytes = (<object>self.decoding).limits.max_record_bytes
        self.room = PyBytes_FromStringAndSize(NULL, max(pack.largest, <size_t>2))  # Python shares shorter ones
        self.pack = pack
        return True

    cdef inline int pass_frame(self, size_t start, size_t size, int64_t entry) except -1:
        if size < CRC_SIZE or start + size > <size_t>self.view.len:
            raise RuntimeError("the run was moved while it decoded a record")
        self.in_block = start + size
        self.at += size
        add_size(self.entries, entry)
        self.binding = short_crc(<const uint8_t*>self.view.buf + self.in_block - CRC_SIZE, CRC_SIZE, self.binding)
        return 0

    cdef inline object read(self, size_t at, size_t available, size_t* size):
        cdef const uint8_t* data = <const uint8_t*>self.view.buf + at
        if self.viewed is not None:
            return view_record(data, available, size, self.decoding, self.viewed)
        return read_record(data, available, size, self.decoding, self.with_blobs)


cdef object read_record(const uint8_t* data, size_t available, size_t* size, tuple decoding, bint with_blobs):
    """The record at `data`, if its size is `size[0]` or that is 0. Sets its size, or 0 if it is left."""
    cdef size_t listed = size[0]
    cdef Header header
    size[0] = 0
    if not read_header(&header, data, available) or (listed and listed != header.frame_size):
        return None
    cdef Blobs blobs = new_blobs(header.blob_count) if header.blob_count else None
    if (header.blob_count and not with_blobs) or not is_intact(&header, data, blobs):
        return None
    size[0] = header.frame_size
    return read_value(&header, data, decoding, no_blobs if blobs is None else blobs)


cdef object view_record(const uint8_t* data, size_t available, size_t* size, tuple decoding, object viewed):
    """As `read_record`, but its tensors in blobs are views, and are not verified."""
    cdef Header header
    cdef size_t number
    if not read_header(&header, data, available) or header.blob_count == 0:
        return read_record(data, available, size, decoding, False)
    size[0] = 0
    cdef Blobs blobs = new_blobs(header.blob_count)
    blobs.viewed = viewed
    if not is_intact(&header, data, blobs):
        return None
    value = read_value(&header, data, decoding, blobs)
    for number in range(header.blob_count):
        if blobs.blobs[number].first_use == 0 and not has_its_crcs(&header, data, blobs, number):  # Bytes
            return None
    size[0] = header.frame_size
    return value


cdef inline bint has_its_crcs(Header* header, const uint8_t* data, Blobs blobs, size_t number) except -1:
    cdef uint32_t closing = 0
    cdef Part part = blob_part(header, number, blobs.blobs[number].data - data, blobs.blobs[number].size)
    return check_part(header, data, part, &closing, True) != 0


cdef inline object read_value(Header* header, const uint8_t* data, tuple decoding, object get_blob):
    """An error's offset counts from the frame's start. In a compressed value, it is where that starts."""
    cdef const uint8_t* value = data + sizeof(Header)
    cdef size_t size = header.value_size
    cdef bytes expanded
    if header.flags & COMPRESSED_VALUE:
        expanded = expand(PyBytes_FromStringAndSize(<const char*>value, size), decoding)
        value = <const uint8_t*>PyBytes_AS_STRING(expanded)
        size = len(expanded)
    try:
        return decode_bytes(value, size, decoding, get_blob, None)
    except DecodeError as error:
        if header.flags & COMPRESSED_VALUE:
            error.offset = 0
        relocate(error, sizeof(Header))
        raise


cdef bytes expand(bytes stored, tuple decoding):
    global expanded_value
    if expanded_value is None:
        from evalue_codec._format import zstd_frames

        expanded_value = zstd_frames.expanded_value
    return expanded_value(stored, (<object>decoding).limits)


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

    def __cinit__(self, block, list sizes not None, decoding, general):
        cdef size_t size, at = 0
        self.run = Run.__new__(Run, block, decoding, True)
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
    cdef size_t available = run.view.len
    cdef uint32_t closing = 0
    cdef Header header
    if available < sizeof(Header) or not read_header(&header, data, frame_size) or header.frame_size != frame_size:
        return None
    if after_part(first_part(&header)) > available or not check_part(&header, data, first_part(&header), &closing, True):
        return None
    return read_value(&header, data, run.decoding, get_blob)


cdef inline bint is_intact(Header* header, const uint8_t* data, Blobs blobs) except -1:
    """Check every byte after the header, but those of blobs that are to be viewed. Note in `blobs` where each lies."""
    cdef uint32_t closing = short_crc(&header.crc, CRC_SIZE, 0)
    cdef size_t number, table = sizeof(Header) + header.value_size
    cdef BlobEntry entry
    if after_part(first_part(header)) > header.frame_size or has_compressed_blob(header, data + table):
        return False
    cdef size_t at = check_part(header, data, first_part(header), &closing, True)
    for number in range(header.blob_count):
        if at == 0:
            return False
        memcpy(&entry, data + table + number * sizeof(BlobEntry), sizeof(BlobEntry))
        if entry.stored_size != entry.raw_size or entry.raw_size > header.frame_size:
            return False
        blobs.blobs[number] = Blob(data + at, entry.raw_size, 0)
        at = check_part(header, data, blob_part(header, number, at, entry.raw_size), &closing, blobs.viewed is None)
    return at == header.frame_size and closing == load_uint32(data + at - CRC_SIZE)


cdef inline bint has_compressed_blob(Header* header, const uint8_t* table) noexcept:
    """Whether the blob table names a codec, so that the frame is left to the general reader.

    Ask before any CRC. A long one lets other threads run, and `Inbox.take` could then not put the frame back.
    """
    cdef size_t number
    cdef BlobEntry entry
    for number in range(header.blob_count):
        memcpy(&entry, table + number * sizeof(BlobEntry), sizeof(BlobEntry))
        if entry.codec != 0:
            return True
    return False


cdef inline Py_ssize_t check_part(
    Header* header, const uint8_t* data, Part part, uint32_t* closing, bint with_data
) except -1:
    """Where a part's padding ends; or 0 if it overruns the frame, or if a CRC or its padding is wrong."""
    cdef size_t number, following = after_part(part), padding = part.end + CRC_SIZE * part.pieces
    if following > header.frame_size:
        return 0
    for number in range(part.pieces * with_data):
        if piece_crc(data, part, number) != load_uint32(data + part.end + CRC_SIZE * number):
            return 0
    closing[0] = short_crc(data + part.end, CRC_SIZE * part.pieces, closing[0])
    return 0 if memcmp(data + padding, zeros, following - padding - CRC_SIZE * part.is_last) else following
