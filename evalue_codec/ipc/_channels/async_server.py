"""A server of channels for asyncio, named as the one for its streams is."""

import asyncio
import inspect
import os
import weakref
from collections.abc import Callable
from ssl import SSLContext
from typing import Any, Self

from ..._codec.frameworks import Framework
from ..._codec.registry import Registry
from ..._format.faults import plural
from ..._format.limits import Limits
from ..._helpers.public import public
from .._links.settings import Settings
from .._links.waiting import AsyncWaits
from .async_channel import AsyncChannel
from .listener import Listener

Handler = Callable[[AsyncChannel], Any]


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
async def start_server(
    client_connected_cb: Handler,
    host: str | None = None,
    port: int | None = None,
    *,
    ssl: SSLContext | None = None,
    shared_memory: bool = False,
    exact: bool = False,
    type: Any = None,
    framework: Framework = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
) -> Server:
    """Listen for clients, and call a handler with an `AsyncChannel` for each.

    Args:
        client_connected_cb: A function or a coroutine function.
        host, port: A TCP address. Unlike asyncio, it binds only loopback if there is no host. With neither,
            only this user can connect, and `address` is a pair that `open_connection` takes all the same.
        ssl: As for `listen`.
        shared_memory, exact, type, framework, limits, registry: As for `pipe`.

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
    settings = Settings(shared_memory, exact, type, framework, limits, registry)
    if host is not None or port is not None:
        return Server(Listener((host, port or 0), ssl, settings), client_connected_cb)
    server = Server(Listener(None, ssl, settings), client_connected_cb)
    server.address = server.address, 0
    return server


@public
async def start_unix_server(
    client_connected_cb: Handler,
    path: str | os.PathLike[str],
    *,
    ssl: SSLContext | None = None,
    shared_memory: bool = False,
    exact: bool = False,
    type: Any = None,
    framework: Framework = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
) -> Server:
    """Listen on a Unix socket at `path`. The rest is as for `start_server`."""
    settings = Settings(shared_memory, exact, type, framework, limits, registry)
    return Server(Listener(path, ssl, settings), client_connected_cb)
