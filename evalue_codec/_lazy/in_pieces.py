"""Tensors that are never in memory whole: they are read, reordered, cast and encoded a piece at a time."""

import collections
import functools
import math
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from .._codec.lowering import lowerer
from .._codec.registry import Registry
from .._engine import ByIdentity, Lowering, Shortcut
from .._format.dtypes import DTYPES, Array, numpy_dtype
from .._format.engine import BLOB_THRESHOLD
from .._format.frames import UNCOMPRESSED
from .._format.layout import Shape, TensorSpec, dim_order
from .._format.named import MADE_OF_TENSORS, Named
from .._format.tensor_bytes import PIECE_SIZE, StoredTensor, Streamed, recut
from .._frames.round_trip import loaded_from
from .._frames.small_frames import Split, split
from .._log.blob_stream import verify_blob
from .._storage.sources import FileObjectSource, Source
from .._values.arrays import widened
from .._values.plain import is_plain_or_named
from .._values.tree import rebuild, replace_all
from .references import BlobRef, TensorRef, is_quick_to_slice, pieces_of, read_carrier, span_jobs, spec_of
from .slicing import Picks, index_within, is_basic, read_slice

LARGE = 16 << 20  # a tensor or a record of fewer bytes is simply read
_BOX = 32 << 20  # what is reordered at a time
_NO_SHORTCUTS: "ByIdentity[Shortcut]" = ByIdentity()


class RangeRef(TensorRef):
    """Plain bytes in a file of another format. `source` gives that file."""

    _is_quick_to_slice = True

    def __init__(self, source: Callable[[], Source], offset: int, spec: TensorSpec) -> None:
        super().__init__(spec, None)
        self.source = source
        self.offset = offset

    def _read_all(self) -> Array:
        return self._spec.carrier().over(self.source().read_array(self.offset, self.nbytes))

    def _read_part(self, index: Any) -> Array:
        if not is_basic(index):
            return super()._read_part(index)
        return read_slice(self.source(), self.offset, self._spec.carrier(), index)

    def _reading_jobs(self, memory: Array) -> Iterator[Callable[[], object]]:
        return span_jobs(lambda at, span: self.source().read_into(self.offset + at, span), memory)

    def _pieces(self, sizes: Iterable[int]) -> Iterator[Array]:
        source = self.source()
        offset = self.offset
        for size in sizes:
            yield source.read_array(offset, size)
            offset += size


