"""Bytes that can be read at any offset, from several threads at once."""

import io
import operator
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import IO, Any

import numpy as np

from .._engine import gather
from .._format import faults
from .._format.dtypes import Array
from .._format.frames import SMALL_FRAME
from .._format.tensor_bytes import PIECE_SIZE
from . import locks


class Source:
    """Bytes that can be read at any offset. `size` is what it was when they were opened."""

    size: int
    piece_size = PIECE_SIZE  # how much to ask for at a time
    worth_skipping = 4096  # a smaller gap between two wanted ranges is cheaper to read
    whole_frame = SMALL_FRAME  # the largest frame to read in one piece
    batch_bytes = 512 << 10  # the most to read in one piece of several frames; it should stay in cache
    is_concurrent = False  # whether reads from several threads overlap
    is_remote = False
    tail_size = 768  # of a remote file, fetched at once in the hope that it holds all of the index
    closed = False
    name = ""  # for errors that reach the user far from where the file was opened
    bytes_read = 0  # for showing progress

    @property
    def version(self) -> Any:
        """Something that changes when the file does."""
        return None

    def require_open(self) -> None:
        if self.closed:
            raise ValueError("the Reader is closed")

    def read_some(self, offset: int, buffer: memoryview) -> int:
        raise NotImplementedError

    def read_many(self, wanted: Sequence[tuple[int, Any]]) -> None:
        for offset, buffer in wanted:
            self.read_into(offset, buffer)

    def read_into(self, offset: int, buffer: Any) -> None:
        self.require_open()
        view = memoryview(buffer)
        done = 0
        while done < len(view):
            count = self.read_some(offset + done, view[done:])
            if not count:
                raise faults.truncated(0, "a read from the file, which has shrunk,", len(view), done)
            done += count
        self.bytes_read += done

    def read_array(self, offset: int, size: int) -> Array:
        array = np.empty(size, np.uint8)
        self.read_into(offset, array)
        return array

    def read(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes: fewer only at the end."""
        buffer = bytearray(max(0, min(size, self.size - offset)))
        self.read_into(offset, buffer)
        return bytes(buffer)

    def gather(self, offsets: list[int], sizes: list[int]) -> Any:
        """Read ranges into one buffer, one after another."""
        block = np.empty(sum(sizes), np.uint8)
        start = 0
        end = 0
        for offset, size, following in zip(offsets, sizes, [*offsets[1:], None], strict=True):
            end += size
            if following != offset + size:
                self.read_into(offset + size - (end - start), block[start:end])
                start = end
        return block

    def has_writer(self) -> bool:
        """Whether a writer is known to be at work. Only a local lock can show that."""
        return False

    def catch_up(self) -> bool:
        """Take in what has been added to the file since it was opened, and say whether anything was."""
        return False

    def for_indexes(self) -> "Source":
        """The same bytes, from where it is cheapest to read a few of them."""
        return self

    def close(self) -> None:
        self.closed = True


class FileObjectSource(Source):
    """A seekable file object, from its position on."""

    def __init__(self, file: Any, owned: bool = False) -> None:
        self.file = file
        self._owned = owned
        self._lock = threading.Lock()
        self._start = file.tell()
        file.seek(0, io.SEEK_END)
        self.size = max(0, file.tell() - self._start)
        file.seek(self._start)

    def read_some(self, offset: int, buffer: memoryview) -> int:
        with self._lock:
            self.file.seek(self._start + offset)
            return read_from(self.file, buffer)

    def close(self) -> None:
        super().close()
        if self._owned:
            self.file.close()


class LocalSource(FileObjectSource):
    """A regular file. Reads leave its position alone, so threads and forked children can share it."""

    is_concurrent = True

    def __init__(self, file: Any) -> None:
        super().__init__(file, owned=True)
        weakref.finalize(self, file.close)  # a TensorRef may outlive a Reader that was never closed

    @property
    def version(self) -> Any:
        return os.fstat(self.file.fileno()).st_mtime_ns

    if hasattr(os, "preadv"):

        def read_some(self, offset: int, buffer: memoryview) -> int:
            return os.preadv(self.file.fileno(), [buffer], offset)

        def read(self, offset: int, size: int) -> bytes:
            """With no copy and few calls, since this is most of the cost of fetching a small record."""
            if self.closed or not 0 < size <= self.size - offset:
                return super().read(offset, size)
            data = os.pread(self.file.fileno(), size, offset)
            self.bytes_read += size
            return data if len(data) == size else super().read(offset, size)

    def gather(self, offsets: list[int], sizes: list[int]) -> Any:
        self.require_open()
        if (block := gather(self.file.fileno(), offsets, sizes)) is None:
            return super().gather(offsets, sizes)  # which says what is wrong
        self.bytes_read += len(block)
        return block

    def has_writer(self) -> bool:
        return locks.has_writer(self.file.fileno())

    def catch_up(self) -> bool:
        before = self.size
        self.size = os.fstat(self.file.fileno()).st_size
        return self.size != before


class _SourceFile(io.RawIOBase):
    def __init__(self, source: Source) -> None:
        self._source = source
        self._offset = 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = max(0, offset + (0, self._offset, self._source.size)[whence])
        return self._offset

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")[: max(0, self._source.size - self._offset)]
        self._source.read_into(self._offset, target)
        self._offset += len(target)
        return len(target)


def kept_open(file: IO[bytes]) -> Source:
    """Make a source of a temporary file that has just been written. It outlives the file object."""
    file.seek(0)
    return LocalSource(io.FileIO(os.dup(file.fileno())))


def as_file(source: Source) -> IO[bytes]:
    """Wrap a source as a file object for another library. Each wrapper has a position of its own."""
    return io.BufferedReader(_SourceFile(source), min(source.piece_size, source.size + 1))


def read_from(file: Any, buffer: memoryview, call: Callable[..., Any] = operator.call) -> int:
    """Read once into `buffer`, from an object that has `readinto` or only `read`. `call` calls the method."""
    # `RawIOBase` declares `readinto` even for subclasses that implement only `read`.
    if getattr(type(file), "readinto", None) in (None, io.RawIOBase.readinto):
        data = call(file.read, min(len(buffer), PIECE_SIZE))
        count = None if data is None else len(data)
        buffer[: count or 0] = data or b""
    else:
        count = call(file.readinto, buffer)
    if count is None:
        raise BlockingIOError("the file is in non-blocking mode; use evalue_codec.ipc for sockets and pipes")
    return count
