"""A record frame that is produced a piece at a time, so that its tensors are never copied whole."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._format import limits
from .._format.dtypes import Array
from .._format.frames import COMPRESSED_VALUE, HEADER_SIZE, RECORD, UNCOMPRESSED, ZSTD
from .._format.tensor_bytes import PIECE_SIZE, StoredTensor, even_sizes, recut
from .._helpers.threads import on_two_cores, spare_threads
from .checksums import CRC, PieceCrcs, crc_of_all, piece_crcs
from .compression import Compressor, Packed
from .layout import Tails, blob_table, lay_out

_WORTH_A_THREAD = 16 << 20
_THREAD_PIECE = 1 << 20  # a multiple of what one CRC covers


class _Part(NamedTuple):
    chunks: Iterable[Any]
    start: int
    size: int
    end: int  # of its tail
    require_in_place: Callable[[], None] = lambda: None  # call it before and after reading from a chunk

    def tail(self, crcs: bytes, tails: Tails) -> bytes:
        """What follows it, given its `piece_crcs`. The value and the blob table have one CRC for all."""
        fields = crc_of_all(crcs, self.size) if self.start == HEADER_SIZE else crcs
        return tails.following(fields, self.start + self.size, self.end)


_Job = tuple[int, Array, _Part]
"""An offset in the frame, the bytes that go there, and the part that they are of."""


class LargeFrame:
    """A frame that is written a piece at a time.

    Each piece is a copy, and is what gets checksummed. So the frame is valid even if a tensor changes.
    """

    def __init__(self, value: bytes, tensors: list[StoredTensor], compressor: Compressor | None) -> None:
        self.closing = b""
        """Its closing CRC, which is known before its last bytes are given."""
        compressed_value = compressor.value(value) if compressor else None
        self._value = compressed_value or value
        self._tensors = tensors
        self._compressed: list[Packed | None] = (
            compressor.blobs(tensors) if compressor else [None] * len(tensors)
        )
        if compressor:
            self._stay_within_default_limits()
        entries = [
            (ZSTD, packed.size, tensor.nbytes) if packed else (UNCOMPRESSED, tensor.nbytes, tensor.nbytes)
            for tensor, packed in zip(tensors, self._compressed, strict=True)
        ]
        flags = COMPRESSED_VALUE if compressed_value else 0
        self._header, self._blobs = lay_out(RECORD, len(self._value), entries, flags=flags)

    def __len__(self) -> int:
        return self._header.frame_size

    def pieces(self, size: int = PIECE_SIZE, scratch: Array | None = None) -> Iterator[memoryview]:
        """The frame's bytes, in pieces of `size`. With `scratch`, each lies there until the next is made."""
        out = _Pieces(len(self), size, scratch)
        tails = Tails(self._header)
        yield from out.add(self._header.pack())
        for part in self._parts():
            crcs = PieceCrcs()
            for chunk in part.chunks:
                for piece in out.add(chunk, crcs):
                    part.require_in_place()
                    yield piece
                    if out.offset < part.start + part.size:
                        part.require_in_place()
            tail = part.tail(crcs.fields(), tails)
            self.closing = tail[-CRC.size :]
            yield from out.add(tail)

    @property
    def is_worth_two_cores(self) -> bool:
        return len(self) >= max(_WORTH_A_THREAD, PIECE_SIZE * len(self._blobs)) and spare_threads() > 0

    def write_at(self, write: Callable[[Any, int], None]) -> bytes:
        """Call `write(data, offset)` from two threads for all but the frame's last bytes, and return those.

        While one thread writes its piece, the other copies and checksums the next.
        """
        parts = list(self._parts())
        crcs_at: dict[int, bytes] = {}

        def new_worker() -> Callable[[_Job], None]:
            scratch = np.empty(_THREAD_PIECE, np.uint8)

            def write_piece(job: _Job) -> None:
                offset, piece, part = job
                copy = scratch[: len(piece)]
                part.require_in_place()
                copy[:] = piece
                part.require_in_place()
                crcs_at[offset] = piece_crcs(copy)
                write(copy.data, offset)

            return write_piece

        on_two_cores(_placed(parts), new_worker)
        tails = Tails(self._header)
        tail = self._header.pack()
        for part in parts:
            write(tail, part.start - len(tail))
            offsets = range(part.start, part.start + part.size, _THREAD_PIECE)
            tail = part.tail(b"".join(crcs_at[offset] for offset in offsets), tails)
        self.closing = tail[-CRC.size :]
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

    def _parts(self) -> Iterator[_Part]:
        table = blob_table(self._blobs)
        yield _Part((self._value, table), HEADER_SIZE, len(self._value) + len(table), self._header.head_size)
        for blob, tensor, packed in zip(self._blobs, self._tensors, self._compressed, strict=True):
            chunks = packed.pieces if packed else tensor.pieces(tensor.nbytes)
            part = _Part(chunks, blob.offset, blob.stored_size, blob.offset + blob.size)
            yield part if packed else part._replace(require_in_place=tensor.watch())


def _placed(parts: list[_Part]) -> Iterator[_Job]:
    """The bytes of the parts, in pieces of one size, each with its offset."""
    for part in parts:
        chunks = (np.frombuffer(chunk, np.uint8) for chunk in part.chunks)
        for number, piece in enumerate(recut(chunks, even_sizes(part.size, _THREAD_PIECE))):
            yield part.start + number * _THREAD_PIECE, piece, part


class _Pieces:
    """Copies what it is given into pieces of one size, and checksums the copies while they are in cache."""

    def __init__(self, total: int, size: int, scratch: Array | None) -> None:
        self.offset = 0
        self._total = total
        self._size = size
        self._scratch = scratch

    def add(self, chunk: Any, crcs: PieceCrcs | None = None) -> Iterator[memoryview]:
        """Yields each piece that `chunk` completes."""
        rest = memoryview(chunk)
        while rest:
            if not (used := self.offset % self._size):
                size = min(self._size, self._total - self.offset)
                self._piece = (np.empty(size, np.uint8) if self._scratch is None else self._scratch).data[
                    :size
                ]
            copy = self._piece[used : used + len(rest)]
            copy[:] = rest[: len(copy)]
            rest = rest[len(copy) :]
            if crcs is not None:
                crcs.add(copy)
            self.offset += len(copy)
            if used + len(copy) == len(self._piece):
                yield self._piece