class DerivedRef(TensorRef):
    """All of `parent`, or the part that `picks` takes, in the dtype and the dim order of `spec`."""

    def __init__(self, parent: TensorRef, spec: TensorSpec, picks: Picks = ()) -> None:
        super().__init__(spec, parent._wrap)
        self._parent = parent
        self._picks = picks

    def _pieces(self, sizes: Iterable[int]) -> Iterator[Array]:
        return recut(self._converted_pieces(), sizes)

    def _converted_pieces(self) -> Iterator[Array]:
        order = self._spec.order or tuple(range(self.ndim))
        given = spec_of(self._parent)
        if not self._picks and given.order == self._spec.order:
            yield from (self._cast(piece).view(np.uint8) for piece in pieces_of(self._parent))
            return
        seekable = sliceable(self._parent, across=True)
        for box in boxes([self.shape[axis] for axis in order], _BOX // DTYPES[given.code].size):
            part = read_carrier(seekable, self._in_parent(tuple(box[place] for place in np.argsort(order))))
            yield self._cast(np.ascontiguousarray(part.transpose(order)).reshape(-1)).view(np.uint8)

    def _read_all(self) -> Array:
        whole = np.empty(self.nbytes, np.uint8)
        filled = 0
        for piece in self._converted_pieces():
            whole[filled : filled + len(piece)] = piece
            filled += len(piece)
        return self._spec.carrier().over(whole)

    def _read_part(self, index: Any) -> Array:
        index = index if isinstance(index, tuple) else (index,)
        if self._picks and (not is_basic(index) or any(part is None for part in index)):
            return super()._read_part(index)
        return self._cast(read_carrier(self._parent, self._in_parent(index)))

    def _in_parent(self, index: tuple[Any, ...]) -> tuple[Any, ...]:
        return index_within(self._picks, index) if self._picks else index

    def _cast(self, carrier: Array) -> Array:
        if spec_of(self._parent).code == self._spec.code:
            return carrier
        return (
            widened(carrier.view(self._parent.dtype))
            .astype(self.dtype)
            .view(numpy_dtype(self._spec.carrier().code))
        )


def converted(tensor: TensorRef, order: Shape | None, code: int | None = None) -> TensorRef:
    spec = _normal(TensorSpec(spec_of(tensor).code if code is None else code, tensor.shape, order))
    return tensor if spec == spec_of(tensor) else DerivedRef(tensor, spec)


def part_of(tensor: TensorRef, picks: Picks) -> Any:
    """Take a part of a tensor, in the tensor's own layout. A large part stays in the file."""
    spec = spec_of(tensor)
    kept = {axis: len(pick) for axis, pick in enumerate(picks) if isinstance(pick, range)}
    order = tuple(list(kept).index(axis) for axis in spec.order or () if axis in kept)
    part = _normal(TensorSpec(spec.code, tuple(kept.values()), order or None))
    if part.nbytes >= LARGE:
        return DerivedRef(tensor, part, picks)
    return read_carrier(sliceable(tensor), index_within(picks, ())).view(tensor.dtype)[()]


def dense_spec(tensor: Array | TensorRef) -> TensorSpec:
    """The dtype, shape and dim order with which a tensor of numbers is stored."""
    return spec_of(tensor) if isinstance(tensor, TensorRef) else StoredTensor(tensor).spec


def c_order_pieces(tensor: Array | TensorRef, size: int = PIECE_SIZE) -> Iterator[Array]:
    """The bytes that would be stored for a tensor if it were in C order, in pieces of about that size."""
    if isinstance(tensor, TensorRef):
        return StoredTensor(_Encodable(converted(tensor, None), size)).pieces()
    return StoredTensor(tensor, in_c_order=True).pieces(size)


def verify(tensor: TensorRef) -> None:
    """Raise if a tensor that has a checksum is damaged."""
    if isinstance(tensor, BlobRef):
        verify_blob(tensor.frame, tensor.number)
    elif not isinstance(tensor, RangeRef):
        collections.deque(pieces_of(tensor), maxlen=0)


def sliceable(tensor: TensorRef, *, across: bool = False) -> TensorRef:
    """The same tensor, quick to slice, if need be from a temporary file.

    Slices `across` its layout would each expand every piece of a compressed one.
    """
    if is_quick_to_slice(tensor) and not (across and is_compressed(tensor)):
        return tensor
    file = tempfile.SpooledTemporaryFile(LARGE)  # noqa: SIM115
    for piece in pieces_of(tensor):
        file.write(piece.data)
    file.seek(0)
    source = FileObjectSource(file)
    return RangeRef(lambda: source, 0, spec_of(tensor))


def is_compressed(tensor: TensorRef) -> bool:
    return isinstance(tensor, BlobRef) and tensor.blob.codec != UNCOMPRESSED


def read_tensors(value: Any, below: float = math.inf) -> Any:
    """Replace the references of fewer than `below` bytes by their arrays."""
    if is_plain_or_named(value):
        return value
    read = functools.cache(np.asarray)  # tied tensors are one reference, and stay one array
    return replace_all(TensorRef, lambda ref: read(ref) if ref.nbytes < below else ref, value)


def for_encoding(value: Any) -> Any:
    """Wrap a value's large references, so that a frame reads each one only as it is written."""
    return value if is_plain_or_named(value) else rebuild(_as_encodable, value, enters_flat=False)


def _as_encodable(node: Any) -> Any:
    if isinstance(node, Named) and node.name in MADE_OF_TENSORS:  # which is checked before it is written
        return read_tensors(node)
    return _Encodable(node) if isinstance(node, TensorRef) and node.nbytes >= BLOB_THRESHOLD else node


def as_loaded_lazily(
    value: Any,
    registry: Registry | None,
    change: Callable[[Any], Any] | None = None,
    shortcuts: "ByIdentity[Shortcut] | None" = None,
) -> Any:
    """Like `as_loaded`, but the value's large references stay as they are. `change` may make more of them.

    `change` does not see the objects that the core writes by one of the `shortcuts`.
    """
    return loaded_from(split(value, _LowerUnread(registry, change, shortcuts)))


def split_lazily(value: Any, registry: Registry | None, change: Callable[[Any], Any] | None = None) -> Split:
    """Encode a value's structure, and read none of its large references."""
    return split(value, _LowerUnread(registry, change, None))


class _LowerUnread(Lowering):
    def __init__(
        self,
        registry: Registry | None,
        change: Callable[[Any], Any] | None,
        shortcuts: "ByIdentity[Shortcut] | None",
    ) -> None:
        super().__init__(shortcuts or _NO_SHORTCUTS)
        self._lower = lowerer(registry)
        self._change = change

    def __call__(self, node: Any, *inner: Any) -> Any:
        node = self._change(node) if self._change else node
        is_large = isinstance(node, TensorRef) and node.nbytes >= BLOB_THRESHOLD
        return _Encodable(node) if is_large else self._lower(node, *inner)


class _Encodable(Streamed):
    __slots__ = ("_piece_size", "_tensor")

    def __init__(self, tensor: TensorRef, piece_size: int = 2 * PIECE_SIZE) -> None:
        spec = spec_of(tensor)
        self._tensor = tensor
        self._piece_size = piece_size
        self.code = spec.code
        self.shape = spec.shape
        self.nbytes = spec.nbytes
        self.strides = spec.order and spec.strides

    def origin(self) -> Hashable:
        return self._tensor

    def pieces(self) -> Iterator[Array]:
        return pieces_of(self._tensor, self._piece_size)


def _normal(spec: TensorSpec) -> TensorSpec:
    return spec._replace(order=dim_order(spec.shape, spec.strides, DTYPES[spec.code].size))


def boxes(dims: list[int], most: int) -> Iterator[tuple[slice, ...]]:
    """Slices that cover those dims in C order, with at most so many elements in each."""
    inner = math.prod(dims[1:])
    if not dims or dims[0] * inner <= most:
        yield (slice(None),) * len(dims)
        return
    rows = max(1, most // inner)
    for start in range(0, dims[0], rows):
        yield from ((slice(start, start + rows), *rest) for rest in boxes(dims[1:], most))
