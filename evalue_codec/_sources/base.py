"""The two interfaces of every source of records: `Records` for one pass, and `Indexed` for any order.

A source decodes with its `decoder`. A user's decoder gives loaded values. A `StoredDecoder` gives the stored
form, which is what queries and tools work on. `with_decoder` gives the same records the other way.
"""

import abc
import bisect
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, SupportsIndex, TypeVar

import numpy as np

from .._format.dtypes import Array
from .._format.errors import DecodeError, RecordError, TruncatedError, UserError
from .._format.faults import plural
from .._frames.decoder import RecordDecoder
from .._helpers.spelling import either, option
from .._log.only_record import require_count_of_one
from .choice import Choice, Pick, as_slice, no_such_record, one_after_another, runs_of
from .metadata import Metadata, Section, Span

if TYPE_CHECKING:
    from .._paths.selecting import Selection
    from .._query.columns import Column
    from .._query.query import Query

T = TypeVar("T")


class Unfinished(NamedTuple):
    """A .ev file that has no index at its end, or a text file that ends in the middle of a record."""

    name: str
    cut: TruncatedError | None  # why records may be missing, or None if its writer is still at work


class Records(abc.ABC):
    """Records that can be read from front to back, perhaps only once."""

    name: str  # for messages
    format: str
    paths: Sequence[str]  # of its files, as the user would name them
    decoder: RecordDecoder
    can_be_indexed = False  # whether `indexed` will succeed
    has_condition = False  # whether a query leaves out some records

    @property
    @abc.abstractmethod
    def size(self) -> int:
        """The size in bytes, as far as it is known."""

    @property
    @abc.abstractmethod
    def is_finished(self) -> bool:
        """Whether every file ends with an index. Of a stream, that is known only at its end."""

    @property
    def bytes_read(self) -> int:
        return 0

    @property
    @abc.abstractmethod
    def metadata(self) -> Metadata:
        """A new dict. Of several files, it has the entries that all of them share."""

    @abc.abstractmethod
    def spans(self) -> Sequence[Span]:
        """The metadata that applies to each range of records, in order. There is at least one span."""

    @abc.abstractmethod
    def with_decoder(self, decoder: RecordDecoder) -> Self:
        """Give the same records through another decoder."""

    @abc.abstractmethod
    def batches(self, choice: Choice = None, *, in_part: bool = False) -> "Iterator[Column]":
        """Give the chosen records with their numbers, many small ones at a time.

        With `in_part`, for a caller that needs few of their tensors, more of those stay in the file.
        """

    @abc.abstractmethod
    def known_count(self, choice: Choice) -> int:
        """Count the records for a report. Of a stream, those are the ones that have arrived."""

    @abc.abstractmethod
    def indexed(self) -> "Indexed":
        """Give the same records with random access, or raise a `TypeError` if that cannot be had."""

    @abc.abstractmethod
    def only_value(self) -> Any:
        """Read the record of a source that must be finished, and have exactly one."""

    @abc.abstractmethod
    def close(self) -> None:
        """Close what has been opened for it."""

    def unfinished_files(self) -> Sequence[Unfinished]:
        return ()

    def has_skipped_frames(self) -> bool:
        """Say whether there are frames of a skippable kind. Of a stream, that is known only at its end."""
        return False

    def add_line(self, error: DecodeError | RecordError, number: int) -> None:  # noqa: B027
        """Note on an error the line of the record with this number, if that is in a text file."""

    def naming_line(self, action: Callable[..., T], *arguments: Any) -> T:
        """Call a function on records that have been read, and add the line to an error about one of them."""
        try:
            return action(*arguments)
        except (DecodeError, RecordError) as error:
            if error.record is not None and error.line is None and self.format != "ev":
                self.add_line(error, error.record)
            raise

    def values(self) -> Iterator[Any]:
        """Give all records one at a time, in the quickest way."""
        return self.each(None)

    def each(self, choice: Choice) -> Iterator[Any]:
        return itertools.chain.from_iterable(batch.values for batch in self.batches(choice))

    def numbered(self, choice: Choice, *, in_part: bool = False) -> Iterator[tuple[int, Any]]:
        for batch in self.batches(choice, in_part=in_part):
            yield from zip(batch.owners.tolist(), batch.values, strict=True)

    def sections(self, choice: Choice) -> Iterator[Section]:
        """Group the chosen records by the metadata that applies to them. Read each group before the next."""
        # A stream's spans grow as it is read. A file's are costly to find, and do not change.
        spans = functools.cache(self.spans) if isinstance(self, Indexed) else self.spans
        pieces = (piece for batch in self.batches(choice) for piece in _by_span(batch, spans()))
        for span, group in itertools.groupby(pieces, operator.itemgetter(0)):
            yield Section(span, itertools.chain.from_iterable(records for _, records in group))

    def facts(self, choice: Choice) -> dict[str, Any]:
        """Give the entries that every report starts with: the name, format, size and state."""
        return {
            "file": self.name,
            "format": self.format,
            "size": self.size,
            "records": self.known_count(choice),
            "finished": self.is_finished,
            "cut": any(file.cut for file in self.unfinished_files()),
        }


