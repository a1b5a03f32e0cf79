"""Many values at a time, so that the loops over them run in C and not in Python."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._format.dtypes import Array
from .._format.errors import PathError
from .._format.paths import EACH, Steps
from .._paths.resolve import is_tensor, step_into
from .._values.tree import branches, unnamed

MOST_ROWS = 1 << 20
"""Of a tensor that `[*]` goes through, since each row becomes an object."""


class Column(NamedTuple):
    """Records, or values from inside records. `owners` says which record each one belongs to."""

    values: list[Any]
    owners: Array

    def where(self, is_kept: Array) -> "Column":
        return Column(list(itertools.compress(self.values, is_kept.tolist())), self.owners[is_kept])

    def mapped(self, change: Callable[[Any], Any]) -> "Column":
        return Column(list(map(change, self.values)), self.owners)

    def split_by(self, key: Callable[[Any], Any]) -> Iterator[tuple[Any, "Column"]]:
        """Group the values by a key, such as their type. The groups come in the order of their first."""
        keys = list(map(key, self.values))
        if keys and keys.count(keys[0]) == len(keys):
            yield keys[0], self
            return
        places: dict[Any, list[int]] = {}
        for at, one in enumerate(keys):
            places.setdefault(one, []).append(at)
        for one, group in places.items():
            yield one, Column([self.values[at] for at in group], self.owners[group])

    def by_key(self, keys: Sequence[Any]) -> Iterator[tuple[Any, "Column"]]:
        """Of dicts that all have just these keys, in this order: a column for each key."""
        flat = list(itertools.chain.from_iterable(map(dict.values, self.values)))
        return ((key, Column(flat[at :: len(keys)], self.owners)) for at, key in enumerate(keys))

    def flattened(self) -> "Column":
        """Of lists: all of their items."""
        lengths = np.fromiter(map(len, self.values), np.int64, len(self.values))
        return Column(list(itertools.chain.from_iterable(self.values)), self.owners.repeat(lengths))

    def at(self, steps: Steps) -> "Column":
        """All that a path leads to. A value that lacks the path gives nothing."""
        column = self
        for step in steps:
            column = joined(part._stepped(kind, step) for kind, part in column.split_by(type))
        return column

    def _stepped(self, kind: type, step: Any) -> "Column":
        if kind is not dict or type(step) is not str:
            return self.mapped(lambda value: _led_to(value, step)).flattened()
        try:
            return self.mapped(operator.itemgetter(step))
        except KeyError:
            has_key = flags(map(operator.contains, self.values, itertools.repeat(step)))
            return self.where(has_key).mapped(operator.itemgetter(step))


def column_of(values: list[Any], first: int = 0, step: int = 1) -> Column:
    """Values that are numbered from `first` on."""
    return Column(values, np.arange(first, first + step * len(values), step))


def joined(columns: Iterable[Column]) -> Column:
    parts = list(columns)
    if len(parts) < 2:
        return parts[0] if parts else column_of([])
    values = list(itertools.chain.from_iterable(part.values for part in parts))
    return Column(values, np.concatenate([part.owners for part in parts]))


def flags(truths: Iterable[bool]) -> Array:
    """As an array. `bytes` is the quickest way there."""
    return np.frombuffer(bytes(truths), np.bool_)


def _led_to(value: Any, step: Any) -> list[Any]:
    inner = unnamed(value)
    if step is EACH and is_tensor(inner):
        rows = inner.shape[0] if inner.ndim else 0
        if rows > MOST_ROWS:
            raise ValueError(f"[*] goes through at most {MOST_ROWS} rows of a tensor, and there are {rows}")
        return [step_into(value, (row,)) for row in range(rows)]
    if step is EACH:
        return list((branches(value) or {}).values())
    try:
        return [step_into(value, (step,))]
    except PathError:
        return []
