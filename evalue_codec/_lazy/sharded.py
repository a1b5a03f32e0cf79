"""One tensor whose elements lie in several others, as the ranks of a job have saved them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._format.dtypes import DTYPES, Array, numpy_dtype
from .._format.layout import Shape, TensorSpec
from .._format.tensor_bytes import recut
from .in_pieces import boxes, sliceable
from .references import TensorRef, read_carrier, spec_of
from .slicing import is_basic, resolve_index

_BOX = 4 << 20  # bytes that are put together at a time


class Chunk(NamedTuple):
    """A box of a tensor's elements. It may reach outside a window on that tensor."""

    start: Shape
    shape: Shape
    open: Callable[[], TensorRef]


class ShardedRef(TensorRef):
    """In C order. The chunks must cover it."""

    _is_quick_to_slice = True

    def __init__(self, code: int, shape: Shape, chunks: Sequence[Chunk]) -> None:
        super().__init__(TensorSpec(code, shape), None)
        self.chunks = chunks

    def _read_all(self) -> Array:
        return self._read_ranges([range(dim) for dim in self.shape])

    def _read_part(self, index: Any) -> Array:
        if not is_basic(index):
            return super()._read_part(index)
        ranges, finish = resolve_index(index, self.shape)
        return np.array(self._read_ranges(ranges)[(*finish, ...)])

    def _pieces(self, sizes: Iterable[int]) -> Iterator[Array]:
        parts = map(self._read_part, boxes(list(self.shape), _BOX // DTYPES[self._spec.code].size))
        return recut((part.reshape(-1).view(np.uint8) for part in parts), sizes)

    def _read_ranges(self, ranges: list[range]) -> Array:
        result = np.zeros(list(map(len, ranges)), numpy_dtype(self._spec.carrier().code))
        for chunk in self.chunks:
            shared = list(map(_overlap, ranges, chunk.start, chunk.shape))
            if all(among.start < among.stop for among, _ in shared):
                inside = tuple(inside for _, inside in shared)
                result[tuple(among for among, _ in shared)] = read_carrier(chunk.open(), inside)
        return result


def window(tensor: TensorRef, start: Shape, shape: Shape) -> TensorRef:
    """A box of any tensor. One that was stored as a chunk is that chunk, which is the quickest to read."""
    if isinstance(tensor, ShardedRef):
        chunks = tensor.chunks
    elif shape == tensor.shape:
        return tensor
    else:
        quick = sliceable(tensor)
        chunks = [Chunk((0,) * tensor.ndim, tensor.shape, lambda: quick)]
    for chunk in chunks:
        if (chunk.start, chunk.shape) == (start, shape):
            return chunk.open()
    shifted = [chunk._replace(start=tuple(np.subtract(chunk.start, start).tolist())) for chunk in chunks]
    return ShardedRef(spec_of(tensor).code, shape, shifted)


def _overlap(wanted: range, start: int, size: int) -> tuple[slice, slice]:
    """Along one axis: which of the wanted positions a chunk has, and where it has them."""
    first, last = (
        len(range(wanted.start, min(end, wanted.stop), wanted.step)) for end in (start, start + size)
    )
    shared = wanted[first:last]
    return slice(first, last), slice(shared.start - start, shared.stop - start, shared.step)
