"""A record frame that is produced a piece at a time, so that its tensors are never copied whole."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from zlib_ng.zlib_ng import crc32

from .._format.dtypes import Array
from .._format.frames import RECORD, UNCOMPRESSED, ZSTD
from .._format.tensor_bytes import PIECE_SIZE, StoredTensor
from .._helpers.threads import ahead
from .compression import Compressor
from .layout import Tails, blob_table, lay_out

_WORTH_A_THREAD = 16 << 20
_THREAD_PIECE = 1 << 20


class LargeFrame:
    """Each piece is a copy, and is what gets checksummed. So the frame is valid even if a tensor changes."""

    def __init__(self, value: bytes, tensors: list[StoredTensor], compressor: Compressor | None) -> None:
        self._value, self._tensors = value, tensors
        self._compressed = [compressor.compressed(tensor) if compressor else None for tensor in tensors]
        entries = [
            (ZSTD, sum(map(len, packed)), tensor.nbytes)
            if packed
            else (UNCOMPRESSED, tensor.nbytes, tensor.nbytes)
            for tensor, packed in zip(tensors, self._compressed, strict=True)
        ]
        self._header, self._blobs = lay_out(RECORD, len(value), entries)

    def __len__(self) -> int:
        return self._header.frame_size

    def pieces(self, size: int = PIECE_SIZE, scratch: Array | None = None) -> Iterator[memoryview]:
        """The frame's bytes, in pieces of `size`. With `scratch`, each lies there until the next is made."""
        out, tails = _Pieces(len(self), size, scratch), Tails(self._header)
        yield from out.add(self._header.pack())
        for chunks, end in self._parts():
            out.crc = 0
            for chunk in chunks:
                yield from out.add(chunk)
            yield from out.add(tails.following(out.crc, out.offset, end))

    def pieces_for_a_file(self, *, are_kept: bool) -> Iterator[memoryview]:
        """If there are many, another core makes them while the caller writes."""
        if len(self) >= _WORTH_A_THREAD:
            return ahead(self.pieces(_THREAD_PIECE))
        return self.pieces(PIECE_SIZE, None if are_kept else np.empty(PIECE_SIZE, np.uint8))

    def _parts(self) -> Iterator[tuple[Iterable[Any], int]]:
        """The bytes of each part, and where its tail ends."""
        yield (self._value, blob_table(self._blobs)), self._header.head_size
        for blob, tensor, packed in zip(self._blobs, self._tensors, self._compressed, strict=True):
            yield packed or tensor.pieces(tensor.nbytes), blob.offset + blob.size


class _Pieces:
    """Copies what it is given into pieces of one size, and checksums the copies while they are in cache."""

    def __init__(self, total: int, size: int, scratch: Array | None) -> None:
        self.offset = self.crc = 0
        self._total, self._size, self._scratch = total, size, scratch

    def add(self, chunk: Any) -> Iterator[memoryview]:
        """Yields each piece that `chunk` completes."""
        rest = np.frombuffer(chunk, np.uint8)
        while len(rest):
            if not (used := self.offset % self._size):
                size = min(self._size, self._total - self.offset)
                self._piece = np.empty(size, np.uint8) if self._scratch is None else self._scratch[:size]
            copy = self._piece[used : used + len(rest)]
            copy[:], rest = rest[: len(copy)], rest[len(copy) :]
            self.crc, self.offset = crc32(copy, self.crc), self.offset + len(copy)
            if used + len(copy) == len(self._piece):
                yield self._piece.data
