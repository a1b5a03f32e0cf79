"""The same channels for asyncio, named as its streams are."""

import asyncio
import contextlib
import functools
import inspect
import os
import socket
import weakref
from collections.abc import AsyncIterator, Callable
from ssl import SSLContext
from typing import Any, Self, TypeVar, Unpack, overload

from ..._format.faults import plural
from ..._frames.decoder import RecordDecoder
from ..._helpers.keywords import refuse_unknown
from ..._helpers.public import public
from .._links.link import Link, Options, Settings
from .._links.messages import Message
from .._links.waiting import AsyncWaits
from .._links.wires import PipeWire, TlsWire, plain_wire
from .channel import Channel, ChannelBase
from .connecting import LOOPBACK, Address, attempt_unix, plain_address
from .listener import Listener, listen

T = TypeVar("T")
_CONNECTING_SECONDS = 60  # as asyncio allows a handshake
Handler = Callable[["AsyncChannel"], Any]


@public
class AsyncChannel(ChannelBase):
    """A channel for asyncio. Any number of tasks may send and receive.

    Args:
        channel: The `Channel` to take over, such as an end of a `pipe()`.
    """

    def __init__(self, channel: Channel) -> None:
        self._blocking = channel
        self._link = channel._link
        self._waits = AsyncWaits()
        self._sending = asyncio.Lock()
        self._receiving = asyncio.Lock()

    async def send(self, value: Any) -> None:
        """Send a value, and return once the system has taken all of it. So a slow peer slows the sender.

        If it is cancelled, the message is sent either whole or not at all.

        Raises:
            EncodeError: The value cannot be encoded, and nothing was sent.
        """
        await asyncio.sleep(0)  # a fast peer must not starve other tasks
        await self._send(self._link.sender.encode(value))

    @overload
    async def recv(self, *, type: type[T]) -> T: ...
    @overload
    async def recv(self, *, type: Any = ...) -> Any: ...
    async def recv(self, *, type: Any = None) -> Any:
        """Wait for the next value. `type` checks it, in place of the channel's own.

        Cancelling loses nothing, and a clean close by the peer is `EOFError`.
        """
        decoder = self._link.settings.decoder_for(type)
        await asyncio.sleep(0)
        return await self._receive(decoder)

    def poll(self) -> bool:
        """Whether `recv` would return or raise without waiting."""
        return not self._receiving.locked() and self._blocking.poll()

    def close(self) -> None:
        """Close the channel. A task that waits in `send` or `recv` gets an `OSError`."""
        self._waits.wake_all()
        self._link.close()

    async def wait_closed(self) -> None:
        """Wait until the rest of a cancelled message has gone, or the peer has been given up on."""
        while not self._link.sender.is_idle:
            await asyncio.sleep(0.01)

    async def __aiter__(self) -> AsyncIterator[Any]:
        try:
            while True:
                yield await self.recv()
        except EOFError:
            return

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    async def _receive(self, decoder: RecordDecoder) -> Any:
        async with self._receiving:
            return await self._waits.keep_trying(functools.partial(self._link.attempt_receiving, decoder))

    async def _send(self, message: Message, before: Callable[[], None] | None = None) -> None:
        """Send a message in this task's turn. `before` is called once no other task can send first."""
        async with self._sending:
            if before:
                before()
            try:
                await self._waits.keep_trying(functools.partial(self._link.attempt_sending, message))
            except BaseException as error:
                self._link.sender.give_up(message, error)
                raise


@public
class Server:
    """What `start_server` returns. `address` is where it listens.

    It calls a handler, in a task of its own, for each client. A handler's error closes only its channel.
    """

    def __init__(self, listener: Listener, handler: Handler) -> None:
        self.address = listener.address
        self._listener = listener
        self._handler = handler
        self._waits = AsyncWaits()
        self._channels: weakref.WeakSet[AsyncChannel] = weakref.WeakSet()
        self._tasks: set[asyncio.Task[None]] = set()
        self._accepting = asyncio.create_task(self._accept_all())

    def close(self) -> None:
        """Stop listening. Clients that are connected go on."""
        self._waits.wake_all()
        self._listener.close()

    def close_clients(self) -> None:
        """Cancel the handlers that are running, and close their channels."""
        for task in self._tasks:
            task.cancel()
        for channel in self._channels:
            channel.close()

    async def wait_closed(self) -> None:
        """Wait until the server is closed and its handlers have returned."""
        await asyncio.wait([self._accepting])
        await asyncio.wait([self._accepting, *self._tasks])

    async def serve_forever(self) -> None:
        """Serve until the server is closed or this is cancelled, and then close every client too."""
        async with self:
            await asyncio.wait([self._accepting])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()
        self.close_clients()
        await self.wait_closed()

    def __repr__(self) -> str:
        state = "closed" if self._listener.closed else plural(len(self._tasks), "client")
        return f"<Server on {self.address!r}, {state}>"

    async def _accept_all(self) -> None:
        while not self._listener.closed:
            try:
                channel = AsyncChannel(await self._waits.keep_trying(self._listener._try_accept))
            except OSError as error:
                if not self._listener.closed:  # most likely out of descriptors, which may pass
                    _report("cannot accept a client", error)
                    await asyncio.sleep(1)
                continue
            self._channels.add(channel)
            task = asyncio.create_task(self._serve(channel))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            del channel, task  # or a handler that returns would leave its client connected
            await asyncio.sleep(0)

    async def _serve(self, channel: AsyncChannel) -> None:
        try:
            if inspect.isawaitable(result := self._handler(channel)):
                await result
        except Exception as error:
            channel.close()
            _report("a client's handler failed", error)


