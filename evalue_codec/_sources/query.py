"""Any source, as `where`, `fields` and `drop` leave it. Its records keep their numbers.

A query works on the stored form, in which a tensor is read only if a condition or the caller needs it. For a
user's decoder, the records that remain are then loaded.
"""

import array
import functools
import itertools
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, Self, SupportsIndex, TypeVar

import numpy as np

from .._format.dtypes import Array
from .._format.errors import DecodeError, RecordError, UnknownPath
from .._format.faults import plural
from .._frames.decoder import RecordDecoder
from .._log.only_record import require_count_of_one
from .._paths.fields import FieldDecoder
from .._paths.selecting import Selection, TreeSelection
from .._query.columns import Column, column_of
from .._query.query import Query
from .._values.plain import is_plain
from . import captures
from .base import Indexed, Records, Unfinished, about
from .choice import Choice
from .metadata import Metadata, Span
from .one_pass import OnePass
from .stored import BATCH, load_lazily, load_stored, stored_decoder

R = TypeVar("R", bound=Records)

_MOST_HELD_RECORDS = 10_000
_MOST_HELD_BYTES = 64 << 20


def require_paths(query: Query, inputs: Sequence["Queried"], choice: Choice = None) -> None:
    """Raise unless each path of the query is in some record of the inputs. Usually the first has them all."""
    try:
        for batch in _samples(query, inputs, choice):
            query.look_at(batch)
            if query.has_seen_all:
                return
    except DecodeError:
        if query.has_seen_dropped:  # the damage is reported when it is read
            return
        raise
    query.require_seen()


def _samples(query: Query, inputs: Sequence["Queried"], choice: Choice) -> Iterator[Column]:
    """Give ever more records to look for paths in, the cheapest first."""
    first = inputs[0]
    if query.has_seen_all:
        return
    if not (query.chooses or choice) and first.has_frames and first.reachable():
        yield column_of([first.stored.outline(0)])
    if choice:
        yield from first.whole_batches(choice)
    for records in inputs:
        yield from records.whole_batches(None)


class _QueriedRecords(Records, Generic[R]):
    """What a query does to any source. `source` has the caller's decoder, and `stored` the query's."""

    def __init__(self, source: R, query: Query) -> None:
        self.name = source.name
        self.format = source.format
        self.paths = source.paths
        self.decoder = source.decoder
        self.query = query
        self.source = source
        self.stored = source
        if not self.decoder.gives_stored_form:
            self.stored = source.with_decoder(stored_decoder(self.decoder.limits, keeps_marks=True))
        self._dropped_from_calls = captures.part_of_a_call(query.dropped)

    @property
    def size(self) -> int:
        return self.stored.size

    @property
    def is_finished(self) -> bool:
        return self.stored.is_finished

    @property
    def bytes_read(self) -> int:
        return self.stored.bytes_read

    @property
    def metadata(self) -> Metadata:
        return dict(load_stored(self.stored.metadata, self.decoder.untyped()))

    def spans(self) -> Sequence[Span]:
        return self.stored.spans()

    def unfinished_files(self) -> Sequence[Unfinished]:
        return self.stored.unfinished_files()

    def add_line(self, error: DecodeError | RecordError, number: int) -> None:
        self.stored.add_line(error, number)

    def with_decoder(self, decoder: RecordDecoder) -> Self:
        return type(self)(self.source.with_decoder(decoder), self.query)

    def close(self) -> None:
        self.source.close()
        self.stored.close()

    def _trimmed(self, batch: Column, *, is_capture: bool) -> Column:
        trimmed = self.query.all_trimmed(batch)
        if is_capture and self._dropped_from_calls:
            captures.refuse_copies(self._dropped_from_calls, trimmed.values)
        return trimmed

    def _loaded(self, batch: Column, *, is_capture: bool, is_fresh: bool) -> Iterator[Column]:
        """Trim and load records. Plain ones may need no loading, if the batch is shared with nobody."""
        trimmed = self._trimmed(batch, is_capture=is_capture)
        if self.decoder.gives_stored_form:
            yield trimmed
            return
        needs_nothing = is_fresh and self.decoder.keeps_plain_values and is_plain(trimmed.values)
        if needs_nothing and not self._takes_apart_a_class(batch.values):
            yield trimmed
            return
        for number, whole, record in zip(batch.owners.tolist(), batch.values, trimmed.values, strict=True):
            if self._takes_apart_a_class([whole]):
                selection = TreeSelection(whole, self.decoder)
                yield Column([selection.checked(selection.trimmed(self.query.wanted), ())], _only(number))
            else:
                yield Column([self.naming_line(load_stored, record, self.decoder, number)], _only(number))

    def _takes_apart_a_class(self, records: list[Any]) -> bool:
        may_have_one = self.query.trims and not is_plain(records)
        return may_have_one and any(map(self.query.wanted.takes_apart_a_class, records))


