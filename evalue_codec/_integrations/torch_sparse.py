"""Sparse tensors, to and from torch."""

from typing import Any

import numpy as np
import torch

from .._format import sparse_layouts
from .._format.dtypes import Array
from .._format.sparse import BY_COLUMN, LAYOUTS, Parts, Scans
from .torch import lower_tensor, to_torch

_LAYOUTS = {name: getattr(torch, f"sparse_{name}") for name in LAYOUTS}
_NAMES = {layout: name for name, layout in _LAYOUTS.items()}


def members(tensor: Any) -> Parts:
    """The parts of a sparse tensor, still as torch tensors."""
    if tensor.layout not in _NAMES:
        raise ValueError(f"expected a sparse tensor, not one with layout {tensor.layout}")
    layout = _NAMES[tensor.layout]
    shape = tuple(tensor.shape)
    tensor = tensor.detach()
    if layout == "coo":  # without the underscores, an uncoalesced tensor is refused
        return Parts(layout, shape, (tensor._indices(),), tensor._values())
    if layout in BY_COLUMN:
        return Parts(layout, shape, (tensor.ccol_indices(), tensor.row_indices()), tensor.values())
    return Parts(layout, shape, (tensor.crow_indices(), tensor.col_indices()), tensor.values())


def viewed(parts: Parts) -> Parts:
    """The result of `members`, as read-only arrays over the same memory."""
    indices = tuple(lower_tensor(index).array() for index in parts.indices)
    return parts._replace(indices=indices, values=lower_tensor(parts.values).array())


def build(parts: Parts, scans: Scans) -> Any:
    """A torch tensor from validated parts. torch itself would take any index unchecked."""
    if parts.layout == "coo":
        (indices,) = parts.indices
        return torch.sparse_coo_tensor(
            to_torch(scans.once(_as_int64, indices)),
            to_torch(parts.values),
            parts.shape,
            is_coalesced=scans.once(sparse_layouts.coordinates_ascend, indices),
            check_invariants=False,
        )
    if not scans.once(
        sparse_layouts.lines_ascend, *parts.indices
    ):  # torch's kernels rely on it; scipy's do not
        parts = sparse_layouts.coalesce(parts)
    convert = _as_int32 if all(index.dtype == np.int32 for index in parts.indices) else _as_int64
    compressed, plain = (to_torch(scans.once(convert, index)) for index in parts.indices)
    values = to_torch(parts.values)
    layout = _LAYOUTS[parts.layout]
    return torch.sparse_compressed_tensor(
        compressed, plain, values, parts.shape, layout=layout, check_invariants=False
    )


def _as_int32(index: Array) -> Array:
    return np.ascontiguousarray(index, np.int32)


def _as_int64(index: Array) -> Array:
    return np.ascontiguousarray(index, np.int64)
