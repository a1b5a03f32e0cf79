"""Targets that share their memory, as tied weights do. They can be filled only if the file agrees on it."""

import collections
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._format.dtypes import numpy_dtype
from .._format.paths import Steps
from .._lazy.in_pieces import converted
from .._lazy.references import TensorRef, pieces_of, spec_of
from .shards import local_part
from .targets import code_of_target, fill, is_dense, obstacle


class Filling(NamedTuple):
    """One tensor of the target, and what is to go into it."""

    steps: Steps
    target: Any
    stored: TensorRef


class _Extent(NamedTuple):
    """Where a tensor's elements lie. All but `memory` count bytes from the start of that memory."""

    memory: Hashable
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
    """Return a key that is equal for tensors that are the same elements of the same memory."""
    local = local_part(tensor)
    if not local.nbytes or _has_no_memory(local):
        return id(tensor)
    return _start_of(local), _strides_of(local), tuple(local.shape), code_of_target(tensor)


def identity_of(tensor: Any) -> Hashable:
    """Like `place_of`, for any tensor. A sparse or other unusual one is the same only as itself."""
    return place_of(tensor) if is_dense(tensor) and not obstacle(tensor) else id(tensor)


def _overlapping(fillings: list[Filling]) -> Iterator[list[Filling]]:
    by_memory = collections.defaultdict(list)
    for filling in fillings:
        extent = _extent(filling.target)
        by_memory[extent.memory].append((extent, filling))
    for placed in by_memory.values():
        groups: list[list[Filling]] = []
        end = 0
        for extent, filling in sorted(placed, key=lambda pair: pair[0].start):
            if not groups or extent.start >= end:
                groups.append([])
            groups[-1].append(filling)
            end = max(end, extent.end)
        yield from (group for group in groups if len(group) > 1)


def _has_no_memory(tensor: Any) -> bool:
    """Whether it is on a device such as `meta` or `lazy`, where only the same object is known to be tied."""
    if isinstance(tensor, np.ndarray) or tensor.is_cpu:
        return False
    from .._integrations.torch import has_real_storage

    return tensor.is_meta or not has_real_storage(tensor)


def _start_of(tensor: Any) -> tuple[Hashable, int]:
    """The memory that a tensor lies in, and the offset of its first element there.

    The CPU has one address space, in which separate storages and numpy's arrays can overlap. On other devices
    an address may be a handle, so each storage counts as a memory of its own.
    """
    if isinstance(tensor, np.ndarray):
        return "cpu", tensor.__array_interface__["data"][0]
    storage = tensor.untyped_storage()
    offset = tensor.storage_offset() * tensor.itemsize
    if tensor.is_cpu and (address := storage.data_ptr()):
        return "cpu", address + offset
    return storage, offset


def _strides_of(tensor: Any) -> tuple[int, ...]:
    if isinstance(tensor, np.ndarray):
        return tensor.strides
    return tuple(stride * tensor.itemsize for stride in tensor.stride())


def _extent(target: Any) -> _Extent:
    tensor = local_part(target)
    memory, first = (id(target), 0) if _has_no_memory(tensor) else _start_of(tensor)
    strides = _strides_of(tensor)
    reaches = [(size - 1) * stride for size, stride in zip(tensor.shape, strides, strict=True)]
    start = first + sum(reach for reach in reaches if reach < 0)
    end = first + sum(reach for reach in reaches if reach > 0) + tensor.itemsize
    return _Extent(memory, start, end, first, strides)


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
    """Find the clashes among views that overlap in part, by filling a scratch copy of their memory."""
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
