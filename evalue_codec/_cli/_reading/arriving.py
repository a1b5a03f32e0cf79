"""Records that are given as they come, whose number is not known before."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..._query.columns import Column, column_of
from .._terminal import about
from .base import Records, no_such_record
from .choice import Choice, are_picked, as_slice

if TYPE_CHECKING:
    from ..._query.query import Query


class Arriving(Records):
    """Can be gone through only once, and with a choice for which `is_forward` holds."""

    predates_metadata = False

    def __init__(self, name: str, format: str, query: "Query | None") -> None:
        self.name = name
        self.format = format
        self.paths = [name]
        self._query = query
        self.count = 0  # of the records so far
        self._new_metadata: dict[str, Any] = {}

    def known_count(self, choice: Choice) -> int:
        return self.count

    def take_metadata(self) -> dict[str, Any]:
        """What has come of it since the last call."""
        taken = self._new_metadata
        self._new_metadata = {}
        return taken

    def batches(self, choice: Choice, *, in_part: bool = False) -> Iterator[Column]:
        stop = as_slice(choice[-1]).stop if choice else None
        with about(self.name):
            for records in self._arrivals(in_part=in_part or self._query is not None):
                batch = column_of(records, self.count)
                self.count += len(records)
                yield self._queried(batch, choice)
                if stop is not None and self.count >= stop:
                    break
        for pick in choice or ():
            if not range(self.count)[as_slice(pick)]:
                raise no_such_record(self.name, pick, self.count)
        if self._query:
            self._query.require_seen()

    def _arrivals(self, *, in_part: bool) -> Iterator[list[Any]]:
        """Give all records, in lists. Call `before_waiting` whenever more may be long in coming."""
        raise NotImplementedError

    def _queried(self, batch: Column, choice: Choice) -> Column:
        if self._query:
            self._query.look_at(batch)
        if choice:
            batch = batch.where(are_picked(batch.owners, choice))
        return self._query.all_trimmed(self._query.chosen(batch)) if self._query else batch


def before_waiting() -> None:
    """What has come in must have gone out by then."""
    sys.stdout.flush()
