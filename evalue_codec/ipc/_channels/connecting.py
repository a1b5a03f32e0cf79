"""Ways to get a channel: a pipe, a socket that something listens on, or standard input and output."""

import functools
import os
import socket
import subprocess
from ssl import SSLContext
from typing import Any, TypeAlias

from ..._codec.frameworks import Framework
from ..._codec.registry import Registry
from ..._format.limits import Limits
from ..._helpers.interrupts import try_call
from ..._helpers.public import public
from .._links.link import Link
from .._links.settings import Settings
from .._links.waiting import Blocked, deadline_after, keep_trying
from .._links.wires import PipeWire, TlsWire
from .channel import Channel, over_socket

Address: TypeAlias = str | os.PathLike[str] | tuple[str | None, int]
LOOPBACK = "127.0.0.1"


@public
def pipe(
    *,
    shared_memory: bool = False,
    exact: bool = False,
    type: Any = None,
    framework: Framework = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
) -> tuple[Channel, Channel]:
    """Make two connected channels. Either can be passed to a `multiprocessing` child; then close your copy.

    Args:
        shared_memory: Carry messages through shared memory, which is faster. It needs Linux and a Unix
            socket, and the socket is used wherever it cannot work.
        exact: Send each value so that it arrives as the type that it is, or refuse it, as for `ev.save`.
        type, framework, limits, registry: How received values are decoded, as for `ev.load`.

    >>> here, there = ev.ipc.pipe()
    >>> with here, there:
    ...     here.send({"x": np.arange(3)})
    ...     there.recv()
    {'x': array([0, 1, 2])}
    """
    settings = Settings(shared_memory, exact, type, framework, limits, registry)
    first, second = socket.socketpair()
    return over_socket(first, settings), over_socket(second, settings)


@public
def connect(
    address: Address,
    *,
    ssl: SSLContext | None = None,
    server_hostname: str | None = None,
    timeout: float | None = None,
    shared_memory: bool = False,
    exact: bool = False,
    type: Any = None,
    framework: Framework = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
) -> Channel:
    """Connect to a program that has called `listen`, and return the channel to it.

    Args:
        address: A Unix socket's path, or `(host, port)`.
        ssl: A client's context, for TLS.
        server_hostname: The name that the server's certificate must have; by default, the host, or for a
            path 127.0.0.1.
        timeout: Seconds to wait for the connection. It does not bound `send` or `recv`.
        shared_memory, exact, type, framework, limits, registry: As for `pipe`.

    Raises:
        OSError: Nothing listens there, the time ran out, or the TLS handshake failed.

    >>> with ev.ipc.listen() as listener, ev.ipc.connect(listener.address) as client:
    ...     client.send("hello")
    ...     with listener.accept() as channel:
    ...         channel.recv()
    'hello'
    """
    settings = Settings(shared_memory, exact, type, framework, limits, registry)
    return open_channel(address, ssl, server_hostname, settings, timeout)


def open_channel(
    address: Address,
    context: SSLContext | None,
    hostname: str | None,
    settings: Settings,
    timeout: float | None,
) -> Channel:
    """Do what `connect` does, with its options gathered."""
    deadline = deadline_after(timeout)
    address = plain_address(address)
    if isinstance(address, tuple):
        host = address[0] or LOOPBACK
        connection = socket.create_connection((host, address[1]), timeout)
        hostname = hostname or host
    else:
        connection = socket.socket(socket.AF_UNIX)
    opened: Any = connection
    try:
        if not isinstance(address, tuple):
            keep_trying(functools.partial(attempt_unix, connection, address), deadline)
        if context is None:
            return over_socket(connection, settings)
        opened = TlsWire(connection, context, server_hostname=hostname or LOOPBACK)
        keep_trying(opened.handshake, deadline)
        return Channel(Link(opened, settings))
    except BaseException:
        opened.close()
        raise


def plain_address(address: Address) -> Address:
    """A pair whose host is a path stands for that Unix socket, as `start_server` gives it."""
    is_path = isinstance(address, tuple) and (address[0] or "").startswith("/")
    return str(address[0]) if isinstance(address, tuple) and is_path else address


def attempt_unix(connection: socket.socket, path: str | os.PathLike[str]) -> None:
    connection.setblocking(False)
    error = try_call(connection.connect, os.fspath(path))
    if isinstance(error, BlockingIOError):  # the listener's queue is full, and no event says when it has room
        raise Blocked
    if error:
        raise error


@public
def attach(
    process: subprocess.Popen[bytes],
    *,
    shared_memory: bool = False,
    exact: bool = False,
    type: Any = None,
    framework: Framework = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
) -> Channel:
    """Make a channel of the stdin and stdout pipes of a subprocess, which calls `stdio()` on its side.

    Args:
        process: Started with `stdin=subprocess.PIPE` and `stdout=subprocess.PIPE`.
        shared_memory, exact, type, framework, limits, registry: As for `pipe`.

    Raises:
        ValueError: The process lacks one of the pipes.
    """
    settings = Settings(shared_memory, exact, type, framework, limits, registry)
    if process.stdin is None or process.stdout is None:
        raise ValueError("start the process with stdin=subprocess.PIPE and stdout=subprocess.PIPE")
    with process.stdin, process.stdout:
        wire = PipeWire(process.stdout.fileno(), process.stdin.fileno())
    process.stdin = process.stdout = None
    return Channel(Link(wire, settings))


@public
def stdio(
    *,
    shared_memory: bool = False,
    exact: bool = False,
    type: Any = None,
    framework: Framework = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
) -> Channel:
    """Make a channel of this process's stdin and stdout. From then on, what it prints goes to stderr.

    Args:
        shared_memory, exact, type, framework, limits, registry: As for `pipe`.

    Raises:
        ValueError: One of the two is a terminal.
    """
    settings = Settings(shared_memory, exact, type, framework, limits, registry)
    if os.isatty(0) or os.isatty(1):
        raise ValueError("stdin or stdout is a terminal; stdio() is for a process that another one started")
    wire = PipeWire(0, 1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return Channel(Link(wire, settings))
