"""A message whose blobs lie in a segment: a small record that comes with the segment's descriptor."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._format.engine import under
from .._format.errors import DecodeError
from .._format.frames import ALIGNMENT, too_large
from .._format.layout import TensorSpec
from .._format.named import Named
from .._format.tensor_bytes import StoredTensor
from .._records.blobs import as_tensor
from .._records.decoder import RecordDecoder, plain_decoder
from .._records.encoder import RecordEncoder
from .._records.frame import Frame
from .._records.layout import aligned
from ._segments import Leases, Pool, Segment

ENVELOPE = "ev.shared"
WORTH_SHARING = 64 << 10
_SEALER, _OPENER = RecordEncoder(), plain_decoder()


def share(data: bytes, tensors: list[StoredTensor], pool: Pool) -> tuple[Any, Segment] | None:
    """Copy the tensors into a segment, if one is to be had, and return the envelope and the segment."""
    sizes = [tensor.nbytes for tensor in tensors]
    offsets = _offsets(sizes)
    segment = pool.claim(offsets[-1]) if offsets[-1] >= WORTH_SHARING else None
    if segment is None:
        return None
    memory = np.frombuffer(segment.memory, np.uint8)
    for tensor, at in zip(tensors, offsets, strict=False):
        for piece in tensor.pieces(tensor.nbytes):
            memory[at : at + len(piece)] = piece
            at += len(piece)
    return _SEALER.encode(under(ENVELOPE, (data, sizes))), segment


def unshare(frame: Frame, descriptor: int, leases: Leases, decoder: RecordDecoder) -> Any:
    envelope = _OPENER.decode(frame)
    with frame.place:
        return _decode_shared(*_open_envelope(envelope), descriptor, leases, decoder)


def _decode_shared(
    data: bytes, sizes: list[int], descriptor: int, leases: Leases, decoder: RecordDecoder
) -> Any:
    offsets = _offsets(sizes)
    if offsets[-1] > decoder.limits.max_record_bytes:
        raise too_large(0, "the shared memory claims", offsets[-1], decoder.limits)
    memory = leases.take(descriptor, offsets[-1])

    def fetch(index: int, spec: TensorSpec, literal: bool) -> Any:
        raw = memory[offsets[index] : offsets[index] + sizes[index]]
        # The peer can still write here, so what gets validated, such as sparse indices, is copied first.
        return as_tensor(raw.copy() if literal else raw, spec, None if literal else decoder.wrap)

    return decoder.decode_split(data, sizes, fetch)


def _open_envelope(envelope: Any) -> tuple[bytes, list[int]]:
    match envelope:
        case Named(name, (bytes(data), list(sizes))) if name == ENVELOPE and all(
            type(size) is int and size >= 0 for size in sizes
        ):
            return data, sizes
    raise DecodeError("a descriptor came with a message that is not about shared memory")


def _offsets(sizes: Sequence[int]) -> list[int]:
    """Where each blob starts, and then where the last ends. The state byte has the first 64 to itself."""
    return list(itertools.accumulate(map(aligned, sizes), initial=ALIGNMENT))
