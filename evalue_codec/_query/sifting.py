"""Rules records out by a look at their bytes. Those that remain are decoded, and tested by the condition."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._format.dtypes import Array
from .._frames.peeks import ABSENT, NUMBER, TEXT, UNKNOWN, Keys, Peek, text_mark
from .._paths.children import is_plain_key
from .comparing import ORDERINGS, Operator, is_in
from .conditions import AllOf, AnyOf, Comparison, Condition, Has, IsTrue, Literal, Path


class Sieve(NamedTuple):
    """`may_hold` is true for every record that meets the condition, and for as few others as can be."""

    paths: list[Keys]
    may_hold: Callable[[Mapping[Keys, Peek]], Array]


def sieve_for(condition: Condition) -> Sieve | None:
    """Return the sieve, or None if the condition rules nothing out by a number, a text or a missing key."""
    match condition:
        case AllOf(parts):
            return _joined(np.logical_and, [sieve for part in parts if (sieve := sieve_for(part))])
        case AnyOf(parts):
            sieves = [sieve for part in parts if (sieve := sieve_for(part))]
            return _joined(np.logical_or, sieves) if len(sieves) == len(parts) else None
        case Has(path) | IsTrue(Path() as path):
            return _on_path(path, lambda peek: peek.kinds != ABSENT)
        case Comparison(operands, operators):
            links = zip(operands, operators, operands[1:], strict=False)
            return _joined(np.logical_and, [sieve for link in links if (sieve := _for_link(*link))])
    return None


def _for_link(left: Any, operate: Operator, right: Any) -> Sieve | None:
    """Return the sieve for one operator of a comparison, with its two sides."""
    if (
        isinstance(left, Literal)
        and isinstance(right, Path)
        and operate in ORDERINGS
        and _is_exact(left.value)
    ):
        return _on_path(right, lambda peek: _unless_number(peek, operate(left.value, peek.numbers)))
    if not (isinstance(left, Path) and isinstance(right, Literal)):
        return None
    if operate in (*ORDERINGS, operator.ne) and _is_exact(right.value):
        return _on_path(left, lambda peek: _unless_number(peek, operate(peek.numbers, right.value)))
    options = [right.value] if operate is operator.eq else right.value if operate is is_in else None
    if isinstance(options, list | tuple | frozenset) and all(
        isinstance(one, str) or _is_exact(one) for one in options
    ):
        marks = np.array([text_mark(one) if isinstance(one, str) else one for one in options], np.float64)
        return _on_path(left, functools.partial(_may_be_among, marks))
    return None


def _unless_number(peek: Peek, holds: Array) -> Array:
    """Text remains, so that ordering it by a number is refused."""
    result: Array = np.where(peek.kinds == NUMBER, holds, peek.kinds >= TEXT)
    return result


def _may_be_among(marks: Array, peek: Peek) -> Array:
    result: Array = (peek.kinds == UNKNOWN) | np.isin(peek.numbers, marks)
    return result


def _is_exact(value: Any) -> bool:
    """Whether it is a number that a double holds."""
    return isinstance(value, float) or (isinstance(value, int) and abs(value) <= 2**53)


def _on_path(path: Path, test: Callable[[Peek], Array]) -> Sieve | None:
    if not all(map(is_plain_key, path.steps)):
        return None
    return Sieve([path.steps], lambda peeks: test(peeks[path.steps]))


def _joined(join: Any, sieves: list[Sieve]) -> Sieve | None:
    if not sieves:
        return None
    paths = list(dict.fromkeys(path for sieve in sieves for path in sieve.paths))
    return Sieve(paths, lambda peeks: functools.reduce(join, (sieve.may_hold(peeks) for sieve in sieves)))
