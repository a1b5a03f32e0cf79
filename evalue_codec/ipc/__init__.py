"""Channels that carry values between processes: pipes, sockets, shared memory and a pool. POSIX only."""

from ._calls.clients import AsyncClient, Client, RemoteError
from ._calls.serving import CallServer, serve
from ._channels.async_channel import AsyncChannel
from ._channels.async_connecting import create_subprocess_exec, open_connection, open_unix_connection
from ._channels.async_server import Server, start_server, start_unix_server
from ._channels.channel import Channel, wait
from ._channels.connecting import attach, connect, pipe, stdio
from ._channels.listener import Listener, listen
from ._pool.executor import Executor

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
