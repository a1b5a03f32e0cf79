"""A record's value, put together from its bytes and its blobs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32

from .._codec.decoding import sharing_scans
from .._codec.engine import decode
from .._format.dtypes import Array
from .._format.engine import Decoding
from .._format.errors import DecodeError, relocate
from .._format.frames import HEADER_SIZE, UNCOMPRESSED
from .._format.layout import TensorSpec
from .compression import decompressed
from .frame_head import Blob, Outline
from .header import Header
from .small_frames import plain_values

Fetch = Callable[[int, TensorSpec, bool], Any]
"""Like `GetBlob`, but called once for each blob, with a reference that is known to be valid."""


class Section(NamedTuple):
    """A blob's part of a frame, with the checksum of its stored bytes unless those are mapped."""

    data: Array
    crc: int | None

    def tail(self, blob: Blob) -> bytes:
        return self.data[blob.stored_size :].tobytes()

    def raw_bytes(self, blob: Blob) -> Array:
        blob.check_tail(self.tail(blob), self.crc)
        stored = self.data[: blob.stored_size]
        return stored if blob.codec == UNCOMPRESSED else decompressed(stored, blob.raw_size, blob.offset)


class PlainRecord(NamedTuple):
    """A record without blobs, whose checksums have been verified."""

    header: Header
    value: bytes

    def decode(self, decoding: Decoding) -> Any:
        try:
            return decode(self.value, decoding, no_blobs)
        except DecodeError as error:
            relocate(error, HEADER_SIZE)
            raise


class Frame(NamedTuple):
    outline: Outline
    sections: Sequence[Section]

    @property
    def header(self) -> Header:
        return self.outline.header

    @classmethod
    def from_bytes(cls, header: Header, data: bytes) -> "Frame | PlainRecord":
        if not header.blob_count and (values := plain_values(data, 0)[0]):
            return PlainRecord(header, values[0])
        outline = Outline(header, memoryview(data)[: header.head_size])
        copies = (
            np.frombuffer(data, np.uint8, blob.section_size, blob.offset).copy() for blob in outline.blobs
        )
        pairs = zip(outline.blobs, copies, strict=True)
        return cls(outline, [Section(copy, crc32(copy[: blob.stored_size])) for blob, copy in pairs])

    def decode(self, decoding: Decoding) -> Any:
        """The value. A blob is checked when the value reaches it, so that an error names its tensor."""
        outline, sections = self
        outline.check_limits(decoding.limits)

        def fetch(index: int, spec: TensorSpec, literal: bool) -> Any:
            return as_tensor(sections[index].raw_bytes(outline.blobs[index]), spec, decoding, literal)

        value = decode_outline(outline, decoding, fetch)
        outline.check_tails(map(Section.tail, sections, outline.blobs))
        return value


def as_tensor(raw: Array, spec: TensorSpec, decoding: Decoding, literal: bool = False) -> Any:
    if literal or decoding.wrap is None:
        return spec.over(raw)
    return decoding.wrap(spec.carrier().over(raw), spec.code)


def decode_outline(outline: Outline, decoding: Decoding, fetch: Fetch) -> Any:
    """Offsets in errors, those from `fetch` too, count from the frame's start."""

    def fetch_from_value(index: int, spec: TensorSpec, literal: bool) -> Any:
        try:
            return fetch(index, spec, literal)
        except DecodeError as error:
            if error.offset is not None:
                relocate(error, -HEADER_SIZE)
            raise

    try:
        return decode_with_blobs(
            outline.value, [blob.raw_size for blob in outline.blobs], decoding, fetch_from_value
        )
    except DecodeError as error:
        relocate(error, HEADER_SIZE)
        raise


def decode_with_blobs(data: Any, sizes: Sequence[int], decoding: Decoding, fetch: Fetch) -> Any:
    if not sizes:
        return decode(data, decoding, no_blobs)
    references = _References(sizes, fetch, decoding.wrap is not None)
    value = decode(data, sharing_scans(decoding), references.resolve)
    if len(references.specs) < len(sizes):
        raise DecodeError(f"no tensor uses blob {len(references.specs)}", len(data))
    return value


def no_blobs(index: int, spec: TensorSpec, literal: bool) -> Any:
    raise DecodeError(f"the frame has no blob {index}")


class _References:
    """Holds a value to the rules for blob references, and gives each blob's tensor once."""

    def __init__(self, sizes: Sequence[int], fetch: Fetch, wraps: bool) -> None:
        self.specs: list[TensorSpec] = []
        self._sizes, self._fetch, self._wraps = sizes, fetch, wraps
        self._tensors: dict[tuple[int, bool], Any] = {}

    def resolve(self, index: int, spec: TensorSpec, literal: bool) -> Any:
        if index >= len(self._sizes):
            no_blobs(index, spec, literal)
        if index > len(self.specs):
            raise DecodeError(f"blob {index} is used before blob {len(self.specs)}")
        if index == len(self.specs):
            self.specs.append(spec)
        if spec != self.specs[index]:
            raise DecodeError(f"references to blob {index} differ in dtype, dims or order")
        if spec.nbytes != self._sizes[index]:
            raise DecodeError(f"{spec} has {spec.nbytes} bytes, and blob {index} has {self._sizes[index]}")
        key = index, literal and self._wraps
        if key not in self._tensors:
            self._tensors[key] = self._fetch(index, spec, literal)
        return self._tensors[key]
