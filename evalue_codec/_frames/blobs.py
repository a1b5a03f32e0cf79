"""A value whose large tensors and Bytes lie elsewhere. For small frames, the core does the same."""

from collections.abc import Callable, Sequence
from typing import Any

from .._engine import decode
from .._format import faults
from .._format.dtypes import Array
from .._format.engine import Decode, Decoding, Wrap
from .._format.layout import BlobSpec, BytesSpec

Fetch = Callable[[int, BlobSpec, bool], Any]
"""Like `GetBlob`, but called once for each blob, with a reference that is known to be valid."""


def decode_with_blobs(
    data: Any, sizes: Sequence[int], decoding: Decoding, fetch: Fetch, engine: Decode | None = None
) -> Any:
    """Hold the value to the rules for blob references, given the blobs' raw sizes."""
    specs: list[BlobSpec] = []
    tensors: dict[tuple[int, bool], Any] = {}

    def resolve(number: int, spec: BlobSpec, literal: bool) -> Any:
        if number >= len(sizes):
            faults.no_blobs(number)
        if number > len(specs):
            raise faults.early_blob(number, len(specs))
        if number == len(specs):
            specs.append(spec)
        elif isinstance(spec, BytesSpec) or isinstance(specs[number], BytesSpec):
            raise faults.bytes_blob_shared(number)
        if spec != specs[number]:
            raise faults.blob_references_differ(number)
        if spec.nbytes != sizes[number]:
            raise faults.bad_blob_size(number, spec, sizes[number])
        key = number, literal and decoding.wrap is not None
        if key not in tensors:
            tensors[key] = fetch(number, spec, literal)
        return tensors[key]

    value = (engine or decode)(data, decoding, resolve)
    if len(specs) < len(sizes):
        raise faults.unused_blob(len(data), len(specs))
    return value


def from_blob(raw: Array, spec: BlobSpec, wrap: Wrap | None) -> Any:
    """The tensor or the bytes that a reference stands for."""
    if isinstance(spec, BytesSpec):
        return raw.tobytes()
    return wrap(spec.carrier().over(raw), spec.code) if wrap else spec.over(raw)
