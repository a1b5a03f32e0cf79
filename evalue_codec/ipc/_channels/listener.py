"""A socket that unrelated processes connect to."""

import contextlib
import errno
import functools
import logging
import os
import socket
import stat
import tempfile
import threading
import time
import weakref
from collections.abc import Iterator
from ssl import PROTOCOL_TLS_SERVER, SSLContext
from typing import Any, Self

from ..._codec.frameworks import Framework
from ..._codec.registry import Registry
from ..._format.limits import Limits
from ..._helpers.interrupts import try_call
from ..._helpers.public import public
from .._links.link import Link
from .._links.settings import Settings
from .._links.waiting import READ, Blocked, deadline_after, keep_trying, ready_now
from .._links.wires import TlsWire, is_wire_error
from .channel import Channel, over_socket
from .connecting import LOOPBACK, Address

_HANDSHAKE_SECONDS = 30
_MOST_HANDSHAKES = 256
_PATIENCE = 3  # seconds that a handshake may take while others wait for its place
_LONGEST_PATH = 103  # bytes, for a socket on any system
_log = logging.getLogger("evalue_codec.ipc")


class _ListenerClosedError(OSError):
    """Ends an iteration over the clients."""


@public
def listen(
    address: Address | None = None,
    *,
    ssl: SSLContext | None = None,
    shared_memory: bool = False,
    exact: bool = False,
    type: Any = None,
    framework: Framework = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
) -> "Listener":
    """Wait for programs that call `connect`, which has an example.

    Args:
        address: A path, for a Unix socket that only this user can reach; by default, a new temporary one.
            Or `(host, port)`, which lets in whoever can reach it. An empty host is loopback, and port 0 is
            any that is free.
        ssl: A server's context, for TLS.
        shared_memory, exact, type, framework, limits, registry: As for `pipe`.

    Raises:
        OSError: The address is in use.
    """
    return Listener(address, ssl, Settings(shared_memory, exact, type, framework, limits, registry))


