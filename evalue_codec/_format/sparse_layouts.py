"""Conversions between layouts, all by way of coordinates. None allocates the dense shape."""

import math

import numpy as np

from .dtypes import Array
from .layout import Shape
from .sparse import BLOCKED, BY_COLUMN, Parts


def coo(shape: Shape, indices: Array, values: Array) -> Parts:
    return Parts("coo", shape, (indices,), values)


def to_coo(parts: Parts) -> Parts:
    if parts.layout == "coo":
        return coo(parts.shape, parts.indices[0].astype(np.int64, copy=False), parts.values)
    indices, values = _stored_entries(parts)
    if parts.layout in BY_COLUMN:
        indices[-2:] = indices[[-1, -2]]
    if parts.layout in BLOCKED:
        indices[-2:] *= np.array(parts.block)[:, None]
        spread = _spread(indices, values, parts.block)
        indices = spread[0][:-2]
        values = spread[1]
        indices[-2:] += spread[0][-2:]
    return coo(parts.shape, indices, values)


def with_sparse_dims(parts: Parts, count: int) -> Parts:
    """A COO tensor whose first `count` dims, at least, are sparse."""
    (indices,) = parts.indices
    if len(indices) >= count:
        return parts
    return coo(parts.shape, *_spread(indices, parts.values, parts.shape[len(indices) : count]))


def coalesce(parts: Parts) -> Parts:
    """The same tensor in the same layout, with its entries sorted and duplicates summed."""
    if parts.layout == "coo":
        return coo(parts.shape, *sum_duplicates(parts.indices[0], parts.values))
    return _compress(parts, *sum_duplicates(*_stored_entries(parts)))


def from_coo(parts: Parts, layout: str, block: Shape = (1, 1)) -> Parts:
    """Convert a COO tensor whose last two sparse dims become the rows and columns."""
    (indices,) = parts.indices
    values = parts.values
    if len(indices) < 2:
        raise ValueError(f"{layout} needs at least two sparse dims")
    matrix = parts.shape[len(indices) - 2 : len(indices)]
    if len(block) != 2 or any(size < 1 or dim % size for dim, size in zip(matrix, block, strict=True)):
        raise ValueError(f"blocks of shape {block} do not tile {matrix}")
    indices, values = sum_duplicates(indices, values)
    indices[-2:], within = np.divmod(indices[-2:], np.array(block)[:, None])
    if layout in BY_COLUMN:
        indices[-2:] = indices[[-1, -2]]
    indices, slots = np.unique(indices, axis=1, return_inverse=True)
    blocks = np.zeros((indices.shape[1], *block, *values.shape[1:]), values.dtype)
    blocks[slots.reshape(-1), within[0], within[1]] = values
    blocks = blocks if layout in BLOCKED else blocks[:, 0, 0]
    batch = parts.shape[: len(indices) - 2]
    stand_in = np.empty((*batch, 0), np.int64), np.empty((*batch, 0, *blocks.shape[1:]), values.dtype)
    return _compress(Parts(layout, parts.shape, (stand_in[0],), stand_in[1]), indices, blocks)


def sum_duplicates(indices: Array, values: Array) -> tuple[Array, Array]:
    """Entries in lexicographic order, each position once."""
    if not len(values):
        return indices.astype(np.int64), values
    order = np.lexsort(indices[::-1]) if len(indices) else np.arange(len(values))
    indices = indices[:, order].astype(np.int64, copy=False)
    values = values[order]
    starts = np.flatnonzero(np.r_[True, (indices[:, 1:] != indices[:, :-1]).any(axis=0)])
    if len(starts) == len(values):
        return indices, values
    return indices[:, starts], np.add.reduceat(values, starts, axis=0, dtype=values.dtype.type)


def coordinates_ascend(indices: Array) -> bool:
    """Whether COO entries are in lexicographic order, each position once."""
    if not len(indices):
        return bool(indices.shape[1] < 2)
    ascends = np.zeros(max(indices.shape[1] - 1, 0), bool)
    for row in indices[::-1]:
        ascends = (row[1:] > row[:-1]) | ((row[1:] == row[:-1]) & ascends)
    return bool(ascends.all())


def lines_ascend(compressed: Array, plain: Array) -> bool:
    """Whether each row of a compressed layout is sorted, each position once."""
    return not plain.size or coordinates_ascend(np.stack([_lines(compressed), plain.reshape(-1)]))


def _lines(compressed: Array) -> Array:
    """The row (or column) of each stored entry, counted through all the batches."""
    counts: Array = np.diff(compressed.astype(np.int64)).reshape(-1)
    return np.repeat(np.arange(len(counts)), counts)


def _stored_entries(parts: Parts) -> tuple[Array, Array]:
    """Coordinates (batch..., compressed axis, other axis) and values of each stored element or block."""
    (compressed, plain) = parts.indices
    batch = parts.batch_shape
    values = parts.values.reshape(plain.size, *parts.values.shape[len(batch) + 1 :])
    if not plain.size:
        return np.empty((len(batch) + 2, 0), np.int64), values
    lines = np.unravel_index(_lines(compressed), (*batch, parts.grid[0]))
    return np.stack([*lines, plain.reshape(-1)], dtype=np.int64), values


def _compress(like: Parts, indices: Array, values: Array) -> Parts:
    """The inverse of `_stored_entries`, for sorted entries, in the layout and shape of `like`."""
    batch = like.batch_shape
    lines = like.grid[0]
    flat = np.ravel_multi_index(tuple(indices[:-1]), (*batch, lines)) if len(values) else indices[0]
    counts = np.bincount(flat, minlength=math.prod(batch) * lines).reshape(*batch, lines)
    compressed = np.concatenate([np.zeros((*batch, 1), np.int64), counts.cumsum(axis=-1)], axis=-1)
    nnz = len(values) // (math.prod(batch) or 1)
    if (compressed[..., -1] != nnz).any():
        raise ValueError(f"{like.layout} needs the same number of distinct entries in every batch")
    plain = np.ascontiguousarray(indices[-1]).reshape(*batch, nnz)
    return Parts(like.layout, like.shape, (compressed, plain), values.reshape(*batch, nnz, *values.shape[1:]))


def _spread(indices: Array, values: Array, dims: Shape) -> tuple[Array, Array]:
    """Turn the leading `dims` of each entry's values into coordinates of their own."""
    count = len(values) * math.prod(dims)
    inner = np.indices((len(values), *dims)).reshape(len(dims) + 1, count) if count else None
    values = values.reshape(count, *values.shape[1 + len(dims) :])
    if inner is None:
        return np.empty((len(indices) + len(dims), 0), np.int64), values
    return np.concatenate([indices[:, inner[0]], inner[1:]], dtype=np.int64), values
