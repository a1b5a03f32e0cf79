"""Conditions on records, as a tree that is built from their text. None of that text is run as code."""

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._format.dtypes import Array
from .._format.errors import Error
from .._format.paths import Steps
from .columns import Column, column_of, flags
from .comparing import Operator, compare, is_in, is_not_in, is_true
from .nonfinite import owners_of_nonfinite

_NUMBERS = {bool, int, float}
_SCALARS = _NUMBERS | {str, bytes, type(None)}


class Condition(Protocol):
    def holds(self, records: Column) -> Array:
        """Say for each record whether it meets the condition."""


class Literal(NamedTuple):
    value: Any


class Path(NamedTuple):
    steps: Steps

    def values(self, records: Column) -> Column:
        """What each record has there. The owners are places among `records`."""
        return column_of(records.values).at(self.steps)


class Call(NamedTuple):
    """A function of what a path leads to. None, as for a field that is not set, stays None."""

    function: Callable[[Any], Any]
    argument: "Path | Call"

    def values(self, records: Column) -> Column:
        given = self.argument.values(records)
        return Column(_each(self._apply, records.owners[given.owners], given.values), given.owners)

    def _apply(self, value: Any) -> Any:
        return None if value is None else self.function(value)


Operand = Literal | Path | Call


class AllOf(NamedTuple):
    """Each part sees only the records that are still in question, so no tensor is read in vain."""

    parts: Sequence[Condition]

    def holds(self, records: Column) -> Array:
        result = self.parts[0].holds(records).copy()
        for part in self.parts[1:]:
            result[result.nonzero()] = part.holds(records.where(result))
        return result


class Not(NamedTuple):
    part: Condition

    def holds(self, records: Column) -> Array:
        return ~self.part.holds(records)


class AnyOf(NamedTuple):
    parts: Sequence[Condition]

    def holds(self, records: Column) -> Array:
        return ~AllOf(list(map(Not, self.parts))).holds(records)


class Has(NamedTuple):
    path: Path

    def holds(self, records: Column) -> Array:
        return _true_at(len(records.values), self.path.values(records).owners)


class HasNonfinite(NamedTuple):
    path: Path

    def holds(self, records: Column) -> Array:
        return _true_at(len(records.values), *owners_of_nonfinite(self.path.values(records)))


class IsTrue(NamedTuple):
    operand: Path | Call

    def holds(self, records: Column) -> Array:
        found = self.operand.values(records)
        truths = flags(_each(is_true, records.owners[found.owners], found.values))
        return _true_at(len(records.values), found.owners[truths])


class Comparison(NamedTuple):
    """Such as `0 < a[*] < 1`. It holds if it does for any of the values that its paths lead to."""

    operands: Sequence[Operand]
    operators: Sequence[Operator]

    def holds(self, records: Column) -> Array:
        places, sides = self._side_by_side(records)
        truths = np.ones(len(places), bool)
        for at, operate in enumerate(self.operators):
            if _is_plain(operate, self._kinds(at, sides), self._kinds(at + 1, sides), self.operands[at + 1]):
                truths &= flags(map(operate, sides[at], sides[at + 1]))
            else:
                numbers = records.owners[places]
                truths &= flags(_each(compare, numbers, [operate] * len(places), sides[at], sides[at + 1]))
        return _true_at(len(records.values), places[truths])

    def _kinds(self, at: int, sides: list[list[Any]]) -> set[type]:
        return set(map(type, sides[at][:1] if isinstance(self.operands[at], Literal) else sides[at]))

    def _side_by_side(self, records: Column) -> tuple[Array, list[list[Any]]]:
        """Every combination of one record's values: its place, and a list for each operand."""
        columns = [operand.values(records) for operand in self.operands if not isinstance(operand, Literal)]
        places, lists = (columns[0].owners, [columns[0].values]) if len(columns) == 1 else _combined(columns)
        found = iter(lists)
        return places, [
            [operand.value] * len(places) if isinstance(operand, Literal) else next(found)
            for operand in self.operands
        ]


def _combined(columns: list[Column]) -> tuple[Array, list[list[Any]]]:
    by_place: list[dict[int, list[Any]]] = [{} for _ in columns]
    for found, column in zip(by_place, columns, strict=True):
        for place, value in zip(column.owners.tolist(), column.values, strict=True):
            found.setdefault(place, []).append(value)
    rows = [
        (place, *values)
        for place in by_place[0]
        for values in itertools.product(*(found.get(place, ()) for found in by_place))
    ]
    places = np.array([row[0] for row in rows], np.int64)
    return places, [[row[1 + at] for row in rows] for at in range(len(columns))]


def _is_plain(operate: Operator, left: set[type], right: set[type], operand: Operand) -> bool:
    """Whether Python's own operator gives just what `compare` would."""
    if operate in (is_in, is_not_in):
        if isinstance(operand, Literal) and right == {list}:
            return left | set(map(type, operand.value)) <= _SCALARS
        return left == right == {str}
    if operate in (operator.eq, operator.ne):
        return left | right <= _SCALARS
    return operate in (operator.is_, operator.is_not) or left | right <= _NUMBERS or left == right == {str}


def _each(function: Callable[..., Any], numbers: Array, *arguments: Sequence[Any]) -> list[Any]:
    """Map a function, and have an error name its record."""
    results: list[Any] = []
    calls: Iterator[Any] = map(function, *arguments)
    try:
        results.extend(calls)
    except Error:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"record {numbers[len(results)]}: --where: {error}") from None
    return results


def _true_at(count: int, *places: Array) -> Array:
    result = np.zeros(count, bool)
    for some in places:
        result[some] = True
    return result
