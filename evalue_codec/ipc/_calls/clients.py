"""The calling side of calls. spec/channels.md gives the protocol."""

import asyncio
import functools
import queue
import threading
import time
import weakref
from collections.abc import Callable
from ssl import SSLContext
from typing import Any, Self

from ..._codec.frameworks import Framework
from ..._codec.registry import Registry
from ..._format.errors import DecodeError, Error
from ..._format.limits import Limits
from ..._format.paths import printable
from ..._helpers.forks import ForkWatch
from ..._helpers.public import public
from ..._helpers.threads import start_thread
from .._channels.async_channel import AsyncChannel
from .._channels.async_connecting import open_async_channel
from .._channels.channel import Channel
from .._channels.connecting import Address, open_channel
from .._links.link import Link
from .._links.settings import Settings
from .._links.waiting import deadline_after

_Head = tuple[int, tuple[str, str] | None]  # a call's number, and its error's class and text
_Outcome = tuple[Exception | None, Any]


@public
class RemoteError(Error):
    """The server's handler raised, or the request was refused.

    `name` is the class, and `message` its text.
    """

    def __init__(self, name: str, message: str) -> None:
        super().__init__("\n".join(map(printable, f"{name}: {message}".splitlines())))
        self.args = (name, message)
        self.name = name
        self.message = message


class _Calls:
    """The calls that are waiting on one connection, by number."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._waiting: dict[int, Callable[[_Outcome], None]] = {}
        self._failure: BaseException | None = None

    def expect(self, deliver: Callable[[_Outcome], None], numbers: list[int]) -> None:
        """Have `deliver` get the reply to the request that is sent next. Its number is added to `numbers`."""
        numbers.append(self._link.sender.count)
        self._waiting[numbers[0]] = deliver
        if self._failure:
            raise self._lost()

    def forget(self, deliver: Callable[[_Outcome], None], numbers: list[int]) -> None:
        """Stop waiting for a reply, so that a late one is dropped."""
        if numbers and self._waiting.get(numbers[0]) is deliver:
            self._waiting.pop(numbers[0], None)

    def settle(self, number: int, error: Exception | None, value: Any = None) -> None:
        if deliver := self._waiting.pop(number, None):
            deliver((error, value))

    def settle_undecodable(self, number: int, error: DecodeError) -> None:
        """Fail the call whose reply cannot be decoded, or the connection if that was cut or damaged."""
        if self._link.has_failed:
            raise error
        self.settle(number, error)

    def fail(self, cause: BaseException) -> None:
        self._failure = cause
        for number in list(self._waiting):
            self.settle(number, self._lost())

    def _lost(self) -> Exception:
        error = ConnectionError(f"the connection to the server has ended: {self._failure}")
        error.__cause__ = self._failure
        return error


class _Session:
    """One process's connection, with a thread that reads its replies."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.calls = _Calls(channel._link)
        self.close = weakref.finalize(self, channel.close)
        start_thread(functools.partial(_read_replies, channel, self.calls), "evalue replies")


@public
class Client:
    """A connection to `serve`, on which any number of threads may have calls in flight.

    The arguments and errors are those of `connect`. `type` is that of the replies. `serve` has an example.
    In a forked child, the first call makes a connection of its own.
    """

    def __init__(
        self,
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
    ) -> None:
        settings = Settings(shared_memory, exact, type, framework, limits, registry)
        self._connect = functools.partial(open_channel, address, ssl, server_hostname, settings)
        self._address = address
        self._timeout = timeout
        self._is_closed = False
        self._connecting = threading.Lock()
        self._session: _Session | None = _Session(self._connect(timeout=timeout))
        self._fork_watch = ForkWatch(self._after_fork)

    def call(self, request: Any, timeout: float | None = None) -> Any:
        """Send a request, and return what the server's handler returns.

        Raises:
            RemoteError: The handler raised, or the request is not of the server's `type`.
            TimeoutError: No reply came within `timeout` seconds. The handler may still run.
            ConnectionError: The connection has ended.
        """
        deadline = deadline_after(timeout)
        session = self._session or self._connect_in_child(timeout)
        message = session.channel._link.sender.encode(request)
        reply: queue.SimpleQueue[_Outcome] = queue.SimpleQueue()
        deliver = reply.put
        numbers = list[int]()
        try:
            session.channel._send(
                message, deadline, functools.partial(session.calls.expect, deliver, numbers)
            )
            error, value = reply.get(
                timeout=timeout and min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX)
            )
        except queue.Empty:
            raise TimeoutError("the call timed out") from None
        except OSError as failure:
            if session.channel.closed and not isinstance(failure, ConnectionError):
                raise ConnectionError("the connection to the server has ended") from failure
            raise
        finally:
            session.calls.forget(deliver, numbers)
        if error:
            raise error
        return value

    def close(self) -> None:
        """Close the connection. Calls that are still waiting get a `ConnectionError`."""
        self._is_closed = True
        if session := self._session:
            session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        is_closed = self._is_closed or bool(self._session and self._session.channel.closed)
        state = ", closed" if is_closed else ""
        return f"<Client of {self._address!r}{state}>"

    def _after_fork(self) -> None:
        """The connection is the parent's. Kept open here, it would outlast the parent."""
        self._connecting = threading.Lock()
        inherited = self._session
        self._session = None
        if inherited:
            inherited.close()

    def _connect_in_child(self, timeout: float | None) -> _Session:
        with self._connecting:
            if self._session is None and not self._is_closed:
                limits = [seconds for seconds in (timeout, self._timeout) if seconds is not None]
                self._session = _Session(self._connect(timeout=min(limits, default=None)))
        if self._is_closed or self._session is None:
            self.close()
            raise ConnectionError("the client is closed")
        return self._session


