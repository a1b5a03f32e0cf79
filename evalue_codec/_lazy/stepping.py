"""Following a path through a value as it is stored, whose tensors may still be in their file."""

from typing import Any

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._format.errors import PathError
from .._format.named import DATETIME64, TIMEDELTA64, Named
from .._format.paths import Steps, format_path, parse_path
from .._format.text import brief
from .._values.tree import attributes, content, sparse_fields, unnamed
from .in_pieces import LARGE, part_of
from .references import TensorRef

_KEYS_SHOWN = 8


def select(value: Any, path: str) -> tuple[Steps, Any]:
    """The steps of a path, and what lies there. A path may go on into a tensor, with ints."""
    steps = parse_path(path)
    for depth in range(len(steps)):
        value = step_into(value, steps[: depth + 1])
    return steps, value


def step_into(value: Any, steps: Steps) -> Any:
    """Take the last of `steps`. The others have led to `value`, and are for the error."""
    if isinstance(value, Named):
        is_of_times = value.name in (DATETIME64, TIMEDELTA64)
        return _times_at(value, steps) if is_of_times else step_into(content(value), steps)
    if isinstance(value, SparseTensor):
        return _entry(sparse_fields(value), steps)
    if isinstance(value, dict):
        return _entry(value, steps)
    if isinstance(value, list | tuple):
        return _item(value, steps)
    if isinstance(value, np.ndarray | TensorRef):
        return _elements(value, steps)
    raise no_such_step(steps, f"it is {brief(unnamed(value))}")


def no_such_step(steps: Steps, instead: str) -> PathError:
    place = format_path(steps[:-1]) if steps[:-1] else "the record"
    return PathError(f"no {format_path(steps[-1:])} in {place}: {instead}")


def keys_text(entries: dict[Any, Any]) -> str:
    shown = ", ".join(format_path([key]) for key in list(entries)[:_KEYS_SHOWN])
    return f"it has {shown or 'no keys'}" + (", …" if len(entries) > _KEYS_SHOWN else "")


def _entry(entries: dict[Any, Any], steps: Steps) -> Any:
    key = steps[-1]
    if "nan" in repr(key):  # which equals nothing, not even itself
        key = next((other for other in entries if repr(other) == repr(key)), key)
    if key not in entries:
        raise no_such_step(steps, keys_text(entries))
    return entries[key]


def _item(items: list[Any] | tuple[Any, ...], steps: Steps) -> Any:
    if not _is_within(steps[-1], len(items)):
        raise no_such_step(steps, f"its length is {len(items)}")
    return items[steps[-1]]


def _elements(tensor: Any, steps: Steps) -> Any:
    index = steps[-1] if isinstance(steps[-1], tuple) else steps[-1:]
    if len(index) > tensor.ndim or not all(map(_is_within, index, tensor.shape)):
        raise no_such_step(steps, f"its shape is {list(tensor.shape)}")
    if isinstance(tensor, TensorRef) and tensor.nbytes >= LARGE:
        return part_of(tensor, index)
    part = np.asarray(tensor)[index]
    return part.copy("K") if isinstance(part, np.ndarray) else part


def _times_at(times: Named, steps: Steps) -> Named:
    """Dates and durations keep their unit, so that they do not turn into their counts."""
    counts = step_into(content(times), steps)
    is_scalar = isinstance(counts, np.generic)
    stored = np.asarray(counts) if is_scalar else counts
    return Named(times.name, (stored, attributes(times) | {"scalar": is_scalar}))


def _is_within(index: Any, length: int) -> bool:
    return type(index) is int and -length <= index < length
