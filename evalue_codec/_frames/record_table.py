"""Where a file's records lie: from its indexes if they hold, and from the chain otherwise."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._format.dtypes import Array
from .._format.errors import DecodeError
from .._format.frames import ALIGNMENT, INDEX, MAGIC, VERSION
from .._records.frame import Place
from .._records.index import listed_sizes, no_sizes
from .._records.layout import INDEX_ENDING, written_at
from .._storage.sources import Source
from .chain import Chain
from .file_frame import FileFrame, header_at

_FIRST_BLOCK = 64 << 10
_LARGEST_BLOCK = 8 << 20
_GROWTH = 4
_INDEX_START = int.from_bytes(MAGIC + bytes([VERSION, INDEX, 0, 0]), "little")


class RecordTable(NamedTuple):
    offsets: Array
    sizes: Array
    finished: bool
    damage: DecodeError | None = None  # what keeps the records after these from being found
    torn: DecodeError | None = None  # the incomplete frame that follows them
    is_indexed: bool = False  # whether intact indexes account for every byte


class Run(NamedTuple):
    """The records that one index lists."""

    start: int
    sizes: Array

    def offsets(self) -> Array:
        """Where each record starts, and then where the index does."""
        offsets = np.empty(len(self.sizes) + 1, np.int64)
        offsets[0] = self.start
        offsets[1:] = self.sizes
        return np.cumsum(offsets, out=offsets)


def read_record_table(source: Source) -> RecordTable:
    runs = list(runs_from_end(source))[::-1]
    if not runs or runs[0].start:
        return _follow_chain(source)
    offsets = [run.offsets()[:-1] for run in runs]
    sizes = np.concatenate([run.sizes for run in runs])
    return RecordTable(
        np.concatenate(offsets) if len(runs) > 1 else offsets[0], sizes, finished=True, is_indexed=True
    )


def runs_from_end(source: Source) -> Iterator[Run]:
    """Step back from index to index, for as long as each can be trusted."""
    end = source.size
    earlier = _ReadBehind(source) if source.is_remote else source
    while run := _run_ending_at(source if end == source.size else earlier, end):
        yield run
        end = run.start


def end_of_last_index(source: Source) -> int:
    """Where the last index that can be trusted ends, or 0. It reads little more than what follows that.

    An index names the offset at which it was written, so one in a file that a record holds is passed over.
    """
    if _run_ending_at(source, source.size):
        return source.size
    end = source.size - source.size % ALIGNMENT
    size = _FIRST_BLOCK
    while end:
        start = max(0, end - size)
        block = source.read(start, end - start)
        first_words = np.frombuffer(block, "<u8")[:: ALIGNMENT // 8]
        for at in (np.flatnonzero(first_words == _INDEX_START) * ALIGNMENT)[::-1].tolist():
            with contextlib.suppress(DecodeError):
                index_end = start + at + header_at(source, start + at, block[at : at + ALIGNMENT]).frame_size
                if _run_ending_at(source, index_end):
                    return int(index_end)
        end = start
        size = min(_GROWTH * size, _LARGEST_BLOCK)
    return 0


class _ReadBehind(Source):
    """A remote file, for one pass from back to front. Each request also fetches what precedes its bytes.

    That is more and more while the bytes that are wanted lie close together.
    """

    def __init__(self, source: Source) -> None:
        self.size = source.size
        self.whole_frame = source.whole_frame
        self._source = source
        self._block = b""
        self._start = source.size
        self._longest_read = 0

    def read_some(self, offset: int, buffer: memoryview) -> int:
        end = offset + len(buffer)
        self._longest_read = max(self._longest_read, len(buffer))
        if not self._start <= offset <= end <= self._start + len(self._block):
            is_near = self._start - end < len(self._block)
            size = min(_GROWTH * len(self._block), _LARGEST_BLOCK) if is_near else 0
            self._start = max(0, end - max(size, _FIRST_BLOCK, 2 * self._longest_read))
            self._block = self._source.read(self._start, end - self._start)
        buffer[:] = self._block[offset - self._start : end - self._start]
        return len(buffer)


def _run_ending_at(source: Source, end: int) -> Run | None:
    if not end or end % ALIGNMENT:
        return None
    offset = written_at(source.read(end - INDEX_ENDING, INDEX_ENDING))
    try:
        # With one request, unless a wrong offset would make that large.
        data = source.read(offset, end - offset) if offset < end <= offset + source.whole_frame else None
        header = header_at(source, offset, data) if offset < end else None
        if header is None or header.kind != INDEX or offset + header.frame_size != end:
            return None
        sizes = listed_sizes(FileFrame(source, header, Place(offset), data).head)
    except DecodeError:
        return None
    may_wrap = int(sizes.max(initial=0)) * len(sizes) >> 63
    start = offset - (sum(sizes.tolist()) if may_wrap else int(sizes.sum(dtype=np.int64)))
    return Run(start, sizes) if start >= 0 else None


def _follow_chain(source: Source) -> RecordTable:
    chain = Chain(source, pass_damaged_indexes=True)
    offsets = no_sizes()
    sizes = no_sizes()
    damage = None
    try:
        for frame in chain:
            offsets.append(frame.place.offset)
            sizes.append(frame.header.frame_size)
    except DecodeError as error:
        if not error.offset:  # nothing about this file looks right
            raise
        damage = error
    finished = chain.position.finished and not chain.torn and not damage
    return RecordTable(np.asarray(offsets), np.asarray(sizes), finished, damage, chain.torn)