class Indexed(Records):
    """Records that can be read in any order, and more than once. Threads can share them."""

    can_be_indexed = True
    has_frames = False  # whether each record is a frame of a .ev file, which any decoder can take
    is_as_stored = True  # whether no query has left anything out
    columns: Sequence[str] = ()  # of a table

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def read(self, index: SupportsIndex) -> Any:
        """Read one record. An index that is out of range is an `IndexError`."""

    @abc.abstractmethod
    def lazy(self, index: SupportsIndex, *, read_sparse: bool = False) -> Any:
        """Read one record's structure, and leave its tensors in the file."""

    @abc.abstractmethod
    def selection(self) -> "Selection":
        """Give access to the parts of the only record, as `only_value` would load them."""

    @property
    def record_sizes(self) -> Array | None:
        """Each record's size in bytes, if the format says."""
        return None

    def outline(self, number: int) -> Any:
        """Read as little of a record as will show its paths."""
        return self.lazy(number)

    def reachable(self) -> int:
        """How many records lie before any damage."""
        return len(self)

    def scan(self, *, in_part: bool = False) -> Iterator[list[Any]]:
        """Give all records, in lists."""
        return self.run(range(len(self)), in_part=in_part)

    def run(self, numbers: range, *, in_part: bool = False) -> Iterator[list[Any]]:
        """Give the records with these numbers, in lists."""
        return ([self.read(number)] for number in numbers)

    def take(self, indices: Iterable[SupportsIndex]) -> list[Any]:
        """Read several records, and give them in the order of `indices`."""
        numbers = list(map(self.number, indices))
        order = sorted(range(len(numbers)), key=numbers.__getitem__)
        found = {at: self.read(numbers[at]) for at in order}
        return [found[at] for at in range(len(numbers))]

    def take_each(self, groups: Iterable[Array]) -> Iterator[Iterable[Any]]:
        """`take` one group of numbers after another. A source may read ahead."""
        return (self.take(group.tolist()) for group in groups)

    def matching(self, choice: Choice, query: "Query", *, keeps_encoded: bool = False) -> "Iterator[Column]":
        """Give those of the chosen records that meet the query's condition, read in part.

        With `keeps_encoded`, records that need not be decoded to test it may be `Encoded`.
        """
        return (self.naming_line(query.chosen, batch) for batch in self.batches(choice, in_part=True))

    def parts(self, numbers: range) -> Iterator[tuple["Indexed", range]]:
        """Give each file that has some of these records, with their numbers in it."""
        yield self, numbers

    def change_rows(self, change: Callable[[Any], Any]) -> None:
        """Pass each row of a table through a function."""
        raise NotImplementedError

    def indexed(self) -> Self:
        return self

    def only_value(self) -> Any:
        self.require_finished()
        require_count_of_one(len(self))
        return self.read(0)

    def require_finished(self) -> None:
        """Raise if a file is cut short: unfinished, with no writer at work."""
        for file in self.unfinished_files():
            if file.cut:
                raise file.cut

    def known_count(self, choice: Choice) -> int:
        """With a choice, count only up to any damage, since the chosen records may lie before it."""
        return len(self) if choice is None else self.reachable()

    def batches(self, choice: Choice = None, *, in_part: bool = False) -> "Iterator[Column]":
        if choice is None:
            yield from _numbered(self.scan(in_part=in_part), 0, 1)
        for pick in choice or ():
            run = self._picked(pick)
            yield from _numbered(self.run(run, in_part=in_part), run.start, run.step)

    def each(self, choice: Choice) -> Iterator[Any]:
        return itertools.chain.from_iterable(self.scan()) if choice is None else super().each(choice)

    def at(self, numbers: Sequence[int]) -> Iterator[Any]:
        """Give the records with these numbers, one at a time."""
        return itertools.chain.from_iterable(batch for run in runs_of(numbers) for batch in self.run(run))

    def number(self, index: SupportsIndex) -> int:
        """Count an index from the start. One that is out of range is an `IndexError`."""
        number = operator.index(index)
        if 0 <= number < self.reachable():
            return number
        if not -len(self) <= number < 0:
            raise IndexError(f"{self.name} has no record {number}: it holds {len(self)}")
        return number + len(self)

    def chosen(self, choice: Choice) -> Sequence[int]:
        """The numbers of the chosen records. A number or a range that has no record is an error."""
        return range(len(self)) if choice is None else one_after_another(list(map(self._picked, choice)))

    def only(self, choice: Choice) -> int:
        """The number of the one record that is chosen."""
        if len(numbers := self.chosen(choice)) == 1:
            return numbers[0]
        holds = f"{self.name} holds {plural(len(self), 'record')}"
        if len(numbers) != len(self):
            holds += f", of which {len(numbers)} are chosen"
        advice = either(python=option("record", of="convert"), command="--record N")
        raise UserError(f"{holds}; pick one with {advice}" if numbers else holds)

    def _picked(self, pick: Pick) -> range:
        wanted = as_slice(pick)
        is_from_start = min(wanted.start or 0, -1 if wanted.stop is None else wanted.stop) >= 0
        if is_from_start and wanted.stop <= self.reachable() and (numbers := range(wanted.stop)[wanted]):
            return numbers
        if numbers := range(len(self))[wanted]:
            return numbers
        raise no_such_record(self.name, pick, len(self))


def is_read_from_frames(records: Records) -> bool:
    """Say whether a source gives what its decoder makes of .ev files, with no query that needs the values."""
    return isinstance(records, Indexed) and records.has_frames and records.is_as_stored


class about:
    """Notes on any error in the block which file it concerns, for the command to print."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            vars(error).setdefault("file_name", self._name)


def _numbered(batches: Iterator[list[Any]], first: int, step: int) -> "Iterator[Column]":
    from .._query.columns import column_of

    for batch in batches:
        yield column_of(batch, first, step)
        first += step * len(batch)


def _by_span(batch: "Column", spans: Sequence[Span]) -> Iterator[tuple[Span, list[Any]]]:
    """Cut a batch, whose numbers ascend, where one span ends and the next starts."""
    done = 0
    while done < len(batch.values):
        following = bisect.bisect(spans, batch.owners[done], key=operator.attrgetter("start"))
        is_last = following == len(spans)
        end = len(batch.values) if is_last else int(np.searchsorted(batch.owners, spans[following].start))
        yield spans[following - 1], batch.values[done:end]
        done = end
