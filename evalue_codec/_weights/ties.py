"""Targets that share their memory, as tied weights do. They can be filled only if the file agrees on it."""

import collections
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._format.dtypes import numpy_dtype
from .._format.paths import Steps
from .._lazy.in_pieces import converted
from .._lazy.references import TensorRef, pieces_of, spec_of
from .targets import code_of_target, fill, is_meta, local_part


class Filling(NamedTuple):
    """One tensor of the target, and what is to go into it."""

    steps: Steps
    target: Any
    stored: TensorRef


class _Extent(NamedTuple):
    """Where a tensor's elements lie. All but `device` count bytes."""

    device: object
    start: int
    end: int
    first: int
    strides: tuple[int, ...]


def clashes(fillings: Sequence[Filling]) -> Iterator[tuple[Steps, Steps]]:
    """Each pair of places whose targets share memory, and for which the file has different bytes."""
    for group in _overlapping([filling for filling in fillings if filling.stored.nbytes]):
        first = group[0]
        if all(_is_same_place(first, other) for other in group):
            others = (other for other in group if not _are_equal(first.stored, other.stored))
            yield from ((first.steps, other.steps) for other in others)
        else:
            yield from _overwritten(group)


def place_of(tensor: Any) -> Hashable:
    """Equal for tensors that are the same elements of the same memory."""
    if not local_part(tensor).nbytes:
        return id(tensor)
    return _extent(tensor), tuple(tensor.shape), code_of_target(tensor)


def _overlapping(fillings: list[Filling]) -> Iterator[list[Filling]]:
    by_device = collections.defaultdict(list)
    for filling in fillings:
        extent = _extent(filling.target)
        by_device[extent.device].append((extent, filling))
    for placed in by_device.values():
        groups: list[list[Filling]] = []
        end = 0
        for extent, filling in sorted(placed, key=lambda pair: pair[0].start):
            if not groups or extent.start >= end:
                groups.append([])
            groups[-1].append(filling)
            end = max(end, extent.end)
        yield from (group for group in groups if len(group) > 1)


def _extent(tensor: Any) -> _Extent:
    if isinstance(tensor, np.ndarray):
        device: object = "cpu"
        first = tensor.__array_interface__["data"][0]
        strides = tensor.strides
    else:
        device = id(tensor) if is_meta(tensor) else str(tensor.device)  # there, only the object is shared
        tensor = local_part(tensor)
        first = 0 if is_meta(tensor) else tensor.data_ptr()
        strides = tuple(stride * tensor.itemsize for stride in tensor.stride())
    reaches = [(size - 1) * stride for size, stride in zip(tensor.shape, strides, strict=True)]
    start = first + sum(reach for reach in reaches if reach < 0)
    end = first + sum(reach for reach in reaches if reach > 0) + tensor.itemsize
    return _Extent(device, start, end, first, strides)


def _is_same_place(one: Filling, other: Filling) -> bool:
    return place_of(one.target) == place_of(other.target)


def _are_equal(first: TensorRef, second: TensorRef) -> bool:
    if first is second:
        return True
    if spec_of(first).code != spec_of(second).code:
        return False
    in_one_order = converted(second, spec_of(first).order)
    return all(map(np.array_equal, pieces_of(first), pieces_of(in_one_order)))


def _overwritten(group: list[Filling]) -> Iterator[tuple[Steps, Steps]]:
    """Views that overlap in part are rare, so they are simply tried, on a scratch copy of their memory."""
    extents = [_extent(filling.target) for filling in group]
    start = min(extent.start for extent in extents)
    scratch = np.empty(max(extent.end for extent in extents) - start, np.uint8)
    views = [
        np.ndarray(filling.stored.shape, _dtype_of(filling), scratch, extent.first - start, extent.strides)
        for filling, extent in zip(group, extents, strict=True)
    ]
    for filling, view in zip(group, views, strict=True):
        fill(view, filling.stored)
    for at, (filling, view) in enumerate(zip(group, views, strict=True)):
        if view.tobytes() != np.asarray(filling.stored, view.dtype).tobytes():
            later = (other for other in range(at + 1, len(group)) if np.shares_memory(view, views[other]))
            yield from ((filling.steps, group[other].steps) for other in later)


def _dtype_of(filling: Filling) -> Any:
    return numpy_dtype(code_of_target(filling.target) or 0)
