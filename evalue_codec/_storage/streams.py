"""Bytes that can be read only once, from front to back."""

import copy
import io
import operator
import tempfile
import threading
from collections.abc import Callable
from typing import IO, Any

from .._format.frames import ALIGNMENT
from .._format.tensor_bytes import PIECE_SIZE
from .._helpers.interrupts import SignalHandlers, call_and_keep
from .sources import Source, kept_open, read_from

_READ_AHEAD = 256 << 10
_SHORT_READ = 16 << 10  # so few bytes that one more copy of them costs nothing


class Stream:
    """A pipe, a socket's file, or any other file object that cannot seek.

    `offset` counts the bytes that have been consumed. `peek` looks at further ones without consuming them.

    An exception may lose bytes that the file has given. If it certainly has not, it is the `harmless_error`.
    """

    has_end = False  # whether it is a stored file, as opposed to whatever another program goes on sending

    def __init__(self, file: Any, owned: bool = False) -> None:
        self.file = file
        self._owned = owned
        self.offset = 0
        self.before_waiting: Callable[[], object] = lambda: None
        self.harmless_error: BaseException | None = None
        self._has_read1 = getattr(type(file), "read1", None) not in (None, io.BufferedIOBase.read1)
        self._handlers = None if _runs_no_python(file) else SignalHandlers()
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
        if self._has_read1 and len(buffer) <= _SHORT_READ:
            self.peek(1)  # unlike a buffered file's `readinto`, this wait can be interrupted with no harm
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
        # A buffered file waits several times to fill the buffer, and an exception makes it forget its count.
        is_buffered = isinstance(self.file, io.BufferedIOBase)
        count = read_from(self.file, buffer, operator.call if is_buffered else self._wait_once)
        self._has_ended = not count
        return count

    def _read_ahead(self, wanted: int) -> bytes | bytearray:
        """Read what has arrived. Only `wanted` bytes are asked of a file that would wait for all."""
        if self._has_read1 and not (self.has_end or self._has_ended):
            self.before_waiting()
            # Nothing may also mean a file in non-blocking mode.
            if data := self._wait_once(self.file.read1, _READ_AHEAD):
                return bytes(data)
        never_waits = self.has_end or isinstance(self.file, io.FileIO)
        buffer = bytearray(max(wanted, _READ_AHEAD) if never_waits else wanted)
        return buffer[: self._read(memoryview(buffer))]

    def _wait_once(self, read: Callable[[Any], Any], argument: object) -> Any:
        """Call a method that reads, and note an exception of that call which has lost no bytes.

        A file that is written in Python may have received bytes just before a signal handler raised in its
        code. So of such a file, only an `OSError` of its own is harmless, such as a timeout.
        """
        results: list[Any] = []
        self.harmless_error = None
        try:
            call_and_keep(results, read, argument)
        except BaseException as error:
            handlers = self._handlers
            if not results and (
                not handlers or (isinstance(error, OSError) and not handlers.have_raised(error))
            ):
                self.harmless_error = error
            raise
        return results[0]


def _runs_no_python(file: object) -> bool:
    """Say whether reading a file is only a system call, which either gives bytes or is interrupted."""
    return type(file.raw if type(file) is io.BufferedReader else file) is io.FileIO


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
