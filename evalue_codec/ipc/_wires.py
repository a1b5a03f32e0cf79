"""Bytes in both directions, without blocking: a socket, TLS, or a pair of pipes."""

import array
import contextlib
import fcntl
import io
import os
import socket
import ssl
import threading
from collections.abc import Callable
from typing import Any

from ._waiting import READ, WRITE, Blocked

_KERNEL_BUFFER = 1 << 20  # asked for; the system may grant less
DROPPED = -1  # in place of a descriptor for which this process had no room


class Wire:
    """Ctrl-C can come between a read and the storing of its count, and the stream would then be garbled.

    So `list.extend` makes the call and stores its result, with no Python code in between.
    """

    kind: str  # for a repr
    may_hold_bytes = False  # whether it can have taken bytes, in either direction, that the system has not

    def __init__(self) -> None:
        self.descriptors: dict[int, int] = {}  # that came with the bytes, by the offset of their read
        self._last_read: tuple[int, list[Any]] = 0, []  # the bytes before it, and its result

    def read_into(self, buffer: memoryview, read_ahead: Callable[[memoryview], int] | None = None) -> int:
        """Call `total` first. It returns the new total, which is the same only at the end of the stream.

        `read_ahead` gives bytes that have been taken off the wire already.
        """
        if read_ahead:
            self._last_read[1].extend(map(read_ahead, [buffer]))
        else:
            self._read(buffer, self._last_read[1])
        return self.total()

    def total(self) -> int:
        """The number of bytes that have been read."""
        before, results = self._last_read
        if results:
            self._last_read = before + self._count(before, results[0]), []
        return self._last_read[0]

    def write(self, data: memoryview, descriptor: int | None) -> int:
        raise NotImplementedError

    def fileno(self) -> int:
        raise NotImplementedError

    def writing_fileno(self) -> int:
        return self.fileno()

    def close(self) -> None:
        """Close it without shutting the connection down, since a forked process may still be using that."""
        self.close_descriptors()

    def descriptor_from(self, start: int) -> int | None:
        """The one that came with the frame at `start`. An earlier one's message was lost to an interrupt."""
        return next((descriptor for at, descriptor in self.descriptors.items() if at >= start), None)

    def close_descriptors(self) -> None:
        for offset in list(self.descriptors):
            list(map(os.close, filter(DROPPED.__ne__, map(self.descriptors.pop, [offset]))))

    def _read(self, buffer: memoryview, results: list[Any]) -> None:
        raise NotImplementedError

    def _count(self, offset: int, result: Any) -> int:
        return int(result or 0)


class SocketWire(Wire):
    kind = "TCP"

    def __init__(self, connection: Any) -> None:
        super().__init__()
        self.socket = connection
        connection.setblocking(False)
        with contextlib.suppress(OSError):  # only tuning, and the peer may be gone already
            if connection.family == socket.AF_UNIX:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _KERNEL_BUFFER)
            else:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def write(self, data: memoryview, descriptor: int | None) -> int:
        try:
            if descriptor is None:
                return int(self.socket.send(data))
            return socket.send_fds(self.socket, [data], [descriptor])
        except BlockingIOError:
            raise Blocked((self.fileno(), WRITE)) from None

    def fileno(self) -> int:
        return int(self.socket.fileno())

    def close(self) -> None:
        super().close()
        self.socket.close()

    def _read(self, buffer: memoryview, results: list[Any]) -> None:
        try:
            results.extend(map(self.socket.recv_into, [buffer]))
        except BlockingIOError:
            raise Blocked((self.fileno(), READ)) from None


class UnixWire(SocketWire):
    """A socket that can also bring descriptors."""

    kind = "a Unix socket"
    _ROOM = socket.CMSG_SPACE(4)
    _FLAGS = int(getattr(socket, "MSG_CMSG_CLOEXEC", 0))
    _CUT = int(socket.MSG_CTRUNC)

    def _read(self, buffer: memoryview, results: list[Any]) -> None:
        try:
            results.extend(map(self.socket.recvmsg_into, [[buffer]], [self._ROOM], [self._FLAGS]))
        except BlockingIOError:
            raise Blocked((self.fileno(), READ)) from None
        except ConnectionResetError:  # the peer closed with messages unread; all that it sent has arrived
            pass

    def _count(self, offset: int, result: Any) -> int:
        if isinstance(result, int):
            return result
        count, extras, flags, _ = result
        for _, kind, data in extras:
            if kind == socket.SCM_RIGHTS:
                self.descriptors.update(enumerate(array.array("i", data), offset))
        if flags & self._CUT and not extras:
            self.descriptors[offset] = DROPPED
        if len(self.descriptors) > 2:  # one may be left from an interrupted `recv`
            raise OSError("the peer has sent too many descriptors")
        return int(count)


class TlsWire(SocketWire):
    kind = "TLS"
    may_hold_bytes = True

    def __init__(self, connection: socket.socket, context: ssl.SSLContext, **role: Any) -> None:
        connection.setblocking(False)
        super().__init__(context.wrap_socket(connection, do_handshake_on_connect=False, **role))
        self._lock = threading.Lock()  # OpenSSL allows one call at a time, even in different directions

    def handshake(self) -> None:
        self._attempt(READ | WRITE, self.socket.do_handshake)

    def write(self, data: memoryview, descriptor: int | None) -> int:
        return self._attempt(WRITE, self.socket.send, data[:_KERNEL_BUFFER])

    def close(self) -> None:
        with self._lock:
            super().close()

    def _read(self, buffer: memoryview, results: list[Any]) -> None:
        """`SSLSocket.read` is Python code, so this goes to the object that it calls."""
        if (connection := self.socket._sslobj) is None:
            raise OSError("the channel is closed")
        reading = map(connection.read, [min(len(buffer), _KERNEL_BUFFER)], [buffer])
        with contextlib.suppress(ssl.SSLEOFError):  # our frames show a cut themselves
            self._attempt(READ, results.extend, reading)

    def _attempt(self, own_events: int, operation: Any, *arguments: Any) -> int:
        try:
            with self._lock:
                return int(operation(*arguments) or 0)
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as error:
            event = READ if isinstance(error, ssl.SSLWantReadError) else WRITE
            # An event loop takes one waiter for each direction, and the other may have its own.
            raise (Blocked((self.fileno(), event)) if event & own_events else Blocked()) from None


class PipeWire(Wire):
    """Duplicates the two descriptors that it is given."""

    kind = "pipes"

    def __init__(self, reading: int, writing: int) -> None:
        super().__init__()
        self._in, self._out = io.FileIO(os.dup(reading), "r"), io.FileIO(os.dup(writing), "w")
        for file in (self._in, self._out):
            os.set_blocking(file.fileno(), False)
        with contextlib.suppress(OSError, AttributeError):
            fcntl.fcntl(self._out, fcntl.F_SETPIPE_SZ, _KERNEL_BUFFER)

    def write(self, data: memoryview, descriptor: int | None) -> int:
        try:
            return os.write(self._out.fileno(), data)
        except BlockingIOError:
            raise Blocked((self._out.fileno(), WRITE)) from None

    def fileno(self) -> int:
        return self._in.fileno()

    def writing_fileno(self) -> int:
        return self._out.fileno()

    def close(self) -> None:
        self._in.close()
        self._out.close()

    def _read(self, buffer: memoryview, results: list[Any]) -> None:
        results.extend(map(self._in.readinto, [buffer]))
        if results[0] is None:
            raise Blocked((self.fileno(), READ))


def plain_wire(connection: socket.socket) -> SocketWire:
    return UnixWire(connection) if connection.family == socket.AF_UNIX else SocketWire(connection)
