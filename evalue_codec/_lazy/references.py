"""A record's structure, with its tensors left in the file until they are asked for."""

import copy
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .._format.dtypes import DTYPES, Array, carrier_code, code_of, numpy_dtype
from .._format.engine import Deferred, Lowerable, Wrap
from .._format.frames import UNCOMPRESSED, ZSTD_PIECE
from .._format.layout import BlobSpec, BytesSpec, Shape, TensorSpec, order_of
from .._format.named import MADE_OF_TENSORS
from .._format.tensor_bytes import PIECE_SIZE, even_sizes, recut
from .._frames.decoder import RecordDecoder, read_blobs
from .._helpers.public import public
from .._log.blob_source import blob_source
from .._log.blob_stream import blaming, blob_pieces, verify_once
from .._log.file_frame import FileFrame
from .slicing import is_basic, read_slice

_SPAN = 8 << 20  # bytes; a multiple of both sizes of pieces


@public
class TensorRef(Deferred):
    """A dense tensor that has not been read yet, as `Reader.lazy` gives. It works until its Reader is closed.

    `read()` gives all of it. Indexing with ints and slices reads only the pieces that hold that part.
    Either way, all that it gives has been verified.

    >>> ev.save({"w": np.eye(1000)}, "weights.ev")
    >>> with ev.Reader("weights.ev") as reader:
    ...     weights = reader.lazy(0)["w"]
    ...     weights, weights[2, :4].tolist()
    (TensorRef(float64[1000,1000]), [0.0, 0.0, 1.0, 0.0])
    """

    _is_quick_to_slice = False

    def __init__(self, spec: TensorSpec, wrap: Wrap | None) -> None:
        self._spec = spec
        self._wrap = wrap

    @property
    def dtype(self) -> np.dtype[Any]:
        """The numpy dtype, whatever the Reader's framework."""
        return numpy_dtype(self._spec.code)

    @property
    def shape(self) -> Shape:
        """The size of each dim."""
        return self._spec.shape

    @property
    def ndim(self) -> int:
        """The number of dims."""
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        """How many bytes it takes once it is read."""
        return self._spec.nbytes

    def read(self) -> Any:
        """The whole tensor, with its checksum verified."""
        return self._finish(self._read_all())

    def __getitem__(self, index: Any) -> Any:
        """Ints and slices read only the pieces that they need. Other indices read it all."""
        part = self._finish(self._read_part(index))
        return part[()] if self._wrap is None and not part.ndim else part

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of a tensor of rank 0")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        yield from self.read()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self._stands_for(), dtype)

    def __repr__(self) -> str:
        return f"TensorRef({self._spec})"

    def _stands_for(self) -> Array:
        return self._read_all().view(self.dtype)

    def _with_wrap(self, wrap: Wrap | None) -> "TensorRef":
        if wrap is self._wrap:
            return self
        other = copy.copy(self)
        other._wrap = wrap
        return other

    def _finish(self, carrier: Array) -> Any:
        code = self._spec.code
        if self._wrap:
            return self._wrap(carrier, code)
        return carrier if DTYPES[code].in_numpy else carrier.view(self.dtype)

    def _read_all(self) -> Array:
        """A new array of the carrier dtype, as `_read_part` gives too."""
        raise NotImplementedError

    def _read_part(self, index: Any) -> Array:
        return np.array(self._read_all()[index])

    def _reading_jobs(self, memory: Array) -> Iterator[Callable[[], object]]:
        def copy_pieces() -> None:
            start = 0
            for piece in pieces_of(self):
                memory[start : start + len(piece)] = piece
                start += len(piece)

        yield copy_pieces

    def _pieces(self, sizes: Iterable[int]) -> Iterator[Array]:
        """The bytes in the stored order, in pieces of those sizes. Large kinds hold only one at a time."""
        in_order = self._read_all().transpose(self._spec.order or range(self.ndim))
        return recut([np.ascontiguousarray(in_order).reshape(-1).view(np.uint8)], sizes)


class InlineRef(TensorRef):
    """A small tensor, which came with the structure."""

    def __init__(self, wrap: Wrap | None, carrier: Array, code: int) -> None:
        super().__init__(TensorSpec(code, carrier.shape, order_of(carrier)), wrap)
        self._carrier = carrier

    def _read_all(self) -> Array:
        return self._carrier.copy(order="K")


