"""A record frame that is produced a piece at a time, so that its tensors are never copied whole."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from zlib_ng.zlib_ng import crc32, crc32_combine

from .._format import limits
from .._format.dtypes import Array
from .._format.frames import HEADER_SIZE, RECORD, UNCOMPRESSED, ZSTD
from .._format.tensor_bytes import PIECE_SIZE, StoredTensor
from .._helpers.threads import on_two_cores, spare_threads
from .compression import Compressor, Spool
from .layout import Tails, blob_table, lay_out

_WORTH_A_THREAD = 16 << 20
_THREAD_PIECE = 1 << 20


class LargeFrame:
    """A frame that is written a piece at a time.

    Each piece is a copy, and is what gets checksummed. So the frame is valid even if a tensor changes.
    """

    def __init__(self, value: bytes, tensors: list[StoredTensor], compressor: Compressor | None) -> None:
        self._value = value
        self._tensors = tensors
        spool = Spool()
        self._compressed = [
            compressor.compressed(tensor, spool) if compressor else None for tensor in tensors
        ]
        self._stay_within_default_limits()
        entries = [
            (ZSTD, packed.size, tensor.nbytes) if packed else (UNCOMPRESSED, tensor.nbytes, tensor.nbytes)
            for tensor, packed in zip(tensors, self._compressed, strict=True)
        ]
        self._header, self._blobs = lay_out(RECORD, len(value), entries)

    def __len__(self) -> int:
        return self._header.frame_size

    def pieces(self, size: int = PIECE_SIZE, scratch: Array | None = None) -> Iterator[memoryview]:
        """The frame's bytes, in pieces of `size`. With `scratch`, each lies there until the next is made."""
        out = _Pieces(len(self), size, scratch)
        tails = Tails(self._header)
        yield from out.add(self._header.pack())
        for chunks, end in self._parts():
            out.crc = 0
            for chunk in chunks:
                yield from out.add(chunk)
            yield from out.add(tails.following(out.crc, out.offset, end))

    @property
    def is_worth_two_cores(self) -> bool:
        return len(self) >= max(_WORTH_A_THREAD, PIECE_SIZE * len(self._blobs)) and spare_threads() > 0

    def write_at(self, write: Callable[[Any, int], None]) -> bytes:
        """Call `write(data, offset)` from two threads for all but the frame's last bytes, and return those.

        While one thread writes its piece, the other copies and checksums the next.
        """
        parts = list(self._parts())
        checked = dict[int, tuple[int, int]]()

        def new_worker() -> Callable[[tuple[int, Array]], None]:
            scratch = np.empty(_THREAD_PIECE, np.uint8)

            def write_piece(job: tuple[int, Array]) -> None:
                offset = job[0]
                copy = scratch[: len(job[1])]
                copy[:] = job[1]
                checked[offset] = crc32(copy), len(copy)
                write(copy.data, offset)

            return write_piece

        on_two_cores(_placed(parts), new_worker)
        tails = Tails(self._header)
        tail = self._header.pack()
        offset = HEADER_SIZE
        for _, end in parts:
            write(tail, offset - len(tail))
            crc = 0
            while offset in checked:
                crc = crc32_combine(crc, *checked[offset])
                offset = offset + checked[offset][1]
            tail = tails.following(crc, offset, end)
            offset = end
        return tail

    def _stay_within_default_limits(self) -> None:
        """Store tensors as they are, smallest first, until a reader allows the others to expand."""
        sizes = [tensor.nbytes for tensor in self._tensors]
        packed = {at: found.size for at, found in enumerate(self._compressed) if found}
        claimed = sum(sizes[at] for at in packed)
        stored = sum(sizes) - claimed + sum(packed.values())
        for at in sorted(packed, key=sizes.__getitem__):
            if claimed <= max(limits.MAX_RECORD_BYTES, limits.MAX_EXPANSION * stored):
                return
            self._compressed[at] = None
            claimed -= sizes[at]
            stored += sizes[at] - packed[at]

    def _parts(self) -> Iterator[tuple[Iterable[Any], int]]:
        """The bytes of each part, and where its tail ends."""
        yield (self._value, blob_table(self._blobs)), self._header.head_size
        for blob, tensor, packed in zip(self._blobs, self._tensors, self._compressed, strict=True):
            yield packed.pieces if packed else tensor.pieces(tensor.nbytes), blob.offset + blob.size


def _placed(parts: list[tuple[Iterable[Any], int]]) -> Iterator[tuple[int, Array]]:
    """The bytes of the parts, in pieces, each with its offset."""
    offset = HEADER_SIZE
    for chunks, end in parts:
        for data in (np.frombuffer(chunk, np.uint8) for chunk in chunks):
            yield from (
                (offset + at, data[at : at + _THREAD_PIECE]) for at in range(0, len(data), _THREAD_PIECE)
            )
            offset += len(data)
        offset = end


class _Pieces:
    """Copies what it is given into pieces of one size, and checksums the copies while they are in cache."""

    def __init__(self, total: int, size: int, scratch: Array | None) -> None:
        self.offset = self.crc = 0
        self._total = total
        self._size = size
        self._scratch = scratch

    def add(self, chunk: Any) -> Iterator[memoryview]:
        """Yields each piece that `chunk` completes."""
        rest = np.frombuffer(chunk, np.uint8)
        while len(rest):
            if not (used := self.offset % self._size):
                size = min(self._size, self._total - self.offset)
                self._piece = np.empty(size, np.uint8) if self._scratch is None else self._scratch[:size]
            copy = self._piece[used : used + len(rest)]
            copy[:] = rest[: len(copy)]
            rest = rest[len(copy) :]
            self.crc = crc32(copy, self.crc)
            self.offset = self.offset + len(copy)
            if used + len(copy) == len(self._piece):
                yield self._piece.data
