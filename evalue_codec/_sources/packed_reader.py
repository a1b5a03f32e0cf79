"""Reads records by their numbers from a .ev file that has packs."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, SupportsIndex

import numpy as np

from .._engine import read_pack
from .._format.dtypes import Array
from .._format.errors import DecodeError, Error
from .._format.frames import HEADER_SIZE, PACK
from .._frames.checksums import CRC
from .._frames.decoder import Around, RecordDecoder
from .._frames.frame import Frame, Place
from .._frames.packs import Pack, estimated_bytes, open_pack
from .._log.file_frame import FileFrame
from .._log.listed import batch_slices, listed_header
from .._log.packed_records import packed_record
from .._log.record_table import Packing, RecordTable
from .._storage.sources import Source
from .seeking_reader import MOST_FETCHED, OneByOne, SeekingReader

_LONGEST_LIST = 512  # records, as in a scan


class PackedReader(SeekingReader):
    """Expands each pack once for all the records that a call wants of it. Other records are read as usual."""

    def __init__(self, source: Source, decoder: RecordDecoder, table: RecordTable, packing: Packing) -> None:
        super().__init__(source, decoder, table)
        self._firsts = packing.firsts
        self._counts = packing.counts
        self._last: tuple[int, Pack] | None = (
            None  # by its frame's number, since the next call often wants it
        )

    def read(self, index: SupportsIndex) -> Any:
        number = self.number(index)
        frame = self.table.frame_of(number)
        if not self._counts.item(frame):
            return super().read(number)
        return self._decode(frame, [number])[0]

    def take_valid(self, numbers: Array) -> list[Any]:
        order = numbers.argsort(kind="stable")
        in_order = numbers[order]
        frames = self.table.frames_of(in_order)
        to_read = np.where(np.diff(frames, prepend=-1), self.table.sizes.take(frames), 0)
        found: list[Any] = []
        for batch in batch_slices(to_read.tolist(), self.source.batch_bytes, self.source.batch_bytes):
            found += itertools.chain.from_iterable(self._fetched(in_order[batch], None, stops_early=False))
        return list(map(found.__getitem__, order.argsort().tolist()))

    def fetch(self, numbers: Array, around: Around) -> "list[Any] | OneByOne":
        """Decode the records at once, unless they may take much more memory than their packs suggest."""
        if self._estimated_sizes(numbers).sum() > MOST_FETCHED:
            return OneByOne(numbers, functools.partial(around, self.read))
        return self.take_or_defer(numbers, around)

    def frame(self, index: SupportsIndex) -> FileFrame:
        number = self.number(index)
        frame = self.table.frame_of(number)
        if not self._counts.item(frame):
            return super().frame(number)
        return self._record_frame(self._pack(frame, number), frame, number)

    def close(self) -> None:
        super().close()
        self._last = None

    def _batches(self, numbers: Array) -> Iterator[slice]:
        sizes = self._estimated_sizes(numbers).tolist()
        return batch_slices(sizes, self._largest_whole, self.source.batch_bytes)

    def _estimated_sizes(self, numbers: Array) -> Array:
        frames = self.table.frames_of(numbers)
        counts = self._counts.take(frames)
        sizes = self.table.sizes.take(frames)
        return np.where(counts, estimated_bytes(sizes) // np.maximum(counts, 1), sizes)

    def _lists(self, numbers: Array, closings: bytearray | None) -> Iterable[list[Any]]:
        return self._fetched(numbers, closings, stops_early=True)

    def _frames_ending_among(self, numbers: Array) -> Array:
        """Return the frames whose last record is among these."""
        frames = self.table.frames_of(numbers)
        ending: Array = frames[self._firsts.take(frames + 1) == numbers + 1]
        return ending

    def _fetched(
        self, numbers: Array, closings: bytearray | None, *, stops_early: bool
    ) -> Iterator[list[Any]]:
        """Read the frames of records in ascending order now, and return an iterator that gives them in lists.

        With `stops_early`, the records before a faulty one come before its error.
        """
        frames = self.table.frames_of(numbers)
        is_packed = self._counts.take(frames) > 0
        of_records = None if closings is None else bytearray()
        unpacked = self._take_frames(numbers[~is_packed], of_records)
        stored = self._stored_packs(np.unique(frames[is_packed]))
        if closings is not None:
            closings += self._in_frame_order(numbers, of_records, stored)
        stretches = np.where(is_packed, frames, -1)
        starts = np.flatnonzero(np.diff(stretches, prepend=-2)).tolist()

        def lists() -> Iterator[list[Any]]:
            rest = iter(unpacked)
            for start, end in itertools.pairwise([*starts, len(numbers)]):
                if (frame := stretches.item(start)) < 0:
                    yield list(itertools.islice(rest, end - start))
                else:
                    yield from self._lists_in(frame, numbers[start:end].tolist(), stored[frame], stops_early)

        return lists()

    def _stored_packs(self, frames: Array) -> dict[int, memoryview]:
        sizes = self.table.sizes.take(frames).tolist()
        block = memoryview(
            self.source.gather(self.table.offsets.take(frames).tolist(), sizes) if sizes else b""
        )
        bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        return {frame: block[start:end] for frame, (start, end) in zip(frames.tolist(), bounds, strict=True)}

    def _in_frame_order(self, numbers: Array, of_records: Any, stored: dict[int, memoryview]) -> bytes:
        """Merge the closing CRCs of record frames with those of the packs that end among these records."""
        frames = self._frames_ending_among(numbers)
        is_pack = self._counts.take(frames) > 0
        closings = np.empty(len(frames), np.uint32)
        closings[~is_pack] = np.frombuffer(of_records, np.uint32)
        of_packs = b"".join(stored[frame][-CRC.size :] for frame in frames[is_pack].tolist())
        closings[is_pack] = np.frombuffer(of_packs, np.uint32)
        return closings.tobytes()

    def _lists_in(self, frame: int, numbers: list[int], data: Any, stops_early: bool) -> Iterator[list[Any]]:
        for start in range(0, len(numbers), _LONGEST_LIST):
            wanted = numbers[start : start + _LONGEST_LIST]
            try:
                lists: Iterable[list[Any]] = [self._decode(frame, wanted, data)]
            except Error as error:
                if not stops_early:
                    raise
                lists = self._one_at_a_time(wanted, error)
            yield from lists

    def _decode(self, frame: int, numbers: list[int], data: Any = None) -> list[Any]:
        pack = self._pack(frame, numbers[0], data)
        first = self._firsts.item(frame)
        members = [number - first for number in numbers]
        return self._decoder.decode_packed(
            pack, members, lambda at: self._record_frame(pack, frame, first + at)
        )

    def _record_frame(self, pack: Pack, frame: int, number: int) -> FileFrame:
        value = pack[number - self._firsts.item(frame)]
        return packed_record(self.source, value, self.table.offsets.item(frame), number)

    def _pack(self, frame: int, number: int, data: Any = None) -> Pack:
        """Open a pack, whose bytes may be given. An error names the record with this number."""
        last = self._last
        if last is not None and last[0] == frame:
            return last[1]
        offset = self.table.offsets.item(frame)
        size = self.table.sizes.item(frame)
        count = self._counts.item(frame)
        data = self.source.read(offset, size) if data is None else data
        quick = read_pack(data)
        if quick is not None and quick.frame_size == size and len(quick) == count:
            pack: Pack = quick
        else:
            place = Place(offset, number, PACK)
            with place:
                header = listed_header(bytes(data[:HEADER_SIZE]), size, PACK)
                if header.pack_count != count:
                    raise DecodeError(
                        f"the index lists {count} records here, and the header {header.pack_count}"
                    )
            pack = open_pack(Frame(header, place, data))
        self._last = frame, pack
        return pack
