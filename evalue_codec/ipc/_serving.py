"""The serving side of calls. spec/channels.md gives the protocol."""

import asyncio
import contextlib
import inspect
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ssl import SSLContext
from typing import Any, Self, Unpack

from .._format.errors import DecodeError
from .._helpers.public import public
from ._asyncio import AsyncChannel, Server
from ._connecting import LOOPBACK, Address
from ._link import Options
from ._listener import Listener, listen
from ._sending import LINGER

_log = logging.getLogger("evalue_codec.ipc")


@public
def serve(
    handler: Callable[[Any], Any],
    address: Address = (LOOPBACK, 0),
    *,
    ssl: SSLContext | None = None,
    max_calls: int = 32,
    **options: Unpack[Options],
) -> "CallServer":
    """Answer the calls of `Client`s with `handler(request)`, in the background.

    Args:
        handler: A function, which runs on a pool of threads, or a coroutine function, which runs on the
            server's own event loop. What it raises reaches that caller as a `RemoteError`.
        address, ssl: As for `listen`.
        max_calls: How many calls run at once. Further requests wait, and so do their senders.
        shared_memory, type, framework, limits, registry: As for `pipe`. `type` is that of the requests.

    Raises:
        OSError: The address is in use.

    >>> with ev.ipc.serve(sum, type=list[int]) as server, ev.ipc.Client(server.address) as client:
    ...     client.call([1, 2, 3])
    6
    """
    if max_calls < 1:
        raise ValueError("max_calls must be 1 or more")
    return CallServer(handler, listen(address, ssl=ssl, **options), max_calls)


@public
class CallServer:
    """What `serve` returns. `address` is what a `Client` takes. Leaving its `with` block closes it."""

    def __init__(self, handler: Callable[[Any], Any], listener: Listener, max_calls: int) -> None:
        self.address = listener.address
        self._handler, self._max_calls = handler, max_calls
        self._threads = ThreadPoolExecutor(max_calls, "evalue call")
        self._free_slots, self._stopping = asyncio.Semaphore(max_calls), asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._readers: set[asyncio.Task[None]] = set()
        self._thread = threading.Thread(target=self._run, args=(listener,), name="evalue server", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Take no more calls, let those that are running answer, and then close every connection."""
        with contextlib.suppress(RuntimeError):  # it is closed already
            self._loop.call_soon_threadsafe(self._stopping.set)
        if not threading.current_thread().name.startswith("evalue"):  # a handler would wait for itself
            self.wait_closed()

    def wait_closed(self) -> None:
        """Wait until the server has been closed, as a program whose only job is to serve would."""
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<CallServer on {self.address!r}{', closed' * (not self._thread.is_alive())}>"

    def _run(self, listener: Listener) -> None:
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
        connection = _Connection(channel, self._max_calls)
        async with channel:
            if not self._stopping.is_set():
                self._readers.add(reader := asyncio.create_task(self._read_requests(connection)))
                await asyncio.wait([reader])
                self._readers.remove(reader)
            await connection.finish()

    async def _read_requests(self, connection: "_Connection") -> None:
        """A request's number is its place on the connection, so that even one that fails has it."""
        link = connection.channel._link
        while True:
            await connection.free_slots.acquire()
            number, request, refusal = link.receiver.count, None, None
            try:
                request = await connection.channel.recv()
            except (EOFError, OSError):
                return
            except DecodeError as error:
                if link.has_failed:
                    _log.warning("dropped a client: %s", error)
                    return
                refusal = error
            await self._free_slots.acquire()
            outcome = asyncio.create_task(self._call(request, refusal))
            connection.answer(number, outcome)
            del request, refusal, outcome

    async def _call(self, request: Any, refusal: DecodeError | None) -> tuple[BaseException | None, Any]:
        try:
            if refusal:
                refusal.offset = refusal.record = None  # they would mean nothing to the caller
                return refusal, None
            if inspect.iscoroutinefunction(self._handler):
                return None, await self._handler(request)
            error, result = await self._loop.run_in_executor(self._threads, _outcome, self._handler, request)
            return error, await result if inspect.isawaitable(result) else result
        except BaseException as error:  # a handler's SystemExit or CancelledError, too, is only its caller's
            return error, None
        finally:
            self._free_slots.release()


class _Connection:
    """A client that does not read its replies uses up only slots of its own."""

    def __init__(self, channel: AsyncChannel, max_calls: int) -> None:
        self.channel, self.free_slots = channel, asyncio.Semaphore(max_calls)
        self._unanswered: dict[asyncio.Task[None], asyncio.Task[Any]] = {}

    def answer(self, number: int, outcome: asyncio.Task[Any]) -> None:
        self._unanswered[reply := asyncio.create_task(self._reply(number, outcome))] = outcome
        reply.add_done_callback(self._unanswered.pop)

    async def finish(self) -> None:
        """Wait for the handlers, and then for a while for the client to take their replies."""
        if self._unanswered:
            await asyncio.wait(self._unanswered.values())
        if self._unanswered:
            await asyncio.wait(self._unanswered, timeout=LINGER)

    async def _reply(self, number: int, outcome: asyncio.Task[Any]) -> None:
        error, result = await outcome
        encode = self.channel._link.sender.encode
        try:
            if error is None:
                messages = [encode((number, None)), encode(result)]
        except Exception as refusal:
            error = refusal
        if error is not None:
            _log.debug("a call failed", exc_info=error)
            messages = [encode((number, (type(error).__name__, _text_of(error))))]
        with contextlib.suppress(OSError, DecodeError):  # the client has gone
            await self.channel._send(*messages)
        self.free_slots.release()


def _outcome(handler: Callable[[Any], Any], request: Any) -> tuple[BaseException | None, Any]:
    """A future cannot carry every exception, such as StopIteration."""
    try:
        return None, handler(request)
    except BaseException as error:
        return error, None


def _text_of(error: BaseException) -> str:
    try:
        return str(error).encode(errors="backslashreplace").decode()
    except Exception:
        return "(its text could not be made)"
