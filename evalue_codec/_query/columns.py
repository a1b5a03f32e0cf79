"""Handles many values at a time, so that the loops over them run in C and not in Python."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._format.dtypes import Array
from .._format.paths import EACH, Steps
from .._paths.children import is_plain_key
from .._paths.loaded import SCALARS
from .._paths.resolve import places
from .._paths.tensors import bytes_in

_LARGEST_PIECE = 8 << 20  # bytes
_BYTES_FOR_EACH = 256  # value, beside a tensor's elements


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
        """Return a column for each key, from dicts that all have just these keys in this order."""
        flat = list(itertools.chain.from_iterable(map(dict.values, self.values)))
        return ((key, Column(flat[at :: len(keys)], self.owners)) for at, key in enumerate(keys))

    def flattened(self) -> "Column":
        """Return the items of all the values, which must be lists or tuples."""
        lengths = np.fromiter(map(len, self.values), np.int64, len(self.values))
        return Column(list(itertools.chain.from_iterable(self.values)), self.owners.repeat(lengths))

    def at(self, steps: Steps) -> "Column":
        """Return all that a path leads to. A value that lacks the path gives nothing."""
        return joined(self.pieces_at(steps))

    def has(self, steps: Steps) -> bool:
        """Whether any of the values has a path."""
        return any(piece.values for piece in self.pieces_at(steps))

    def pieces_at(self, steps: Steps) -> Iterator["Column"]:
        """Yield what `at` returns, in pieces, so that the rows of a large tensor are not all in memory."""
        if not steps:
            yield self
            return
        for kind, part in self.split_by(type):
            if kind is dict and is_plain_key(steps[0]):
                yield from part._at_key(steps[0]).pieces_at(steps[1:])
            elif kind is list and steps[0] is EACH:
                yield from part.flattened().pieces_at(steps[1:])
            else:
                yield from part._resolved(steps)

    def _at_key(self, key: str) -> "Column":
        try:
            return self.mapped(operator.itemgetter(key))
        except KeyError:
            has_key = flags(map(operator.contains, self.values, itertools.repeat(key)))
            return self.where(has_key).mapped(operator.itemgetter(key))

    def _resolved(self, steps: Steps) -> Iterator["Column"]:
        """The general way, of which the other two in `pieces_at` are shortcuts."""
        values: list[Any] = []
        owners: list[int] = []
        size = 0
        for value, owner in zip(self.values, self.owners.tolist(), strict=True):
            for _, found in places(value, steps, by_row=True):
                values.append(found)
                owners.append(owner)
                size += _BYTES_FOR_EACH if type(found) in SCALARS else _BYTES_FOR_EACH + bytes_in(found)
                if size > _LARGEST_PIECE:
                    yield Column(values, np.array(owners, np.int64))
                    values, owners, size = [], [], 0
        if values:
            yield Column(values, np.array(owners, np.int64))


def column_of(values: list[Any], first: int = 0, step: int = 1) -> Column:
    """Make a column of values that are numbered from `first` on."""
    return Column(values, np.arange(first, first + step * len(values), step))


def joined(columns: Iterable[Column]) -> Column:
    parts = list(columns)
    if len(parts) < 2:
        return parts[0] if parts else column_of([])
    values = list(itertools.chain.from_iterable(part.values for part in parts))
    return Column(values, np.concatenate([part.owners for part in parts]))


def flags(truths: Iterable[bool]) -> Array:
    """Collect truth values in an array. `bytes` is the quickest way there."""
    return np.frombuffer(bytes(truths), np.bool_)
