"""Indexes the stored forms of tensors: dense ones, and numpy's arrays of text, times and structures."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._format import named
from .._format.layout import Shape
from .._format.named import Named
from .._format.paths import EACH, Steps
from .._format.reading import is_list_of
from .._lazy.in_pieces import LARGE, part_of, sliceable
from .._lazy.references import TensorRef, spec_of
from .._lazy.slicing import index_within, picks_for
from .._values.tree import attributes, content, replace_all
from .names import is_marked_text, is_transparent, name_of

TIMES = frozenset({named.DATETIME64, named.TIMEDELTA64})
_BLOCK = 4 << 20  # bytes of rows that are read at a time
_MOST_IN_A_BLOCK = 1 << 16  # rows

Index = tuple[Any, ...]
"""Ints, slices and `...`, as numpy takes them."""


def is_tensor(value: Any) -> bool:
    """Whether a value is a dense array, in memory or in its file."""
    return isinstance(value, np.ndarray | TensorRef)


def shape_of(value: Any) -> Shape | None:
    """Return the shape of a value that `indexed` takes, or None for any other value."""
    if is_tensor(value) or isinstance(value, np.generic):
        return tuple(value.shape)
    if name_of(value) == named.STRUCTURED:
        shape = attributes(value).get("shape")
        return tuple(shape or ()) if is_list_of(shape, int) and type(content(value)) is dict else None
    if name_of(value) in TIMES or (is_transparent(value) and not is_marked_text(value)):
        return shape_of(content(value))
    return None


def element_dtype(tensor: Any) -> np.dtype[Any]:
    """Return the dtype that a dense tensor, or an array of times, has when it is loaded."""
    if is_tensor(tensor):
        dtype: np.dtype[Any] = tensor.dtype
        return dtype
    kind = "M8" if tensor.name == named.DATETIME64 else "m8"
    unit = attributes(tensor).get("unit")
    return np.dtype(f"{kind}[{unit}]" if unit else kind)


def indexed(tensor: Any, index: Index) -> Any:
    """Return `tensor[index]` in stored form. Raise an `IndexError` if the index does not fit the shape."""
    if not isinstance(tensor, Named):
        return _elements(tensor, index)
    if tensor.name == named.STRUCTURED:
        return _structures(tensor, index)
    part = indexed(content(tensor), index)
    if tensor.name in TIMES:  # which keep their unit, so that they do not turn into their counts
        is_scalar = isinstance(part, np.generic)
        counts = np.asarray(part) if is_scalar else part
        return Named(tensor.name, (counts, attributes(tensor) | {"scalar": is_scalar}))
    return _marked_like(tensor, part) if tensor.name == named.TENSOR else part


def columns_of(structured: Named) -> dict[str, Any]:
    """Return the fields of a structured array. Those of a structured scalar are scalars."""
    columns: dict[str, Any] = content(structured)
    if not attributes(structured).get("scalar"):
        return columns
    return {name: indexed(one, ()) if shape_of(one) == () else one for name, one in columns.items()}


def rows_of(tensor: Any) -> Iterator[Any]:
    """Yield the rows of a tensor. One that is in a file is read a block of rows at a time."""
    tensor = replace_all(TensorRef, _ready_for_rows, tensor)
    count = (shape_of(tensor) or (0,))[0]
    size = max(1, min(_MOST_IN_A_BLOCK, _BLOCK * count // max(1, bytes_in(tensor))))
    for start in range(0, count, size):
        block = indexed(tensor, (slice(start, start + size),))
        if isinstance(block, np.ndarray):
            yield from block
        else:
            yield from (indexed(block, (row,)) for row in range(min(size, count - start)))


def bytes_in(value: Any) -> int:
    """Return the size of a tensor's elements, or 0 for any other value."""
    if is_tensor(value):
        return int(value.nbytes)
    if name_of(value) == named.STRUCTURED and shape_of(value) is not None:
        return sum(map(bytes_in, content(value).values()))
    return bytes_in(content(value)) if isinstance(value, Named) else 0


def across_rows(steps: Steps) -> Steps:
    """Turn steps into a tensor into indices without `[*]`. Each `[*]` is an axis that later steps skip."""
    skipped: tuple[slice, ...] = ()
    indices: list[Any] = []
    for step in steps:
        if step is EACH:
            skipped += (slice(None),)
            indices.append(skipped)
        elif isinstance(step, str):  # a field of a structured array
            indices.append(step)
        else:
            indices.append(skipped + (step if isinstance(step, tuple) else (step,)))
    return tuple(indices)


def _elements(tensor: Any, index: Index) -> Any:
    if not (is_tensor(tensor) or isinstance(tensor, np.generic)):
        raise IndexError("it is not a tensor")
    picks = picks_for(index, tensor.shape)
    if isinstance(tensor, TensorRef) and tensor.nbytes >= LARGE:
        part = part_of(tensor, picks)
        return np.asarray(part) if isinstance(part, np.generic) and ... in index else part
    part = np.asarray(tensor)[index]
    return part.copy("K") if isinstance(part, np.ndarray) else part


def _structures(array: Named, index: Index) -> Named:
    """Index every column of a structured array alike."""
    picks = picks_for(index, shape_of(array) or ())
    spelled_out = (*index_within(picks, ()), ...)
    columns = {name: indexed(column, spelled_out) for name, column in content(array).items()}
    shape = [len(pick) for pick in picks if isinstance(pick, range)]
    facts = {"shape": shape, "scalar": not shape and ... not in index}
    return Named(array.name, (columns, attributes(array) | facts))


def _marked_like(mark: Named, part: Any) -> Any:
    """Keep a part in the framework of its tensor."""
    facts = attributes(mark)
    kind = {"torch.nn.Parameter": "torch.Tensor"}.get(facts.get("type", ""), facts.get("type"))
    if is_tensor(part):
        kind = "numpy.ndarray" if kind == "numpy.generic" else kind
    elif isinstance(part, str | bytes) and not str(facts.get("dtype"))[1:].startswith(("U", "S")):
        return part  # numpy gives Python's own for all but text of a fixed width
    else:
        part = np.array(part, content(mark).dtype)
        kind = "numpy.generic" if kind == "numpy.ndarray" else kind
    return Named(named.TENSOR, (part, facts | {"type": kind}))


def _ready_for_rows(tensor: TensorRef) -> Any:
    """Read a small tensor once, and make a large one quick to slice."""
    if tensor.nbytes < LARGE or not math.prod(tensor.shape):
        return np.asarray(tensor)
    return sliceable(tensor, across=spec_of(tensor).order is not None)
