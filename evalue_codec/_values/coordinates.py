"""Sparse tensors as lists of coordinates: broadcasting them, and matching two lists."""

from collections.abc import Sequence

import numpy as np

from .._codec.sparse_tensor import SparseTensor, checked_parts, from_parts, parts_of
from .._format import sparse_layouts
from .._format.dtypes import Array
from .._format.layout import Shape
from .._format.sparse import Parts


def coordinates(tensor: SparseTensor, rank: int = 0) -> Parts:
    """Coalesced COO, with sparse dims of size 1 in front until it has `rank` dims."""
    _, shape, (indices,), values = sparse_layouts.coalesce(sparse_layouts.to_coo(checked_parts(tensor)))
    missing = max(0, rank - len(shape))
    return sparse_layouts.coo((1,) * missing + shape, np.pad(indices, ((missing, 0), (0, 0))), values)


def aligned(a: SparseTensor, b: SparseTensor) -> tuple[Parts, Parts]:
    """Give both operands as coordinates of one rank, with the same dims sparse."""
    first = coordinates(a, b.ndim)
    second = coordinates(b, a.ndim)
    sparse_dims = max(len(first.indices[0]), len(second.indices[0]))
    return sparse_layouts.with_sparse_dims(first, sparse_dims), sparse_layouts.with_sparse_dims(
        second, sparse_dims
    )


def broadcast(parts: Parts, shape: Shape) -> Parts:
    """Repeat each entry along the sparse dims that grow. The values may be a read-only view."""
    (indices,) = parts.indices
    values = parts.values
    for axis, size in enumerate(shape[: len(indices)]):
        if size != parts.shape[axis] and len(values):
            indices = indices.repeat(size, axis=1)
            values = values.repeat(size, axis=0)
            indices[axis] = np.arange(len(values)) % (size or 1)
    return sparse_layouts.coo(shape, indices, np.broadcast_to(values, (len(values), *shape[len(indices) :])))


def linear(rows: Sequence[Array] | Array, sizes: Sequence[int], count: int) -> Array:
    """One number for each of `count` positions, which `rows` gives axis by axis."""
    keys = np.zeros(count, np.int64)
    for row, size in zip(rows, sizes, strict=True):
        keys = keys * size + row
    return keys


def matches(left: Array, right: Array) -> tuple[Array, Array]:
    """Every pair of places at which the two arrays hold the same key."""
    order = np.argsort(right, kind="stable")
    starts, ends = (np.searchsorted(right[order], left, side) for side in ("left", "right"))
    counts = ends - starts
    in_left = np.repeat(np.arange(len(left)), counts)
    within = np.arange(len(in_left)) - (counts.cumsum() - counts)[in_left]
    return in_left, order[starts[in_left] + within]


def finish(parts: Parts, like: SparseTensor | None = None) -> SparseTensor:
    """A coalesced result: in the layout of `like` if that is compressed and the result is one matrix."""
    if like is None or like.layout == "coo" or len(parts.indices[0]) != 2:
        return from_parts(sparse_layouts.coalesce(parts))
    return from_parts(sparse_layouts.from_coo(parts, like.layout, parts_of(like).block))
