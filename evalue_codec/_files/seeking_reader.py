"""The records of a file that can seek: by the index, or along the chain."""

import copy
import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import Any, SupportsIndex

import numpy as np

from .._format.dtypes import Array
from .._format.errors import DecodeError
from .._format.frames import HEADER_SIZE, RECORD, SMALL_FRAME
from .._format.named import SPARSE
from .._records.decoder import RecordDecoder
from .._records.frame import Place
from .._records.layout import parse_header
from .blob_reading import maps_for
from .chain import Chain
from .directory import read_directory
from .file_frame import FileFrame
from .lazy import read_lazily
from .selecting import Selection
from .sources import Source

_BATCH_BYTES = 1 << 20
_RUN = 512  # records


class SeekingReader:
    """What `Reader`, the datasets and the command all read a file through."""

    def __init__(self, source: Source, decoder: RecordDecoder) -> None:
        self.source, self._decoder, self._maps = source, decoder, maps_for(source, decoder)
        self.directory = read_directory(source)

    def __len__(self) -> int:
        if self.directory.damage:
            raise copy.copy(self.directory.damage)
        return len(self.directory.offsets)

    def __iter__(self) -> Iterator[Any]:
        return Chain(self.source, self._maps).values(self._decoder)

    def read(self, index: SupportsIndex) -> Any:
        number = self._number(index)
        offset, size = self.directory.offsets.item(number), self.directory.sizes.item(number)
        if size > SMALL_FRAME:
            return self._decoder.decode(self._frame(number))
        return self._decode_small([number], [size], self.source.read(offset, size))[0]

    def take(self, indices: Iterable[SupportsIndex]) -> list[Any]:
        numbers = list(map(operator.index, indices))
        if numbers and not 0 <= min(numbers) <= max(numbers) < len(self.directory.offsets):
            numbers = list(map(self._number, numbers))
        return list(itertools.chain.from_iterable(self._batches(np.array(numbers, np.int64))))

    def between(self, start: int, stop: int) -> Iterator[Any]:
        """A run of records by the index, of which only a few are in memory at a time."""
        if start < stop:
            self._number(stop - 1)
        for first in range(start, stop, _RUN):
            for batch in self._batches(np.arange(first, min(first + _RUN, stop))):
                yield from batch

    def lazy(self, index: SupportsIndex, *, read_sparse: bool = True) -> Any:
        return read_lazily(
            self._frame(self._number(index), mapped=False),
            self._decoder,
            read_now=frozenset({SPARSE} if read_sparse else ()),
        )

    def select(self, index: SupportsIndex, path: str, decoder: RecordDecoder) -> Selection:
        return Selection(self._frame(self._number(index)), decoder, path)

    def close(self) -> None:
        self.source.close()
        self._maps = None

    def _number(self, index: SupportsIndex) -> int:
        number = operator.index(index)
        if 0 <= number < len(self.directory.offsets):  # even if damage hides the later ones
            return number
        if not -len(self) <= number < 0:
            raise IndexError(f"the file has no record {number}: it holds {len(self)}")
        return number + len(self)

    def _batches(self, numbers: Array) -> Iterator[list[Any]]:
        """The records in order: a large one alone, and small ones as many as make one read worthwhile."""
        offsets, sizes = (column.take(numbers).tolist() for column in self.directory[:2])
        for batch in _batch_slices(sizes):
            wanted, listed = numbers[batch], sizes[batch]
            if listed[0] > SMALL_FRAME:
                yield [self.read(wanted[0])]
                continue
            for part, block in self.source.gather(offsets[batch], listed):
                yield self._decode_small(wanted[part], listed[part], block)

    def _decode_small(self, numbers: Any, sizes: list[int], block: Any) -> list[Any]:
        return self._decoder.decode_listed(block, sizes, lambda at, data: self._frame(int(numbers[at]), data))

    def _frame(self, number: int, data: Any = None, *, mapped: bool = True) -> FileFrame:
        place, size = Place(self.directory.offsets.item(number), number), self.directory.sizes.item(number)
        with place:
            header = parse_header(
                bytes(data[:HEADER_SIZE]) if data else self.source.read(place.offset, HEADER_SIZE)
            )
            if header.kind != RECORD or header.frame_size != size:
                raise DecodeError(f"the index lists a record of {size} bytes here, and the header differs")
        return FileFrame(self.source, header, place, data, self._maps if mapped else None)


def _batch_slices(sizes: list[int]) -> Iterator[slice]:
    start = total = 0
    if sum(sizes) > _BATCH_BYTES or max(sizes, default=0) > SMALL_FRAME:
        for at, size in enumerate(sizes):
            cost = size if size <= SMALL_FRAME else _BATCH_BYTES
            if total + cost > _BATCH_BYTES:
                yield slice(start, at)
                start, total = at, 0
            total += cost
    if sizes:
        yield slice(start, None)
