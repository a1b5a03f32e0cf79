"""The chain of headers from offset 0, which alone defines a file."""

from collections.abc import Iterator

from .._format import frames
from .._format.errors import ChecksumError, DecodeError, TruncatedError
from .._format.frames import HEADER_SIZE, INDEX, PACK, RECORD, SMALL_FRAME
from .._frames.checksums import CRC
from .._frames.decoder import RecordDecoder
from .._frames.layout import claimed_size, is_foreign
from .._frames.position import Position
from .._frames.small_frames import Run
from .._storage.readahead import Readahead
from .._storage.sources import Source
from .blob_reading import Maps
from .file_frame import FileFrame, header_at
from .packed_records import Unpacker

_KIND_AT = 5  # in a header
_ZEROS_BLOCK = 1 << 20
_LONGEST_RUN = 10_000  # frames, since it keeps the entry of each


class Chain:
    """One pass over the complete records, which checks each index on the way.

    It raises at damage; with `passes_damage`, only at such as hides where the records lie. A torn tail ends
    it quietly, and is left in `torn`.
    """

    def __init__(
        self,
        source: Source,
        maps: Maps | None = None,
        run_maps: Maps | None = None,
        *,
        passes_damage: bool = False,
    ) -> None:
        self._source = source
        self._maps = maps
        self._run_maps = run_maps  # for the small records that the core decodes
        self._passes_damage = passes_damage
        self._readahead = Readahead(source)
        self.position = Position()
        self.torn: DecodeError | None = None
        self._unpacker: Unpacker | None = None

    def __iter__(self) -> Iterator[FileFrame]:
        """The records' frames, of which only the headers have been read."""
        return iter(self.next_record, None)

    def start_run(self, decoder: RecordDecoder) -> tuple[Run, memoryview]:
        """Start a run at `position`. If the frame there is small, all of it is in the run's block."""
        in_pack = self.position.in_pack
        is_unpacking = self._unpacker and self._unpacker.is_at(self.position)  # a run would expand it again
        if is_unpacking or self.position.offset >= self._source.size:
            return decoder.decode_run(memoryview(b""), in_pack), memoryview(b"")
        if self._run_maps:
            block = self._run_maps.rest_of_window(self.position.offset)
            return decoder.decode_run(block, in_pack).viewing(), block
        block = self._bytes_here(HEADER_SIZE)
        size = claimed_size(block)
        if len(block) < size <= SMALL_FRAME and (size <= decoder.largest_whole or block[_KIND_AT] == PACK):
            block = self._bytes_here(size)
        return decoder.decode_run(block, in_pack), block

    def extend_run(self, run: Run) -> bool:
        """Give a run its next block, which costs much less than to count it and to start another."""
        if self._run_maps or not 0 < len(run.entries) < _LONGEST_RUN:
            return False
        block = self._readahead.slide_to(self.position.offset + run.at)
        if block is not None:
            run.go_on_in(block)
        return block is not None

    def next_record(self, *, whole: bool = False) -> FileFrame | None:
        """Find the next record's frame, or None at the end.

        With `whole`, a small one comes with its bytes.
        """
        frame = self.next_unpacked(whole=whole)
        while frame and frame.header.kind != RECORD:
            frame = self.next_unpacked(whole=whole)
        return frame

    def next_unpacked(self, *, whole: bool = False) -> FileFrame | None:
        """Do as `next_frame` does, but give a pack as the frames of its records, one in each call."""
        if not (self._unpacker and self._unpacker.is_at(self.position)):
            frame = self._frame_or_end(whole)
            if frame is None or frame.header.kind != PACK:
                return frame and self._pass(frame)
            self._unpacker = Unpacker(self._source, frame)
        return self._unpacker.next_record(self.position)

    def next_frame(self, *, whole: bool = False) -> FileFrame | None:
        """Go past a frame of any kind, and give it. One that holds no record is verified."""
        frame = self._frame_or_end(whole)
        return frame and self._pass(frame)

    def _frame_or_end(self, whole: bool) -> FileFrame | None:
        if self.position.offset >= self._source.size or self.torn:
            return None
        try:
            return self.frame_here(whole=whole)
        except TruncatedError as error:
            self.torn = error
            return None

    def _pass(self, frame: FileFrame) -> FileFrame:
        if frame.header.records:
            self.pass_records(frame)
            return frame
        try:
            self.position.pass_other(frame)
        except DecodeError as error:
            hides_nothing = isinstance(error, ChecksumError) or frame.header.kind != INDEX
            if not (self._passes_damage and hides_nothing):
                raise
        return frame

    def pass_records(self, frame: FileFrame) -> None:
        """Go past a record or a pack. One read brings its closing CRC and the next header."""
        size = frame.header.frame_size
        ending = self._readahead.starting_at(frame.place.offset + size - CRC.size, CRC.size)
        self.position.pass_records(frame.header, bytes(ending[: CRC.size]))

    def frame_here(self, *, whole: bool = False) -> FileFrame:
        """The frame at `position`, which stays where it is. A torn tail is a `TruncatedError`."""
        start = self._bytes_here(HEADER_SIZE)
        position = self.position
        try:
            header = header_at(self._source, position.offset, start)
        except DecodeError as error:
            zeros = _zero_tail(self._source, position.offset)
            first = bytes(start[:HEADER_SIZE])
            if not zeros and not position.offset and is_foreign(first):
                raise frames.not_ev_file(first) from None
            raise position.place().locate(zeros or error) from None
        size = header.frame_size
        data = (
            self._bytes_here(size)[:size] if (whole or not header.records) and size <= SMALL_FRAME else None
        )
        return FileFrame(self._source, header, position.place(header.kind), data, self._maps)

    def _bytes_here(self, size: int) -> memoryview:
        return self._readahead.starting_at(self.position.offset, size)


def _zero_tail(source: Source, offset: int) -> DecodeError | None:
    """The fault if nothing but zeros follows, as a file system may leave after a power cut."""
    starts = range(offset + HEADER_SIZE, source.size, _ZEROS_BLOCK)
    blocks = (source.read(start, _ZEROS_BLOCK) for start in starts)
    if any(source.read(offset, HEADER_SIZE)) or any(block.strip(b"\0") for block in blocks):
        return None
    return ends_in_zeros(source.size - offset)


def ends_in_zeros(count: int) -> TruncatedError:
    return TruncatedError(f"the file ends in {count} zero bytes")
