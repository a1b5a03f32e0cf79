"""A blob that is read a piece at a time, so that no more than a piece is ever in memory."""

import contextlib
import io
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._format.dtypes import Array
from .._format.errors import DecodeError
from .._format.frames import UNCOMPRESSED
from .._format.tensor_bytes import PIECE_SIZE, even_sizes
from .._frames.checksums import PieceCrcs
from .._frames.decoder import blame_tensor
from .._frames.layout import Blob
from .._frames.whole_zstd import Decompressing
from .._storage.sources import Source
from .blob_source import blob_source
from .file_frame import FileFrame

_verified: weakref.WeakKeyDictionary[Source, set[int]] = (
    weakref.WeakKeyDictionary()
)  # blobs, by their offsets


def blob_pieces(frame: FileFrame, number: int, sizes: Iterable[int]) -> Iterator[Array]:
    """A blob's raw bytes in pieces of those sizes, which must add up.

    Each is verified before it is given. A blob of version 1 can be verified only at its end.
    """
    pieces = _in_pieces if frame.head.blobs[number].in_pieces else _as_one_piece
    with blaming(frame, number):
        yield from pieces(frame, number, sizes)


def verify_blob(frame: FileFrame, number: int) -> None:
    """Raise unless a blob is intact, and expands to the size that it claims."""
    for _ in blob_pieces(frame, number, even_sizes(frame.head.blobs[number].raw_size, 2 * PIECE_SIZE)):
        pass


def verify_once(frame: FileFrame, number: int) -> None:
    """`verify_blob`, unless that has passed since the file was opened."""
    offset = frame.place.offset + frame.head.blobs[number].offset
    known = _verified.setdefault(frame.source, set())
    if offset not in known:
        verify_blob(frame, number)
        known.add(offset)


@contextlib.contextmanager
def blaming(frame: FileFrame, number: int) -> Iterator[None]:
    """Give an error in a blob its file, its place and its tensor's path."""
    try:
        yield
    except DecodeError as error:
        vars(error).setdefault("file_name", frame.source.name)
        raise blame_tensor(frame, number, error) from None


def _in_pieces(frame: FileFrame, number: int, sizes: Iterable[int]) -> Iterator[Array]:
    blob = frame.head.blobs[number]
    source = blob_source(frame, number, ahead=frame.source.piece_size)
    offset = 0
    for size in sizes:
        yield source.read_array(offset, size)
        offset += size
    blob.check_tail(frame.tail_of(blob), None)


def _as_one_piece(frame: FileFrame, number: int, sizes: Iterable[int]) -> Iterator[Array]:
    blob = frame.head.blobs[number]
    stored = _StoredBytes(frame, blob.offset, blob.stored_size)
    buffered = io.BufferedReader(stored, min(frame.source.piece_size, blob.stored_size or 1))

    def verify_checksum() -> None:
        while buffered.read(frame.source.piece_size):
            pass
        blob.check_tail(frame.tail_of(blob), stored.crcs.fields())

    try:
        yield from _raw_pieces(buffered, blob, sizes)
    except DecodeError:
        verify_checksum()  # damage is the likelier cause
        raise
    verify_checksum()


def _raw_pieces(stored: Any, blob: Blob, sizes: Iterable[int]) -> Iterator[Array]:
    zstd = None if blob.codec == UNCOMPRESSED else Decompressing(stored, blob.raw_size, blob.offset)
    for size in sizes:
        piece = np.empty(size, np.uint8)
        if (zstd or stored).readinto(piece.data) != size:
            raise DecodeError(f"the blob does not hold {blob.raw_size} bytes", blob.offset)
        yield piece
    if zstd:
        zstd.finish()


class _StoredBytes(io.RawIOBase):
    def __init__(self, frame: FileFrame, start: int, size: int) -> None:
        self._source = frame.source
        self._offset = frame.place.offset + start
        self._left = size
        self.crcs = PieceCrcs()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer)[: self._left]
        self._source.read_into(self._offset, target)
        self.crcs.add(target)
        self._offset = self._offset + len(target)
        self._left = self._left - len(target)
        return len(target)
