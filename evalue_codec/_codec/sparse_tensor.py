"""The sparse tensor that users hold."""

import operator
from collections.abc import Iterable
from typing import Any, Self, TypeVar

import numpy as np

from .._format import sparse_layouts
from .._format.dtypes import Array, dtype_name, same_elements
from .._format.layout import Shape, tensor_text
from .._format.sparse import BLOCKED, LAYOUTS, Parts, Scans, validate
from .._helpers.extras import require
from .._helpers.public import public
from .._integrations import scipy

Sparse = TypeVar("Sparse", bound="SparseTensor")


@public
class SparseTensor:
    """A sparse tensor in one of PyTorch's layouts. Nothing that it is given is copied.

    Args:
        layout: "coo", "csr", "csc", "bsr" or "bsc".
        shape: That of the dense tensor.
        indices: For "coo", one array of shape (sparse dims, nnz). For the others, the compressed indices and
            then the plain ones.
        values: The entries. They may be unsorted, and duplicates add up.

    Raises:
        ValueError: The parts do not fit each other, or an index is out of range.

    >>> ev.SparseTensor("coo", (2, 3), [[[0, 1], [2, 0]]], [5, 7]).to_dense()
    array([[0, 0, 5],
           [7, 0, 0]])
    """

    __slots__ = ("_parts",)

    def __init__(self, layout: str, shape: Iterable[int], indices: Iterable[Any], values: Any) -> None:
        shape = tuple(map(operator.index, shape))
        indices = [indices] if isinstance(indices, np.ndarray) and layout == "coo" else indices
        self._parts = Parts(layout, shape, tuple(map(_as_index, indices)), np.asarray(values))
        validate(self._parts, Scans())

    @classmethod
    def from_dense(cls, array: Any, layout: str = "coo", *, block: Shape | None = None) -> "SparseTensor":
        """The non-zero elements of `array`. `block` is the block shape of "bsr" and "bsc"."""
        array = np.asarray(array)
        present = array != 0
        sparse = cls("coo", array.shape, [np.argwhere(present).T], array[present])
        return sparse.to_layout(layout, block=block)

    @classmethod
    def from_torch(cls, tensor: Any) -> Self:
        """A copy of a sparse torch tensor, in the same layout."""
        from .._integrations import torch_sparse

        layout, shape, indices, values = torch_sparse.viewed(torch_sparse.members(tensor))
        return cls(layout, shape, [index.copy() for index in indices], values.copy())

    @classmethod
    def from_scipy(cls, matrix: Any) -> Self:
        """The same values as a scipy sparse matrix or array."""
        return cls(*scipy.members(matrix))

    @property
    def layout(self) -> str:
        """How the entries are indexed: "coo", "csr", "csc", "bsr" or "bsc"."""
        return self._parts.layout

    @property
    def shape(self) -> Shape:
        """The shape of the dense tensor that it stands for."""
        return self._parts.shape

    @property
    def indices(self) -> tuple[Array, ...]:
        """The arrays that say where each entry lies. The class explains them."""
        return self._parts.indices

    @property
    def values(self) -> Array:
        """The stored entries, in the order of `indices`."""
        return self._parts.values

    @property
    def dtype(self) -> np.dtype[Any]:
        """The numpy dtype of the entries."""
        return self.values.dtype

    @property
    def ndim(self) -> int:
        """The number of dims."""
        return len(self.shape)

    @property
    def nnz(self) -> int:
        """The stored entries, as torch counts them: blocks for "bsr" and "bsc", and per batch."""
        return int(self.indices[-1].shape[-1])

    def coalesce(self) -> Self:
        """The same tensor, with its entries sorted and duplicates summed."""
        return set_parts(object.__new__(type(self)), sparse_layouts.coalesce(self._parts))

    def to_layout(self, layout: str, *, block: Shape | None = None) -> Self:
        """The same values in another layout. The last two sparse dims become the rows and columns."""
        if layout not in LAYOUTS:
            raise ValueError(f"the layout must be one of {', '.join(LAYOUTS)}")
        if (layout in BLOCKED) != (block is not None):
            raise ValueError("'bsr' and 'bsc' need a block shape, and no other layout takes one")
        parts = sparse_layouts.to_coo(self._parts)
        parts = parts if layout == "coo" else sparse_layouts.from_coo(parts, layout, block or (1, 1))
        return set_parts(object.__new__(type(self)), parts)

    def to_dense(self) -> Array:
        """A new numpy array, with zeros where nothing is stored, and with duplicates summed."""
        _, shape, (indices,), values = sparse_layouts.coalesce(sparse_layouts.to_coo(self._parts))
        dense = np.zeros(shape, self.dtype)
        if len(values):
            # The extra axis serves a tensor with no sparse dims.
            dense[None][(np.zeros(len(values), int), *indices)] = values
        return dense

    def to_torch(self) -> Any:
        """A torch tensor in the same layout, sharing memory where it can."""
        require("torch", "to_torch")
        from .._integrations import torch_sparse

        return torch_sparse.build(checked_parts(self), Scans())

    def to_scipy(self) -> Any:
        """A scipy array: CSR, CSC or BSR for a matrix in that layout, and COO otherwise."""
        return scipy.build(checked_parts(self))

    def __eq__(self, other: object) -> bool:
        """Whether layout, shape, dtype and the stored entries are the same."""
        if not isinstance(other, SparseTensor):
            return NotImplemented
        same_kind = (self.layout, self.shape, self.dtype) == (other.layout, other.shape, other.dtype)
        mine = (*self.indices, self.values)
        theirs = (*other.indices, other.values)
        return same_kind and all(map(same_elements, mine, theirs))

    def __repr__(self) -> str:
        return (
            f"SparseTensor({self.layout} {tensor_text(dtype_name(self.dtype), self.shape)}, nnz={self.nnz})"
        )


def from_parts(parts: Parts) -> SparseTensor:
    """A tensor of parts that are known to be valid."""
    return set_parts(object.__new__(SparseTensor), parts)


def set_parts(tensor: Sparse, parts: Parts) -> Sparse:
    tensor._parts = parts
    return tensor


def parts_of(tensor: SparseTensor) -> Parts:
    return tensor._parts


def checked_parts(tensor: SparseTensor) -> Parts:
    """Give a tensor's arrays, checked again: they are writable, and the caller will trust them."""
    validate(tensor._parts, Scans())
    return tensor._parts


def _as_index(index: Any) -> Array:
    array = np.asarray(index)
    return array if array.size or isinstance(index, np.ndarray) else array.astype(np.int64)  # `[]` is float
