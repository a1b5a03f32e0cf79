"""Ways to open a channel for asyncio, named as those for its streams are."""

import asyncio
import contextlib
import functools
import os
import socket
from ssl import SSLContext
from typing import Any

from ..._codec.frameworks import Framework
from ..._codec.registry import Registry
from ..._format.limits import Limits
from ..._helpers.public import public
from .._links.link import Link
from .._links.settings import Settings
from .._links.waiting import AsyncWaits
from .._links.wires import PipeWire, TlsWire, plain_wire
from .async_channel import AsyncChannel
from .channel import Channel
from .connecting import LOOPBACK, Address, attempt_unix, plain_address

_CONNECTING_SECONDS = 60  # as asyncio allows a handshake


@public
async def open_connection(
    host: str | None,
    port: int,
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
) -> AsyncChannel:
    """Connect to a TCP port, and return an `AsyncChannel`.

    The arguments are as for `connect`, but `timeout` is 60 seconds by default.
    """
    settings = Settings(shared_memory, exact, type, framework, limits, registry)
    return await open_async_channel((host, port), ssl, server_hostname, settings, timeout)


@public
async def open_unix_connection(
    path: str | os.PathLike[str],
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
) -> AsyncChannel:
    """Connect to a Unix socket, and return an `AsyncChannel`.

    The arguments are as for `connect`, but `timeout` is 60 seconds by default.
    """
    settings = Settings(shared_memory, exact, type, framework, limits, registry)
    return await open_async_channel(path, ssl, server_hostname, settings, timeout)


async def open_async_channel(
    address: Address,
    context: SSLContext | None,
    hostname: str | None,
    settings: Settings,
    timeout: float | None,
) -> AsyncChannel:
    """Connect without a thread, so that a silent server ties nothing up once the caller has given up."""
    waits = AsyncWaits()
    address = plain_address(address)
    async with asyncio.timeout(_CONNECTING_SECONDS if timeout is None else timeout):
        with contextlib.ExitStack() as on_error:
            if isinstance(address, tuple):
                hostname = hostname or address[0]
                connection = on_error.enter_context(await _connect_tcp(*address[:2]))
            else:
                connection = on_error.enter_context(socket.socket(socket.AF_UNIX))
                await waits.keep_trying(functools.partial(attempt_unix, connection, address))
            wire = (
                TlsWire(connection, context, server_hostname=hostname or LOOPBACK)
                if context
                else plain_wire(connection)
            )
            on_error.callback(wire.close)
            if isinstance(wire, TlsWire):
                await waits.keep_trying(wire.handshake)
            on_error.pop_all()
    return AsyncChannel(Channel(Link(wire, settings)))


async def _connect_tcp(host: str | None, port: int) -> socket.socket:
    """asyncio tries each of the host's addresses. Its transport is dropped before it has read anything."""

    class Paused(asyncio.Protocol):
        def connection_made(self, transport: Any) -> None:
            transport.pause_reading()

    transport, _ = await asyncio.get_running_loop().create_connection(Paused, host or LOOPBACK, port)
    try:
        return socket.socket(fileno=os.dup(transport.get_extra_info("socket").fileno()))
    finally:
        transport.close()


@public
async def create_subprocess_exec(
    program: str | os.PathLike[str],
    *args: str,
    shared_memory: bool = False,
    exact: bool = False,
    type: Any = None,
    framework: Framework = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
) -> tuple[asyncio.subprocess.Process, AsyncChannel]:
    """Start a program that calls `stdio()`, and return it with the channel to it.

    Args:
        program, args: The command line.
        shared_memory, exact, type, framework, limits, registry: As for `pipe`.
    """
    settings = Settings(shared_memory, exact, type, framework, limits, registry)
    (child_in, writing) = os.pipe()
    (reading, child_out) = os.pipe()
    try:
        process = await asyncio.create_subprocess_exec(program, *args, stdin=child_in, stdout=child_out)
        return process, AsyncChannel(Channel(Link(PipeWire(reading, writing), settings)))
    finally:
        for descriptor in (child_in, writing, reading, child_out):
            os.close(descriptor)
