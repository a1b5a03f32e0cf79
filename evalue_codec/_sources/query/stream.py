"""A query on a pipe or a live log."""

import warnings
from collections.abc import Iterator
from typing import Any

from ..._format.errors import UnknownPath
from ..._format.faults import plural
from ..._query.columns import Column
from ..._query.query import Query
from .. import captures
from ..base import Indexed, about
from ..choice import Choice
from ..metadata import Span
from ..one_pass import OnePass
from .base import QueriedRecords
from .indexed import Queried, require_paths

_MOST_HELD_RECORDS = 10_000
_MOST_HELD_BYTES = 64 << 20


class QueriedStream(QueriedRecords[OnePass], OnePass):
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
        untrimmed = next((one for one, trimmed in self._trimmed_spans.items() if trimmed is span), span)
        return self._trimmed_span(self.stored.final_span(untrimmed))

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
