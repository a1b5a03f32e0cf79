"""Advanced indexing, by the rules of ATen's `index`."""

from typing import Any

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._format import sparse_layouts
from .._format.dtypes import Array
from .._format.layout import Shape
from .._format.sparse import Parts
from .._helpers.public import public
from .._values.coordinates import coordinates, finish, linear, matches
from ._operands import operand

Selector = slice | Array
"""For one axis: a slice, or positions that are in range, not negative, and broadcast with the others'."""


@public
def index(a: Any, *indices: Any) -> Any:
    """Return a copy of `a[indices]`, as ATen's `index` does. It is sparse if `a` is.

    Args:
        a: A dense or sparse tensor.
        indices: Each is an int32 or int64 tensor, a bool or uint8 mask, a list, an int, a slice or `...`.
            None leaves its dim alone. The dims of the index tensors, broadcast together, take their place if
            they are adjacent, and go to the front otherwise.

    Raises:
        IndexError: An index is out of range, or does not fit the tensor.

    >>> ev.ops.index(np.arange(6).reshape(2, 3), None, [2, 0]).tolist()
    [[2, 0], [5, 3]]
    """
    a = operand(a)
    a = a if isinstance(a, SparseTensor) else np.asarray(a)
    selectors, new_axes = _selectors(list(map(_as_index, indices)), a.shape)
    if isinstance(a, SparseTensor):
        return finish(_index_sparse(_with_axes(coordinates(a), len(selectors), new_axes), selectors))
    return np.array(np.expand_dims(a, new_axes)[(*selectors, ...)])


def _as_index(given: Any) -> Any:
    if given is None or given is ... or isinstance(given, slice):
        return slice(None) if given is None else given
    converted = operand(given)
    array = converted.to_dense() if isinstance(converted, SparseTensor) else np.asarray(converted)
    if not array.size and isinstance(given, list | tuple):
        return array.astype(np.int64)
    if array.dtype.name not in ("int64", "int32", "bool", "uint8"):
        raise IndexError(f"indices must be int64, int32, bool or uint8, not {array.dtype}")
    return array.astype(bool if array.itemsize == 1 else np.int64)


def _selectors(indices: list[Any], shape: Shape) -> tuple[list[Selector], tuple[int, ...]]:
    """A selector for each leading axis, and where masks of rank 0 insert an axis of size 1."""
    sizes = list(shape)
    new_axes = []
    selectors: list[Selector] = []
    for given in _without_ellipsis(indices, len(shape)):
        axis = len(selectors)
        if not _is_mask(given):
            selectors.append(given)
            continue
        if given.ndim == 0:
            new_axes.append(axis)
            sizes.insert(axis, 1)
            given = given.reshape(1)
        if given.shape != (covered := tuple(sizes[axis : axis + given.ndim])):
            raise IndexError(f"a mask of shape {given.shape} does not match dims {covered}")
        selectors.extend(given.nonzero())
    return _broadcast_in_range(selectors, sizes), tuple(new_axes)


def _is_mask(given: Any) -> bool:
    return isinstance(given, np.ndarray) and given.dtype == bool


def _without_ellipsis(indices: list[Any], rank: int) -> list[Any]:
    spare = rank - sum(given.ndim if _is_mask(given) else given is not ... for given in indices)
    if spare < 0 or sum(given is ... for given in indices) > 1:
        raise IndexError(f"too many indices for a tensor of rank {rank}")
    return [part for given in indices for part in ([slice(None)] * spare if given is ... else [given])]


def _broadcast_in_range(selectors: list[Any], sizes: list[int]) -> list[Selector]:
    axes = [axis for axis, selector in enumerate(selectors) if not isinstance(selector, slice)]
    try:
        arrays = np.broadcast_arrays(*(selectors[axis] for axis in axes))
    except ValueError:
        shapes = ", ".join(str(selectors[axis].shape) for axis in axes)
        raise IndexError(f"index tensors of shapes {shapes} do not broadcast") from None
    for axis, positions in zip(axes, arrays, strict=True):
        outside = positions[(positions < -sizes[axis]) | (positions >= sizes[axis])]
        if outside.size:
            raise IndexError(f"index {outside[0]} is out of bounds for dim {axis} with size {sizes[axis]}")
        selectors[axis] = np.where(positions < 0, positions + sizes[axis], positions)
    return selectors


def _with_axes(parts: Parts, selected: int, new_axes: tuple[int, ...]) -> Parts:
    """Make every selected axis a sparse one, the new axes included."""
    _, shape, (indices,), values = sparse_layouts.with_sparse_dims(parts, selected - len(new_axes))
    for axis in new_axes:
        shape = (*shape[:axis], 1, *shape[axis:])
        indices = np.insert(indices, axis, 0, axis=0)
    return sparse_layouts.coo(shape, indices, values)


def _index_sparse(parts: Parts, selectors: list[Selector]) -> Parts:
    for axis, selector in enumerate(selectors):
        if isinstance(selector, slice):
            parts = _slice_sparse(parts, axis, selector)
    picks = {axis: picked for axis, picked in enumerate(selectors) if not isinstance(picked, slice)}
    if not picks:
        return parts
    _, shape, (indices,), values = parts
    axes = list(picks)
    picked_shape = next(iter(picks.values())).shape
    sizes = [shape[axis] for axis in axes]
    wanted = linear([picked.reshape(-1) for picked in picks.values()], sizes, picks[axes[0]].size)
    entries, places = matches(linear(indices[axes], sizes, len(values)), wanted)
    placed = np.array(np.unravel_index(places, picked_shape) if picked_shape else (), np.int64)
    at = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    kept = np.delete(indices, axes, axis=0)[:, entries]
    kept_shape = [d for i, d in enumerate(shape) if i not in picks]
    indices = np.concatenate([kept[:at], placed.reshape(len(picked_shape), len(entries)), kept[at:]])
    return sparse_layouts.coo((*kept_shape[:at], *picked_shape, *kept_shape[at:]), indices, values[entries])


def _slice_sparse(parts: Parts, axis: int, selector: slice) -> Parts:
    _, shape, (indices,), values = parts
    picked = range(shape[axis])[selector]
    position, rest = np.divmod(indices[axis] - picked.start, picked.step)
    keep = (rest == 0) & (position >= 0) & (position < len(picked))
    indices = indices[:, keep]
    indices[axis] = position[keep]
    return sparse_layouts.coo((*shape[:axis], len(picked), *shape[axis + 1 :]), indices, values[keep])
