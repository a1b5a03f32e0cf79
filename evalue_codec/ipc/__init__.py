"""Channels that carry values between processes: pipes, sockets, shared memory and a pool. POSIX only."""

from ._asyncio import (
    AsyncChannel,
    Server,
    create_subprocess_exec,
    open_connection,
    open_unix_connection,
    start_server,
    start_unix_server,
)
from ._channel import Channel, wait
from ._clients import AsyncClient, Client, RemoteError
from ._connecting import attach, connect, pipe, stdio
from ._listener import Listener, listen
from ._pool.executor import Executor
from ._serving import CallServer, serve

__all__ = [
    "AsyncChannel",
    "AsyncClient",
    "CallServer",
    "Channel",
    "Client",
    "Executor",
    "Listener",
    "RemoteError",
    "Server",
    "attach",
    "connect",
    "create_subprocess_exec",
    "listen",
    "open_connection",
    "open_unix_connection",
    "pipe",
    "serve",
    "start_server",
    "start_unix_server",
    "stdio",
    "wait",
]