def _only(number: int) -> Array:
    return np.array((number,))


class Queried(_QueriedRecords[Indexed], Indexed):
    """A query on records that have an index.

    `len` and `read` still count all records, and `chosen` gives the numbers of those that match.
    """

    def __init__(self, source: Indexed, query: Query) -> None:
        super().__init__(source, query)
        self.has_frames = source.has_frames
        self.is_as_stored = source.is_as_stored and not (query.chooses or query.trims)
        self.columns = source.columns
        self._matches: dict[str, Sequence[int]] = {}  # by the text of a choice, since slices have no hash
        self._is_capture = self._find_capture()
        self._direct: Indexed | None = None  # loads and trims in one step, with no stored form in between
        if source.has_frames and not (self.decoder.gives_stored_form or self._is_capture):
            trimming = FieldDecoder(query.wanted, **self.decoder.options) if query.trims else self.decoder
            self._direct = source.with_decoder(trimming)

    @property
    def record_sizes(self) -> Array | None:
        return None if self.query.trims else self.stored.record_sizes

    def __len__(self) -> int:
        return len(self.stored)

    def reachable(self) -> int:
        return self.stored.reachable()

    def facts(self, choice: Choice) -> dict[str, Any]:
        return self.stored.facts(choice)

    def parts(self, numbers: range) -> Iterator[tuple[Indexed, range]]:
        return self.stored.parts(numbers)

    def with_decoder(self, decoder: RecordDecoder) -> Self:
        other = super().with_decoder(decoder)
        other._matches = self._matches
        return other

    def chosen(self, choice: Choice) -> Sequence[int]:
        if not self.query.chooses:
            return self.stored.chosen(choice)
        if repr(choice) not in self._matches:
            found = (batch.owners.tolist() for batch in self._matching(choice))
            self._matches[repr(choice)] = array.array("q", itertools.chain.from_iterable(found))
        return self._matches[repr(choice)]

    def batches(self, choice: Choice = None, *, in_part: bool = False) -> Iterator[Column]:
        if self._direct is not None and not self.query.chooses:
            return self._direct.batches(choice)
        found = self._matching(choice)
        if self._direct is not None and self.decoder.maps_blobs:  # loading the stored form would copy them
            take = self._direct.take
            return (Column(take(batch.owners.tolist()), batch.owners) for batch in found)
        return self._finished(found)

    def each(self, choice: Choice) -> Iterator[Any]:
        return Records.each(self, choice)

    def values(self) -> Iterator[Any]:
        if self._direct is not None and not self.query.chooses:
            return self._direct.values()
        return self._matches_or_scan()

    def run(self, numbers: range, *, in_part: bool = False) -> Iterator[list[Any]]:
        if self._direct is not None:
            return self._direct.run(numbers)
        choice = (slice(numbers.start, numbers.stop, numbers.step),) if numbers else ()
        batches = self.whole_batches(choice, in_part=in_part or self.query.trims)
        return (batch.values for batch in self._finished(batches))

    def read(self, index: SupportsIndex) -> Any:
        if self._direct is not None:
            return self._direct.read(index)
        number = self.number(index)
        return next(self.run(range(number, number + 1)))[0]

    def take(self, indices: Iterable[SupportsIndex]) -> list[Any]:
        return super().take(indices) if self._direct is None else self._direct.take(indices)

    def take_each(self, groups: Iterable[Array]) -> Iterator[Iterable[Any]]:
        return super().take_each(groups) if self._direct is None else self._direct.take_each(groups)

    def lazy(self, index: SupportsIndex, *, read_sparse: bool = False) -> Any:
        if not (self.query.trims or self._is_capture):
            return self.source.lazy(index, read_sparse=read_sparse)
        record = self._stored_lazily(self.number(index), read_sparse=read_sparse)
        return load_lazily(record, self.decoder, read_sparse=read_sparse)

    def selection(self) -> Selection:
        numbers = self.chosen(None)
        require_count_of_one(len(numbers))
        return TreeSelection(self._stored_lazily(numbers[0], read_sparse=False), self.decoder)

    def whole_batches(self, choice: Choice, *, in_part: bool = True) -> Iterator[Column]:
        """Give the records as the query sees them: in stored form, and with no back-references."""
        return map(self._resolved, self.stored.batches(choice, in_part=in_part))

    def _stored_lazily(self, number: int, *, read_sparse: bool) -> Any:
        whole = self._resolved(column_of([self.stored.lazy(number, read_sparse=read_sparse)], number))
        return self._trimmed(whole, is_capture=self._is_capture).values[0]

    def _matches_or_scan(self) -> Iterator[Any]:
        """Give the matching records. If `len` has found them already, as for `list`, read only those."""
        known = self._matches.get(repr(None))
        if known is None or self._direct is None:
            yield from self.each(None)
            return
        groups = (np.array(known[start : start + BATCH]) for start in range(0, len(known), BATCH))
        yield from itertools.chain.from_iterable(self._direct.take_each(groups))

    def _finished(self, batches: Iterator[Column]) -> Iterator[Column]:
        for batch in batches:
            yield from self._loaded(batch, is_capture=self._is_capture, is_fresh=self.has_frames)

    def _matching(self, choice: Choice) -> Iterator[Column]:
        with about(self.name):
            if self._is_capture:
                yield from map(self.query.chosen, self.whole_batches(choice))
            else:
                yield from self.stored.matching(choice, self.query)

    def _resolved(self, batch: Column) -> Column:
        if not self._is_capture:
            return batch
        resolve = functools.partial(captures.resolved, record_at=functools.cache(self.stored.lazy))
        return Column(list(map(resolve, batch.owners.tolist(), batch.values)), batch.owners)

    def _find_capture(self) -> bool:
        """Say whether the records must be treated as a capture's.

        A Reader that only trims keeps all records in their places, so the back-references stay right. Its
        first record then spares it the metadata of every shard.
        """
        may_choose = self.query.chooses or self.decoder.gives_stored_form
        try:
            needs_care = may_choose or self._dropped_from_calls or self._starts_with_a_layer()
            return bool(needs_care) and captures.has_capture(self.stored)
        except DecodeError:
            if self._dropped_from_calls:
                raise
            return False  # the damage is reported when it is read

    def _starts_with_a_layer(self) -> bool:
        may_be = self.has_frames or self.format == "evt"
        return may_be and self.stored.reachable() > 0 and captures.is_layer(self.stored.outline(0))


