"""Bytes that can be read at any offset, from several threads at once."""

import io
import os
import stat
import threading
import weakref
from typing import Any

import numpy as np

from .._format import faults
from .._format.dtypes import Array
from .._format.tensor_bytes import PIECE_SIZE
from . import locks
from .locations import File, StorageOptions, file_object, is_url, local_path, remote


class Source:
    """Its size is the one that it had when it was opened."""

    size: int
    piece_size = PIECE_SIZE  # how much to ask for at a time
    worth_skipping = 4096  # a smaller gap between two wanted ranges is cheaper to read
    is_concurrent = False  # whether reads from several threads overlap
    closed = False
    bytes_read = 0  # for showing progress

    def read_some(self, offset: int, buffer: memoryview) -> int:
        raise NotImplementedError

    def read_into(self, offset: int, buffer: Any) -> None:
        if self.closed:
            raise ValueError("the Reader is closed")
        view, done = memoryview(buffer), 0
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

    def is_being_written(self) -> bool:
        return False

    def close(self) -> None:
        self.closed = True


class FileObjectSource(Source):
    """A seekable file object, from its position on."""

    def __init__(self, file: Any, owned: bool = False) -> None:
        self.file, self._owned, self._lock = file, owned, threading.Lock()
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

    def __init__(self, file: io.FileIO) -> None:
        super().__init__(file, owned=True)
        weakref.finalize(self, file.close)  # a TensorRef may outlive a Reader that was never closed

    if hasattr(os, "preadv"):

        def read_some(self, offset: int, buffer: memoryview) -> int:
            return os.preadv(self.file.fileno(), [buffer], offset)

    def is_being_written(self) -> bool:
        return locks.has_writer(self.file.fileno()) or os.fstat(self.file.fileno()).st_size != self.size


class RemoteSource(Source):
    """A file that fsspec reads by ranges, with no read-ahead."""

    piece_size = 16 << 20
    worth_skipping = 64 << 10
    is_concurrent = True

    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        self._url, self._options, self._process = url, storage_options, os.getpid()
        self._filesystem, self._path = remote(url, storage_options)
        self.size = self._filesystem.size(self._path)
        if self.size is None:
            raise OSError(f"{url}: the server does not give the file's size; download the file first")

    def read_some(self, offset: int, buffer: memoryview) -> int:
        if self._process != os.getpid():  # connections do not survive a fork
            self._filesystem, self._process = remote(self._url, self._options)[0], os.getpid()
        data = self._filesystem.cat_file(self._path, start=offset, end=offset + len(buffer))
        if len(data) > len(buffer):
            raise OSError(f"{self._url}: the server ignores range requests; download the file first")
        buffer[: len(data)] = data
        return len(data)


class Stream:
    """A file that can be read only once, from front to back."""

    def __init__(self, file: Any, owned: bool = False) -> None:
        self.file, self._owned = file, owned

    def close(self) -> None:
        if self._owned:
            self.file.close()


def open_input(file: File, storage_options: StorageOptions = None) -> Source | Stream:
    if (path := local_path(file)) is not None:
        opened = io.FileIO(path)
        is_regular = stat.S_ISREG(os.fstat(opened.fileno()).st_mode)
        return LocalSource(opened) if is_regular else Stream(opened, owned=True)
    if is_url(file):
        return RemoteSource(str(file), storage_options)
    given = file_object(file, "read")
    return FileObjectSource(given) if hasattr(given, "seekable") and given.seekable() else Stream(given)


def read_from(file: Any, buffer: memoryview) -> int:
    """One read into `buffer`, from an object that has `readinto` or only `read`."""
    # `RawIOBase` declares `readinto` even for subclasses that implement only `read`.
    if getattr(type(file), "readinto", None) in (None, io.RawIOBase.readinto):
        data = file.read(min(len(buffer), PIECE_SIZE))
        count = None if data is None else len(data)
        buffer[: count or 0] = data or b""
    else:
        count = file.readinto(buffer)
    if count is None:
        raise BlockingIOError("the file is in non-blocking mode; use evalue_codec.ipc for sockets and pipes")
    return count
