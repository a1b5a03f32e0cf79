"""The arrays of a sparse tensor, and the rules that they obey."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from .dtypes import INT_LIST_CODES, Array, code_of
from .layout import Shape, is_valid_shape

T = TypeVar("T")

LAYOUTS = ("coo", "csr", "csc", "bsr", "bsc")
BLOCKED = ("bsr", "bsc")
BY_COLUMN = ("csc", "bsc")


class Scans(dict[Any, Any]):
    """Remembers passes over index arrays, so that one which many tensors of a value share is read once."""

    def once(self, scan: Callable[..., T], *arrays: Array) -> T:
        key = (scan, *map(id, arrays))
        if key not in self:
            self[key] = scan(*arrays), arrays  # holding the arrays keeps their ids unique
        result: T = self[key][0]
        return result


class Parts(NamedTuple):
    layout: str
    shape: Shape
    indices: tuple[Array, ...]
    values: Array

    def as_stored(self) -> dict[str, Any]:
        """The value of an `ev.sparse`, whose keys are these fields."""
        return self._asdict() | {"shape": list(self.shape), "indices": list(self.indices)}

    @property
    def batch_shape(self) -> Shape:
        """The dims before the rows, in a compressed layout."""
        return tuple(self.indices[0].shape[:-1])

    @property
    def block(self) -> Shape:
        """The rows and columns that one index stands for, in a compressed layout."""
        start = len(self.batch_shape) + 1
        return tuple(self.values.shape[start : start + 2]) if self.layout in BLOCKED else (1, 1)

    @property
    def grid(self) -> Shape:
        """How many blocks lie along a compressed layout's compressed axis, and along the other."""
        rows, columns = self.shape[len(self.batch_shape) :][:2]
        grid = (rows // self.block[0], columns // self.block[1])
        return grid[::-1] if self.layout in BY_COLUMN else grid


def validate(parts: Parts, scans: Scans) -> None:
    """Raise ValueError unless every index is in range and every shape agrees."""
    layout, shape, indices, values = parts
    _require(layout in LAYOUTS, f"the layout must be one of {', '.join(LAYOUTS)}")
    _require(code_of(values.dtype) is not None, f"the values cannot have dtype {values.dtype}")
    _require(is_valid_shape(shape, values.itemsize), "the shape must be at most 64 sizes, below 2^63 bytes")
    count = 1 if layout == "coo" else 2
    _require(len(indices) == count, f"{layout} needs {count} index tensor(s), not {len(indices)}")
    for index in indices:
        _require(code_of(index.dtype) in INT_LIST_CODES, f"indices cannot have dtype {index.dtype}")
    (_validate_coo if layout == "coo" else _validate_compressed)(parts, scans)


def _validate_coo(parts: Parts, scans: Scans) -> None:
    _, shape, (indices,), values = parts
    _require(
        indices.ndim == 2 and len(indices) <= len(shape), "coo indices must have shape (sparse dims, nnz)"
    )
    _require_values(values, (indices.shape[1], *shape[len(indices) :]))
    for axis, bounds in enumerate(scans.once(_bounds_of_rows, indices)):
        _require_within(bounds, shape[axis])


def _validate_compressed(parts: Parts, scans: Scans) -> None:
    layout, shape, (compressed, plain), values = parts
    _require(compressed.ndim > 0 and plain.ndim > 0, "indices must have at least one dim")
    batch = parts.batch_shape
    nnz = plain.shape[-1]
    _require(len(shape) >= len(batch) + 2, f"{layout} needs rows and columns after the batch dims")
    _require(shape[: len(batch)] == batch == plain.shape[:-1], "the batch dims of shape and indices differ")
    matrix = shape[len(batch) :][:2]
    block = parts.block
    fits = len(block) == 2 and all(size and dim % size == 0 for dim, size in zip(matrix, block, strict=True))
    _require(fits, f"blocks of shape {block} do not tile {matrix}")
    _require_values(values, (*batch, nnz, *(block if layout in BLOCKED else ()), *shape[len(batch) + 2 :]))
    lines, width = parts.grid
    _require(compressed.shape[-1] == lines + 1, f"the compressed indices must have {lines + 1} entries")
    if compressed.size:
        _require(
            scans.once(_common_end, compressed) == nnz, f"the compressed indices must rise from 0 to {nnz}"
        )
    if plain.size:
        _require_within(scans.once(_bounds, plain), width)


def _bounds(index: Array) -> tuple[int, int]:
    return int(index.min()), int(index.max())


def _bounds_of_rows(indices: Array) -> list[tuple[int, int]]:
    return [_bounds(row) for row in indices] if indices.size else []


def _common_end(compressed: Array) -> int | None:
    """Where every batch ends, if each starts at 0 and never falls."""
    low, high = _bounds(compressed[..., -1])
    rises = not compressed[..., 0].any() and (compressed[..., 1:] >= compressed[..., :-1]).all()
    return high if rises and low == high else None


def _require_values(values: Array, shape: Shape) -> None:
    _require(values.shape == shape, f"the values must have shape {shape}, not {values.shape}")


def _require_within(bounds: tuple[int, int], size: int) -> None:
    low, high = bounds
    _require(low >= 0 and high < size, f"index {low if low < 0 else high} is out of range for size {size}")


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
