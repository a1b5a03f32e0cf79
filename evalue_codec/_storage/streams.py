"""Bytes that can be read only once, from front to back."""

import copy
import io
import tempfile
import threading
from collections.abc import Callable
from typing import IO, Any

from .._format.frames import ALIGNMENT
from .._format.tensor_bytes import PIECE_SIZE
from .sources import Source, kept_open, read_from

_READ_AHEAD = 256 << 10


class Stream:
    """A pipe, a socket's file, or any other file object that cannot seek.

    `offset` counts the bytes that have been consumed. `peek` looks at further ones without consuming them.
    """

    has_end = False  # whether it is a stored file, as opposed to whatever another program goes on sending

    def __init__(self, file: Any, owned: bool = False) -> None:
        self.file = file
        self._owned = owned
        self.offset = 0
        self.before_waiting: Callable[[], object] = lambda: None
        self._has_ended = False
        self._ahead = bytearray()
        self._ahead_offset = 0  # of the first byte in `_ahead`

    def peek(self, size: int) -> memoryview:
        """Give the bytes from `offset` on that have arrived: at least `size`, unless the stream ends."""
        if len(self._buffered()) < size:
            # A new buffer, since callers may still have views of the old one.
            self._ahead, self._ahead_offset = bytearray(self._buffered()), self.offset
            wanted = max(size, ALIGNMENT)  # no frame is shorter
            while len(self._ahead) < size and (data := self._read_ahead(wanted - len(self._ahead))):
                self._ahead += data
        return self._buffered()

    def skip_to(self, offset: int) -> None:
        """Consume the bytes before `offset`, which `peek` has given."""
        self.offset = max(self.offset, offset)

    def read_some(self, buffer: memoryview) -> int:
        """Consume at least one byte into `buffer`, and give their count. That is 0 only at the end."""
        if ahead := self._buffered()[: len(buffer)]:
            count = len(ahead)
            buffer[:count] = ahead
        else:
            count = self._read(buffer)
        self.offset += count
        return count

    def as_file(self) -> IO[bytes]:
        """Wrap the rest as a file object, whose reads wait for no more bytes than they need."""
        return io.BufferedReader(_StreamFile(self), PIECE_SIZE)

    def copied(self) -> Source:
        """Copy the rest to a temporary file, which can be read at any offset."""
        with tempfile.TemporaryFile() as file:
            buffer = memoryview(bytearray(PIECE_SIZE))
            while count := self.read_some(buffer):
                file.write(buffer[:count])
            return kept_open(file)

    def close(self) -> None:
        if self._owned:
            self.file.close()

    def _buffered(self) -> memoryview:
        return memoryview(self._ahead)[self.offset - self._ahead_offset :]

    def _read(self, buffer: memoryview) -> int:
        if self._has_ended:
            return 0
        self.before_waiting()
        count = read_from(self.file, buffer)
        self._has_ended = not count
        return count

    def _read_ahead(self, wanted: int) -> bytes | bytearray:
        """Read what has arrived. Only `wanted` bytes are asked of a file that would wait for all."""
        has_read1 = getattr(type(self.file), "read1", None) not in (None, io.BufferedIOBase.read1)
        if has_read1 and not (self.has_end or self._has_ended):
            self.before_waiting()
            if data := self.file.read1(_READ_AHEAD):  # nothing may also mean a file in non-blocking mode
                return bytes(data)
        never_waits = self.has_end or isinstance(self.file, io.FileIO)
        buffer = bytearray(max(wanted, _READ_AHEAD) if never_waits else wanted)
        return buffer[: self._read(memoryview(buffer))]


class CompressedFile(Stream):
    """A file object that can seek, but that decompresses from its start again for every step back."""

    has_end = True

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self._start = self._file_offset = file.tell()
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def from_start(self) -> Stream:
        """Start another pass, with a position of its own."""
        other = copy.copy(self)
        Stream.__init__(other, self.file)
        other._file_offset = self._start
        return other

    def close(self) -> None:
        self._closed.set()

    def _read(self, buffer: memoryview) -> int:
        if self._closed.is_set():
            raise ValueError("the Reader is closed")
        with self._lock:
            if self.file.tell() != self._file_offset:
                self.file.seek(self._file_offset)
            count = super()._read(buffer)
        self._file_offset += count
        return count


class _StreamFile(io.RawIOBase):
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        arrived = len(self._stream.peek(1))
        return self._stream.read_some(memoryview(buffer)[:arrived]) if arrived else 0
