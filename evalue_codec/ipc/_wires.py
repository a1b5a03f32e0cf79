"""Bytes in both directions, without blocking: a socket, TLS, or a pair of pipes."""

import array
import contextlib
import fcntl
import io
import os
import socket
import ssl
import threading
from typing import Any

from ._waiting import READ, WRITE, Blocked

_KERNEL_BUFFER = 1 << 20  # asked for; the system may grant less


class Wire:
    def __init__(self) -> None:
        self.descriptors: list[int] = []  # that came with the bytes, and that nobody has taken yet

    def read_into(self, buffer: memoryview) -> int:
        raise NotImplementedError

    def write(self, buffers: list[memoryview], descriptor: int | None) -> int:
        raise NotImplementedError

    def fileno(self) -> int:
        raise NotImplementedError

    def close(self) -> None:
        """Never shuts the connection down, since a forked process may still be using it."""
        while self.descriptors:
            os.close(self.descriptors.pop())


class SocketWire(Wire):
    def __init__(self, connection: Any) -> None:
        super().__init__()
        self.socket = connection
        connection.setblocking(False)
        with contextlib.suppress(OSError):  # only tuning, and the peer may be gone already
            if connection.family == socket.AF_UNIX:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _KERNEL_BUFFER)
            else:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def read_into(self, buffer: memoryview) -> int:
        try:
            return int(self.socket.recv_into(buffer))
        except BlockingIOError:
            raise Blocked((self.fileno(), READ)) from None

    def write(self, buffers: list[memoryview], descriptor: int | None) -> int:
        rights = (
            []
            if descriptor is None
            else [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [descriptor]))]
        )
        try:
            return int(self.socket.sendmsg(buffers, rights))
        except BlockingIOError:
            raise Blocked((self.fileno(), WRITE)) from None

    def fileno(self) -> int:
        return int(self.socket.fileno())

    def close(self) -> None:
        super().close()
        self.socket.close()


class UnixWire(SocketWire):
    """A socket that can also bring descriptors."""

    _ROOM = socket.CMSG_SPACE(4)
    _FLAGS = int(getattr(socket, "MSG_CMSG_CLOEXEC", 0))
    _DROPPED = int(socket.MSG_CTRUNC)

    def read_into(self, buffer: memoryview) -> int:
        try:
            count, extras, flags, _ = self.socket.recvmsg_into([buffer], self._ROOM, self._FLAGS)
        except BlockingIOError:
            raise Blocked((self.fileno(), READ)) from None
        except ConnectionResetError:  # the peer closed with messages unread; all that it sent has arrived
            return 0
        for _, kind, data in extras:
            if kind == socket.SCM_RIGHTS:
                self.descriptors.extend(array.array("i", data))
        if flags & self._DROPPED or len(self.descriptors) > 1:
            raise OSError("cannot take a message's shared memory: too many open files, or too many were sent")
        return int(count)


class TlsWire(SocketWire):
    def __init__(self, connection: socket.socket, context: ssl.SSLContext, **role: Any) -> None:
        connection.setblocking(False)
        super().__init__(context.wrap_socket(connection, do_handshake_on_connect=False, **role))
        self._lock = threading.Lock()  # OpenSSL allows one call at a time, even in different directions

    def handshake(self) -> None:
        self._attempt(READ | WRITE, self.socket.do_handshake)

    def read_into(self, buffer: memoryview) -> int:
        return self._attempt(READ, self.socket.recv_into, buffer[:_KERNEL_BUFFER])

    def write(self, buffers: list[memoryview], descriptor: int | None) -> int:
        return self._attempt(WRITE, self.socket.send, buffers[0][:_KERNEL_BUFFER])

    def close(self) -> None:
        with self._lock:
            super().close()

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

    def __init__(self, reading: int, writing: int) -> None:
        super().__init__()
        self._in, self._out = io.FileIO(os.dup(reading), "r"), io.FileIO(os.dup(writing), "w")
        for file in (self._in, self._out):
            os.set_blocking(file.fileno(), False)
        with contextlib.suppress(OSError, AttributeError):
            fcntl.fcntl(self._out, fcntl.F_SETPIPE_SZ, _KERNEL_BUFFER)

    def read_into(self, buffer: memoryview) -> int:
        count = self._in.readinto(buffer)
        if count is None:
            raise Blocked((self.fileno(), READ))
        return count

    def write(self, buffers: list[memoryview], descriptor: int | None) -> int:
        try:
            return os.writev(self._out.fileno(), buffers)
        except BlockingIOError:
            raise Blocked((self._out.fileno(), WRITE)) from None

    def fileno(self) -> int:
        return self._in.fileno()

    def close(self) -> None:
        self._in.close()
        self._out.close()


def plain_wire(connection: socket.socket) -> SocketWire:
    return UnixWire(connection) if connection.family == socket.AF_UNIX else SocketWire(connection)