class BlobRef(TensorRef):
    """A large tensor, which is still in the file."""

    def __init__(self, frame: FileFrame, wrap: Wrap | None, number: int, spec: TensorSpec) -> None:
        super().__init__(spec, wrap)
        self.frame = frame
        self.number = number
        self.blob = frame.head.blobs[number]
        self._is_quick_to_slice = self.blob.in_pieces or self.blob.codec == UNCOMPRESSED

    def _read_all(self) -> Array:
        return self._spec.carrier().over(read_blobs(self.frame, [self.number])[self.number])

    def _read_part(self, index: Any) -> Array:
        if not (self._is_quick_to_slice and is_basic(index)):
            return super()._read_part(index)
        if self.blob.in_pieces:
            with blaming(self.frame, self.number):
                return read_slice(blob_source(self.frame, self.number), 0, self._spec.carrier(), index)
        verify_once(self.frame, self.number)
        offset = self.frame.place.offset + self.blob.offset
        with self.frame.place:
            return read_slice(self.frame.source, offset, self._spec.carrier(), index)

    def _reading_jobs(self, memory: Array) -> Iterator[Callable[[], object]]:
        if not self.blob.in_pieces or self.frame.source.is_remote:
            return super()._reading_jobs(memory)
        return span_jobs(self._read_span, memory)

    def _read_span(self, start: int, span: Array) -> None:
        """Each piece is verified while it is in cache."""
        with blaming(self.frame, self.number):
            source = blob_source(self.frame, self.number)
            for at in range(0, len(span), ZSTD_PIECE):
                source.read_into(start + at, span[at : at + ZSTD_PIECE])

    def _pieces(self, sizes: Iterable[int]) -> Iterator[Array]:
        return blob_pieces(self.frame, self.number, sizes)


class BytesRef(Lowerable):
    """Large Bytes, which are still in the file. Users never get one."""

    def __init__(self, frame: FileFrame, decoder: RecordDecoder, number: int, spec: BytesSpec) -> None:
        self._frame = frame
        self._decoder = decoder
        self._spec = spec
        self.number = number

    def __repr__(self) -> str:
        return str(self._spec)

    def _stands_for(self) -> bytes:
        self._decoder.check_claims(self._frame, [self.number])
        return read_blobs(self._frame, [self.number], {self.number})[self.number].tobytes()


def pieces_of(tensor: TensorRef, sizes: int | Iterable[int] = 2 * PIECE_SIZE) -> Iterator[Array]:
    """A tensor's stored bytes, in pieces of one size or of given sizes. Read them all, or damage may pass."""
    return tensor._pieces(even_sizes(tensor.nbytes, sizes) if isinstance(sizes, int) else sizes)


def reading_jobs(tensor: TensorRef, memory: Array) -> Iterator[Callable[[], object]]:
    """Jobs that read a tensor's stored bytes into memory. Any threads may do them, in any order."""
    return tensor._reading_jobs(memory)


def span_jobs(read: Callable[[int, Array], None], memory: Array) -> Iterator[Callable[[], object]]:
    """Jobs that call `read` for each span of the memory, with its offset."""
    return (functools.partial(read, at, memory[at : at + _SPAN]) for at in range(0, len(memory), _SPAN))


def is_quick_to_slice(tensor: TensorRef) -> bool:
    return tensor._is_quick_to_slice


def read_lazily(frame: FileFrame, decoder: RecordDecoder, *, read_now: frozenset[str]) -> Any:
    """The record, with `TensorRef`s for its tensors. `deferring` explains `read_now`."""
    decoder.check_claims(frame)
    return _with_references(frame, decoder, read_now=read_now, rebuilds=True)


def read_outline(frame: FileFrame, decoder: RecordDecoder) -> Any:
    """`read_lazily`, for a caller that will read every tensor. What lies between them is verified now."""
    record = read_lazily(frame, decoder, read_now=MADE_OF_TENSORS)
    with frame.place:
        frame.head.check_tails([frame.tail_of(blob) for blob in frame.head.blobs])
    return record


def structure_of(frame: FileFrame, decoder: RecordDecoder) -> Any:
    """Like `read_lazily`, with no name rebuilt, and with `BytesRef`s too.

    The caller checks the claims of what it goes on to read.
    """
    return _with_references(frame, decoder, read_now=frozenset(), rebuilds=False)


def _with_references(frame: FileFrame, decoder: RecordDecoder, **options: Any) -> Any:
    inline = functools.partial(InlineRef, decoder.wrap)

    def in_blob(number: int, spec: BlobSpec) -> BlobRef | BytesRef:
        if isinstance(spec, BytesSpec):
            return BytesRef(frame, decoder, number, spec)
        return BlobRef(frame, decoder.wrap, number, spec)

    return decoder.decode_structure(frame, inline, in_blob, **options)


def reference_to(value: Any) -> Any:
    """A dense array as a `TensorRef`, and anything else as it is."""
    code = code_of(value.dtype) if isinstance(value, np.ndarray) else None
    return value if code is None else InlineRef(None, value.view(numpy_dtype(carrier_code(code))), code)


def spec_of(tensor: TensorRef) -> TensorSpec:
    """A reference's dtype, shape and dim order. Unlike `tensor.dtype`, this never imports ml_dtypes."""
    return tensor._spec


def read_carrier(tensor: TensorRef, index: Any) -> Array:
    """`tensor[index]`, in the dtype of `carrier_code`."""
    return tensor._read_part(index)
