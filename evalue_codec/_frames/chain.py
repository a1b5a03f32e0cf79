"""The chain of headers from offset 0, which alone defines a file."""

from collections.abc import Iterator
from typing import Any

from .._format import frames
from .._format.errors import ChecksumError, DecodeError, TruncatedError
from .._format.frames import HEADER_SIZE, RECORD, SMALL_FRAME
from .._records.decoder import RecordDecoder
from .._records.layout import is_foreign
from .._records.position import Position
from .._storage.readahead import Readahead
from .._storage.sources import Source
from .blob_reading import Maps
from .file_frame import FileFrame, header_at

_ZEROS_BLOCK = 1 << 20


class Chain:
    """One pass over the complete records, which checks each index on the way.

    It raises at damage. A torn tail ends it quietly, and is left in `torn`.
    """

    def __init__(
        self, source: Source, maps: Maps | None = None, *, pass_damaged_indexes: bool = False
    ) -> None:
        self._source = source
        self._maps = maps
        self._pass_damaged_indexes = pass_damaged_indexes
        self._readahead = Readahead(source)
        self.position = Position()
        self.torn: DecodeError | None = None

    def __iter__(self) -> Iterator[FileFrame]:
        """The records' frames, of which only the headers have been read."""
        return iter(self.next_record, None)

    def values(self, decoder: RecordDecoder, *, may_be_torn: bool = False) -> Iterator[Any]:
        """The records' values. A torn tail raises at their end, unless the caller expects one."""
        while True:
            run = decoder.decode_run(self._bytes_here(HEADER_SIZE))
            with self.position.passing(run):
                yield from run
            if not (frame := self.next_record(whole=True)):
                break
            yield decoder.decode(frame)
        if self.torn and not may_be_torn:
            raise self.torn

    def next_record(self, *, whole: bool = False) -> FileFrame | None:
        """Find the next record's frame, or None at the end.

        With `whole`, a small one comes with its bytes.
        """
        while self.position.offset < self._source.size and not self.torn:
            try:
                frame = self.frame_here(whole=whole)
            except TruncatedError as error:
                self.torn = error
                break
            if frame.header.kind == RECORD:
                self.position.pass_records([frame.header.frame_size])
                return frame
            try:
                self.position.pass_index(frame)
            except ChecksumError:
                if not self._pass_damaged_indexes:
                    raise
        return None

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
        data = self._bytes_here(size)[:size] if whole and size <= SMALL_FRAME else None
        return FileFrame(self._source, header, position.place(header.kind), data, self._maps)

    def _bytes_here(self, size: int) -> memoryview:
        return self._readahead.starting_at(self.position.offset, size)


def _zero_tail(source: Source, offset: int) -> DecodeError | None:
    """The fault if nothing but zeros follows, as a file system may leave after a power cut."""
    starts = range(offset + HEADER_SIZE, source.size, _ZEROS_BLOCK)
    blocks = (source.read(start, _ZEROS_BLOCK) for start in starts)
    if any(source.read(offset, HEADER_SIZE)) or any(block.strip(b"\0") for block in blocks):
        return None
    return TruncatedError(f"the file ends in {source.size - offset} zero bytes")
