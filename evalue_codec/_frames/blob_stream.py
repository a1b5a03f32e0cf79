"""A blob that is read a piece at a time, so that no more than a piece is ever in memory."""

import contextlib
import io
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from zlib_ng.zlib_ng import crc32

from .._format.dtypes import Array
from .._format.errors import DecodeError
from .._format.frames import UNCOMPRESSED
from .._format.tensor_bytes import PIECE_SIZE
from .._records.compression import Decompressing
from .._records.decoder import blame_tensor
from .file_frame import FileFrame


def blob_pieces(frame: FileFrame, number: int, sizes: Iterable[int]) -> Iterator[Array]:
    """A blob's raw bytes in pieces of those sizes, which must add up. Its checksum is verified at the end."""
    stream = _BlobStream(frame, number)
    yield from map(stream.read, sizes)
    stream.verify()


def verify_blob(frame: FileFrame, number: int) -> None:
    """Raise unless a blob is intact, and expands to the size that it claims."""
    for _ in blob_pieces(frame, number, even_sizes(frame.head.blobs[number].raw_size, 2 * PIECE_SIZE)):
        pass


def even_sizes(total: int, size: int) -> Iterator[int]:
    """Cut `total` into pieces of `size`, and a shorter last one."""
    return (min(size, total - start) for start in range(0, total, size))


class _BlobStream:
    """Call `read` for all of the tensor's bytes, in stored order, and then `verify`."""

    def __init__(self, frame: FileFrame, number: int) -> None:
        self._frame = frame
        self._number = number
        self._blob = frame.head.blobs[number]
        self._stored = _StoredBytes(frame, self._blob.offset, self._blob.stored_size)
        self._buffered = io.BufferedReader(
            self._stored, min(frame.source.piece_size, self._blob.stored_size or 1)
        )
        self._zstd = None
        if self._blob.codec != UNCOMPRESSED:
            self._zstd = Decompressing(self._buffered, self._blob.raw_size, self._blob.offset)

    def read(self, size: int) -> Array:
        piece = np.empty(size, np.uint8)
        with self._blaming():
            if (self._zstd or self._buffered).readinto(piece.data) != size:
                raise DecodeError(f"the blob does not hold {self._blob.raw_size} bytes", self._blob.offset)
        return piece

    def verify(self) -> None:
        with self._blaming():
            if self._zstd:
                self._zstd.finish()
        self._verify_checksum()

    @contextlib.contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except DecodeError as error:
            self._verify_checksum()  # damage is the likelier cause
            raise self._blamed(error) from None

    def _verify_checksum(self) -> None:
        blob = self._blob
        try:
            while self._buffered.read(self._frame.source.piece_size):
                pass
            tail = self._frame.read(blob.offset + blob.stored_size, blob.size - blob.stored_size)
            blob.check_tail(tail.tobytes(), self._stored.crc)
        except DecodeError as error:
            raise self._blamed(error) from None

    def _blamed(self, error: DecodeError) -> DecodeError:
        vars(error).setdefault("file_name", self._frame.source.name)
        return blame_tensor(self._frame, self._number, error)


class _StoredBytes(io.RawIOBase):
    def __init__(self, frame: FileFrame, start: int, size: int) -> None:
        self._source = frame.source
        self._offset = frame.place.offset + start
        self._left = size
        self.crc = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer)[: self._left]
        self._source.read_into(self._offset, target)
        self.crc = crc32(target, self.crc)
        self._offset = self._offset + len(target)
        self._left = self._left - len(target)
        return len(target)