class QueriedStream(_QueriedRecords[OnePass], OnePass):
    """A query on a pipe or a live log, which cannot be searched for the query's paths beforehand.

    So a misspelt path in a condition or in `fields` shows only at the end. But no record goes out before
    every path in `drop` has been seen, since it might have what was to be removed.
    """

    def __init__(self, source: OnePass, query: Query) -> None:
        super().__init__(source, query)
        self.can_be_indexed = source.can_be_indexed
        self.is_endless = source.is_endless

    def from_start(self, choice: Choice) -> Choice:
        return self.stored.from_start(choice)

    def final_span(self, span: Span | None) -> Span:
        return self.stored.final_span(span)

    def indexed(self) -> Indexed:
        records = Queried(self.source.indexed(), self.query)
        require_paths(self.query, [records])
        return records

    def values(self) -> Iterator[Any]:
        return self.each(None) if self.can_be_indexed else super().values()

    def arrivals(self, *, in_part: bool) -> Iterator[Column]:
        """Give the records that this query is to choose from. The source may have a query of its own."""
        calls = captures.OpenCalls()
        for batch in self.stored.batches(in_part=True):
            if not batch.values:
                continue
            if self._is_capture():
                batch = calls.resolved(batch)
            self.query.look_at(batch)
            yield batch

    def batches(self, choice: Choice = None, *, in_part: bool = False) -> Iterator[Column]:
        batches = super().batches(choice)
        with about(self.name):
            for batch in self._held_back(self.naming_line(self.query.chosen, batch) for batch in batches):
                yield from self._loaded(batch, is_capture=self._is_capture(), is_fresh=True)

    def _held_back(self, batches: Iterator[Column]) -> Iterator[Column]:
        """Pass the records on, but none before every dropped path has been seen."""
        held: list[Column] = []
        for batch in batches:
            held.append(batch)
            if self.query.has_seen_dropped:
                break
            if self.count > _MOST_HELD_RECORDS or self.size > _MOST_HELD_BYTES:
                self._give_up()
        else:
            self.query.require_dropped()
        while held:
            yield held.pop(0)
        yield from batches
        self._check_paths_at_end()

    def _give_up(self) -> None:
        try:
            self.query.require_dropped()
        except UnknownPath as error:
            error.reason += (
                f". That is known of the first {plural(self.count, 'record')}, which have been held back; "
                "if only some records have the path, end it in ?"
            )
            raise

    def _check_paths_at_end(self) -> None:
        """Raise if a path was never seen. For a live log, only warn: the path may be yet to come."""
        try:
            self.query.require_seen()
        except UnknownPath as error:
            if not self.is_endless:
                raise
            warnings.warn(str(error), stacklevel=1)

    def _is_capture(self) -> bool:
        return captures.CAPTURE in self.stored.spans()[-1].metadata
