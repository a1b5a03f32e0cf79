"""A message whose blobs lie in a segment: a small record, with the segment's descriptor or number."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from ..._format.dtypes import Array
from ..._format.engine import under
from ..._format.errors import DecodeError
from ..._format.frames import ALIGNMENT, ENVELOPE, WORTH_TWO_CORES, too_large
from ..._format.layout import BlobSpec
from ..._format.named import Named
from ..._format.tensor_bytes import StoredTensor
from ..._frames.blobs import from_blob
from ..._frames.decoder import RecordDecoder, plain_decoder
from ..._frames.encoder import RecordEncoder
from ..._frames.layout import aligned
from ..._helpers.threads import on_two_cores, spare_threads
from .segments import FREE, Maps, Segment, SegmentStore, check_segment, copy_out
from .wires import DROPPED

_PIECE_SIZE = 1 << 20
OPENER = plain_decoder()
_SEALER = RecordEncoder()


def share(
    data: bytes, tensors: list[StoredTensor], store: SegmentStore, least: int
) -> tuple[Any, Segment] | None:
    """Copy tensors of `least` bytes or more into a segment, if one is to be had, and seal the envelope."""
    sizes = [tensor.nbytes for tensor in tensors]
    offsets = _offsets(sizes)
    segment = store.claim(offsets[-1]) if offsets[-1] >= least else None
    if segment is None:
        return None
    try:
        _fill(segment, tensors, offsets)
        return _SEALER.encode(under(ENVELOPE, (data, sizes))), segment
    except BaseException:
        segment.memory.state = FREE
        raise


def _fill(segment: Segment, tensors: list[StoredTensor], offsets: list[int]) -> None:
    copies = _copies(tensors, offsets, segment.bytes)
    if offsets[-1] >= WORTH_TWO_CORES and spare_threads():
        on_two_cores(copies, lambda: _copy)
    else:
        for copy in copies:
            _copy(copy)


def _copy(job: tuple[Array, Array]) -> None:
    target, piece = job
    target[:] = piece


def _copies(tensors: list[StoredTensor], offsets: list[int], memory: Array) -> Iterator[tuple[Array, Array]]:
    for tensor, at in zip(tensors, offsets, strict=False):
        for piece in tensor.pieces(_PIECE_SIZE):
            yield memory[at : at + len(piece)], piece
            at += len(piece)


def unshare_by_number(envelope: Any, number: int, maps: Maps | None, decoder: RecordDecoder) -> Any:
    data, sizes, _ = _open_envelope(envelope, decoder)
    if maps is None or (memory := maps.recent.get(number)) is None:
        raise DecodeError("the message lies in shared memory that this process has not been sent")
    return memory.decode(data, sizes, decoder.decoding)


def unshare(envelope: Any, descriptor: int, maps: Maps | None, decoder: RecordDecoder) -> Any:
    """Decode a message whose tensors are in a segment. Without `maps`, they are copied out."""
    data, sizes, offsets = _open_envelope(envelope, decoder)

    def fetch(index: int, spec: BlobSpec, literal: bool) -> Any:
        raw = copy[offsets[index] : offsets[index] + sizes[index]]
        return from_blob(raw, spec, None if literal else decoder.wrap)

    if descriptor != DROPPED:
        status = check_segment(descriptor, offsets[-1])
        if memory := maps and maps.map(descriptor, status):
            return memory.decode(data, sizes, decoder.decoding)
        copy = copy_out(descriptor, offsets[-1])
    elif sizes:
        raise OSError("a message is lost, since its shared memory cannot be taken: too many open files")
    return decoder.decode_split(data, sizes, fetch)


def _open_envelope(envelope: Any, decoder: RecordDecoder) -> tuple[bytes, list[int], list[int]]:
    match envelope:
        case Named(name, (bytes(data), list(sizes))) if name == ENVELOPE and all(
            type(size) is int and size >= 0 for size in sizes
        ):
            if (offsets := _offsets(sizes))[-1] > decoder.limits.max_record_bytes:
                raise too_large(0, "the shared memory claims", offsets[-1], decoder.limits)
            return data, sizes, offsets
    raise DecodeError("a descriptor came with a message that is not about shared memory")


def _offsets(sizes: Sequence[int]) -> list[int]:
    """Where each blob starts, and then where the last ends. The segment's head has the first 64 bytes."""
    return list(itertools.accumulate(map(aligned, sizes), initial=ALIGNMENT))
