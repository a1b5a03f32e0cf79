"""A compressed blob of format version 1: one zstd frame, which need not state its size."""

import contextlib
import types
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from .._format.dtypes import Array
from .._format.errors import LimitError
from .._format.zstd_frames import MAX_WINDOW, library, not_zstd


def memory_for(raw_size: int, offset: int) -> Array:
    try:
        return np.empty(raw_size, np.uint8)
    except MemoryError:
        raise LimitError(f"no memory for the {raw_size} bytes that the blob claims", offset) from None


def decompressed(stored: Array, raw_size: int, offset: int) -> Array:
    """Exactly `raw_size` bytes from exactly one zstd frame, without ever producing more."""
    with _zstd(offset) as zstandard:
        walk = _FrameWalk(zstandard, raw_size)
        walk.go_through(stored.data)
        walk.finish()
        raw = memory_for(raw_size, offset)
        reader = zstandard.ZstdDecompressor(max_window_size=MAX_WINDOW).stream_reader(stored)
        if reader.readinto(raw) != raw_size or reader.read(1):
            raise ValueError(f"it does not hold {raw_size} bytes")
    return raw


class Decompressing:
    """The same for a blob that is not in memory. Call `readinto` for all raw bytes, and then `finish`."""

    def __init__(self, stored: IO[bytes], raw_size: int, offset: int) -> None:
        self._raw_size = raw_size
        self._offset = offset
        with _zstd(offset) as zstandard:
            self._walk = walk = _FrameWalk(zstandard, raw_size)
            self._stored = types.SimpleNamespace(read=lambda size: walk.go_through(stored.read(size)))
            self._reader = zstandard.ZstdDecompressor(max_window_size=MAX_WINDOW).stream_reader(self._stored)

    def readinto(self, piece: memoryview) -> int:
        with _zstd(self._offset):
            return int(self._reader.readinto(piece))

    def finish(self) -> None:
        with _zstd(self._offset):
            if self._reader.read(1):
                raise ValueError(f"it does not hold {self._raw_size} bytes")
            while self._stored.read(1 << 20):
                pass
            self._walk.finish()


@contextlib.contextmanager
def _zstd(offset: int) -> Iterator[Any]:
    zstandard = library()
    try:
        yield zstandard
    except (zstandard.ZstdError, ValueError) as error:
        raise not_zstd(error, offset) from error


class _FrameWalk:
    """Follows the blocks of a zstd frame, as RFC 8878 lays them out.

    Only zstandard's stream reader fills an array, and it accepts a cut frame, or bytes after one.
    """

    def __init__(self, zstandard: Any, raw_size: int) -> None:
        self._zstandard = zstandard
        self._raw_size = raw_size
        self._seen = self._next_block = self._checksum_size = self._is_last = 0
        self._tail = b""  # in which a block's header may have begun

    def go_through(self, data: Any) -> Any:
        """Take the next bytes, and give them back. The first must hold the frame's header."""
        if not self._seen:
            self._check_header(data)
        while not self._is_last and (at := self._next_block - self._seen) + 3 <= len(data):
            block = int.from_bytes(
                data[at : at + 3] if at >= 0 else self._tail[at:] + data[: at + 3], "little"
            )
            self._is_last = block & 1
            is_run = block >> 1 & 3 == 1
            self._next_block += 3 + (1 if is_run else block >> 3)
        self._seen = self._seen + len(data)
        self._tail = (self._tail + data[-2:])[-2:]
        return data

    def finish(self) -> None:
        if not self._is_last or self._next_block + self._checksum_size != self._seen:
            raise ValueError("it is not exactly one frame")

    def _check_header(self, data: Any) -> None:
        if data[:4] != self._zstandard.FRAME_HEADER:
            raise ValueError("it is not an ordinary frame")
        frame = self._zstandard.get_frame_parameters(data)
        if frame.dict_id or frame.window_size > MAX_WINDOW:
            raise ValueError("it needs a dictionary, or a window of more than 128 MiB")
        if frame.content_size not in (self._raw_size, self._zstandard.CONTENTSIZE_UNKNOWN):
            raise ValueError(f"it holds {frame.content_size} bytes, not {self._raw_size}")
        self._next_block = self._zstandard.frame_header_size(data)
        self._checksum_size = 4 * frame.has_checksum
