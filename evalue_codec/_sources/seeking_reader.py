"""Reads the records of a .ev file by their numbers, through its table of records."""

import copy
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, SupportsIndex

import numpy as np

from .._format.dtypes import Array
from .._format.errors import DecodeError, Error
from .._format.frames import HEADER_SIZE
from .._format.named import SPARSE
from .._frames.decoder import Around, RecordDecoder
from .._frames.frame import Frame, Place
from .._frames.small_frames import Listed
from .._helpers.threads import in_order
from .._lazy.references import read_lazily
from .._log.binding import BindingCheck, closings_at
from .._log.blob_reading import maps_for
from .._log.file_frame import FileFrame
from .._log.listed import batch_slices, closings_in, listed_header, read_starts
from .._log.record_table import RecordTable
from .._paths.fields import FieldDecoder
from .._storage.sources import Source

_FIRST_HEAD = 256
_LARGEST_HEAD = 16 << 10
_RUN = 512  # frames of a local file
_LONGEST_RUN = 1 << 18  # records
MOST_FETCHED = 16 << 20


class SeekingReader:
    """Decodes the records at given numbers, with as few reads as it can. Threads can share it."""

    def __init__(self, source: Source, decoder: RecordDecoder, table: RecordTable) -> None:
        self.source = source
        self._decoder = decoder
        self._maps = maps_for(source, decoder)
        self.table = table
        self.reads_fields = isinstance(decoder, FieldDecoder)
        self._count = table.record_count
        self._largest_whole = min(source.whole_frame, decoder.largest_whole)
        self._head_size = _FIRST_HEAD  # with `fields`: how much of each record is read at first

    def __len__(self) -> int:
        if self.table.damage:
            raise copy.copy(self.table.damage)
        return self._count

    def read(self, index: SupportsIndex) -> Any:
        number = self.number(index)
        frame = self.table.frame_of(number)
        offset = self.table.offsets.item(frame)
        size = self.table.sizes.item(frame)
        if isinstance(self._decoder, FieldDecoder):
            start = self.source.read(offset, min(size, self._head_size))
            return self._fields_of(self._decoder, number, start, size)
        if size > self._largest_whole:
            return self._decoder.decode(self._frame(number))
        return self._decode_small([number], [size], self.source.read(offset, size))[0]

    def take(self, indices: Iterable[SupportsIndex]) -> list[Any]:
        numbers = list(map(operator.index, indices))
        if numbers and not 0 <= min(numbers) <= max(numbers) < self._count:
            numbers = list(map(self.number, numbers))
        return self.take_valid(np.array(numbers, np.int64))

    def take_valid(self, numbers: Array) -> list[Any]:
        """`take`, for numbers that are known to be in range."""
        return self._take_frames(numbers, None)

    def _take_frames(self, numbers: Array, closings: bytearray | None) -> list[Any]:
        """Read records that have frames of their own. Their closing CRCs go to `closings`."""
        frames = self.table.frames_of(numbers)
        offsets, sizes = (column.take(frames).tolist() for column in self.table[:2])
        if isinstance(self._decoder, FieldDecoder):
            return self._take_fields(self._decoder, numbers.tolist(), offsets, sizes, closings)
        found = []
        for batch in batch_slices(sizes, self._largest_whole, self.source.batch_bytes):
            wanted = numbers[batch]
            listed = sizes[batch]
            if listed[0] > self._largest_whole:
                found.append(self.read(wanted[0]))
                if closings is not None:
                    closings += self._closings_of(wanted)
                continue
            block = self.source.gather(offsets[batch], listed)
            found += self._decode_small(wanted, listed, block)
            if closings is not None:
                closings += closings_in(block, listed)
        return found

    def take_in_lists(self, numbers: Array) -> Iterator[list[Any]]:
        """`take_valid`, in bounded memory. The records before a damaged one come before its error."""
        for batch in self._batches(numbers):
            try:
                lists: Iterable[list[Any]] = [self.take_valid(numbers[batch])]
            except Error as error:
                lists = self._one_at_a_time(numbers[batch].tolist(), error)
            yield from lists
            del lists  # a large record must not stay in memory while the next one is read

    def take_or_defer(self, numbers: Array, around: Around) -> "list[Any] | OneByOne":
        """Read the records together.

        If that fails, each is read when it is indexed, so the good ones still come.
        """
        try:
            return self.take_valid(numbers)
        except Error as error:
            return OneByOne(numbers, functools.partial(around, self._reader_after(error)))

    def fetch(self, numbers: Array, around: Around) -> "Listed | list[Any] | OneByOne":
        """Like `take_valid`, but small records wait as bytes, and each is decoded when it is indexed.

        A caller that frees each before it asks for the next stays in cache. The result keeps no file open.
        """
        offsets, sizes = (column.take(numbers) for column in self.table[:2])
        is_small = sizes.max() <= self._largest_whole and sizes.sum() <= MOST_FETCHED
        if not is_small or self.reads_fields:
            return self.take_or_defer(numbers, around)

        def find(at: int, data: Any) -> Frame:
            place = Place(offsets.item(at), numbers.item(at))
            with place:
                return Frame(listed_header(bytes(data[:HEADER_SIZE]), len(data)), place, data)

        listed = sizes.tolist()
        return self._decoder.listed(self.source.gather(offsets.tolist(), listed), listed, find, around)

    def between(self, start: int, stop: int) -> Iterator[list[Any]]:
        """Give consecutive records, in lists. A remote file is read ahead, within a bound.

        If all records of an index are among them, its binding is checked once they have been given.
        """
        if start < stop:
            self.number(stop - 1)
        check = BindingCheck(self.source, self.table, range(start, stop))
        jobs = (
            (size, functools.partial(self._run, numbers, binds=not check.is_done))
            for size, numbers in self._runs(start, stop)
        )
        for lists, closings in in_order(jobs, side_by_side=self.source.is_remote):
            yield from lists
            check.add(closings)

    def lazy(self, index: SupportsIndex, *, read_sparse: bool = True) -> Any:
        return read_lazily(
            self.frame(index), self._decoder, read_now=frozenset({SPARSE} if read_sparse else ())
        )

    def frame(self, index: SupportsIndex) -> FileFrame:
        """A record's frame, of which only the header has been read."""
        return self._frame(self.number(index), mapped=False)

    def close(self) -> None:
        self.source.close()
        self._maps = None

    def number(self, index: SupportsIndex) -> int:
        """The index counted from the start. One that is out of range is an `IndexError`."""
        number = operator.index(index)
        if 0 <= number < self._count:  # even if damage hides the later ones
            return number
        if not -len(self) <= number < 0:
            raise IndexError(f"the file has no record {number}: it holds {len(self)}")
        return number + len(self)

    def _runs(self, start: int, stop: int) -> Iterator[tuple[int, Array]]:
        """Runs of about as many bytes as are read in one piece, each with that size."""
        table = self.table
        offsets = table.offsets
        most = max(self.source.whole_frame, 1 << 20)
        while start < stop:
            first = table.frame_of(start)
            following = max(first + 1, int(offsets.searchsorted(offsets[first] + most)) - 1)
            following = following if self.source.is_remote else min(following, first + _RUN)
            end = min(table.first_in(following), start + _LONGEST_RUN, stop)
            last = table.frame_of(end - 1)
            yield offsets.item(last) + table.sizes.item(last) - offsets.item(first), np.arange(start, end)
            start = end

    def _run(self, numbers: Array, *, binds: bool) -> tuple[Iterable[list[Any]], bytes]:
        """Give consecutive records in lists, up to any fault, and with `binds` their frames' closing CRCs."""
        closings = bytearray() if binds else None
        try:
            return self._lists(numbers, closings), bytes(closings or b"")
        except Error as error:
            return self._one_at_a_time(numbers.tolist(), error), self._closings_of(numbers) if binds else b""

    def _lists(self, numbers: Array, closings: bytearray | None) -> Iterable[list[Any]]:
        return [self._take_frames(numbers, closings)]

    def _one_at_a_time(self, numbers: list[int], failure: Error) -> Iterator[list[Any]]:
        read = self._reader_after(failure)
        return ([read(number)] for number in numbers)

    def _reader_after(self, failure: Error) -> Callable[[int], Any]:
        """Return a function that reads each record of a batch that has failed.

        A record that failed in a user's code is not tried again, since the cause may be an interrupt.
        """
        if not isinstance(failure, DecodeError) or failure.__cause__ is None:
            return self.read

        def read(number: int) -> Any:
            if number == failure.record:
                raise failure
            return self.read(number)

        return read

    def _batches(self, numbers: Array) -> Iterator[slice]:
        sizes = self.table.sizes.take(numbers).tolist()
        return batch_slices(sizes, self._largest_whole, self.source.batch_bytes)

    def _frames_ending_among(self, numbers: Array) -> Array:
        return numbers

    def _closings_of(self, numbers: Array) -> bytes:
        frames = self._frames_ending_among(numbers)
        ends = self.table.offsets.take(frames) + self.table.sizes.take(frames)
        return closings_at(self.source, ends.tolist())

    def _take_fields(
        self,
        decoder: FieldDecoder,
        numbers: list[int],
        offsets: list[int],
        sizes: list[int],
        closings: bytearray | None,
    ) -> list[Any]:
        found: list[Any] = []
        while (first := len(found)) < len(numbers):
            batch = slice(first, first + max(1, self.source.batch_bytes // self._head_size))
            starts = read_starts(self.source, offsets[batch], sizes[batch], self._head_size, closings)
            work = zip(itertools.repeat(decoder), numbers[batch], starts, sizes[batch])
            if self.source.is_remote and self.source.is_concurrent:  # each may need requests for its blobs
                found += in_order((0, functools.partial(self._fields_of, *job)) for job in work)
            else:
                found += itertools.starmap(self._fields_of, work)
        return found

    def _fields_of(self, decoder: FieldDecoder, number: int, start: Any, size: int) -> Any:
        try:
            found = decoder.decode_start(start, size)
        except DecodeError as error:
            self._frame(number, start).place.locate(error)
            raise
        if found is not None:
            return found
        frame = self._frame(number, start)
        self._head_size = max(self._head_size, min(frame.header.head_size, _LARGEST_HEAD))
        return decoder.decode(frame)

    def _decode_small(self, numbers: Any, sizes: list[int], block: Any) -> list[Any]:
        def find(at: int, data: Any) -> Frame:
            return self._frame(int(numbers[at]), memoryview(data), mapped=False)

        return self._decoder.decode_listed(block, sizes, find)

    def _frame(self, number: int, data: Any = None, *, mapped: bool = True) -> FileFrame:
        at = self.table.frame_of(number)
        place = Place(self.table.offsets.item(at), number)
        size = self.table.sizes.item(at)
        with place:
            start = bytes(data[:HEADER_SIZE]) if data else self.source.read(place.offset, HEADER_SIZE)
            header = listed_header(start, size)
            whole = data if data and len(data) == size else None
            frame = FileFrame(self.source, header, place, whole, self._maps if mapped else None)
            frame.start = data
        return frame


class OneByOne:
    """Some records, of which each is read when it is indexed."""

    def __init__(self, numbers: Array, read: Callable[[int], Any]) -> None:
        self._numbers = numbers
        self._read = read

    def __getitem__(self, at: int) -> Any:
        return self._read(self._numbers.item(at))
