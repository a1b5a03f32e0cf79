"""Bytes in both directions, without blocking: a socket, TLS, or a pair of pipes."""

import array
import contextlib
import fcntl
import io
import os
import select
import socket
import ssl
import termios
import threading
from collections.abc import Callable
from typing import Any

from ..._helpers.forks import ForkAware
from ..._helpers.interrupts import call_and_keep, call_and_pass, ignoring, is_interrupt, let_interrupt_pass
from .waiting import READ, WRITE, Blocked

_KERNEL_BUFFER = 1 << 20  # asked for; the system may grant less
DROPPED = -1  # in place of a descriptor for which this process had no room


class Wire:
    """What carries a link's bytes.

    An interrupt between a read or a write and the storing of its count would garble the stream, so each
    is made by `call_and_keep`.
    """

    kind: str  # for a repr
    may_hold_bytes = False  # whether it can have taken bytes, in either direction, that the system has not

    def __init__(self) -> None:
        self.descriptors: dict[int, int] = {}  # that came with the bytes, by the offset of their read
        self._last_read: tuple[int, list[Any]] = 0, []  # the bytes before it, and its result

    def read_into(self, buffer: memoryview, read_ahead: Callable[[memoryview], int] | None = None) -> int:
        """Read once, and return the new `total`, which must have been called first.

        The total stays the same only at the end of the stream. `read_ahead` gives bytes that have been taken
        off the wire already.
        """
        if read_ahead:
            call_and_keep(self._last_read[1], read_ahead, buffer)
        else:
            self._read(buffer, self._last_read[1])
        return self.total()

    def total(self) -> int:
        """The number of bytes that have been read."""
        before, results = self._last_read
        if results:
            self._last_read = before + self._count(before, results[0]), []
        return self._last_read[0]

    def write(self, data: memoryview, descriptor: int | None, counts: list[int]) -> None:
        """Write some of `data`, and append how much to `counts`; or raise `Blocked`."""
        raise NotImplementedError

    def unsent(self) -> int | None:
        """How many written bytes the peer has yet to take, if the system says."""
        with ignoring(OSError, ValueError):
            answer = fcntl.ioctl(self.writing_fileno(), termios.TIOCOUTQ, bytes(4))
            return array.array("i", answer)[0]
        return None

    def has_peer_left(self) -> bool:
        """Whether it has closed its end, even if bytes of its are still unread."""
        return self._has_event(getattr(select, "POLLRDHUP", 0))

    def may_lose_bytes_on_close(self) -> bool:
        """Whether bytes that were written are still on their way, where a reset would drop them."""
        return False

    def fileno(self) -> int:
        raise NotImplementedError

    def writing_fileno(self) -> int:
        return self.fileno()

    def close(self) -> None:
        """Close it without shutting the connection down, since a forked process may still be using that."""
        self.close_descriptors()

    def descriptor_from(self, start: int) -> int | None:
        """Find the descriptor that came with the frame at `start`.

        Any that came before it is passed over, since an interrupt has lost its message.
        """
        return next((descriptor for at, descriptor in self.descriptors.items() if at >= start), None)

    def close_descriptors(self) -> None:
        for offset in list(self.descriptors):
            if self.descriptors[offset] == DROPPED:
                del self.descriptors[offset]
            else:
                call_and_pass(os.close, self.descriptors.pop, offset)  # so it is closed exactly once

    def _has_event(self, events: int) -> bool:
        """Whether one of `events` has happened on the wire. An error or a hang-up always counts."""
        poller = select.poll()
        poller.register(self.fileno(), events)
        return bool(poller.poll(0))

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

    def write(self, data: memoryview, descriptor: int | None, counts: list[int]) -> None:
        try:
            if descriptor is None:
                call_and_keep(counts, self.socket.send, data)
            else:
                rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [descriptor])
                call_and_keep(counts, self.socket.sendmsg, [data], [rights])
        except BlockingIOError as error:
            raise _blocked(error, self.fileno(), WRITE) from None

    def may_lose_bytes_on_close(self) -> bool:
        return self.socket.family != socket.AF_UNIX and bool(self.unsent()) and not self._has_event(0)

    def fileno(self) -> int:
        return int(self.socket.fileno())

    writing_fileno = fileno

    def close(self) -> None:
        super().close()
        self.socket.close()

    def _read(self, buffer: memoryview, results: list[Any]) -> None:
        try:
            call_and_keep(results, self.socket.recv_into, buffer)
        except BlockingIOError as error:
            raise _blocked(error, self.fileno(), READ) from None


