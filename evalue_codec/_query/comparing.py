"""The operators of a condition. They take the values that `as_python` builds, and do what Python's do.

There are three departures. A literal is read as the type that it is compared with, numbers and numpy's times
compare exactly, and None can be compared with anything.
"""

import collections
import datetime
import decimal
import math
import operator
import pathlib
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from .._format.errors import found_text
from .._format.named import Named
from .._paths.children import Items, children_of
from .._paths.loaded import SCALARS, Unbuilt, as_python, has_hash
from .._paths.tensors import is_tensor
from .._values.arrays import widened
from .elements import Dims, distinct_elements, has_elements
from .literals import Real, Text, read_like, reading_kind
from .times import NumpyTime, on_scale

Operator = Callable[[Any, Any], Any]

EQUALITIES = (operator.eq, operator.ne)
ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)
NUMBER = int | float | complex | decimal.Decimal
_SIMPLE = SCALARS | {Text, Real}
_MOST_LISTED = 1024  # elements of a tensor that is compared with a list


def is_in(item: Any, container: Any) -> bool:
    return item in container


def is_not_in(item: Any, container: Any) -> bool:
    return item not in container


def compare(operate: Operator, left: Any, right: Any) -> bool:
    """Apply an operator. Raise a `TypeError` where Python would, but not for None, which is just unequal."""
    if operate in (is_in, is_not_in):
        return right is not None and _contains(right, left) == (operate is is_in)
    if operate in (operator.is_, operator.is_not):
        return bool(operate(left, right))
    if left is None or right is None:
        return operate is (operator.eq if left is right else operator.ne)
    first, second = aligned(left, right)
    if operate in EQUALITIES:
        first, second = _listed(first, second), _listed(second, first)
    if isinstance(first, Unbuilt) or isinstance(second, Unbuilt):
        (first if isinstance(first, Unbuilt) else second).refuse()
    try:
        if isinstance(first, NumpyTime) or isinstance(second, NumpyTime):
            return _compare_times(operate, first, second)
        if operate in ORDERINGS and (isinstance(first, np.dtype) or isinstance(second, np.dtype)):
            raise TypeError  # numpy orders dtypes by casting, and first casts the other side to a dtype
        return bool(operate(first, second))
    except decimal.InvalidOperation:  # one is NaN
        return operate is operator.ne
    except TypeError as error:
        is_nested = isinstance(first, list | tuple | dict) and kind_of(first) == kind_of(second)
        cause = f": {error}" if is_nested else ""
        raise TypeError(f"cannot compare {shown(first)} with {shown(second)}{cause}") from None


def aligned(left: Any, right: Any) -> tuple[Any, Any]:
    """Read a literal as the other side's type, and a list beside a shape as a tuple."""
    return _like(left, right), _like(right, left)


def kind_of(value: Any) -> str:
    """Name the kind of a value. Values of different kinds are never equal."""
    if isinstance(value, NUMBER) and not isinstance(value, NumpyTime):
        return "a number"
    if isinstance(value, datetime.datetime | datetime.time):
        noun = "time" if isinstance(value, datetime.datetime) else "time of day"
        return f"a {noun} {'without' if value.utcoffset() is None else 'with'} a zone"
    if isinstance(value, NumpyTime | datetime.timedelta) and (place := on_scale(value)):
        return place[0]
    if isinstance(value, Named):
        return value.name
    kinds = (kind for kind in (str, tuple, np.dtype, pathlib.PurePath) if isinstance(value, kind))
    return next(kinds, type(value)).__name__.replace("frozenset", "set")


def shown(value: Any) -> str:
    """Describe a value in an error."""
    if isinstance(value, Unbuilt):
        return repr(value)
    if isinstance(value, str | float):
        return found_text(str(value) if isinstance(value, str) else float(value))
    return found_text(value) if isinstance(value, int | bytes) else kind_of(value)


