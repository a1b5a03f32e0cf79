"""Finds a comparison that no record's type could satisfy, such as `status == "500"` where each is an int."""

import itertools
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._paths.loaded import Unbuilt, as_python
from .columns import Column
from .comparing import Operator, aligned, is_in, is_not_in, items_in, kind_of, shown
from .conditions import Call, Literal, Operand, Path
from .elements import example_element, has_elements
from .times import on_scale

_ANYTHING = Unbuilt(None)  # stands for values whose comparison is left to be refused, with its record


class Fit:
    """Watches the kinds of values on both sides of one operator, until it has seen two that can be compared.

    None and empty collections show no kind, so a field that is never set is not an error.
    """

    def __init__(self, left: Operand, operate: Operator, right: Operand, text: str) -> None:
        self.text = text
        self.mismatch: str | None = None
        self._operands = left, right
        self._looks_inside = operate in (is_in, is_not_in)
        self._examples: tuple[dict[object, Any], ...] = ({}, {})
        for side, operand in enumerate(self._operands):
            if isinstance(operand, Literal):
                self._examples[side].update(enumerate(self._compared(side, operand.typed)))

    @property
    def is_needed(self) -> bool:
        """Whether it could fail at all. A comparison with None suits every type."""
        sides = zip(self._operands, self._examples, strict=True)
        literals = [examples.values() for operand, examples in sides if isinstance(operand, Literal)]
        return len(literals) < 2 and all(
            values and all(one is not None for one in values) for values in literals
        )

    def is_met_in(self, records: Column) -> bool:
        """Look at some records, and say whether a pair of values that can be compared has been seen."""
        for side, operand in enumerate(self._operands):
            if isinstance(operand, Literal):
                continue
            for value in _examples(operand, records):
                if any(self._note(side, one) for one in self._compared(side, value) if one is not None):
                    return True
        return False

    def _compared(self, side: int, value: Any) -> Iterable[Any]:
        """Return what is compared for a value: itself, or for the right side of `in`, its items."""
        if not (side and self._looks_inside):
            return [value]
        if isinstance(value, str | bytes | range):
            return [""] if isinstance(value, str) else [0] if isinstance(value, range) else [b"", 0]
        if isinstance(value, Unbuilt) and has_elements(value.stored):
            return [example_element(value.stored)]
        items = items_in(value)
        return [_ANYTHING] if items is None else items

    def _note(self, side: int, value: Any) -> bool:
        kind = type(value), kind_of(value)
        if kind in self._examples[side]:
            return False
        self._examples[side][kind] = value
        for other in self._examples[1 - side].values():
            first, second = aligned(*((other, value) if side else (value, other)))
            if _are_comparable(first, second):
                return True
            self.mismatch = self.mismatch or f"it compares {shown(first)} with {shown(second)}"
        return False


def fit_for(left: Operand, operate: Operator, right: Operand, text: str) -> Fit | None:
    """Return what watches one operator of a comparison, or None if it suits every type."""
    if operate in (operator.is_, operator.is_not):
        return None
    fit = Fit(left, operate, right, text)
    return fit if fit.is_needed else None


def _examples(operand: Path | Call, records: Column) -> Iterator[Any]:
    """Yield the operand's values that are not None, or others of their kinds. No function reads a tensor."""
    if isinstance(operand, Call):
        stored = _stored(operand.argument, records)
        return (one for one in map(operand.function.example, stored) if one is not None)
    return map(as_python, _stored(operand, records))


def _stored(operand: Path | Call, records: Column) -> Iterator[Any]:
    if isinstance(operand, Call):
        return _examples(operand, records)
    values = itertools.chain.from_iterable(piece.values for piece in operand.pieces(records))
    return (value for value in values if value is not None)


def _are_comparable(first: Any, second: Any) -> bool:
    is_open = any(isinstance(side, Unbuilt | np.dtype) for side in (first, second))  # a dtype equals its name
    if is_open or kind_of(first) == kind_of(second):
        return True
    scales = [place and place[0] for place in (on_scale(first), on_scale(second))]
    return np.datetime64 in (type(first), type(second)) and scales[0] == scales[1]  # as with a date
