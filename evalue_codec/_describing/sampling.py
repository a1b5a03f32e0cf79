"""A few elements that stand for a large tensor."""

import math
from typing import Any

import numpy as np

from .._format.dtypes import FLOAT4_PAIR, Array, code_of
from .._lazy.chunks import chunks, order_for
from .._lazy.references import TensorRef
from .._values.arrays import widened
from .nodes import LONGEST_ROW

# As numpy prints arrays.
_EDGE = 3
_MOST_PRINTED = 1000
_LONGEST_SIDE = 256
_LONGEST_VECTOR = 4096


def elements_at(tensor: Any, places: list[Array]) -> Array:
    """`tensor[np.ix_(*places)]`, in a dtype to compute with. One in a file is read a piece at a time."""
    if not isinstance(tensor, TensorRef) or not tensor.ndim or code_of(tensor.dtype) == FLOAT4_PAIR:
        return widened(np.asarray(np.asarray(tensor)[np.ix_(*places)]))
    order = order_for(tensor)
    axes = order or range(tensor.ndim)
    wanted = np.ravel_multi_index(
        np.ix_(*(places[axis] for axis in axes)), [tensor.shape[axis] for axis in axes]
    )
    flat = wanted.reshape(-1)
    found = []
    start = 0
    for chunk in chunks(tensor, order):
        first, last = flat.searchsorted([start, start + len(chunk)])
        found.append(chunk[flat[first:last] - start])
        start += len(chunk)
    return np.concatenate(found).reshape(wanted.shape).transpose(np.argsort(axes))


def edges_as_text(tensor: Any) -> str:
    """Print a tensor as numpy does: unless it is small or a row, only the ends of each dim."""
    if math.prod(tensor.shape) <= (LONGEST_ROW if tensor.ndim == 1 else _MOST_PRINTED):
        return np.array2string(widened(np.asarray(tensor)), separator=", ", threshold=LONGEST_ROW)
    # One more from the middle, which numpy then shows as "...".
    places = [
        np.arange(dim) if dim <= 2 * _EDGE else np.r_[: _EDGE + 1, dim - _EDGE : dim] for dim in tensor.shape
    ]
    return np.array2string(elements_at(tensor, places), separator=", ", threshold=0, edgeitems=_EDGE)


def strides_for(shape: tuple[int, ...], most: int) -> list[int]:
    """Choose a step for each axis that leaves at most `most` elements. The longest is thinned first."""
    is_vector = math.prod(shape) in shape
    counts = [min(dim, min(most, _LONGEST_VECTOR) if is_vector else _LONGEST_SIDE) for dim in shape]
    while math.prod(counts) > most:
        counts[counts.index(max(counts))] -= 1
    return [math.ceil(dim / count) for dim, count in zip(shape, counts, strict=True)]
