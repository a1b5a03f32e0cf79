"""Reads a slice of a stored tensor, and little else."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._format.dtypes import Array, numpy_dtype
from .._format.layout import TensorSpec
from .._storage.sources import Source

_LARGEST_SCRATCH = 4 << 20

Picks = tuple[int | range, ...]
"""A part of a tensor: for each axis, the one position that is taken, or the positions that are kept."""


def picks_for(index: tuple[Any, ...], shape: Sequence[int]) -> Picks:
    """What an index of ints, slices and `...` takes of a shape. Any other index is an `IndexError`."""
    parts = _spelled_out(index, len(shape))
    if not all(type(part) is int or isinstance(part, slice) for part in parts):
        raise IndexError("an index must be of ints and slices")
    return tuple(range(dim)[part] for part, dim in zip(parts, shape, strict=True))


def index_within(picks: Picks, index: tuple[Any, ...]) -> tuple[Any, ...]:
    """The index into a whole tensor that gives `part[index]`, where `picks` is that part."""
    parts = iter(_spelled_out(index, sum(isinstance(pick, range) for pick in picks)))
    inner = (pick[next(parts)] if isinstance(pick, range) else pick for pick in picks)
    return tuple(_as_slice(pick) if isinstance(pick, range) else pick for pick in inner)


def _as_slice(kept: range) -> slice:
    """A range that runs down to 0 stops at -1, which in a slice would mean the end."""
    return slice(kept.start, None if kept.stop < 0 else kept.stop, kept.step) if kept else slice(0)


def _spelled_out(index: Any, rank: int) -> list[Any]:
    """The parts of an index, with a whole slice for each axis that it leaves out."""
    parts = list(index) if isinstance(index, tuple) else [index]
    ellipses = [at for at, part in enumerate(parts) if part is ...]
    missing = rank - sum(part is not None and part is not ... for part in parts)
    if missing < 0 or len(ellipses) > 1:
        raise IndexError(f"too many indices for a tensor of rank {rank}")
    at = ellipses[0] if ellipses else len(parts)
    parts[at : at + 1] = [slice(None)] * missing
    return parts


def is_basic(index: Any) -> bool:
    """Whether `index` has only ints, slices, `...` and None."""
    parts = index if isinstance(index, tuple) else (index,)
    return all(
        part is None
        or part is ...
        or (isinstance(part, slice | int | np.integer) and not isinstance(part, bool))
        for part in parts
    )


def read_slice(source: Source, offset: int, spec: TensorSpec, index: Any) -> Array:
    """`tensor[index]` as an array, for a basic index into the tensor stored at `offset`."""
    ranges, finish = resolve_index(index, spec.shape)
    strides = spec.strides
    order = spec.order or range(len(spec.shape))
    out = np.empty([len(ranges[axis]) for axis in order], numpy_dtype(spec.code))
    if out.size:
        offset += sum(picked[0] * stride for picked, stride in zip(ranges, strides, strict=True))
        steps = [ranges[axis].step * strides[axis] if len(ranges[axis]) > 1 else 0 for axis in order]
        _gather(source, offset, steps, out)
    result: Array = out.transpose(np.argsort(order))[(*finish, ...)]
    return result.copy() if min(result.strides, default=0) < 0 else result


def resolve_index(index: Any, shape: Sequence[int]) -> tuple[list[range], list[Any]]:
    """An ascending range for each axis, and the index that turns their elements into the result."""
    ranges: list[range] = []
    finish: list[Any] = []
    for part in _spelled_out(index, len(shape)):
        if part is None:
            finish.append(None)
        elif isinstance(part, slice):
            picked = range(shape[len(ranges)])[part]
            ranges.append(picked if picked.step > 0 else picked[::-1])
            finish.append(slice(None, None, 1 if picked.step > 0 else -1))
        else:
            ranges.append(_one(operator.index(part), len(ranges), shape[len(ranges)]))
            finish.append(0)
    return ranges, finish


def _one(position: int, axis: int, size: int) -> range:
    if not -size <= position < size:
        raise IndexError(f"index {position} is out of bounds for axis {axis} with size {size}")
    return range(position % size, position % size + 1)


def _gather(source: Source, offset: int, steps: Sequence[int], out: Array) -> None:
    """Fill `out` from elements `steps` bytes apart: in one read if the gaps are small, or by halves."""
    span = out.itemsize
    widest_gap = 0
    for count, step in zip(out.shape[::-1], steps[::-1], strict=True):
        widest_gap = max(widest_gap, step - span if count > 1 else 0)
        span += (count - 1) * step
    if span == out.nbytes:
        source.read_into(offset, out.reshape(-1).view(np.uint8))
    elif widest_gap <= source.worth_skipping and span <= _LARGEST_SCRATCH:
        out[...] = np.ndarray(out.shape, out.dtype, source.read_array(offset, span), 0, tuple(steps))
    elif len(out) == 1:
        _gather(source, offset, steps[1:], out[0])
    else:
        half = len(out) // 2
        _gather(source, offset, steps, out[:half])
        _gather(source, offset + half * steps[0], steps, out[half:])
