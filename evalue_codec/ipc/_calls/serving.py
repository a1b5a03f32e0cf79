"""The serving side of calls. spec/channels.md gives the protocol."""

import asyncio
import contextlib
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from ssl import SSLContext
from typing import Any, Self

from ..._codec.frameworks import Framework
from ..._codec.registry import Registry
from ..._format.limits import Limits
from ..._helpers.public import public
from .._channels.async_channel import AsyncChannel
from .._channels.async_server import Server
from .._channels.connecting import Address
from .._channels.listener import Listener
from .._links.sending import LINGER
from .._links.settings import Settings
from .answering import Call, Connection, Refused

_calling_server: ContextVar["CallServer | None"] = ContextVar("_calling_server", default=None)
"""The server whose handler is running here."""


@public
def serve(
    handler: Callable[[Any], Any],
    address: Address | None = None,
    *,
    ssl: SSLContext | None = None,
    max_calls: int = 32,
    shared_memory: bool = False,
    exact: bool = False,
    type: Any = None,
    framework: Framework = "numpy",
    limits: Limits | None = None,
    registry: Registry | None = None,
) -> "CallServer":
    """Answer the calls of `Client`s with `handler(request)`, in the background.

    Args:
        handler: A function, which runs on a pool of threads, or a coroutine function, which runs on the
            server's own event loop. What it raises reaches that caller as a `RemoteError`. What it returns
            is copied at once, so it may use the same buffer again.
        address, ssl: As for `listen`.
        max_calls: How many calls run at once. Further requests wait, and so do their senders.
        shared_memory, exact, type, framework, limits, registry: As for `pipe`. `type` checks the requests.

    Raises:
        OSError: The address is in use.

    >>> with ev.ipc.serve(sum, type=list[int]) as server, ev.ipc.Client(server.address) as client:
    ...     client.call([1, 2, 3])
    6
    """
    if max_calls < 1:
        raise ValueError("max_calls must be 1 or more")
    settings = Settings(shared_memory, exact, type, framework, limits, registry)
    return CallServer(handler, Listener(address, ssl, settings), max_calls)


@public
class CallServer:
    """What `serve` returns. `address` is what a `Client` takes. Leaving its `with` block closes it."""

    def __init__(self, handler: Callable[[Any], Any], listener: Listener, max_calls: int) -> None:
        self.address = listener.address
        self._handler = handler
        self._is_coroutine = inspect.iscoroutinefunction(handler)
        self._max_calls = max_calls
        self._threads = ThreadPoolExecutor(max_calls, "evalue call", _calling_server.set, (self,))
        self._slots = asyncio.Semaphore(max_calls)
        self._stopping = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._readers: set[asyncio.Task[None]] = set()
        self._tasks: set[asyncio.Task[None]] = set()  # the loop itself holds a task only weakly
        self._thread = threading.Thread(target=self._run, args=(listener,), name="evalue server", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Take no more calls, let those that are running answer, and then close every connection."""
        with contextlib.suppress(RuntimeError):  # it is closed already
            self._loop.call_soon_threadsafe(self._stopping.set)
        if _calling_server.get() is not self:  # its own handler would wait for itself
            self.wait_closed()

    def wait_closed(self) -> None:
        """Wait until the server has been closed, as a program whose only job is to serve would."""
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "" if self._thread.is_alive() else ", closed"
        return f"<CallServer on {self.address!r}{state}>"

    def _run(self, listener: Listener) -> None:
        _calling_server.set(self)
        with self._threads, listener, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve_until_stopped(listener))

    async def _serve_until_stopped(self, listener: Listener) -> None:
        server = Server(listener, self._serve_client)
        await self._stopping.wait()
        server.close()
        for reader in self._readers:
            reader.cancel()
        await server.wait_closed()

    async def _serve_client(self, channel: AsyncChannel) -> None:
        connection = Connection(channel, self._start, self._slots, self._max_calls, LINGER)
        async with channel:
            if not self._stopping.is_set():
                reader = asyncio.create_task(connection.read_requests())
                self._readers.add(reader)
                await asyncio.wait([reader])
                self._readers.remove(reader)
            await connection.finish()

    def _start(self, call: Call) -> None:
        if self._is_coroutine:
            self._in_a_task(self._handle_on_loop, call)
            return
        try:
            self._threads.submit(self._handle_on_thread, call)
        except RuntimeError as error:  # no thread can be started, as when the interpreter is exiting
            call.fail(error)
            call.end()

    def _in_a_task(self, work: Callable[..., Coroutine[Any, Any, None]], *arguments: Any) -> None:
        task = asyncio.create_task(work(*arguments))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _handle_on_loop(self, call: Call) -> None:
        await self._reply_later(call, self._handle(call))

    def _handle_on_thread(self, call: Call) -> None:
        outcome = None
        try:
            outcome = self._handle(call)
        finally:
            if outcome is None:
                self._loop.call_soon_threadsafe(call.end)
            else:
                self._loop.call_soon_threadsafe(self._in_a_task, self._reply_later, call, outcome)

    def _handle(self, call: Call) -> Awaitable[Any] | None:
        """Reply, or give what to wait for. No error leaves here, since its traceback holds the request."""
        request = call.take_request()
        try:
            if isinstance(request, Refused):
                call.fail(request.error)
            elif inspect.isawaitable(result := self._handler(request)):
                return result
            else:
                call.succeed(result)
        except BaseException as error:  # a handler's SystemExit or CancelledError, too, is only its caller's
            call.fail(error)
        return None

    async def _reply_later(self, call: Call, outcome: Awaitable[Any] | None) -> None:
        try:
            if outcome is not None:
                call.succeed(await outcome)
        except BaseException as error:
            call.fail(error)
        finally:
            del outcome  # a future would hold its error, and that error this frame
            call.end()
