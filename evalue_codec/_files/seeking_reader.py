"""The records of a file that can seek: by the index, or along the chain."""

import copy
import operator
from collections.abc import Iterator
from typing import Any, SupportsIndex

from .._codec.engine import decode
from .._format.engine import Decoding
from .._format.errors import DecodeError, relocate
from .._format.frames import HEADER_SIZE, RECORD
from .._records.decoder import Frame, no_blobs
from .._records.header import parse_header
from .._records.splitter import SMALL_FRAME
from .blob_reading import Maps
from .chain import Chain, Found, PlainRun
from .directory import read_directory
from .file_record import StoredRecord
from .readahead import Blocks
from .sources import Source


class IndexedRecords:
    def __init__(self, source: Source, decoding: Decoding, maps: Maps | None) -> None:
        self.source, self.decoding, self.maps = source, decoding, maps
        self.directory = read_directory(source)
        self.finished = self.directory.finished

    def __len__(self) -> int:
        if self.directory.damage:
            raise copy.copy(self.directory.damage)
        return len(self.directory.offsets)

    def __iter__(self) -> Iterator[Any]:
        chain, decoding = Chain(self.source), self.decoding
        for found in chain.walk(plain_runs=True):
            if isinstance(found, PlainRun):
                yield from _decode_run(found, chain.records, decoding)
            else:
                yield read_found(self.source, found, chain.records, decoding, self.maps)
        if chain.torn and not self.source.is_being_written():
            raise chain.torn

    def read(self, index: SupportsIndex, blocks: Blocks | None = None) -> Any:
        number = self._number(index)
        return read_found(self.source, self._find(number, blocks), number, self.decoding, self.maps)

    def between(self, start: int, stop: int) -> Iterator[Any]:
        """A run of records by the index, with the small ones read many at a time."""
        blocks = Blocks(self.source)
        return (self.read(number, blocks) for number in range(start, stop))

    def stored(self, index: SupportsIndex) -> StoredRecord:
        number = self._number(index)
        offset, header, _ = self._find(number, whole_up_to=0)
        return StoredRecord(self.source, offset, header, number)

    def _number(self, index: SupportsIndex) -> int:
        number = operator.index(index)
        if 0 <= number < len(self.directory.offsets):  # even if damage hides the later ones
            return number
        if not -len(self) <= number < 0:
            raise IndexError(f"the file has no record {number}: it holds {len(self)}")
        return number + len(self)

    def _find(self, number: int, blocks: Blocks | None = None, whole_up_to: int = SMALL_FRAME) -> Found:
        offset, size = self.directory.offsets.item(number), self.directory.sizes.item(number)
        try:
            frame = None
            if size <= whole_up_to:
                frame = blocks.small_frame(offset, size) if blocks else self.source.read(offset, size)
            header = parse_header(frame[:HEADER_SIZE] if frame else self.source.read(offset, HEADER_SIZE))
            if header.kind != RECORD or header.frame_size != size:
                raise DecodeError(f"the index lists a record of {size} bytes here, and the header differs")
        except DecodeError as error:
            relocate(error, offset, number)
            raise
        return Found(offset, header, frame)


def read_found(source: Source, found: Found, number: int, decoding: Decoding, maps: Maps | None) -> Any:
    offset, header, frame = found
    try:
        if frame and not (maps and header.blob_count):
            return Frame.from_bytes(header, frame).decode(decoding)
        return StoredRecord(source, offset, header, number).read(decoding, maps)
    except DecodeError as error:
        relocate(error, offset, number)
        raise


def _decode_run(run: PlainRun, first_number: int, decoding: Decoding) -> Iterator[Any]:
    index = 0
    try:
        for index, value in enumerate(run.values):  # noqa: B007
            yield decode(value, decoding, no_blobs)
    except DecodeError as error:
        relocate(error, run.offset + sum(run.sizes[:index]) + HEADER_SIZE, first_number + index)
        raise