class Members:
    """Some values, indexed so that finding one takes constant time."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._items = list(values)
        self._has_literals = not {Text, Real}.isdisjoint(map(type, self._items))
        self._indexes: dict[object, dict[Hashable, list[Any]]] = {}

    def __contains__(self, item: Any) -> bool:
        if (key := _rough_key(item)) is Unbuilt or type(item) in (Text, Real):
            return _is_among(item, self._items)
        index = self._index_for(item)
        return _is_among(item, index.get(key, ())) or _is_among(item, index.get(Unbuilt, ()))

    def _index_for(self, item: Any) -> dict[Hashable, list[Any]]:
        kind = reading_kind(item) if self._has_literals else None
        if kind not in self._indexes:
            index = collections.defaultdict(list)
            for value in self._items:
                reading = read_like(value, item)
                index[_rough_key(reading)].append(reading)
            self._indexes[kind] = index
        return self._indexes[kind]


def items_in(container: Any, sought: Any = None) -> Iterable[Any] | None:
    """Return what `in` looks through, or None if the value is not a collection.

    Of a tensor, the elements that cannot equal `sought` may be left out.
    """
    if isinstance(container, list | tuple | dict | frozenset | collections.deque):
        return container
    if not isinstance(container, Unbuilt):
        return vars(container) if type(container).__name__ == "Namespace" else None
    if has_elements(container.stored):
        return distinct_elements(container.stored, sought)
    children = children_of(container.stored)  # of a set whose items have no hash
    return map(as_python, children.values) if isinstance(children, Items) else None


def _contains(container: Any, item: Any) -> bool:
    if isinstance(container, Members):
        return item in container
    if isinstance(container, str | bytes):
        return _is_substring(item, container)
    if isinstance(container, range):
        return _is_in_range(item, container)
    is_simple = type(container) in (list, frozenset) and type(item) in _SIMPLE
    if is_simple and SCALARS.issuperset(map(type, container)):
        return item in container
    if (items := items_in(container, item)) is None:
        raise TypeError(f"cannot look for anything in {shown(container)}")
    if isinstance(container, Unbuilt) and has_elements(container.stored) and isinstance(item, list | tuple):
        raise TypeError(f"cannot look for a list in {container}; compare it with [*]")
    return _is_among(item, items)


def _is_among(item: Any, values: Iterable[Any]) -> bool:
    return any(compare(operator.eq, item, value) for value in values)


def _is_substring(item: Any, text: Any) -> bool:
    try:
        return item is not None and item in text
    except TypeError:
        raise TypeError(f"cannot look for {shown(item)} in {shown(text)}") from None


def _is_in_range(item: Any, numbers: range) -> bool:
    """Python goes through the whole range for anything but an int."""
    if isinstance(item, Unbuilt):
        item.refuse()
    if kind_of(item) != "a number" or not numbers or item.imag:
        return False
    low, high = sorted((numbers[0], numbers[-1]))
    is_within = compare(operator.le, low, item.real) and compare(operator.le, item.real, high)
    return is_within and int(item.real) == item.real and int(item.real) in numbers


def _like(value: Any, other: Any) -> Any:
    return tuple(value) if type(value) is list and type(other) is Dims else read_like(value, other)


def _listed(value: Any, other: Any) -> Any:
    """A small tensor equals a list or a tuple of the same numbers."""
    if not (isinstance(value, Unbuilt) and is_tensor(value.stored) and isinstance(other, list | tuple)):
        return value
    is_small = math.prod(value.stored.shape) <= _MOST_LISTED
    return _nested_like(widened(np.asarray(value.stored)).tolist(), other) if is_small else value


def _nested_like(rows: Any, other: Any) -> Any:
    """Give a tensor's nested lists the brackets of what they are compared with."""
    if not (isinstance(rows, list) and isinstance(other, list | tuple)):
        return rows
    nested = [*map(_nested_like, rows, other), *rows[len(other) :]]
    return nested if isinstance(other, list) else tuple(nested)


def _compare_times(operate: Operator, first: Any, second: Any) -> bool:
    """numpy would compare a duration with a number by its count, whatever its unit."""
    one, other = on_scale(first), on_scale(second)
    if one and other and one[0] == other[0]:
        return bool(operate(one[1], other[1]))
    if operate in EQUALITIES:
        return operate is operator.ne
    raise TypeError


def _rough_key(value: Any) -> Hashable:
    """Return a key that equal values share. Values for which there is none all get `Unbuilt`."""
    if isinstance(value, list | tuple | collections.deque):
        keys = tuple(map(_rough_key, value))
        return Unbuilt if Unbuilt in keys else keys
    if isinstance(value, dict):
        entries = frozenset((_rough_key(key), _rough_key(item)) for key, item in value.items())
        return Unbuilt if any(key is Unbuilt for _, key in entries) else entries
    if place := on_scale(value):
        return place if place[1] == place[1] else object()
    key: Hashable = value if has_hash(value) and not isinstance(value, np.dtype) else Unbuilt
    return key
