"""What the operators and the functions of a condition do with stored values."""

import datetime
import decimal
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._codec.decoding import rebuilt
from .._codec.sparse_tensor import SparseTensor
from .._format import named
from .._format.dtypes import Array, code_of, dtype_name
from .._format.errors import found_text
from .._format.named import Named
from .._lazy.chunks import chunks, order_for
from .._paths.resolve import is_tensor
from .._values.arrays import widened
from .._values.tree import attributes, unnamed
from .times import as_numbers, parse_time

Operator = Callable[[Any, Any], Any]

_COMPARED_AS_OBJECTS = (named.DATE, named.TIME, named.DATETIME, named.DECIMAL)
_OF_NUMPY_TIMES = (named.DATETIME64, named.TIMEDELTA64)
_MOST_LISTED = 1024  # elements of a tensor that is compared with a list


def is_in(item: Any, container: Any) -> bool:
    return item in container


def is_not_in(item: Any, container: Any) -> bool:
    return item not in container


def compare(operate: Operator, left: Any, right: Any) -> bool:
    """Apply an operator exactly. Raise a `TypeError` where Python would, except that None is just unequal."""
    if operate in (operator.is_, operator.is_not):
        return bool(operate(left, right))
    if operate in (is_in, is_not_in):
        return right is not None and _contains(right, left) == (operate is is_in)
    if left is None or right is None:
        return operate is (operator.eq if left is right else operator.ne)
    first = _plain(left, right)
    second = _plain(right, left)
    try:
        return bool(operate(*as_numbers(_like(first, second), _like(second, first))))
    except decimal.InvalidOperation:  # one is NaN
        return operate is operator.ne
    except TypeError as error:
        cause = f": {error}" if isinstance(first, datetime.date | datetime.time) else ""
        raise TypeError(f"cannot compare {found_text(first)} with {found_text(second)}{cause}") from None


def is_true(value: Any) -> bool:
    """For a path that stands alone as a condition."""
    return bool(_plain(value, None))


def _contains(container: Any, item: Any) -> bool:
    items = unnamed(container)
    if isinstance(items, str | bytes):
        return unnamed(item) in items
    if is_tensor(items):
        return any(compare(operator.eq, item, one) for one in _candidates(items, _plain(item, None)))
    if not isinstance(items, list | tuple | dict):
        raise TypeError(f"cannot look for anything in {found_text(items)}")
    return any(compare(operator.eq, item, one) for one in items)


def _candidates(tensor: Any, item: Any) -> Iterator[Any]:
    """The elements that may equal an item. numpy rounds as it compares, so it can only narrow them down."""
    if code_of(tensor.dtype) is None:
        yield from np.asarray(tensor).flat
    elif isinstance(item, int | float | complex | decimal.Decimal):
        for piece in chunks(tensor, order_for(tensor)):
            with np.errstate(over="ignore"):
                yield from np.unique(piece[piece.astype(np.complex128) == complex(item)])


def _plain(value: Any, other: Any) -> Any:
    """A stored value as one of Python's own, whose comparisons are exact."""
    if isinstance(value, Named) and value.name in _OF_NUMPY_TIMES and attributes(value).get("scalar"):
        return rebuilt(value)
    if isinstance(value, Named) and value.name in _COMPARED_AS_OBJECTS:
        return rebuilt(value)
    if isinstance(value, Named) and value.name in (*_OF_NUMPY_TIMES, named.TIMEDELTA):
        raise TypeError(f"cannot compare a whole {value.name}; give a path into it")
    value = unnamed(value)
    if isinstance(value, list | tuple):
        return [_plain(item, None) for item in value]
    if not (is_tensor(value) or isinstance(value, np.generic | SparseTensor)):
        return value
    is_listed = isinstance(other, list | tuple) and math.prod(value.shape) <= _MOST_LISTED
    if isinstance(value, SparseTensor) or (value.ndim and not is_listed):
        raise TypeError(
            f"cannot compare all of {found_text(value)}; give an index, [*], min(), max() or mean()"
        )
    return widened(np.asarray(value)).tolist()


def _like(value: Any, other: Any) -> Any:
    """Text that is compared with a time is read as a time, since text would sort wrongly across zones."""
    if isinstance(value, str) and isinstance(other, datetime.date | datetime.time):
        return type(other).fromisoformat(value)
    if isinstance(value, str) and isinstance(other, np.datetime64):
        return parse_time(value)
    if isinstance(value, datetime.date) and isinstance(other, np.datetime64):
        if getattr(value, "tzinfo", None):
            raise TypeError("only one of them has a zone")
        return np.datetime64(value)
    if isinstance(value, float) and isinstance(other, decimal.Decimal):
        return decimal.Decimal(repr(value))  # 0.1 means what was typed
    return value


def length(value: Any) -> int:
    if isinstance(inner := unnamed(value), str | bytes | list | tuple | dict):
        return len(inner)
    if not (dims := shape(value)):
        raise TypeError(f"{found_text(value)} has no length")
    return dims[0]


def shape(value: Any) -> list[int]:
    return list(_tensor(value).shape)


def dtype(value: Any) -> str:
    tensor = _tensor(value)
    return dtype_name(tensor.values.dtype if isinstance(tensor, SparseTensor) else tensor.dtype)


def absolute(value: Any) -> Any:
    return abs(_plain(value, None))


def least(value: Any) -> Any:
    return _extreme(min, [piece.min().item() for piece in _numbers(value)])


def greatest(value: Any) -> Any:
    return _extreme(max, [piece.max().item() for piece in _numbers(value)])


def mean(value: Any) -> float | None:
    with np.errstate(all="ignore"):
        sums = [(float(piece.sum(dtype=np.float64)), len(piece)) for piece in _numbers(value)]
    return sum(total for total, _ in sums) / sum(count for _, count in sums) if sums else None


def _extreme(pick: Callable[[list[Any]], Any], numbers: list[Any]) -> Any:
    """As in numpy, a NaN wins. Of no numbers it is None."""
    if any(number != number for number in numbers):
        return math.nan
    return pick(numbers) if numbers else None


def _numbers(value: Any) -> Iterator[Array]:
    """The real numbers of a tensor, a list or a number, in pieces that are not empty."""
    if type(value) in (list, tuple):
        yield from (piece for item in value for piece in _numbers(item))
        return
    value = unnamed(value) if isinstance(value, Named) and value.name in named.MARKS else value
    tensor = np.asarray(value) if isinstance(value, int | float | np.generic) else value
    if not is_tensor(tensor) or code_of(tensor.dtype) is None or "complex" in dtype_name(tensor.dtype):
        raise TypeError(f"{found_text(value)} is not made of real numbers")
    yield from chunks(tensor, order_for(tensor))


def _tensor(value: Any) -> Any:
    inner = unnamed(value)
    if not (is_tensor(inner) or isinstance(inner, np.generic | SparseTensor)):
        raise TypeError(f"{found_text(value)} is no tensor")
    return inner
