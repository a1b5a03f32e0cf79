"""A condition on records, as a tree that is built from its text. None of that text is run as code."""

import datetime
import decimal
import functools
import itertools
import operator
import pathlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._format.dtypes import Array
from .._format.errors import Error, RecordError
from .._format.paths import EACH, Steps
from .._helpers import spelling
from .._helpers.interrupts import try_and_keep
from .._paths.children import is_pattern
from .._paths.loaded import SCALARS, as_python
from .._paths.resolve import places
from .building import all_as_python
from .columns import Column, column_of, flags, joined
from .comparing import EQUALITIES, ORDERINGS, Members, Operator, compare, is_in, is_not_in
from .functions import Function, is_true
from .literals import read_like, typed
from .nonfinite import owners_of_nonfinite
from .pairing import partners
from .times import InexactTime

_REALS = {bool, int, float}
_EVERYDAY = (datetime.date, datetime.time, datetime.timedelta, uuid.UUID, decimal.Decimal, pathlib.PurePath)


class Condition(Protocol):
    def holds(self, records: Column) -> Array:
        """Say for each record whether it meets the condition."""


class Literal:
    """A number, text, None, or a list, tuple or set of those. `spelled` has a `Real` for each float."""

    def __init__(self, value: Any, spelled: Any) -> None:
        self.value = value
        self.typed = typed(spelled)
        self.is_collection = isinstance(value, list | tuple | frozenset)

    @functools.cached_property
    def members(self) -> Members:
        return Members(self.typed)

    @functools.cached_property
    def scalars(self) -> frozenset[Any] | None:
        """The items of a collection as a set, if they are all scalars."""
        is_flat = self.is_collection and SCALARS.issuperset(map(type, self.value))
        return frozenset(self.value) if is_flat else None

    def of(self, record: Any) -> Iterator[Any]:
        yield self.typed


class Path(NamedTuple):
    steps: Steps

    @property
    def is_single(self) -> bool:
        """Whether it leads to at most one value in a record."""
        return not any(step is EACH or is_pattern(step) for step in self.steps)

    def pieces(self, records: Column) -> Iterator[Column]:
        """Yield the stored values that the records have there. The owners are places among `records`."""
        return column_of(records.values).pieces_at(self.steps)

    def of(self, record: Any) -> Iterator[Any]:
        return (value for _, value in places(record, self.steps, by_row=True))


class Call(NamedTuple):
    """A function of each value that a path leads to. None, as in a field that is not set, stays None."""

    function: Function
    argument: "Path | Call"

    @property
    def is_single(self) -> bool:
        return self.argument.is_single

    def pieces(self, records: Column) -> Iterator[Column]:
        for piece in self.argument.pieces(records):
            yield Column(_each(self._apply, records.owners[piece.owners], piece.values), piece.owners)

    def of(self, record: Any) -> Iterator[Any]:
        return map(self._apply, self.argument.of(record))

    def _apply(self, value: Any) -> Any:
        return None if value is None else self.function.apply(value)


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
        return _true_at(records, (piece.owners for piece in self.path.pieces(records)))


class HasNonfinite(NamedTuple):
    path: Path

    def holds(self, records: Column) -> Array:
        found = map(owners_of_nonfinite, self.path.pieces(records))
        return _true_at(records, itertools.chain.from_iterable(found))


class IsTrue(NamedTuple):
    operand: Path | Call

    def holds(self, records: Column) -> Array:
        return _true_at(records, (self._true_in(records, piece) for piece in self.operand.pieces(records)))

    def _true_in(self, records: Column, piece: Column) -> Array:
        truth = bool if SCALARS.issuperset(map(type, piece.values)) else is_true
        return piece.owners[flags(_each(truth, records.owners[piece.owners], piece.values))]