def _report(message: str, error: Exception) -> None:
    asyncio.get_running_loop().call_exception_handler({"message": message, "exception": error})


@public
async def open_connection(
    host: str | None,
    port: int,
    *,
    ssl: SSLContext | None = None,
    server_hostname: str | None = None,
    **options: Unpack[Options],
) -> AsyncChannel:
    """Connect to a TCP port, and return an `AsyncChannel`. The rest is as for `connect`."""
    refuse_unknown("open_connection", options, Options)
    return await connect_async((host, port), ssl, server_hostname, Settings(**options))


@public
async def open_unix_connection(
    path: str | os.PathLike[str],
    *,
    ssl: SSLContext | None = None,
    server_hostname: str | None = None,
    **options: Unpack[Options],
) -> AsyncChannel:
    """Connect to a Unix socket, and return an `AsyncChannel`. The rest is as for `connect`."""
    refuse_unknown("open_unix_connection", options, Options)
    return await connect_async(path, ssl, server_hostname, Settings(**options))


async def connect_async(
    address: Address, context: SSLContext | None, hostname: str | None, settings: Settings
) -> AsyncChannel:
    """Connect without a thread, so that a silent server ties nothing up once the caller has given up."""
    waits = AsyncWaits()
    address = plain_address(address)
    async with asyncio.timeout(_CONNECTING_SECONDS):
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
async def start_server(
    client_connected_cb: Handler,
    host: str | None = None,
    port: int | None = None,
    *,
    ssl: SSLContext | None = None,
    **options: Unpack[Options],
) -> Server:
    """Listen for clients, and call a handler with an `AsyncChannel` for each.

    Args:
        client_connected_cb: A function or a coroutine function.
        host, port: A TCP address. Unlike asyncio, it binds only loopback if there is no host. With neither,
            only this user can connect, and `address` is a pair that `open_connection` takes all the same.
        ssl: As for `listen`.
        shared_memory, type, framework, limits, registry: As for `pipe`.

    >>> async def double(channel):
    ...     await channel.send(2 * await channel.recv())
    >>> async def main():
    ...     async with await ev.ipc.start_server(double) as server:
    ...         async with await ev.ipc.open_connection(*server.address) as channel:
    ...             await channel.send(21)
    ...             return await channel.recv()
    >>> import asyncio
    >>> asyncio.run(main())
    42
    """
    refuse_unknown("start_server", options, Options)
    if host is not None or port is not None:
        return Server(listen((host, port or 0), ssl=ssl, **options), client_connected_cb)
    server = Server(listen(ssl=ssl, **options), client_connected_cb)
    server.address = server.address, 0
    return server


@public
async def start_unix_server(
    client_connected_cb: Handler,
    path: str | os.PathLike[str],
    *,
    ssl: SSLContext | None = None,
    **options: Unpack[Options],
) -> Server:
    """Listen on a Unix socket at `path`. The rest is as for `start_server`."""
    refuse_unknown("start_unix_server", options, Options)
    return Server(listen(path, ssl=ssl, **options), client_connected_cb)


@public
async def create_subprocess_exec(
    program: str | os.PathLike[str], *args: str, **options: Unpack[Options]
) -> tuple[asyncio.subprocess.Process, AsyncChannel]:
    """Start a program that calls `stdio()`, and return it with the channel to it.

    Args:
        program, args: The command line.
        shared_memory, type, framework, limits, registry: As for `pipe`.
    """
    refuse_unknown("create_subprocess_exec", options, Options)
    settings = Settings(**options)
    (child_in, writing) = os.pipe()
    (reading, child_out) = os.pipe()
    try:
        process = await asyncio.create_subprocess_exec(program, *args, stdin=child_in, stdout=child_out)
        return process, AsyncChannel(Channel(Link(PipeWire(reading, writing), settings)))
    finally:
        for descriptor in (child_in, writing, reading, child_out):
            os.close(descriptor)
