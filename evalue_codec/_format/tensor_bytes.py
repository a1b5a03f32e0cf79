"""A tensor on its way out: the bytes that the format stores for it, produced without a whole copy."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import faults
from .dtypes import DTYPES, Array, code_of, numpy_dtype
from .errors import EncodeError
from .layout import Shape, TensorSpec, dim_order, is_valid_shape, order_of

PIECE_SIZE = 512 << 10
"""Small enough to be still in cache when it is written, just after it was checksummed."""


class Raw:
    """A tensor in another library's memory. An adapter fills in the slots and implements `address`."""

    __slots__ = ("code", "nbytes", "shape", "strides")

    code: int
    shape: Shape
    strides: Shape | None  # in bytes; None is C order
    nbytes: int
    is_private = False  # whether it is a copy that nothing else can change

    def address(self) -> int:
        """Where the elements are now. Asked just before each use, since a callback may have moved them."""
        raise NotImplementedError

    def origin(self) -> Hashable:
        """Equal for tensors that start at the same memory."""
        return self.address()

    def array(self) -> Array:
        """A read-only numpy view of the elements."""
        if not self.nbytes:
            return np.empty(self.shape, numpy_dtype(self.code))
        interface = {
            "version": 3,
            "typestr": f"|V{DTYPES[self.code].size}",
            "shape": tuple(self.shape),
            "strides": self.strides,
            "data": (self.address(), True),
        }
        exporter = SimpleNamespace(__array_interface__=interface, owner=self)
        return np.asarray(exporter).view(numpy_dtype(self.code))


class Streamed(Raw):
    """A large tensor that is not in memory. It can go only into a frame's blob."""

    __slots__ = ()

    def pieces(self) -> Iterator[Array]:
        """Give the tensor's bytes in stored order, as uint8 arrays."""
        raise NotImplementedError


class StoredTensor:
    """Keeps a tensor alive, and yields its elements little-endian, in stored order."""

    __slots__ = ("_source", "nbytes", "spec")

    def __init__(self, source: Array | Raw, in_c_order: bool = False) -> None:
        self._source = source
        self.spec = _spec_of(source)._replace(order=None) if in_c_order else _spec_of(source)
        self.nbytes = self.spec.nbytes

    @property
    def is_streamed(self) -> bool:
        return isinstance(self._source, Streamed)

    @property
    def is_private(self) -> bool:
        """Whether nothing can change it any more."""
        return isinstance(self._source, Raw) and self._source.is_private

    @property
    def source(self) -> Any:
        return self._source

    def with_source(self, source: Array | Raw) -> "StoredTensor":
        """A tensor of the same spec, in other memory."""
        other = StoredTensor.__new__(StoredTensor)
        other._source = source
        other.spec = self.spec
        other.nbytes = self.nbytes
        return other

    def identity(self) -> Hashable:
        """Equal for tied weights: the same memory with the same dtype, shape and strides."""
        source = self._source
        if isinstance(source, Raw):
            return source.origin(), self.spec, source.strides
        return source.ctypes.data, self.spec, source.strides, source.dtype.isnative

    def pieces(self, size: int = PIECE_SIZE) -> Iterator[Array]:
        """The stored bytes, as uint8 arrays: views of `size` bytes if they lie so, or small copies."""
        if not self.nbytes:
            return
        mask = DTYPES[self.spec.code].mask
        if isinstance(self._source, Streamed):
            yield from (piece & mask if mask else piece for piece in self._source.pieces())
            return
        require_in_place = self.watch()
        for piece in self._pieces_in_memory(size, mask):
            yield piece
            require_in_place()

    def watch(self) -> Callable[[], None]:
        """Return a function that raises once the tensor's memory has moved, and a view of it is stale.

        torch's `resize_` frees the old memory. numpy refuses to resize an array that has views.
        """
        source = self._source
        if not (isinstance(source, Raw) and self.nbytes) or self.is_streamed:
            return lambda: None
        address = source.address()

        def require_in_place() -> None:
            if source.address() != address:
                raise faults.changed_while_encoding()

        return require_in_place

    def _pieces_in_memory(self, size: int, mask: int) -> Iterator[Array]:
        dtype = numpy_dtype(self.spec.code)
        array = self.array().transpose(self.spec.order) if self.spec.order else self.array()
        if array.flags.c_contiguous and array.dtype == dtype and not mask:
            data = array.reshape(-1).view(np.uint8)
            yield from (data[at : at + size] for at in range(0, len(data), size))
            return
        for block in blocks(array):
            piece = np.ascontiguousarray(block, dtype).reshape(-1).view(np.uint8)
            yield piece & mask if mask else piece

    def check_unchanged(self) -> None:
        """Raise unless the tensor is still what it was, after the callbacks that have run since."""
        if not isinstance(self._source, Raw):
            self.array()
        elif not self.is_streamed:
            self._source.address()

    def array(self) -> Array:
        """The tensor as it lies in memory, in any layout and byte order."""
        source = self._source
        spec = self.spec
        array = source.array() if isinstance(source, Raw) else source
        if array.shape != spec.shape or code_of(array.dtype) != spec.code:
            raise faults.changed_while_encoding()
        return array


class StoredBytes(StoredTensor):
    """Large Bytes on their way into a blob, which they share with nothing."""

    __slots__ = ("data",)
    is_private = True

    def __init__(self, data: bytes) -> None:
        super().__init__(np.frombuffer(data, np.uint8))
        self.data = data

    def identity(self) -> Hashable:
        return self


def _spec_of(source: Array | Raw) -> TensorSpec:
    if isinstance(source, Raw):
        shape = tuple(source.shape)
        size = DTYPES[source.code].size
        if not is_valid_shape(shape, size):
            raise EncodeError("cannot encode a tensor of more than 64 dims, or of 2^63 bytes or more")
        return TensorSpec(
            source.code, shape, dim_order(shape, source.strides, size) if source.strides else None
        )
    code = code_of(source.dtype)
    if code is None:
        raise faults.changed_while_encoding()
    return TensorSpec(code, source.shape, order_of(source))


def blocks(array: Any) -> Iterator[Any]:
    """Views that cover an array or a torch tensor in C order, none larger than a piece."""
    if array.nbytes <= PIECE_SIZE:
        yield array
        return
    if isinstance(array, np.ndarray) and array.flags.c_contiguous:
        array = array.reshape(-1)
    rows = PIECE_SIZE // (array.nbytes // len(array))
    for start in range(0, len(array), rows or 1):
        yield from (array[start : start + rows],) if rows else blocks(array[start])


def even_sizes(total: int, size: int) -> Iterator[int]:
    """Cut `total` into pieces of `size`, and a shorter last one."""
    return (min(size, total - start) for start in range(0, total, size))


def recut(pieces: Iterable[Array], sizes: Iterable[int]) -> Iterator[Array]:
    """The same bytes in pieces of other sizes."""
    pieces = iter(pieces)
    rest = np.empty(0, np.uint8)
    for size in sizes:
        parts = []
        while len(rest) < size:
            parts.append(rest.copy())  # the next piece may take its memory
            size -= len(rest)
            rest = next(pieces)
        yield np.concatenate([*parts, rest[:size]]) if any(map(len, parts)) else rest[:size]
        rest = rest[size:]
    next(pieces, None)  # at which a checksum is verified
