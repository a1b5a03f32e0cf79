"""The chain of headers from offset 0, which alone defines a file."""

from collections.abc import Iterator

from .._framing.header import Header, is_foreign, parse_header
from .._framing.index import Tally, listed_sizes
from .._framing.outline import Outline
from .._framing.splitter import SMALL_FRAME
from .._model import faults, frames
from .._model.errors import ChecksumError, DecodeError, TruncatedError, relocate
from .._model.frames import HEADER_SIZE, RECORD
from .sources import Source

_FIRST_BLOCK, _LARGEST_BLOCK = 4 << 10, 256 << 10


class Chain(Tally):
    """Iterates over the complete records, and checks each index on the way.

    It raises at damage. A torn tail ends it quietly, and is left in `torn`.
    """

    def __init__(self, source: Source, *, pass_damaged_indexes: bool = False) -> None:
        super().__init__()
        self._source, self._pass_damaged_indexes = source, pass_damaged_indexes
        self.end = 0  # of the last complete frame, once the iteration is over
        self.torn: DecodeError | None = None

    def __iter__(self) -> Iterator[tuple[int, Header, bytes, int]]:
        """For each record: its offset and header, and a block of bytes with the frame's start in it.

        The block holds the whole frame if that is small. While a record is out, `records` is its number.
        """
        size, count = self._source.size, self.unlisted.append
        offset, block, at, block_size = 0, b"", 0, _FIRST_BLOCK
        while offset < size:
            if at + HEADER_SIZE > len(block):
                block_size = (
                    min(2 * block_size, _LARGEST_BLOCK) if at < len(block) + SMALL_FRAME else _FIRST_BLOCK
                )
                block, at = self._source.read(offset, block_size), 0
            try:
                header = parse_header(block[at : at + HEADER_SIZE])
                frame_size = header.frame_size
                if frame_size > size - offset:
                    raise faults.truncated(0, "the frame", frame_size, size - offset)
            except DecodeError as error:
                self._stop(error, offset, block[at : at + HEADER_SIZE])
                break
            if at + frame_size > len(block) and frame_size <= SMALL_FRAME:
                block_size = min(2 * max(block_size, frame_size), _LARGEST_BLOCK)
                block, at = self._source.read(offset, block_size), 0
            if header.kind == RECORD:
                yield offset, header, block, at
                count(frame_size)
            else:
                self._check_index(offset, header)
            offset += frame_size
            at += frame_size
        self.end = offset

    def _check_index(self, offset: int, header: Header) -> None:
        try:
            self.add_index(listed_sizes(read_outline(self._source, offset, header)))
        except DecodeError as error:
            if self._pass_damaged_indexes and isinstance(error, ChecksumError):
                self.add_index(None)
                return
            self.blame_index(error)
            relocate(error, offset)
            raise

    def _stop(self, error: DecodeError, offset: int, start: bytes) -> None:
        if is_all_zeros(self._source, offset):
            error = TruncatedError(f"the file ends in {self._source.size - offset} zero bytes")
        elif offset == 0 and is_foreign(start):
            raise frames.not_ev_file(start) from None
        relocate(error, offset, self.records)
        if not isinstance(error, TruncatedError):
            raise error
        self.torn = error


def read_outline(source: Source, offset: int, header: Header) -> Outline:
    return Outline(header, source.read_array(offset, header.head_size))


def is_all_zeros(source: Source, offset: int) -> bool:
    """Whether nothing but zeros follows, as a file system may leave after a power cut."""
    starts = range(offset + HEADER_SIZE, source.size, _LARGEST_BLOCK)
    if any(source.read(offset, HEADER_SIZE)):
        return False
    return not any(source.read(start, _LARGEST_BLOCK).strip(b"\0") for start in starts)
