"""An input as `--where`, `--fields` and `--drop` leave it. Its records keep their numbers."""

import array
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from ..._query.columns import Column
from ..._query.query import Query
from .._terminal import about
from .base import Input, Records
from .choice import Choice


class Queried(Input):
    """Reads records only in part, so that a tensor is read only if a condition or the caller needs it."""

    def __init__(self, stored: Input, query: Query) -> None:
        super().__init__(stored.name, stored.format, None, stored)
        self.stored = stored
        self._query = query
        self.size = stored.size
        self.paths = stored.paths
        self.is_finished = stored.is_finished
        self.is_cut = stored.is_cut
        self.record_sizes = None if query.trims else stored.record_sizes
        self._matches: dict[str, Sequence[int]] = {}  # by the text of a choice, since slices have no hash

    @property
    def bytes_read(self) -> int:
        return self.stored.bytes_read

    def lazy(self, number: int, *, read_sparse: bool = False) -> Any:
        return self._query.trimmed(self.stored.lazy(number, read_sparse=read_sparse))

    def read(self, number: int) -> Any:
        return self.lazy(number, read_sparse=True) if self._query.trims else self.stored.read(number)

    def facts(self, choice: Choice) -> dict[str, Any]:
        return self.stored.facts(choice)

    def each(self, choice: Choice) -> Iterator[Any]:
        """By way of `batches`, which applies the query."""
        return Records.each(self, choice)

    def batches(self, choice: Choice, *, in_part: bool = False) -> Iterator[Column]:
        return map(self._query.all_trimmed, self._matching(choice))

    def run(self, numbers: range, *, in_part: bool = False) -> Iterator[list[Any]]:
        for batch in self.stored.run(numbers, in_part=in_part or self._query.trims):
            yield list(map(self._query.trimmed, batch))

    def parts(self, numbers: range) -> Iterator[tuple[Input, range]]:
        return self.stored.parts(numbers)

    def reachable(self) -> int:
        return self.stored.reachable()

    def chosen(self, choice: Choice) -> Sequence[int]:
        if not self._query.chooses:
            return self.stored.chosen(choice)
        if repr(choice) not in self._matches:
            found = (batch.owners.tolist() for batch in self._matching(choice))
            self._matches[repr(choice)] = array.array("q", itertools.chain.from_iterable(found))
        return self._matches[repr(choice)]

    def _matching(self, choice: Choice) -> Iterator[Column]:
        with about(self.name):
            yield from self.stored.matching(choice, self._query)


def require_paths(query: Query, inputs: Sequence[Input], choice: Choice) -> None:
    """Raise at once if no record has a path of the query. Mostly the first batch has them all."""
    passes = [functools.partial(records.batches, choice) for records in inputs[:1] if choice]
    passes += (functools.partial(records.batches, None) for records in inputs)
    for batch in itertools.chain.from_iterable(start(in_part=True) for start in passes):
        query.look_at(batch)
        if query.has_seen_all:
            return
    query.require_seen()
