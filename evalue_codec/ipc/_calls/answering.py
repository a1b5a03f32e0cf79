"""One client's calls: their requests, and when each may start."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

from ..._format.errors import DecodeError
from .._channels.async_channel import AsyncChannel
from .replies import Replies, log

MOST_WAITING = 64 << 20  # bytes of replies that a client has yet to take, before its next call must wait
_FIRST_REPLY_SECONDS = 0.05  # for which a client's second call waits, to learn how large its replies are


class Call:
    """A request, and the way to its reply. Any thread may give that, and it is copied at once."""

    def __init__(self, number: int, request: Any, replies: Replies, on_end: Callable[["Call"], None]) -> None:
        self.number = number
        self._request = request
        self._replies = replies
        self._on_end = on_end

    def take_request(self) -> Any:
        """Give the request, once. So it is freed as soon as the handler lets go of it."""
        request = self._request
        self._request = None
        return request

    def succeed(self, result: Any) -> None:
        """Reply with a result. If that raises, nothing has been sent."""
        self._replies.add((self.number, None), result)

    def fail(self, error: BaseException) -> None:
        log.debug("a call failed", exc_info=error)
        self._replies.add((self.number, (type(error).__name__, _text_of(error))))

    def end(self) -> None:
        """Make room for another call. Only the event loop may do this."""
        self._on_end(self)


class Connection:
    """`start` sets a call going, and `slots` bounds how many of all clients' calls are running at once."""

    def __init__(
        self,
        channel: AsyncChannel,
        start: Callable[[Call], None],
        slots: asyncio.Semaphore,
        max_calls: int,
        patience: float,
    ) -> None:
        self._channel = channel
        self._channel._waits.lingers = True
        self._link = channel._link
        self._start = start
        self._slots = slots
        self._max_calls = max_calls
        self._running: set[Call] = set()
        self._has_changed = asyncio.Event()
        self._replies = Replies(channel, patience, self._has_changed.set)

    async def read_requests(self) -> None:
        """Start each call, until the client has gone. A request's number is its place on the connection."""
        while call := await self._next_call():
            must_wait = self._slots.locked() or not self._has_room()
            await self._wait_for_room(call.number)
            await self._slots.acquire()
            if self._link.closed or (must_wait and self._link.wire.has_peer_left()):
                self._slots.release()
                return
            self._running.add(call)
            self._start(call)

    async def finish(self) -> None:
        """Wait for the calls that are running, and for the client to take their replies."""
        while self._running:
            await self._change()
        await self._replies.finish()

    async def _next_call(self) -> Call | None:
        number = self._link.receiver.count
        try:
            # This need not give other tasks a turn first, since it soon has to wait for room.
            request = await self._channel._receive(self._link.settings.decoder)
        except (EOFError, OSError):
            return None
        except DecodeError as error:
            if self._link.has_failed:
                log.warning("dropped a client: %s", error)
                return None
            error.offset = error.record = None  # they would mean nothing to the caller
            request = Refused(error.with_traceback(None))
        return Call(number, request, self._replies, self._end)

    def _has_room(self) -> bool:
        """Whether another call may start.

        Once replies are waiting, each running call is expected to give one of the last one's size.
        """
        waiting = self._replies.waiting_bytes
        expected = waiting and waiting + len(self._running) * self._replies.last_size
        return len(self._running) + len(self._replies) < self._max_calls and expected < MOST_WAITING

    async def _wait_for_room(self, number: int) -> None:
        if number == 1 and self._running:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_FIRST_REPLY_SECONDS):
                    await self._change()
        while not self._has_room():
            await self._change()

    async def _change(self) -> None:
        self._has_changed.clear()
        await self._has_changed.wait()

    def _end(self, call: Call) -> None:
        if call in self._running:
            self._running.remove(call)
            self._slots.release()
        self._replies.follow_up()
        self._has_changed.set()


class Refused:
    """Stands in for a request that could not be decoded."""

    def __init__(self, error: DecodeError) -> None:
        self.error = error


def _text_of(error: BaseException) -> str:
    try:
        return str(error).encode(errors="backslashreplace").decode()
    except Exception:
        return "(its text could not be made)"
