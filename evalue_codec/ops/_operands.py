"""What the operators take."""

from typing import Any

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._values.arrays import as_array
from .._values.evalue import EValue


def operand(value: Any) -> Any:
    """A SparseTensor, an array, or a Python number, which stays one so that it does not widen the result."""
    if isinstance(value, EValue):
        value = value.value
    if isinstance(value, SparseTensor) or type(value) in (bool, int, float, complex):
        return value
    if str(getattr(value, "layout", "")).startswith("torch.sparse"):
        return SparseTensor.from_torch(value)
    if hasattr(value, "tocoo"):
        return SparseTensor.from_scipy(value)
    return as_array(np.array(value) if isinstance(value, list | tuple) else value)
