"""The same channels for asyncio, named as its streams are."""

import asyncio
import functools
import inspect
import os
import weakref
from collections.abc import AsyncIterator, Callable
from ssl import SSLContext
from typing import Any, Self, TypeVar, Unpack, overload

from .._helpers.public import public
from ._channel import Channel, ChannelBase
from ._connecting import connect
from ._link import Link, Options, Outgoing, Settings
from ._listener import Listener, listen
from ._waiting import AsyncWaits
from ._wires import PipeWire

T = TypeVar("T")
Handler = Callable[["AsyncChannel"], Any]


@public
class AsyncChannel(ChannelBase):
    """Takes over any `Channel`, such as an end of a `pipe()`. Any number of tasks may send and receive."""

    def __init__(self, channel: Channel) -> None:
        self._blocking, self._link, self._waits = channel, channel._link, AsyncWaits()
        self._sending, self._receiving = asyncio.Lock(), asyncio.Lock()
        self._finishing: asyncio.Task[None] | None = None

    async def send(self, value: Any) -> None:
        """Returns once the system has taken the whole message, so a slow peer slows the sender.

        If it is cancelled, the message is sent either whole or not at all.
        """
        await asyncio.sleep(0)  # a fast peer must not starve other tasks
        encoded = self._link.encode(value)
        async with self._sending:
            await self._finish_cancelled_send()
            outgoing = self._link.start_sending(encoded)
            try:
                await self._push(outgoing)
            except asyncio.CancelledError:
                outgoing.detach()
                self._finishing = asyncio.create_task(self._push(outgoing))
                self._finishing.add_done_callback(lambda task: task.cancelled() or task.exception())
                raise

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
        async with self._receiving:
            await self._waits.keep_trying(self._link.receive_frame)
            return self._link.take_value(decoder)

    def poll(self) -> bool:
        """Whether `recv` would return or raise without waiting."""
        return not self._receiving.locked() and self._blocking.poll()

    def close(self) -> None:
        """Close at once. A task that waits in `send` or `recv` gets an `OSError`."""
        self._waits.wake_all()
        self._link.close()

    async def wait_closed(self) -> None:
        await self._finish_cancelled_send()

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
        await self.wait_closed()

    async def _push(self, outgoing: Outgoing) -> None:
        try:
            await self._waits.keep_trying(functools.partial(self._link.push, outgoing))
        except Exception:
            self._link.abandon_sending()
            raise

    async def _finish_cancelled_send(self) -> None:
        if self._finishing:
            await asyncio.wait([self._finishing])
            self._finishing = None


@public
class Server:
    """Calls a handler, in a task of its own, for each client. A handler's error closes only its channel."""

    def __init__(self, listener: Listener, handler: Handler) -> None:
        self.address = listener.address
        self._listener, self._handler, self._waits = listener, handler, AsyncWaits()
        self._channels: weakref.WeakSet[AsyncChannel] = weakref.WeakSet()
        self._tasks: set[asyncio.Task[None]] = set()
        self._accepting = asyncio.create_task(self._accept_all())

    def close(self) -> None:
        """Stop listening. Clients that are connected go on."""
        self._waits.wake_all()
        self._listener.close()

    def close_clients(self) -> None:
        for task in self._tasks:
            task.cancel()
        for channel in self._channels:
            channel.close()

    async def wait_closed(self) -> None:
        """Wait until the server is closed and its handlers have returned."""
        await asyncio.wait([self._accepting])
        await asyncio.wait([self._accepting, *self._tasks])

    async def serve_forever(self) -> None:
        async with self:
            await asyncio.wait([self._accepting])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()
        self.close_clients()
        await self.wait_closed()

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
            self._tasks.add(task := asyncio.create_task(self._serve(channel)))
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
    return await _connect((host, port), ssl, server_hostname, options)


@public
async def open_unix_connection(
    path: str | os.PathLike[str],
    *,
    ssl: SSLContext | None = None,
    server_hostname: str | None = None,
    **options: Unpack[Options],
) -> AsyncChannel:
    return await _connect(path, ssl, server_hostname, options)


async def _connect(
    address: Any, ssl: SSLContext | None, hostname: str | None, options: Options
) -> AsyncChannel:
    # The timeout frees the thread if the caller has given up; it is asyncio's own for a handshake.
    opening = functools.partial(connect, address, ssl=ssl, server_hostname=hostname, timeout=60, **options)
    return AsyncChannel(await asyncio.to_thread(opening))


@public
async def start_server(
    client_connected_cb: Handler,
    host: str | None = None,
    port: int = 0,
    *,
    ssl: SSLContext | None = None,
    **options: Unpack[Options],
) -> Server:
    """Unlike asyncio's, it binds loopback if there is no host."""
    return Server(listen((host, port), ssl=ssl, **options), client_connected_cb)


@public
async def start_unix_server(
    client_connected_cb: Handler,
    path: str | os.PathLike[str],
    *,
    ssl: SSLContext | None = None,
    **options: Unpack[Options],
) -> Server:
    return Server(listen(path, ssl=ssl, **options), client_connected_cb)


@public
async def create_subprocess_exec(
    program: str | os.PathLike[str], *args: str, **options: Unpack[Options]
) -> tuple[asyncio.subprocess.Process, AsyncChannel]:
    """Start a program that calls `stdio()`, and return it with the channel to it."""
    settings, (child_in, writing), (reading, child_out) = Settings(**options), os.pipe(), os.pipe()
    try:
        process = await asyncio.create_subprocess_exec(program, *args, stdin=child_in, stdout=child_out)
        return process, AsyncChannel(Channel(Link(PipeWire(reading, writing), settings)))
    finally:
        for descriptor in (child_in, writing, reading, child_out):
            os.close(descriptor)
