"""Bytes in both directions, without blocking: a socket, TLS, or a pair of pipes."""

import array
import copy
import fcntl
import io
import os
import select
import socket
import ssl
import termios
import threading
from collections.abc import Callable
from typing import Any, TypeGuard

from ..._helpers.forks import ForkAware
from ..._helpers.interrupts import call_and_keep, call_and_pass, try_and_keep, try_call
from .waiting import READ, WRITE, Blocked

_KERNEL_BUFFER = 1 << 20  # asked for; the system may grant less
_MARK = "_is_wire_error"
DROPPED = -1  # in place of a descriptor for which this process had no room


class Wire:
    """What carries a link's bytes.

    An interrupt between a read or a write and the storing of its count would garble the stream, so each
    is made by `try_and_keep`. The system's own errors are marked, so that `is_wire_error` can tell them
    from interrupts.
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
        descriptor = self.writing_fileno()
        answer = None if descriptor < 0 else try_call(fcntl.ioctl, descriptor, termios.TIOCOUTQ, bytes(4))
        return array.array("i", answer)[0] if isinstance(answer, bytes) else None

    def has_peer_left(self) -> bool:
        """Whether it has closed its end, even if bytes of its are still unread."""
        return self._has_event(getattr(select, "POLLRDHUP", 0))

    def may_lose_bytes_on_close(self) -> bool:
        """Whether bytes that were written are still on their way, where a reset would drop them."""
        return False

    def fileno(self) -> int:
        """The descriptor to read from, or -1 once the wire is closed."""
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

    def failed_read(self, error: OSError) -> Exception:
        """Give the exception to raise for the system's answer to a read."""
        if isinstance(error, BlockingIOError):
            return Blocked((self.fileno(), READ))
        return _marked(error)

    def _failed_write(self, error: OSError) -> Exception:
        """Give the exception to raise for the system's answer to a write."""
        if isinstance(error, BlockingIOError):
            return Blocked((self.writing_fileno(), WRITE))
        return _marked(error)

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
        # This is only tuning, and it fails if the peer has gone already.
        if connection.family == socket.AF_UNIX:
            try_call(connection.setsockopt, socket.SOL_SOCKET, socket.SO_SNDBUF, _KERNEL_BUFFER)
        else:
            try_call(connection.setsockopt, socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def write(self, data: memoryview, descriptor: int | None, counts: list[int]) -> None:
        if descriptor is None:
            error = try_and_keep(counts, OSError, self.socket.send, data)
        else:
            rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [descriptor])
            error = try_and_keep(counts, OSError, self.socket.sendmsg, [data], [rights])
        if error:
            raise self._failed_write(error)

    def may_lose_bytes_on_close(self) -> bool:
        return self.socket.family != socket.AF_UNIX and bool(self.unsent()) and not self._has_event(0)

    def fileno(self) -> int:
        return int(self.socket.fileno())

    writing_fileno = fileno

    def close(self) -> None:
        super().close()
        self.socket.close()

    def _read(self, buffer: memoryview, results: list[Any]) -> None:
        if error := try_and_keep(results, OSError, self.socket.recv_into, buffer):
            raise self.failed_read(error)


class UnixWire(SocketWire):
    """A socket that can also bring descriptors."""

    kind = "a Unix socket"
    _ROOM = socket.CMSG_SPACE(4)
    _FLAGS = int(getattr(socket, "MSG_CMSG_CLOEXEC", 0))
    _CUT = int(socket.MSG_CTRUNC)

    def _read(self, buffer: memoryview, results: list[Any]) -> None:
        error = try_and_keep(results, OSError, self.socket.recvmsg_into, [buffer], self._ROOM, self._FLAGS)
        # A reset means that the peer has left messages unread. All that it sent has been read here.
        if error and not isinstance(error, ConnectionResetError):
            raise self.failed_read(error)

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
            raise self.failed_read(OSError("the peer has sent too many descriptors"))
        return int(count)


