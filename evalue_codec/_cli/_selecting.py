"""The part of a value that a path names."""

from typing import Any

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._convert import UserError
from .._files.lazy import TensorRef
from .._format.paths import Steps, format_path, parse_path
from .._format.text import brief
from .._values.tree import sparse_fields, unnamed


def select(value: Any, path: str) -> tuple[Steps, Any]:
    """A path may go on into a tensor, with ints. A top-level key may also be given as it is."""
    try:
        steps, part = parse_path(path), value
        for depth in range(len(steps)):
            part = _step(part, steps[: depth + 1])
    except ValueError:
        if isinstance(unnamed(value), dict) and path in unnamed(value):
            return (path,), unnamed(value)[path]
        raise
    return steps, part


def _step(value: Any, steps: Steps) -> Any:
    value, step = unnamed(value), steps[-1]
    value = sparse_fields(value) if isinstance(value, SparseTensor) else value
    if isinstance(value, dict):
        key = next((key for key in value if repr(key) == repr(step)), step) if "nan" in repr(step) else step
        if key in value:
            return value[key]
        has = "it has " + (", ".join(format_path([key]) for key in list(value)[:8]) or "no keys")
        has += ", …" if len(value) > 8 else ""
    elif isinstance(value, list | tuple):
        if type(step) is int and -len(value) <= step < len(value):
            return value[step]
        has = f"its length is {len(value)}"
    elif isinstance(value, np.ndarray | TensorRef):
        index = step if isinstance(step, tuple) else (step,)
        in_range = (type(at) is int and -dim <= at < dim for at, dim in zip(index, value.shape, strict=False))
        if len(index) <= value.ndim and all(in_range):
            return np.asarray(value)[index]  # read whole, so that its checksum is verified
        has = f"its shape is {list(value.shape)}"
    else:
        has = f"it is {brief(value)}"
    raise UserError(
        f"no {format_path(steps[-1:])} in {format_path(steps[:-1]) if steps[:-1] else 'the record'}: {has}"
    )
