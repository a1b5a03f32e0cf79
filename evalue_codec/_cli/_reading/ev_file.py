"""The records of a .ev file that can seek."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from ..._files.seeking_reader import SeekingReader
from ..._format.errors import LimitError
from ..._lazy.in_pieces import LARGE
from ..._log.unfinished import latest_table
from ..._query.columns import Column
from ..._storage.sources import Source
from .._terminal import about
from .base import Input
from .choice import Choice
from .scanning import BATCH, WORTH_SKIPPING, FrameReader, Scan, batched

if TYPE_CHECKING:
    from ..._query.query import Query

T = TypeVar("T")


class EvInput(Input):
    """Reads a whole local file along its chain, and anything else by its index."""

    def __init__(self, name: str, source: Source, reader: FrameReader) -> None:
        table, self.is_cut = latest_table(source)
        self._reader = reader
        self._any = SeekingReader(source, self._reader.any, table)
        super().__init__(name, "ev", source, self._any)
        self.table = table
        self._small = SeekingReader(source, self._reader.small, table)
        self._tiny = SeekingReader(source, self._reader.tiny, table)
        self._lazy = functools.lru_cache(1)(self._any.lazy)
        self.is_finished = table.finished
        self.record_sizes = table.sizes

    def scan(self, *, in_part: bool = False) -> Iterator[list[Any]]:
        if self._goes_by_index(in_part=in_part):
            return self.run(range(len(self)), in_part=in_part)
        return self._scanned(lambda scan: scan.batches(self._any.source, in_part=in_part))

    def matching(self, choice: Choice, query: "Query") -> Iterator[Column]:
        if choice or not query.chooses or self._goes_by_index(in_part=True):
            return super().matching(choice, query)
        return self._scanned(lambda scan: scan.matching(self._any.source, query))

    def run(self, numbers: range, *, in_part: bool = False) -> Iterator[list[Any]]:
        if len(numbers) < 2 or numbers.step > 1:
            yield from super().run(numbers, in_part=in_part)
        elif not len(large := self._large_among(numbers, in_part=in_part)):
            yield from self._small_run(numbers)  # which holds them to their index
            return
        else:
            start = numbers.start
            for number in large:
                yield from self._small_run(range(start, number))
                yield from super().run(range(number, number + 1), in_part=in_part)
                start = number + 1
            yield from self._small_run(range(start, numbers.stop))
        if numbers.step == 1:
            with about(self.name):
                self._any.check_bindings(numbers)

    def lazy(self, number: int, *, read_sparse: bool = False) -> Any:
        with about(self.name):
            return self._lazy(number, read_sparse=read_sparse)

    def read(self, number: int) -> Any:
        with about(self.name):
            if self.record_sizes[number] < LARGE:
                with contextlib.suppress(LimitError):
                    return self._small.read(number)
            return self._reader.record(self._any.frame(number))

    def reachable(self) -> int:
        return len(self.table.offsets)

    def _goes_by_index(self, *, in_part: bool) -> bool:
        skips_some = in_part and self.record_sizes.max(initial=0) >= WORTH_SKIPPING
        return self.table.is_indexed and (self._any.source.is_remote or skips_some)

    def _scanned(self, read: Callable[[Scan], Iterator[T]]) -> Iterator[T]:
        scan = Scan(self._reader)
        with about(self.name):
            yield from read(scan)
            if scan.torn and not self.table.torn:
                raise scan.torn

    def _large_among(self, numbers: range, *, in_part: bool) -> list[int]:
        are_large = self.record_sizes[numbers.start : numbers.stop] >= (WORTH_SKIPPING if in_part else LARGE)
        large: list[int] = (are_large.nonzero()[0] + numbers.start).tolist()
        return large

    def _small_run(self, numbers: range) -> Iterator[list[Any]]:
        """In batches for as long as they expand to little, and the rest one at a time."""
        if not numbers:
            return
        done = 0
        count = max(1, min(BATCH, LARGE // int(self.record_sizes[numbers.start : numbers.stop].max())))
        with about(self.name), contextlib.suppress(LimitError):
            for batch in batched(self._tiny.between(numbers.start, numbers.stop), count):
                done += len(batch)
                yield batch
            return
        yield from super().run(numbers[done:])
        with about(self.name):
            self._any.check_bindings(numbers)