def _read_replies(channel: Channel, calls: _Calls) -> None:
    try:
        while True:
            number, failure = channel.recv(type=_Head)
            try:
                calls.settle(number, failure and RemoteError(*failure), None if failure else channel.recv())
            except DecodeError as error:
                calls.settle_undecodable(number, error)
    except Exception as error:
        calls.fail(error)
        channel.close()


@public
class AsyncClient:
    """`Client` for asyncio, on which any number of tasks may have calls in flight.

    It connects when its `async with` block is entered, or at the first call; and again in a forked child.
    The arguments are those of `Client`. `timeout` bounds connecting, and is 60 seconds by default.
    """

    def __init__(
        self,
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
    ) -> None:
        settings = Settings(shared_memory, exact, type, framework, limits, registry)
        self._connect = functools.partial(
            open_async_channel, address, ssl, server_hostname, settings, timeout
        )
        self._address = address
        self._connecting = asyncio.Lock()
        self._closed = False
        self._channel: AsyncChannel | None = None
        self._fork_watch = ForkWatch(self._after_fork)

    async def call(self, request: Any, timeout: float | None = None) -> Any:
        """Send a request and return its reply, as `Client.call` does. Cancelling it harms no other call."""
        reply: asyncio.Queue[_Outcome] = asyncio.Queue()
        deliver = reply.put_nowait
        numbers = list[int]()
        async with asyncio.timeout(timeout):
            channel = await self._connected()
            try:
                message = channel._link.sender.encode(request)
                await channel._send(message, before=functools.partial(self._calls.expect, deliver, numbers))
                error, value = await reply.get()
            finally:
                self._calls.forget(deliver, numbers)
        if error:
            raise error
        return value

    def close(self) -> None:
        """Close the connection. Calls that are still waiting get a `ConnectionError`."""
        self._closed = True
        if self._channel:
            self._channel.close()

    async def __aenter__(self) -> Self:
        await self._connected()
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()
        if self._channel:
            await asyncio.wait([self._reader])

    def __repr__(self) -> str:
        return f"<AsyncClient of {self._address!r}{', closed' * self._closed}>"

    def _after_fork(self) -> None:
        """Close the child's copy of the parent's connection, which would otherwise outlast the parent."""
        self._connecting = asyncio.Lock()
        inherited = self._channel
        self._channel = None
        if inherited:
            inherited._link.close()

    async def _connected(self) -> AsyncChannel:
        async with self._connecting:
            if self._channel is None and not self._closed:
                self._channel = channel = await self._connect()
                self._calls = _Calls(channel._link)
                self._reader = asyncio.create_task(_read_replies_async(channel, self._calls))
        if self._closed or self._channel is None:
            self.close()
            raise ConnectionError("the client is closed")
        return self._channel


async def _read_replies_async(channel: AsyncChannel, calls: _Calls) -> None:
    try:
        while True:
            number, failure = await channel.recv(type=_Head)
            try:
                calls.settle(
                    number, failure and RemoteError(*failure), None if failure else await channel.recv()
                )
            except DecodeError as error:
                calls.settle_undecodable(number, error)
    except BaseException as error:  # after an interrupt, a result could be taken for the head of a reply
        calls.fail(error)
        channel.close()
        if not isinstance(error, Exception):
            raise
