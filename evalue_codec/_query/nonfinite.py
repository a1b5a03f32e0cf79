"""Finds NaNs and infinities in stored values."""

import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._format.dtypes import DTYPES, FLOAT4_PAIR, Array, code_of
from .._format.named import DECIMAL, Named
from .._format.paths import Steps
from .._lazy.chunks import chunks, index_of, order_for
from .._lazy.references import TensorRef, spec_of
from .._paths.children import Entries, children_of, leaves_of
from .._paths.names import bare, name_of
from .._values.arrays import widened
from .._values.tree import content
from .columns import Column, flags

_MOST_JOINED = 1 << 20  # elements


class Nonfinite(NamedTuple):
    """The NaNs and infinities of one tensor or number."""

    nan: int
    inf: int
    first: list[tuple[tuple[int, ...], Any]]  # the index and the value of a few, in the stored order


def owners_of_nonfinite(column: Column) -> Iterator[Array]:
    """Give the owners of the values that have a NaN or an infinity anywhere in them, in several arrays."""
    for kind, part in column.split_by(type):
        if kind is float:
            yield part.owners[~flags(map(math.isfinite, part.values))]
        elif kind is dict:
            for keys, alike in part.split_by(tuple):
                for _, inner in alike.by_key(keys):
                    yield from owners_of_nonfinite(inner)
        elif kind in (list, tuple):
            yield from owners_of_nonfinite(part.flattened())
        elif kind in (Named, SparseTensor):
            yield from owners_of_nonfinite(part.mapped(_numbers_under))
        elif issubclass(kind, np.ndarray | np.generic | complex):
            yield from _among_arrays(part if kind is np.ndarray else part.mapped(np.asarray))
        elif issubclass(kind, TensorRef):
            yield part.owners[flags(map(_has_any, part.values))]


def nonfinite_leaves(value: Any, most_indices: int = 1) -> Iterator[tuple[Steps, Nonfinite]]:
    """Yield each tensor or number in a value that has a NaN or an infinity, with its path."""
    for steps, leaf in leaves_of(value):
        number = _numbers_under(leaf) if isinstance(leaf, Named) else leaf
        if found := nonfinite_in(number, most_indices):
            yield steps, found


def nonfinite_in(leaf: Any, most_indices: int = 1) -> Nonfinite | None:
    """Count the NaNs and infinities of a tensor or a number, a piece at a time."""
    tensor = np.asarray(leaf) if isinstance(leaf, float | complex | np.generic) else leaf
    if not _may_have_any(tensor):
        return None
    order = order_for(tensor)
    nans = 0
    count = 0
    first: list[tuple[tuple[int, ...], Any]] = []
    start = 0
    for piece in chunks(tensor, order):
        places = np.flatnonzero(~np.isfinite(piece))
        nans += int(np.isnan(piece[places]).sum())
        count += len(places)
        for at in places[: most_indices - len(first)].tolist():
            first.append((index_of(start + at, tensor.shape, order), piece.item(at)))
        start += len(piece)
    return Nonfinite(nans, count - nans, first) if count else None


def _numbers_under(value: Named | SparseTensor) -> Any:
    """Return what may be or hold a NaN under a name: its children, its tensor, or a decimal as a float."""
    if isinstance(value, Named) and value.name != DECIMAL and type(content(value)) is str:
        return None  # such as a time or a UUID, which most names are
    if (children := children_of(value)) is not None:
        return list(children.values.values() if isinstance(children, Entries) else children.values)
    inner = bare(value)
    if name_of(inner) != DECIMAL:
        return None if isinstance(inner, Named) else inner
    text = str(inner.value)
    return math.nan if "NaN" in text else float(text) if text.endswith("Infinity") else None


def _may_have_any(tensor: Any) -> bool:
    """A tensor of integers need not be read."""
    if not isinstance(tensor, np.ndarray | TensorRef):
        return False
    code = spec_of(tensor).code if isinstance(tensor, TensorRef) else code_of(tensor.dtype)
    return code not in (None, FLOAT4_PAIR) and (
        "float" in DTYPES[code].name or "complex" in DTYPES[code].name
    )


def _has_any(tensor: Any) -> bool:
    return nonfinite_in(tensor, 0) is not None


def _among_arrays(arrays: Column) -> Iterator[Array]:
    """Small arrays of one dtype are joined, and checked in one call."""
    for _, alike in arrays.split_by(operator.attrgetter("dtype")):
        if not _may_have_any(alike.values[0]):
            continue
        ends = np.cumsum(list(map(operator.attrgetter("size"), alike.values)))
        if ends[-1] > _MOST_JOINED:
            yield alike.owners[flags(map(_has_any, alike.values))]
            continue
        elements = widened(np.concatenate(alike.values, axis=None))
        yield alike.owners[ends.searchsorted(np.flatnonzero(~np.isfinite(elements)), "right")]
