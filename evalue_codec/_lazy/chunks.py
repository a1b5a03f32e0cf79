"""Goes through the elements of a tensor, in memory or in a file, a part at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._format.dtypes import Array
from .._format.layout import Shape
from .._values.arrays import widened
from .in_pieces import converted
from .references import TensorRef, pieces_of, spec_of

_CHUNK = 1 << 18  # elements; bounds the memory that widening takes


def order_for(*tensors: Any) -> Shape | None:
    """The dim order in which to go through some tensors together: that of the first which is in a file."""
    return next((spec_of(tensor).order for tensor in tensors if isinstance(tensor, TensorRef)), None)


def chunks(tensor: Any, order: Shape | None = None) -> Iterator[Array]:
    """The elements in a dim order, a part at a time, in dtypes that numpy can compute with."""
    if isinstance(tensor, TensorRef):
        pieces = pieces_of(converted(tensor, order), _CHUNK * tensor.dtype.itemsize)
        yield from (widened(piece.view(tensor.dtype)).reshape(-1) for piece in pieces)
        return
    array = tensor.transpose(order) if order else tensor
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    for start in range(0, array.size, _CHUNK):
        yield widened(flat[start : start + _CHUNK]).reshape(-1)


def index_of(position: int, shape: Shape, order: Shape | None) -> tuple[int, ...]:
    """The index of the element that `chunks` gives at that position."""
    axes = order or range(len(shape))
    places = np.unravel_index(position, [shape[axis] or 1 for axis in axes]) if shape else ()
    return tuple(int(places[place]) for place in np.argsort(axes))
