"""The records of a format that has no index."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .._format.errors import CutShort, Error

_BATCH_SIZE = 64 << 10  # of text, whose records then stay in the processor's cache


class Scanned(Sequence[Any]):
    """`scan` starts a pass, and `finish` makes a record of each thing that it gives.

    Indexing goes on from the last record that was asked for, or starts again.
    """

    columns: Sequence[str] = ()  # of a table
    metadata: Mapping[str, Any] = {}
    metadata_entries: Sequence[tuple[int, dict[str, Any]]] = ()  # of text, each after so many records
    cut: CutShort | None = None  # why a text file may lack its last records
    line_of: Callable[[int], int] | None = None  # finds the line on which a record of a text file starts
    size_of: Callable[[Any], int] | None = None  # the size of the text of a thing that `scan` gives

    def __init__(
        self, scan: Callable[[], Iterator[Any]], finish: Callable[[Any], Any], count: int | None = None
    ) -> None:
        self._scan = scan
        self._finish = finish
        self._count = count
        self._pass: Iterator[Any] | None = None
        self._at = -1
        self._last = None

    def changed(self, change: Callable[[Any], Any]) -> "Scanned":
        """The same records, each passed through `change` before it is finished."""
        other = Scanned(lambda: map(change, self._scan()), self._finish, self._count)
        other.columns = self.columns
        other.metadata = self.metadata
        return other

    def __len__(self) -> int:
        if self._count is None:
            self._count = sum(1 for _ in self._scan())
        return self._count

    def __iter__(self) -> Iterator[Any]:
        return map(self._finish, self._scan())

    def batches(self) -> Iterator[list[Any]]:
        """Give all records in lists. If their sizes are unknown, each may be large, and comes alone.

        The records before a fault are given before it is raised.
        """
        size_of, finish = self.size_of, self._finish
        batch: list[Any] = []
        size = 0
        try:
            for found in self._scan():
                batch.append(finish(found))
                size += size_of(found) if size_of else _BATCH_SIZE
                if size >= _BATCH_SIZE:
                    yield batch
                    batch, size = [], 0
        except Error:
            if batch:
                yield batch
            raise
        if batch:
            yield batch

    def __getitem__(self, index: Any) -> Any:
        # A pass that an exception stops is at no known record, so it is kept only once it has arrived.
        current, self._pass = self._pass, None
        if current is None or index < self._at:
            current = self._scan()
            self._at = -1
        if index > self._at:
            self._last = next(itertools.islice(current, index - self._at - 1, None))
            self._at = index
        self._pass = current
        return self._finish(self._last)
