"""Decides a condition for most records by a look at their bytes. The others are decoded, and then tested."""

import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._format.dtypes import Array
from .._frames.peeks import Keys, Kind, Peek
from .._paths.children import is_plain_key
from .comparing import EQUALITIES, ORDERINGS, Operator, is_in, is_not_in
from .conditions import AllOf, AnyOf, Comparison, Condition, Has, IsTrue, Literal, Not, Path
from .places import is_exact_number, place_of

_MIRRORED: dict[Operator, Operator] = {
    **{same: same for same in EQUALITIES},
    **dict(zip(ORDERINGS, (operator.gt, operator.ge, operator.lt, operator.le), strict=True)),
}


class Verdicts(NamedTuple):
    """What is known of each record. Where the condition `holds` or `fails`, testing it would not raise."""

    holds: Array
    fails: Array
    is_out: Array  # it fails, unless another part of an `and` is refused first


class Sieve(NamedTuple):
    """Gives verdicts from what lies at some paths."""

    paths: list[Keys]
    verdicts: Callable[[Mapping[Keys, Peek]], Verdicts]
    is_whole: bool = True  # whether it looks at every part of its condition
    texts: tuple[str, ...] = ()  # that it tests for equality, and that the look must be told of


Test = Callable[[int, Array], tuple[Any, Any]]
"""Takes a kind and some values' numbers. Says where a condition holds, and where it fails."""

_UNDECIDED = False, False


def sieve_for(condition: Condition) -> Sieve | None:
    """Return the sieve, or None if a look at scalars could rule no record out."""
    match condition:
        case AllOf(parts):
            return _joined(_both, map(sieve_for, parts))
        case AnyOf(parts):
            sieves = list(map(sieve_for, parts))
            return _joined(_either, sieves) if all(sieves) else None
        case Not(part) if (sieve := sieve_for(part)) and sieve.is_whole:
            return sieve._replace(verdicts=lambda peeks: _opposite(sieve.verdicts(peeks)))
        case Has(path):
            return _on_path(path, lambda kind, numbers: (True, False))
        case IsTrue(Path() as path):
            return _on_path(path, _truth)
        case Comparison(operands, operators):
            return _joined(_chained, map(_for_link, operands, operators, operands[1:]))
    return None


def _both(first: Verdicts, second: Verdicts) -> Verdicts:
    fails = first.fails | (first.holds & second.fails)
    return Verdicts(first.holds & second.holds, fails, first.is_out | second.is_out)


def _either(first: Verdicts, second: Verdicts) -> Verdicts:
    holds = first.holds | (first.fails & second.holds)
    return Verdicts(holds, first.fails & second.fails, first.is_out & second.is_out)


def _chained(first: Verdicts, second: Verdicts) -> Verdicts:
    """Join two links of a comparison. Both are tested, even if the first fails."""
    both = _both(first, second)
    return both._replace(fails=both.fails & (second.holds | second.fails))


def _opposite(verdicts: Verdicts) -> Verdicts:
    return Verdicts(verdicts.fails, verdicts.holds, verdicts.holds)


def _joined(join: Callable[[Verdicts, Verdicts], Verdicts], parts: Iterable[Sieve | None]) -> Sieve | None:
    sieves = list(parts)
    paths = list(dict.fromkeys(path for sieve in sieves if sieve for path in sieve.paths))

    def verdicts(peeks: Mapping[Keys, Peek]) -> Verdicts:
        unknown = Verdicts(*np.zeros((3, len(peeks[paths[0]].kinds)), bool))
        return functools.reduce(join, (sieve.verdicts(peeks) if sieve else unknown for sieve in sieves))

    texts = tuple(text for sieve in sieves if sieve for text in sieve.texts)
    return Sieve(paths, verdicts, all(sieve and sieve.is_whole for sieve in sieves), texts) if paths else None


def _on_path(path: Path, test: Test, texts: tuple[str, ...] = ()) -> Sieve | None:
    """Return the sieve that tests what lies at a path. A record that lacks the path fails."""

    def verdicts(peeks: Mapping[Keys, Peek]) -> Verdicts:
        kinds, numbers = peeks[path.steps]
        # Given the member itself, numpy would run the Enum's Python code, and swallow an interrupt in it.
        holds, fails = np.zeros(len(kinds), bool), kinds == int(Kind.ABSENT)
        for kind in np.flatnonzero(np.bincount(kinds)).tolist():
            if kind not in (Kind.UNKNOWN, Kind.ABSENT):
                alike = kinds == kind
                holds[alike], fails[alike] = test(kind, numbers[alike])
        return Verdicts(holds, fails, fails)

    return Sieve([path.steps], verdicts, texts=texts) if all(map(is_plain_key, path.steps)) else None


def _for_link(left: object, operate: Operator, right: object) -> Sieve | None:
    """Return the sieve for one operator of a comparison, with its two sides."""
    if isinstance(left, Literal) and isinstance(right, Path) and operate in _MIRRORED:
        return _for_link(right, _MIRRORED[operate], left)
    if not (isinstance(left, Path) and isinstance(right, Literal)):
        return None
    if operate in ORDERINGS:
        return (
            _on_path(left, functools.partial(_ordering, operate, right.typed))
            if _is_simple(right.value)
            else None
        )
    if operate in (is_in, is_not_in) and right.is_collection:
        options = list(right.typed)
    elif operate in EQUALITIES or (operate in (operator.is_, operator.is_not) and right.value is None):
        options = [right.typed]
    else:
        return None
    if not all(option is None or _is_simple(option) for option in options):
        return None
    among = _Among(options)
    texts = tuple(str(option) for option in options if isinstance(option, str))
    if operate in (is_in, operator.eq, operator.is_):
        return _on_path(left, among, texts)
    return _on_path(left, lambda kind, numbers: among(kind, numbers)[::-1], texts)


def _is_simple(literal: object) -> bool:
    return isinstance(literal, str) or is_exact_number(literal)


def _truth(kind: int, numbers: Array) -> tuple[Any, Any]:
    return (numbers != 0, numbers == 0) if kind == Kind.NUMBER else (False, kind == Kind.NONE)


def _ordering(operate: Operator, literal: object, kind: int, numbers: Array) -> tuple[Any, Any]:
    """Rounding keeps the order of two quantities, unless it makes them equal."""
    if kind == Kind.NONE:
        return False, True
    place = place_of(literal, kind)
    if place is None or not place.is_ordered:
        return _UNDECIDED
    is_sure = place.is_exact | (numbers != place.number)
    holds = operate(numbers, place.number)
    return holds & is_sure, ~holds & is_sure


class _Among:
    """Tests whether values equal one of some literals."""

    def __init__(self, options: list[object]) -> None:
        self._has_none = None in options
        self._options = [option for option in options if option is not None]
        self._places = functools.cache(self._find_places)

    def __call__(self, kind: int, numbers: Array) -> tuple[Any, Any]:
        if kind == Kind.NONE:
            return self._has_none, not self._has_none
        if (places := self._places(kind)) is None:
            return _UNDECIDED
        exact, every = places
        return np.isin(numbers, exact), ~np.isin(numbers, every)

    def _find_places(self, kind: int) -> tuple[Array, Array] | None:
        """Return the exact places and all places, or None if a literal has none and may still be equal."""
        found = [place_of(option, kind) for option in self._options]
        if not (all(found) or kind in (Kind.NUMBER, Kind.TEXT)):  # text never equals a number
            return None
        places = list(filter(None, found))
        exact = [place.number for place in places if place.is_exact]
        return np.array(exact, np.float64), np.array([place.number for place in places], np.float64)
