"""The chain of headers from offset 0, which alone defines a file."""

from collections.abc import Iterator
from typing import NamedTuple

from .._format import faults, frames
from .._format.errors import ChecksumError, DecodeError, TruncatedError, relocate
from .._format.frames import HEADER_SIZE, RECORD
from .._records.frame_head import Outline
from .._records.header import Header, is_foreign, parse_header
from .._records.index import Tally, listed_sizes
from .._records.small_frames import plain_values
from .readahead import Blocks
from .sources import Source

_ZEROS_BLOCK = 1 << 20


class Found(NamedTuple):
    offset: int
    header: Header
    frame: bytes | None  # if it is small


class PlainRun(NamedTuple):
    """Adjacent records without blobs, whose checksums have been verified."""

    offset: int
    values: list[bytes]
    sizes: list[int]


class Chain(Tally):
    """Iterates over the complete records, and checks each index on the way.

    It raises at damage. A torn tail ends it quietly, and is left in `torn`.
    """

    def __init__(self, source: Source, *, pass_damaged_indexes: bool = False) -> None:
        super().__init__()
        self._source, self._pass_damaged_indexes = source, pass_damaged_indexes
        self._blocks = Blocks(source)
        self.end = 0  # of the frames that have been passed
        self.torn: DecodeError | None = None

    def __iter__(self) -> Iterator[Found]:
        """While a record is out, `records` is its number."""
        return (found for found in self.walk(plain_runs=False) if isinstance(found, Found))

    def walk(self, *, plain_runs: bool) -> Iterator[Found | PlainRun]:
        while self.end < self._source.size:
            block, at = self._blocks.holding(self.end, HEADER_SIZE)
            values, sizes = plain_values(block, at) if plain_runs else ([], [])
            if values:
                yield PlainRun(self.end, values, sizes)
                self.unlisted.extend(sizes)
                self.end += sum(sizes)
                continue
            header = self._header(block[at : at + HEADER_SIZE])
            if header is None:
                return
            if header.kind == RECORD:
                yield Found(self.end, header, self._blocks.small_frame(self.end, header.frame_size))
                self.unlisted.append(header.frame_size)
            else:
                self._check_index(self.end, header)
            self.end += header.frame_size

    def _header(self, start: bytes) -> Header | None:
        try:
            return complete_header(start, self._source.size - self.end)
        except DecodeError as error:
            self._stop(error, self.end, start)
            return None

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
        if zeros := zero_tail(self._source, offset):
            error = zeros
        elif offset == 0 and is_foreign(start):
            raise frames.not_ev_file(start) from None
        relocate(error, offset, self.records)
        if not isinstance(error, TruncatedError):
            raise error
        self.torn = error


def complete_header(start: bytes, available: int) -> Header:
    """The header in `start`, if its whole frame lies within `available` bytes."""
    header = parse_header(start)
    if header.frame_size > available:
        raise faults.truncated(0, "the frame", header.frame_size, available)
    return header


def read_outline(source: Source, offset: int, header: Header) -> Outline:
    return Outline(header, source.read_array(offset, header.head_size))


def zero_tail(source: Source, offset: int) -> DecodeError | None:
    """The fault if nothing but zeros follows, as a file system may leave after a power cut."""
    starts = range(offset + HEADER_SIZE, source.size, _ZEROS_BLOCK)
    blocks = (source.read(start, _ZEROS_BLOCK) for start in starts)
    if any(source.read(offset, HEADER_SIZE)) or any(block.strip(b"\0") for block in blocks):
        return None
    return TruncatedError(f"the file ends in {source.size - offset} zero bytes")
