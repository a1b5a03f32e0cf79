"""Channels that carry values between processes: pipes, sockets, asyncio and shared memory. POSIX only."""

from ._asyncio import (
    AsyncChannel,
    Server,
    create_subprocess_exec,
    open_connection,
    open_unix_connection,
    start_server,
    start_unix_server,
)
from ._channel import Channel
from ._connecting import attach, connect, pipe, stdio
from ._listener import Listener, listen

__all__ = [
    "AsyncChannel",
    "Channel",
    "Listener",
    "Server",
    "attach",
    "connect",
    "create_subprocess_exec",
    "listen",
    "open_connection",
    "open_unix_connection",
    "pipe",
    "start_server",
    "start_unix_server",
    "stdio",
]