class Comparison(NamedTuple):
    """Such as `0 < a[*] < 1`. It holds if it does for some choice among the values of each of its paths."""

    operands: Sequence[Operand]
    operators: Sequence[Operator]

    def holds(self, records: Column) -> Array:
        lookups = [operand for operand in self.operands if not isinstance(operand, Literal)]
        if len(lookups) == 1:
            pieces = lookups[0].pieces(records)
            return _true_at(records, (self._true_in(records, [piece]) for piece in pieces))
        if all(lookup.is_single for lookup in lookups):
            columns = _side_by_side([joined(lookup.pieces(records)) for lookup in lookups])
            return _true_at(records, iter([self._true_in(records, columns)]))
        return flags(_each(self._holds_in, records.owners, records.values))

    def _true_in(self, records: Column, columns: list[Column]) -> Array:
        """Return the owners for which it holds, given a column with the same owners for each path."""
        owners = columns[0].owners
        found = iter(columns)
        sides = [
            _Side([one.value], {type(one.value)}, one) if isinstance(one, Literal) else _built(next(found))
            for one in self.operands
        ]
        truths = np.ones(len(owners), bool)
        for left, operate, right in zip(sides, self.operators, sides[1:], strict=False):
            quickly = _by_python(left, operate, right) or _by_their_class(left, operate, right)
            truths &= flags(quickly or _by_compare(left, operate, right, records.owners[owners]))
        result: Array = owners[truths]
        return result

    def _holds_in(self, record: Any) -> bool:
        """Carry along the values of each operand for which the comparison has held so far."""
        reached: Iterator[Any] = map(as_python, self.operands[0].of(record))
        for operate, operand in zip(self.operators, self.operands[1:], strict=True):
            reached = partners(reached, operate, map(as_python, operand.of(record)))
        return any(True for _ in reached)


class _Side(NamedTuple):
    """The values of one operand, as Python's own."""

    values: list[Any]
    kinds: set[type]
    literal: Literal | None = None

    def plain(self) -> Any:
        return itertools.repeat(self.literal.value) if self.literal else self.values

    def typed(self) -> Any:
        return itertools.repeat(self.literal.typed) if self.literal else self.values


def _built(column: Column) -> _Side:
    return _Side(*all_as_python(column.values))


def _side_by_side(columns: list[Column]) -> list[Column]:
    """Keep the owners that all the columns have, in one order. No column has an owner twice."""
    owners = functools.reduce(np.intersect1d, (column.owners for column in columns))
    by_owner = (dict(zip(column.owners.tolist(), column.values, strict=True)) for column in columns)
    return [Column(list(map(values.__getitem__, owners.tolist())), owners) for values in by_owner]


def _by_python(left: _Side, operate: Operator, right: _Side) -> Iterator[bool] | None:
    """Apply Python's own operator, where that gives just what `compare` would. Otherwise return None."""
    if left.literal and right.literal:
        return None
    kinds = left.kinds | right.kinds
    if operate in (is_in, is_not_in) and right.literal and right.literal.scalars is not None:
        if not left.kinds <= SCALARS:
            return None
        found = map(right.literal.scalars.__contains__, left.values)
        return found if operate is is_in else map(operator.not_, found)
    if operate in (is_in, is_not_in):
        is_plain = kinds == {str}
    elif operate in EQUALITIES:
        is_plain = kinds <= SCALARS
    else:
        is_plain = operate in (operator.is_, operator.is_not) or kinds <= _REALS or kinds == {str}
    return map(operate, left.plain(), right.plain()) if is_plain else None


def _by_their_class(left: _Side, operate: Operator, right: _Side) -> list[bool] | None:
    """Compare values of one everyday class, and read a literal once. Return None if any is refused."""
    sides = [side for side in (left, right) if not side.literal]
    kinds = {kind for side in sides for kind in side.kinds}
    if operate not in (*EQUALITIES, *ORDERINGS) or len(kinds) != 1 or not issubclass(kinds.pop(), _EVERYDAY):
        return None
    example = sides[0].values[0]
    try:
        first, second = (
            itertools.repeat(read_like(side.literal.typed, example)) if side.literal else side.values
            for side in (left, right)
        )
    except InexactTime:
        return None
    found: list[bool] = []
    is_refused = try_and_keep(
        [], (TypeError, decimal.InvalidOperation), found.extend, map(operate, first, second)
    )
    return None if is_refused else found


def _by_compare(left: _Side, operate: Operator, right: _Side, numbers: Array) -> list[bool]:
    rights = right.typed()
    if operate in (is_in, is_not_in) and right.literal and right.literal.is_collection:
        rights = itertools.repeat(right.literal.members)
    return _each(compare, numbers, [operate] * len(numbers), left.typed(), rights)


def _each(function: Callable[..., Any], numbers: Array, *arguments: Any) -> list[Any]:
    """Map a function over the arguments, and have an error name its record."""
    results: list[Any] = []
    try:
        results.extend(map(function, *arguments))
    except Error:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        option = spelling.option("where").removesuffix("=")
        raise RecordError(f"{option}: {error}", int(numbers[len(results)])) from error
    return results


def _true_at(records: Column, places: Iterator[Array]) -> Array:
    result = np.zeros(len(records.values), bool)
    for some in places:
        result[some] = True
    return result
