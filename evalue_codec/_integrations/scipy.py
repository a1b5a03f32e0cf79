"""Sparse tensors, to and from scipy.sparse."""

from typing import Any

import numpy as np

from .._format import sparse_layouts
from .._format.sparse import Parts
from .._helpers.extras import require


def members(matrix: Any) -> Parts:
    """The parts of a scipy array or matrix. A format that torch lacks (dia, dok, lil) becomes COO."""
    shape = tuple(map(int, matrix.shape))
    if matrix.format in ("csr", "csc", "bsr") and len(shape) == 2:
        stored = matrix.indptr[-1]  # scipy may keep unused room after the entries
        return Parts(matrix.format, shape, (matrix.indptr, matrix.indices[:stored]), matrix.data[:stored])
    matrix = matrix.tocoo()
    return sparse_layouts.coo(shape, np.stack(matrix.coords), matrix.data)


def build(parts: Parts) -> Any:
    """A scipy array: CSR, CSC or BSR where scipy has that layout for the shape, and COO otherwise."""
    sparse = require("scipy.sparse", "to_scipy")
    if parts.values.dtype.char not in "?bBhHiIlLqQfdFD" or not parts.shape:
        raise ValueError(f"scipy.sparse cannot hold {parts.values.dtype.name} of shape {parts.shape}")
    if parts.layout in ("csr", "csc", "bsr") and len(parts.shape) == 2:
        compressed, plain = parts.indices
        return getattr(sparse, f"{parts.layout}_array")((parts.values, plain, compressed), parts.shape)
    if parts.layout != "coo" or len(parts.indices[0]) != len(parts.shape):
        parts = sparse_layouts.with_sparse_dims(sparse_layouts.to_coo(parts), len(parts.shape))
    return sparse.coo_array((parts.values, tuple(parts.indices[0])), parts.shape)


def is_alias(result: object, attribute: str) -> bool:
    """Whether an attribute only repeats an item of a test's result. `correlation` is its `statistic`."""
    return attribute == "correlation" and type(result).__module__.startswith("scipy.stats.")
