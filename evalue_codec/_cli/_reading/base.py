"""The records of one file, as every command sees them."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..._convert import UserError
from ..._format.faults import plural
from ..._format.foreign import CONVERTED
from ..._query.columns import Column, column_of
from ..._storage.sources import Source
from .._terminal import about
from .choice import Choice, Pick, as_slice, one_after_another, runs_of

if TYPE_CHECKING:
    from ..._query.query import Query


class Records:
    """What can be gone through once, from front to back. Any tensor in a record may be a `TensorRef`."""

    name: str
    format: str
    paths: Sequence[str]  # as the user would name each file
    size = 0  # in bytes, if that is known
    is_finished = True
    is_cut = False  # unfinished, with no writer at work

    @property
    def bytes_read(self) -> int:
        return 0

    def known_count(self, choice: Choice) -> int:
        """How many records it is known to have."""
        raise NotImplementedError

    def facts(self, choice: Choice) -> dict[str, Any]:
        """What a report starts with."""
        return {
            "file": self.name,
            "format": self.format,
            "size": self.size,
            "records": self.known_count(choice),
            "finished": self.is_finished,
            "cut": self.is_cut,
        }

    def batches(self, choice: Choice, *, in_part: bool = False) -> Iterator[Column]:
        """Give the chosen records with their numbers, many small ones at a time.

        With `in_part`, for a caller that may need few of their tensors, large ones stay in the file.
        """
        raise NotImplementedError

    def numbered(self, choice: Choice, *, in_part: bool = False) -> Iterator[tuple[int, Any]]:
        for batch in self.batches(choice, in_part=in_part):
            yield from zip(batch.owners.tolist(), batch.values, strict=True)

    def each(self, choice: Choice) -> Iterator[Any]:
        return itertools.chain.from_iterable(batch.values for batch in self.batches(choice))


class Input(Records):
    """Records that can be read in any order, and again. This class is for a file of another format."""

    record_sizes: Any = None  # in bytes, if the format says

    def __init__(self, name: str, format: str, source: Source | None, records: Any) -> None:
        self.name = name
        self.format = format
        self.source = source
        self._records = records
        self.size = source.size if source else 0
        self.paths = [name]
        self.columns: Sequence[str] = getattr(records, "columns", ())  # of a table

    @property
    def metadata(self) -> dict[str, Any]:
        with about(self.name):
            return dict(getattr(self._records, "metadata", {}))

    @property
    def predates_metadata(self) -> bool:
        """Whether it may be a capture that does not say so."""
        return bool(getattr(self._records, "predates_metadata", True))

    @property
    def holds_metadata(self) -> bool:
        """Whether its format has a place for any."""
        return all(CONVERTED[format].holds_metadata for format in self.format.split(", "))

    @property
    def bytes_read(self) -> int:
        return self.source.bytes_read if self.source else 0

    def __len__(self) -> int:
        with about(self.name):
            return len(self._records)

    def lazy(self, number: int, *, read_sparse: bool = False) -> Any:
        """A record, for a caller that may need few of its tensors."""
        with about(self.name):
            return self._records[number]

    def change_rows(self, change: Callable[[Any], Any]) -> None:
        """Pass each row of a table through a function."""
        self._records = self._records.changed(change)

    def read(self, number: int) -> Any:
        """A record, for a caller that will go through all of its tensors."""
        return self.lazy(number)

    def known_count(self, choice: Choice) -> int:
        """A record may be asked for in a damaged file, whose count is unknown."""
        return len(self) if choice is None else self.reachable()

    def batches(self, choice: Choice, *, in_part: bool = False) -> Iterator[Column]:
        if choice is None:
            yield from _numbered(self.scan(in_part=in_part), 0, 1)
        for pick in choice or ():
            run = self._picked(pick)
            yield from _numbered(self.run(run, in_part=in_part), run.start, run.step)

    def each(self, choice: Choice) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.scan()) if choice is None else super().each(choice)

    def matching(self, choice: Choice, query: "Query") -> Iterator[Column]:
        """Those of the chosen records that meet a condition, read in part."""
        return map(query.chosen, self.batches(choice, in_part=True))

    def at(self, numbers: Sequence[int]) -> Iterator[Any]:
        """Read the records with those numbers."""
        return itertools.chain.from_iterable(batch for run in runs_of(numbers) for batch in self.run(run))

    def scan(self, *, in_part: bool = False) -> Iterator[list[Any]]:
        """All records, in lists. Unlike `run`, this needs no count of them first."""
        with about(self.name):
            yield from map(list, zip(self._records))  # a list of one for each

    def run(self, numbers: range, *, in_part: bool = False) -> Iterator[list[Any]]:
        """Those records, in lists."""
        read = functools.partial(self.lazy, read_sparse=True) if in_part else self.read
        return ([read(number)] for number in numbers)

    def parts(self, numbers: range) -> Iterator[tuple["Input", range]]:
        """Each file that has some of those records, with their numbers in it."""
        yield self, numbers

    def reachable(self) -> int:
        """How many records lie before any damage."""
        return len(self)

    def chosen(self, choice: Choice) -> Sequence[int]:
        """The numbers of the records. A number or a range that has none of them is an error."""
        return range(len(self)) if choice is None else one_after_another(list(map(self._picked, choice)))

    def only(self, choice: Choice) -> int:
        """The record that is chosen, or the only one."""
        if len(numbers := self.chosen(choice)) == 1:
            return numbers[0]
        holds = f"{self.name} holds {plural(len(self), 'record')}"
        if len(numbers) != len(self):
            holds += f", of which {len(numbers)} are chosen"
        raise UserError(f"{holds}; pick one with --record N" if numbers else holds)

    def _picked(self, pick: Pick) -> range:
        wanted = as_slice(pick)
        is_from_start = min(wanted.start or 0, -1 if wanted.stop is None else wanted.stop) >= 0
        if is_from_start and wanted.stop <= self.reachable() and (numbers := range(wanted.stop)[wanted]):
            return numbers
        if numbers := range(len(self))[wanted]:
            return numbers
        raise no_such_record(self.name, pick, len(self))


def no_such_record(name: str, pick: Pick, count: int) -> UserError:
    which = pick if isinstance(pick, int) else "in that range"
    return UserError(f"{name} has no record {which}: it holds {plural(count, 'record')}")


def _numbered(batches: Iterator[list[Any]], first: int, step: int) -> Iterator[Column]:
    for batch in batches:
        yield column_of(batch, first, step)
        first += step * len(batch)
