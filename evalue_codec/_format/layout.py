"""How a dense tensor lies in memory: dtype, shape and dim order."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .dtypes import DTYPES, Array, carrier_code, numpy_dtype
from .limits import MAX_RANK

Shape = tuple[int, ...]


class TensorSpec(NamedTuple):
    code: int
    shape: Shape
    order: Shape | None = None  # the axes from outermost to innermost; None is C order

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * DTYPES[self.code].size

    @property
    def strides(self) -> Shape:
        strides = [0] * len(self.shape)
        step = DTYPES[self.code].size
        for axis in reversed(self.order or range(len(self.shape))):
            strides[axis] = step
            step *= self.shape[axis] or 1
        return tuple(strides)

    def carrier(self) -> "TensorSpec":
        return TensorSpec(carrier_code(self.code), self.shape, self.order)

    def over(self, buffer: Any) -> Array:
        """The tensor whose stored bytes are `buffer`, without a copy."""
        strides = self.strides if self.order and self.nbytes else None
        # `frombuffer` holds on to the export, so that the buffer cannot be resized under the array.
        return np.ndarray(self.shape, numpy_dtype(self.code), np.frombuffer(buffer, np.uint8), 0, strides)

    def __str__(self) -> str:
        return tensor_text(DTYPES[self.code].name, self.shape)


class BytesSpec(NamedTuple):
    """What a reference says of Bytes that lie in a blob."""

    nbytes: int

    def __str__(self) -> str:
        return f"bytes({self.nbytes})"


BlobSpec = TensorSpec | BytesSpec


def tensor_text(dtype_name: str, shape: Sequence[int]) -> str:
    return f"{dtype_name}[{','.join(map(str, shape))}]"


def is_valid_shape(shape: Sequence[Any], element_size: int) -> bool:
    return (
        len(shape) <= MAX_RANK
        and all(type(dim) is int and dim >= 0 for dim in shape)
        and math.prod(dim or 1 for dim in shape) * element_size < 1 << 63
    )


def dim_order(shape: Shape, strides: Shape, element_size: int) -> Shape | None:
    """The smallest permutation that describes dense memory; None for C order, and for any other view."""
    long_axes = sorted((axis for axis, dim in enumerate(shape) if dim != 1), key=lambda axis: -strides[axis])
    step = element_size
    for axis in reversed(long_axes):
        if strides[axis] != step or shape[axis] == 0:
            return None
        step *= shape[axis]
    if long_axes == sorted(long_axes):
        return None
    # An axis of size 1 may stand anywhere, so each goes before the first larger axis.
    order = long_axes
    for unit_axis in (axis for axis, dim in enumerate(shape) if dim == 1):
        order.insert(next((at for at, axis in enumerate(order) if axis > unit_axis), len(order)), unit_axis)
    return tuple(order)


def order_of(array: Array) -> Shape | None:
    return None if array.flags.c_contiguous else dim_order(array.shape, array.strides, array.itemsize)


def layout_name(order: Shape | None) -> str:
    if order is None:
        return "C"
    if len(order) > 3 and order == (0, *range(2, len(order)), 1):
        return "channels-last"
    return f"order({','.join(map(str, order))})"
