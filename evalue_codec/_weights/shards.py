"""Which elements of a DTensor this rank holds.

They are worked out from the placements, one mesh dim after another, as `distribute_tensor` cuts a tensor.
torch's own checkpoint hook reports one box for each rank, which is wrong for a strided shard.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._codec.classes import is_subclass
from .._format.layout import Shape
from .._lazy.references import TensorRef, spec_of
from .._lazy.sharded import Chunk, ShardedRef, window

Runs = list[range]
"""The positions that a rank holds along one axis, in the order in which it holds them."""


class Box(NamedTuple):
    """A block of elements: where it starts in the whole tensor and in the local one, and its shape."""

    start: Shape
    local_start: Shape
    shape: Shape

    @property
    def local_index(self) -> tuple[slice, ...]:
        return tuple(slice(at, at + size) for at, size in zip(self.local_start, self.shape, strict=True))


class Holders(NamedTuple):
    """The ranks whose parts make one whole copy of a tensor. Each of them gives it the same `name`."""

    name: str
    size: int


def is_sharded(value: object) -> bool:
    return is_subclass(type(value), "torch.distributed.tensor", "DTensor")


def local_part(tensor: Any) -> Any:
    """The part of a DTensor that this process holds, or any other tensor itself."""
    if not is_sharded(tensor):
        return tensor
    import torch

    with torch.no_grad():  # where `to_local` makes no new DTensor, which would be slow
        return tensor.to_local().detach()


def layout_fault(tensor: Any) -> str | None:
    """Say why a DTensor's local part is not a known set of its elements, or return None."""
    for placement in tensor.placements:
        if placement.is_partial():
            return "its sum is still pending; call redistribute() first"
        if not (placement.is_replicate() or _is_shard(placement)):
            return f"its placement {placement!r} is unknown; call redistribute() first"
    expected = _layout_of(tensor)[0]
    found = tuple(local_part(tensor).shape)
    if is_on_this_rank(tensor) and found != expected and (math.prod(found) or math.prod(expected)):
        return f"its local shape is {list(found)}, and its placements give {list(expected)}"
    return None


def local_boxes(tensor: Any) -> tuple[Box, ...]:
    """The non-empty boxes that this process holds of any tensor."""
    if is_sharded(tensor):
        return _layout_of(tensor)[1]
    origin = (0,) * tensor.ndim
    return (Box(origin, origin, tuple(tensor.shape)),) if all(tensor.shape) else ()


def local_window(stored: TensorRef, target: Any) -> TensorRef:
    """The elements of a stored tensor that belong in the target's local part, arranged as that part is."""
    if not is_sharded(target):
        return window(stored, (0,) * stored.ndim, stored.shape)
    shape, boxes = _layout_of(target)
    if len(boxes) == 1:
        return window(stored, boxes[0].start, shape)
    chunks = []
    for box in boxes:
        open_box = functools.cache(functools.partial(window, stored, box.start, box.shape))
        chunks.append(Chunk(box.local_start, box.shape, open_box))
    return ShardedRef(spec_of(stored).code, shape, chunks)


def holders_of(tensor: Any) -> Holders:
    """Find the ranks that share a copy of a DTensor with this one. Outside the mesh, take the first copy."""
    import xxhash

    mesh = tensor.device_mesh
    coordinate = mesh.get_coordinate() or [0] * mesh.ndim
    pairs = zip(coordinate, tensor.placements, strict=True)
    ranks = mesh.mesh[tuple(at if placement.is_replicate() else slice(None) for at, placement in pairs)]
    description = repr((ranks.tolist(), tensor.placements))
    return Holders(xxhash.xxh3_128_hexdigest(description.encode()), ranks.numel())


def is_on_this_rank(tensor: Any) -> bool:
    """Whether it is a DTensor whose mesh includes this rank."""
    return is_sharded(tensor) and tensor.device_mesh.get_coordinate() is not None


def _is_shard(placement: Any) -> bool:
    return type(placement).__name__ in ("Shard", "_StridedShard")


def _layout_of(tensor: Any) -> tuple[Shape, tuple[Box, ...]]:
    """The local shape and boxes of a DTensor."""
    mesh = tensor.device_mesh
    if (coordinate := mesh.get_coordinate()) is None:
        return (0,), ()
    return _layout(tuple(tensor.shape), tuple(tensor.placements), tuple(mesh.shape), tuple(coordinate))


@functools.lru_cache(maxsize=1024)
def _layout(
    shape: Shape, placements: tuple[Any, ...], mesh_shape: Shape, coordinate: Shape
) -> tuple[Shape, tuple[Box, ...]]:
    axes = [[range(size)] if size else [] for size in shape]
    for placement, count, at in zip(placements, mesh_shape, coordinate, strict=True):
        if _is_shard(placement):
            # A strided shard takes its chunk from each of several stripes. A plain one has one stripe.
            stripes = getattr(placement, "split_factor", 1)
            chunks = (_chunk(_chunk(axes[placement.dim], stripes, one), count, at) for one in range(stripes))
            axes[placement.dim] = _joined(itertools.chain.from_iterable(chunks))
    return tuple(sum(map(len, runs)) for runs in axes), tuple(_boxes(axes))


def _chunk(runs: Runs, count: int, number: int) -> Runs:
    """One of `count` chunks of the positions, as `torch.chunk` cuts them."""
    size = -(-sum(map(len, runs)) // count)
    start = size * number
    parts = (run[max(start - at, 0) : max(start + size - at, 0)] for run, at in _with_offsets(runs))
    return [part for part in parts if part]


def _joined(runs: Iterator[range]) -> Runs:
    joined: Runs = []
    for run in runs:
        if joined and joined[-1].stop == run.start:
            joined[-1] = range(joined[-1].start, run.stop)
        else:
            joined.append(run)
    return joined


def _with_offsets(runs: Runs) -> list[tuple[range, int]]:
    return list(zip(runs, itertools.accumulate(map(len, runs), initial=0), strict=False))


def _boxes(axes: list[Runs]) -> Iterator[Box]:
    for sides in itertools.product(*map(_with_offsets, axes)):
        yield Box(
            tuple(run.start for run, _ in sides),
            tuple(offset for _, offset in sides),
            tuple(len(run) for run, _ in sides),
        )
