"""A record's structure, with its tensors left in the file until they are asked for."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._codec.decoding import LITERAL_NAMES, READERS
from .._format.dtypes import DTYPES, Array, numpy_dtype
from .._format.engine import Decoding, Lowerable, Wrap
from .._format.frames import UNCOMPRESSED
from .._format.layout import Shape, TensorSpec, order_of
from .._format.named import SPARSE, Named
from .file_record import StoredRecord
from .slicing import is_basic, read_slice


class TensorRef(Lowerable):
    """A dense tensor that has not been read yet. It works until its Reader is closed."""

    def __init__(self, spec: TensorSpec, wrap: Wrap | None) -> None:
        self._spec, self._wrap = spec, wrap

    @property
    def dtype(self) -> np.dtype[Any]:
        """The numpy dtype, whatever the Reader's framework."""
        return numpy_dtype(self._spec.code)

    @property
    def shape(self) -> Shape:
        return self._spec.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return self._spec.nbytes

    def read(self) -> Any:
        """The whole tensor, with its checksum verified."""
        return self._finish(self._read_all())

    def __getitem__(self, index: Any) -> Any:
        """Ints and slices read only what they need, unverified. Other indices, or zstd, read it all."""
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


class InlineRef(TensorRef):
    """A small tensor, which came with the structure."""

    def __init__(self, wrap: Wrap | None, carrier: Array, code: int) -> None:
        super().__init__(TensorSpec(code, carrier.shape, order_of(carrier)), wrap)
        self._carrier = carrier

    def _read_all(self) -> Array:
        return self._carrier.copy(order="K")


class BlobRef(TensorRef):
    def __init__(self, record: StoredRecord, index: int, spec: TensorSpec, decoding: Decoding) -> None:
        super().__init__(spec, decoding.wrap)
        self._record, self._index, self._decoding = record, index, decoding
        self.blob = record.outline.blobs[index]

    def _read_all(self) -> Array:
        with self._record.located():
            return self._spec.carrier().over(self._record.read_named_blob(self._index, self._decoding))

    def _read_part(self, index: Any) -> Array:
        if self.blob.codec != UNCOMPRESSED or not is_basic(index):
            return super()._read_part(index)
        record = self._record
        with record.located():
            return read_slice(record.source, record.offset + self.blob.offset, self._spec.carrier(), index)


def read_lazily(record: StoredRecord, decoding: Decoding, *, read_sparse: bool = True) -> Any:
    """Names outside the spec stay `Named`, since their decoders expect real tensors."""

    def fetch(index: int, spec: TensorSpec, literal: bool) -> Any:
        return spec.over(record.read_blob(index)) if literal else BlobRef(record, index, spec, decoding)

    with record.located():
        return record.read_structure(deferring(decoding, read_sparse=read_sparse), fetch)


def deferring(decoding: Decoding, *, read_sparse: bool) -> Decoding:
    """`decoding`, but giving `TensorRef`s. Without `read_sparse`, a sparse tensor stays a `Named` of them."""
    skipped = frozenset() if read_sparse else {SPARSE}

    def named(name: str, value: Any, **scans: Any) -> Any:
        is_read = name in READERS and name not in skipped
        return decoding.named(name, value, **scans) if is_read else Named(name, value)

    wrap = functools.partial(InlineRef, decoding.wrap)
    return decoding._replace(wrap=wrap, named=named, literal_names=LITERAL_NAMES - skipped)