@public
class Listener:
    """What `listen` returns. `accept`, or iterating over it, gives a channel for each client.

    With TLS, a client whose handshake fails is logged and passed over.
    """

    address: Any
    """What `connect` takes, with the port that the system chose."""

    def __init__(self, address: Address | None, context: SSLContext | None, settings: Settings) -> None:
        address = _temporary_path() if address is None else address
        self._context = context
        self._settings = settings
        self._lock = threading.Lock()
        self._handshakes: dict[TlsWire, float] = {}
        if context and context.protocol == PROTOCOL_TLS_SERVER:  # Python has this setting for no other
            # A client that only sends would close with tickets unread, and that reset can discard its data.
            context.num_tickets = 0
        self._socket = (
            _bind_tcp(*address[:2]) if isinstance(address, tuple) else _bind_unix(os.fspath(address))
        )
        self._socket.setblocking(False)
        name = self._socket.getsockname()
        self.address = name[:2] if isinstance(name, tuple) else os.path.abspath(name)
        file = None if isinstance(name, tuple) else (self.address, os.stat(name), os.getpid())
        self._close = weakref.finalize(self, _close_listener, self._socket, self._handshakes, file)

    @property
    def closed(self) -> bool:
        """Whether it has stopped listening."""
        return not self._close.alive

    def accept(self, timeout: float | None = None) -> Channel:
        """Wait for the next client, and return the channel to it.

        Raises:
            TimeoutError: None came within `timeout` seconds.
            OSError: The listener is closed.
        """
        return keep_trying(self._try_accept, deadline_after(timeout))

    def fileno(self) -> int:
        """The socket's descriptor, which is readable when a client connects."""
        return self._socket.fileno()

    def close(self) -> None:
        """Stop listening and remove the socket file. Channels that were accepted stay open."""
        with self._lock:
            self._close()

    def __iter__(self) -> Iterator[Channel]:
        """Every client, until the listener is closed."""
        with contextlib.suppress(_ListenerClosedError):
            while True:
                yield self.accept()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Listener on {self.address!r}{', closed' * self.closed}>"

    def _try_accept(self) -> Channel:
        with self._lock:
            if self.closed:
                raise _ListenerClosedError("the listener is closed")
            while self._make_room():
                accepted = try_call(self._socket.accept)
                if isinstance(accepted, BlockingIOError | ConnectionAbortedError):
                    break
                if isinstance(accepted, OSError):
                    raise accepted
                if self._context is None:
                    return over_socket(accepted[0], self._settings)
                self._start_handshake(accepted[0], self._context)
            return self._advance_handshakes()

    def _make_room(self) -> bool:
        """Whether another client can be taken. Until then it waits in the system's queue."""
        if len(self._handshakes) >= _MOST_HANDSHAKES:
            oldest, deadline = next(iter(self._handshakes.items()))
            if deadline > deadline_after(_HANDSHAKE_SECONDS - _PATIENCE):
                return False
            if ready_now([(self.fileno(), READ)]):
                self._refuse(oldest, "it is slow, and too many clients are connecting")
        return len(self._handshakes) < _MOST_HANDSHAKES

    def _start_handshake(self, connection: socket.socket, context: SSLContext) -> None:
        with connection:
            wire = try_call(functools.partial(TlsWire, server_side=True), connection, context)
        if not isinstance(wire, OSError):  # or else the client has left already
            self._handshakes[wire] = deadline_after(_HANDSHAKE_SECONDS)

    def _advance_handshakes(self) -> Channel:
        """Take every TLS handshake a step further, so that a client that stalls keeps no other out."""
        waits = [(self.fileno(), READ)]
        for wire, deadline in list(self._handshakes.items()):
            try:
                wire.handshake()
            except Blocked as blocked:
                if time.monotonic() < deadline:
                    waits += blocked.args
                else:
                    self._refuse(wire, "the handshake timed out")
            except OSError as error:
                if not is_wire_error(error):
                    raise
                self._refuse(wire, error)
            else:
                del self._handshakes[wire]
                return Channel(Link(wire, self._settings))
        raise Blocked(*waits if len(self._handshakes) < _MOST_HANDSHAKES else ())

    def _refuse(self, wire: TlsWire, reason: object) -> None:
        _log.warning("refused a TLS client: %s", reason)
        del self._handshakes[wire]
        wire.close()


def _temporary_path() -> str:
    name = f"evalue-{os.urandom(8).hex()}.sock"
    path = os.path.join(tempfile.gettempdir(), name)
    return path if len(os.fsencode(path)) <= _LONGEST_PATH else f"/tmp/{name}"


def _bind_tcp(host: str | None, port: int) -> socket.socket:
    family = socket.AF_INET6 if host and ":" in host else socket.AF_INET
    return socket.create_server((host or LOOPBACK, port), family=family, backlog=socket.SOMAXCONN)


def _bind_unix(path: str) -> socket.socket:
    if not path or path[0] == "\0":
        raise ValueError("a Unix socket needs a path, since an abstract one lets every user in")
    _remove_if_stale(path)
    with contextlib.ExitStack() as undo:
        server = undo.enter_context(socket.socket(socket.AF_UNIX))
        server.bind(path)
        undo.callback(os.unlink, path)
        os.chmod(path, 0o600)  # nobody can connect before `listen`
        server.listen(socket.SOMAXCONN)
        undo.pop_all()
    return server


def _remove_if_stale(path: str) -> None:
    """Remove the socket file that a killed server left."""
    if os.path.exists(path) and stat.S_ISSOCK(os.lstat(path).st_mode):
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(path) == errno.ECONNREFUSED:
                os.unlink(path)


def _close_listener(server: socket.socket, handshakes: dict[TlsWire, float], file: Any) -> None:
    if file:
        path, status, process = file
        with contextlib.suppress(FileNotFoundError):
            if process == os.getpid() and os.path.samestat(os.stat(path), status):
                os.unlink(path)
    server.close()
    while handshakes:
        handshakes.popitem()[0].close()
