"""A tensor, filled in element by element."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._engine import ElementSetter
from .._format.dtypes import FLOAT4_PAIR, Array, numpy_dtype
from .._format.layout import Shape
from .._helpers.public import public
from .arrays import dtype_code, range_of
from .tensor import as_shape, tensor


@public
class TensorBuilder(ElementSetter):
    """Builds a tensor element by element, starting from zeros.

    `builder[i, j] = x` sets an element or a slice. As in `tensor`, a value that the dtype cannot hold is a
    `ValueError`.

    Args:
        shape: The size of each dim.
        dtype: A name such as "bfloat16", or a numpy or torch dtype.

    >>> builder = ev.TensorBuilder((2, 2), "int8")
    >>> builder[0, 1] = 7
    >>> builder.build().tolist()
    [[0, 7], [0, 0]]
    """

    def __init__(self, shape: int | Sequence[int], dtype: Any = "float32") -> None:
        code = dtype_code(dtype)
        self._shape = as_shape(shape)
        self._dtype = numpy_dtype(code)
        self._array = np.zeros(self._shape, self._dtype)
        self._low, self._high, self._whole, _ = range_of(code)
        if code == FLOAT4_PAIR:
            self._high = self._low - 1  # not a plain number, so every value takes the checked path

    @property
    def shape(self) -> Shape:
        """The shape of the tensor that is being built."""
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """Its numpy dtype."""
        return self._dtype

    def __getitem__(self, index: Any) -> Any:
        """A copy, so that nothing can reach the array once it is built."""
        return self._unbuilt()[index].copy()

    def fill(self, data: Any) -> Self:
        """Set every element: from flat data in C order, or to one number."""
        values = tensor(data, dtype=self._dtype)
        self._unbuilt()[...] = tensor(values, self._shape) if values.ndim else values
        return self

    def build(self) -> Array:
        """Hand the array over, with no copy. The builder cannot be used afterwards."""
        array = self._unbuilt()
        self._array = None
        return array

    def _assign(self, index: Any, value: Any) -> None:
        values = tensor(value, dtype=self._dtype)
        self._unbuilt()[index] = values

    def _unbuilt(self) -> Array:
        array: Array | None = self._array
        if array is None:
            raise RuntimeError("this builder has handed its tensor over; make a new TensorBuilder")
        return array
