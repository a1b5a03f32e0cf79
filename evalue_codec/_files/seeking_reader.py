"""The records of a file that can seek: by the index, or along the chain."""

import copy
import operator
from collections.abc import Iterable, Iterator
from typing import Any, SupportsIndex

from .._format.errors import DecodeError
from .._format.frames import HEADER_SIZE, RECORD, SMALL_FRAME
from .._records.decoder import RecordDecoder
from .._records.frame import Place
from .._records.layout import parse_header
from .blob_reading import Maps, maps_for
from .chain import Chain
from .directory import read_directory
from .file_frame import FileFrame
from .lazy import read_lazily
from .readahead import Readahead
from .sources import Source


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
        chain = Chain(self.source, self._maps)
        yield from chain.values(self._decoder)
        if chain.torn and not self.source.is_being_written():
            raise chain.torn

    def read(self, index: SupportsIndex) -> Any:
        number = self._number(index)
        offset, size = self.directory.offsets.item(number), self.directory.sizes.item(number)
        return self._decode(number, offset, self.source.read(offset, size) if size <= SMALL_FRAME else b"")

    def take(self, indices: Iterable[SupportsIndex]) -> list[Any]:
        numbers = list(map(self._number, indices))
        offsets, sizes = self.directory.offsets[numbers].tolist(), self.directory.sizes[numbers]
        small_frames = self.source.read_ranges(offsets, (sizes * (sizes <= SMALL_FRAME)).tolist())
        return list(map(self._decode, numbers, offsets, small_frames))

    def between(self, start: int, stop: int) -> Iterator[Any]:
        """A run of records by the index, with the small ones read many at a time."""
        readahead, offsets, sizes = Readahead(self.source), self.directory.offsets, self.directory.sizes
        for number in map(self._number, range(start, stop)):
            offset, size = offsets.item(number), sizes.item(number)
            data = readahead.starting_at(offset, size)[:size] if size <= SMALL_FRAME else b""
            yield self._decode(number, offset, data)

    def lazy(self, index: SupportsIndex, *, read_sparse: bool = True) -> Any:
        return read_lazily(self._frame(self._number(index)), self._decoder, read_sparse=read_sparse)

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

    def _decode(self, number: int, offset: int, data: Any) -> Any:
        """`data` is what the index says is the record's frame, or empty if that is large."""
        found = self._decoder.decode_small(data, offset, number)
        if found and found[1] == len(data):
            return found[0]
        return self._decoder.decode(self._frame(number, data or None, self._maps))

    def _frame(self, number: int, data: Any = None, maps: Maps | None = None) -> FileFrame:
        place, size = Place(self.directory.offsets.item(number), number), self.directory.sizes.item(number)
        with place:
            header = parse_header(
                bytes(data[:HEADER_SIZE]) if data else self.source.read(place.offset, HEADER_SIZE)
            )
            if header.kind != RECORD or header.frame_size != size:
                raise DecodeError(f"the index lists a record of {size} bytes here, and the header differs")
        return FileFrame(self.source, header, place, data, maps)