class TlsWire(SocketWire, ForkAware):
    kind = "TLS"
    may_hold_bytes = True

    def __init__(self, connection: socket.socket, context: ssl.SSLContext, **role: Any) -> None:
        connection.setblocking(False)
        super().__init__(context.wrap_socket(connection, do_handshake_on_connect=False, **role))
        self._lock = threading.Lock()  # OpenSSL allows one call at a time, even in different directions

    def handshake(self) -> None:
        if error := self._attempt(READ | WRITE, [], self._connection().do_handshake):
            raise self.failed_read(error)

    def write(self, data: memoryview, descriptor: int | None, counts: list[int]) -> None:
        if not counts:
            # OpenSSL may take some bytes and still say that it is blocked. It then needs the same again.
            counts.append(0)
        if error := self._attempt(WRITE, counts, self._connection().write, data[:_KERNEL_BUFFER]):
            raise self._failed_write(error)

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            super().close()

    def _read(self, buffer: memoryview, results: list[Any]) -> None:
        size = min(len(buffer), _KERNEL_BUFFER)
        error = self._attempt(READ, results, self._connection().read, size, buffer)
        if error and not isinstance(error, ssl.SSLEOFError):  # our frames show a cut themselves
            raise self.failed_read(error)

    def _connection(self) -> Any:
        """Give the C object behind the TLS socket.

        `SSLSocket`'s own methods are Python code, in which an interrupt could lose bytes that were read.
        """
        if (connection := self.socket._sslobj) is None:
            raise self.failed_read(OSError("the channel is closed"))
        return connection

    def _attempt(self, own_events: int, results: list[Any], *call: Any) -> OSError | None:
        """Make one call to OpenSSL, and return its error. Raise `Blocked` if it must be made again."""
        with self._lock:
            error = try_and_keep(results, OSError, *call)
        if not isinstance(error, ssl.SSLWantReadError | ssl.SSLWantWriteError):
            return error
        event = READ if isinstance(error, ssl.SSLWantReadError) else WRITE
        # An event loop takes one waiter for each direction, and the other may have its own.
        raise Blocked((self.fileno(), event)) if event & own_events else Blocked()


class PipeWire(Wire):
    """Duplicates the two descriptors that it is given."""

    kind = "pipes"

    def __init__(self, reading: int, writing: int) -> None:
        super().__init__()
        self._in = io.FileIO(os.dup(reading), "r")
        self._out = io.FileIO(os.dup(writing), "w")
        self._numbers = self._in.fileno(), self._out.fileno()
        for number in self._numbers:
            os.set_blocking(number, False)
        if hasattr(fcntl, "F_SETPIPE_SZ"):
            try_call(fcntl.fcntl, self._out, fcntl.F_SETPIPE_SZ, _KERNEL_BUFFER)

    def write(self, data: memoryview, descriptor: int | None, counts: list[int]) -> None:
        if error := try_and_keep(counts, OSError, os.write, self.writing_fileno(), data):
            raise self._failed_write(error)

    def fileno(self) -> int:
        return self._numbers[0]

    def writing_fileno(self) -> int:
        return self._numbers[1]

    def close(self) -> None:
        self._numbers = -1, -1
        self._in.close()
        self._out.close()

    def _read(self, buffer: memoryview, results: list[Any]) -> None:
        if error := try_and_keep(results, OSError, os.readv, self.fileno(), [buffer]):
            raise self.failed_read(error)


def is_wire_error(error: BaseException) -> TypeGuard[OSError]:
    """Whether this is the system's answer to a read, a write or a handshake, and so no interrupt."""
    return _MARK in vars(error)


def _marked(error: OSError) -> OSError:
    """Mark a copy of the error. Raising the original would tie it in a cycle with the frame that holds it."""
    marked = copy.copy(error)
    vars(marked)[_MARK] = True
    return marked


def plain_wire(connection: socket.socket) -> SocketWire:
    return UnixWire(connection) if connection.family == socket.AF_UNIX else SocketWire(connection)