class UnixWire(SocketWire):
    """A socket that can also bring descriptors."""

    kind = "a Unix socket"
    _ROOM = socket.CMSG_SPACE(4)
    _FLAGS = int(getattr(socket, "MSG_CMSG_CLOEXEC", 0))
    _CUT = int(socket.MSG_CTRUNC)

    def _read(self, buffer: memoryview, results: list[Any]) -> None:
        try:
            call_and_keep(results, self.socket.recvmsg_into, [buffer], self._ROOM, self._FLAGS)
        except BlockingIOError as error:
            raise _blocked(error, self.fileno(), READ) from None
        except ConnectionResetError as error:
            let_interrupt_pass(error)  # else the peer left messages unread, but all that it sent is here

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


class TlsWire(SocketWire, ForkAware):
    kind = "TLS"
    may_hold_bytes = True

    def __init__(self, connection: socket.socket, context: ssl.SSLContext, **role: Any) -> None:
        connection.setblocking(False)
        super().__init__(context.wrap_socket(connection, do_handshake_on_connect=False, **role))
        self._lock = threading.Lock()  # OpenSSL allows one call at a time, even in different directions

    def handshake(self) -> None:
        self._attempt(READ | WRITE, self.socket.do_handshake)

    def write(self, data: memoryview, descriptor: int | None, counts: list[int]) -> None:
        if not counts:
            # OpenSSL may take some bytes and still say that it is blocked. It then needs the same again.
            counts.append(0)
        self._attempt(WRITE, call_and_keep, counts, self._connection().write, data[:_KERNEL_BUFFER])

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            super().close()

    def _read(self, buffer: memoryview, results: list[Any]) -> None:
        size = min(len(buffer), _KERNEL_BUFFER)
        with contextlib.suppress(ssl.SSLEOFError):  # our frames show a cut themselves
            self._attempt(READ, call_and_keep, results, self._connection().read, size, buffer)

    def _connection(self) -> Any:
        """Give the C object behind the TLS socket.

        `SSLSocket`'s own methods are Python code, in which an interrupt could lose bytes that were read.
        """
        if (connection := self.socket._sslobj) is None:
            raise OSError("the channel is closed")
        return connection

    def _attempt(self, own_events: int, operation: Any, *arguments: Any) -> None:
        try:
            with self._lock:
                operation(*arguments)
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as error:
            event = READ if isinstance(error, ssl.SSLWantReadError) else WRITE
            # An event loop takes one waiter for each direction, and the other may have its own.
            raise (Blocked((self.fileno(), event)) if event & own_events else Blocked()) from None


class PipeWire(Wire):
    """Duplicates the two descriptors that it is given."""

    kind = "pipes"

    def __init__(self, reading: int, writing: int) -> None:
        super().__init__()
        self._in = io.FileIO(os.dup(reading), "r")
        self._out = io.FileIO(os.dup(writing), "w")
        for file in (self._in, self._out):
            os.set_blocking(file.fileno(), False)
        with contextlib.suppress(OSError, AttributeError):
            fcntl.fcntl(self._out, fcntl.F_SETPIPE_SZ, _KERNEL_BUFFER)

    def write(self, data: memoryview, descriptor: int | None, counts: list[int]) -> None:
        try:
            call_and_keep(counts, os.write, self._out.fileno(), data)
        except BlockingIOError as error:
            raise _blocked(error, self._out.fileno(), WRITE) from None

    def fileno(self) -> int:
        return self._in.fileno()

    def writing_fileno(self) -> int:
        return self._out.fileno()

    def close(self) -> None:
        self._in.close()
        self._out.close()

    def _read(self, buffer: memoryview, results: list[Any]) -> None:
        call_and_keep(results, self._in.readinto, buffer)
        if results[0] is None:
            raise Blocked((self.fileno(), READ))


def _blocked(error: BlockingIOError, descriptor: int, event: int) -> Exception:
    return error if is_interrupt(error) else Blocked((descriptor, event))


def plain_wire(connection: socket.socket) -> SocketWire:
    return UnixWire(connection) if connection.family == socket.AF_UNIX else SocketWire(connection)
