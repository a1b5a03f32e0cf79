"""Goes through the elements of a stored tensor for a condition, a piece at a time."""

import bisect
import decimal
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._format.dtypes import Array, code_of
from .._lazy.chunks import chunks, order_for
from .._paths.loaded import as_python
from .._paths.names import bare, name_of
from .._paths.tensors import TIMES, element_dtype, is_tensor
from .._values.tree import content
from .literals import read_like
from .times import on_scale


class Dims(tuple[int, ...]):
    """What `shape()` gives. It equals a list of the same sizes, as well as a tuple."""

    __slots__ = ()


def has_elements(stored: Any) -> bool:
    """Whether a value is a dense tensor of numbers, text or times."""
    return is_tensor(stored) or name_of(stored) in TIMES


def pieces(tensor: Any) -> Iterator[Array]:
    """Yield all elements in flat arrays that are not empty, in dtypes that numpy can compute with."""
    if is_tensor(tensor):
        return chunks(tensor, order_for(tensor))
    counts = bare(content(tensor))
    dtype = element_dtype(tensor)
    return (piece.astype(np.int64).view(dtype) for piece in chunks(counts, order_for(counts)))


def example_element(tensor: Any) -> Any:
    """Return a value of the kind that the elements are, without reading any."""
    dtype = element_dtype(tensor)
    if dtype.kind in "Mm":
        return np.zeros((), dtype)[()]
    if code_of(dtype) is not None:
        return 0
    return b"" if dtype.kind in "OS" else ""


def distinct_elements(tensor: Any, sought: Any = None) -> Iterator[Any]:
    """Yield the elements as Python values. Repeats, and what differs from `sought`, may be left out."""
    for piece in pieces(tensor):
        if piece.dtype.kind in "Mm":
            yield from _times_near(np.unique(piece[~np.isnat(piece)]), sought)
        elif code_of(piece.dtype) is None:
            yield from piece.tolist()
        else:
            yield from map(as_python, np.unique(piece if sought is None else _numbers_near(piece, sought)))


def _numbers_near(numbers: Array, sought: Any) -> Array:
    """numpy rounds as it compares, so it can only narrow the numbers down."""
    if not isinstance(sought, int | float | complex | decimal.Decimal):
        return numbers[:1]  # which is enough for a refusal
    try:
        rounded = complex(sought)
    except (OverflowError, ValueError):  # an integer beyond any float, or a signaling NaN
        return numbers[:0]
    with np.errstate(all="ignore"):
        near: Array = numbers[numbers.astype(np.complex128) == rounded]
    return near


def _times_near(ordered: Array, sought: Any) -> Array:
    if sought is None or not len(ordered):
        return ordered
    place = on_scale(read_like(sought, ordered[0]))
    at = bisect.bisect_left(ordered, place[1], key=lambda time: (on_scale(time) or place)[1]) if place else 0
    return ordered[at : at + 1]
