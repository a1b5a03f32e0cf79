"""A query on a source with random access, which can be searched for the query's paths beforehand."""

import array
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, SupportsIndex

import numpy as np

from ..._format.dtypes import Array
from ..._format.errors import DecodeError
from ..._frames.decoder import RecordDecoder
from ..._log.only_record import require_count_of_one
from ..._paths.fields import FieldDecoder
from ..._paths.selecting import Selection, TreeSelection
from ..._query.columns import Column, column_of
from ..._query.query import Query
from .. import captures
from ..base import Indexed, Records, about
from ..choice import Choice
from ..stored import BATCH, load_lazily
from .base import QueriedRecords


class Queried(QueriedRecords[Indexed], Indexed):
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
    def is_capture(self) -> bool:
        """Whether the records may refer back to one another, which reading them here resolves."""
        return self._is_capture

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
            found = (batch.owners.tolist() for batch in self._matching(choice, keeps_encoded=True))
            self._matches[repr(choice)] = array.array("q", itertools.chain.from_iterable(found))
        return self._matches[repr(choice)]

    def batches(self, choice: Choice = None, *, in_part: bool = False) -> Iterator[Column]:
        if self._direct is not None and not self.query.chooses:
            return self._direct.batches(choice)
        found = self._matching(choice, keeps_encoded=self._direct is not None and not self.query.trims)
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

    def _sample(self, number: int) -> Any:
        try:
            return self.stored.outline(number) if number < self.stored.reachable() else None
        except DecodeError:
            return None  # the damage is reported when it is read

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

    def _matching(self, choice: Choice, *, keeps_encoded: bool) -> Iterator[Column]:
        with about(self.name):
            if self._is_capture:
                yield from map(self.query.chosen, self.whole_batches(choice))
            else:
                yield from self.stored.matching(choice, self.query, keeps_encoded=keeps_encoded)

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
