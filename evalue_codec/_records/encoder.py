"""A value as a record frame, in pieces that point at the tensors' own memory."""

import contextlib
import functools
from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from zlib_ng.zlib_ng import crc32

from .._codec.engine import encode
from .._format.engine import Lower
from .._format.frames import RECORD, UNCOMPRESSED, ZSTD
from .._format.tensor_bytes import PIECE_SIZE, StoredTensor
from .._helpers.threads import spare_threads
from .compression import compressed
from .frame_head import section_size
from .header import BLOB_ENTRY, CRC, Header, make_header
from .small_frames import plain_frame

_WORTH_A_THREAD = 64 << 20
_THREAD_PIECE = 4 << 20  # no cache is shared with that thread, so fewer calls are better


class BlobTable(dict[Hashable, tuple[int, StoredTensor]]):
    """The large tensors of one value, in order of first use. Holding each keeps its address its own."""

    def add(self, tensor: StoredTensor) -> int:
        return self.setdefault(tensor.identity(), (len(self), tensor))[0]

    def tensors(self) -> list[StoredTensor]:
        return [tensor for _, tensor in self.values()]


class OutgoingFrame(NamedTuple):
    size: int
    pieces: Iterable[Any]  # buffers, to be written once and in order


def split(value: Any, lower: Lower) -> tuple[bytes, list[StoredTensor]]:
    """The bytes of a value, and the tensors that they refer to. Every `EncodeError` is raised here."""
    table = BlobTable()
    data = encode(value, lower, table.add)
    if not table:
        return data, []
    tensors = table.tensors()
    for tensor in tensors:
        tensor.check_unchanged()
    return data, tensors


def record_frame(
    data: bytes, tensors: list[StoredTensor], compressor: Any = None, piece_size: int = PIECE_SIZE
) -> OutgoingFrame:
    if not tensors and len(data) < PIECE_SIZE:
        frame = plain_frame(data)
        return OutgoingFrame(len(frame), (frame,))
    blobs = [_Blob.of(tensor, compressor, tensor is tensors[-1]) for tensor in tensors]
    header = make_header(RECORD, len(data), len(blobs), sum(blob.section_size for blob in blobs))
    return OutgoingFrame(header.frame_size, _pieces(header, data, blobs, piece_size))


class _Blob(NamedTuple):
    entry: bytes
    tensor: StoredTensor
    packed: list[bytes] | None
    section_size: int
    padding: int

    @classmethod
    def of(cls, tensor: StoredTensor, compressor: Any, is_last: bool) -> "_Blob":
        packed = compressor and compressed(tensor, compressor)
        codec, size = (ZSTD, sum(map(len, packed))) if packed else (UNCOMPRESSED, tensor.nbytes)
        section = section_size(size, is_last)
        padding = section - size - CRC.size * (2 if is_last else 1)
        return cls(BLOB_ENTRY.pack(codec, size, tensor.nbytes), tensor, packed, section, padding)

    def pieces(self, size: int) -> Iterable[Any]:
        return self.packed or self.tensor.pieces(size)

    def checksum(self) -> int:
        return functools.reduce(lambda crc, piece: crc32(piece, crc), self.pieces(_THREAD_PIECE), 0)


def _pieces(header: Header, data: bytes, blobs: list[_Blob], piece_size: int) -> Iterator[Any]:
    table = b"".join(blob.entry for blob in blobs)
    field = CRC.pack(crc32(table, crc32(data)))
    closing = crc32(field, header.seed)
    yield from (header.data, data, table + field + header.padding)
    is_large = header.frame_size >= _WORTH_A_THREAD and spare_threads() > 0
    with _checksums_ahead(blobs) if is_large else contextlib.nullcontext() as ahead:
        for blob in blobs:
            crc = 0
            for piece in blob.pieces(_THREAD_PIECE if ahead else piece_size):
                crc = 0 if ahead else crc32(piece, crc)
                yield memoryview(piece)  # a file object may take an array for something else
            field = CRC.pack(next(ahead) if ahead else crc)
            closing = crc32(field, closing)
            yield field + bytes(blob.padding)
    yield CRC.pack(closing)


@contextlib.contextmanager
def _checksums_ahead(blobs: list[_Blob]) -> Iterator[Iterator[int]]:
    """The blobs' checksums, taken on another core while this one writes."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1)
    try:
        yield pool.map(_Blob.checksum, blobs)
    finally:
        pool.shutdown(cancel_futures=True)
