"""One client's calls, from its requests to the last byte of their replies."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any

from .._format.errors import DecodeError
from ._asyncio import AsyncChannel
from ._messages import Message

MOST_WAITING = 64 << 20  # bytes of replies that a client has yet to take, before its next call must wait
_FIRST_REPLY_SECONDS = 0.05  # for which a client's second call waits, to learn how large its replies are
_LOOK_SECONDS = 0.25  # between looks at whether a client is taking bytes
_log = logging.getLogger("evalue_codec.ipc")


class Call:
    """A request, and the way to its reply. Any thread may make that, and it is a copy."""

    def __init__(self, number: int, request: Any, snapshot: Callable[[Any], Message]) -> None:
        self.number = number
        self._request = request
        self._snapshot = snapshot

    def take_request(self) -> Any:
        """Give the request, once. So it is freed as soon as the handler lets go of it."""
        request = self._request
        self._request = None
        return request

    def success(self, result: Any) -> list[Message]:
        body = self._snapshot(result)
        return [self._snapshot((self.number, None)), body]

    def failure(self, error: BaseException) -> list[Message]:
        _log.debug("a call failed", exc_info=error)
        return [self._snapshot((self.number, (type(error).__name__, _text_of(error))))]


class Connection:
    """A client that does not read its replies holds up no other, and is dropped after `patience` seconds.

    `run` makes a call's reply, and `slots` bounds how many of all clients' calls it is making at once.
    """

    def __init__(
        self,
        channel: AsyncChannel,
        run: Callable[[Call], Awaitable[list[Message]]],
        slots: asyncio.Semaphore,
        max_calls: int,
        patience: float,
    ) -> None:
        self._channel = channel
        self._link = channel._link
        self._run = run
        self._slots = slots
        self._max_calls = max_calls
        self._patience = patience
        self._answers: set[asyncio.Task[None]] = set()
        self._running = 0  # of those, how many have no reply yet
        self._waiting_bytes = 0  # of the others' replies
        self._last_size = 0  # of a reply
        self._has_changed = asyncio.Event()
        self._watch: asyncio.TimerHandle | None = None

    async def read_requests(self) -> None:
        """Start each call, until the client has gone. A request's number is its place on the connection."""
        while call := await self._next_call():
            must_wait = self._slots.locked() or not self._has_room()
            await self._wait_for_room(call.number)
            await self._slots.acquire()
            if self._link.closed or (must_wait and self._link.wire.has_peer_left()):
                self._slots.release()
                return
            self._running += 1
            answer = asyncio.create_task(self._answer(call))
            self._answers.add(answer)
            answer.add_done_callback(self._forget)

    async def finish(self) -> None:
        """Wait for the calls that are running, and for the client to take their replies."""
        if self._answers:
            await asyncio.wait(self._answers)
        # Closing with a request unread resets a TCP connection, which drops whatever is still on its way.
        self._watch_progress()
        while not self._link.closed and self._link.wire.may_lose_bytes_on_close():
            await asyncio.sleep(0.01)
        if self._watch:
            self._watch.cancel()

    async def _next_call(self) -> Call | None:
        number = self._link.receiver.count
        try:
            request = await self._channel.recv()
        except (EOFError, OSError):
            return None
        except DecodeError as error:
            if self._link.has_failed:
                _log.warning("dropped a client: %s", error)
                return None
            error.offset = error.record = None  # they would mean nothing to the caller
            request = Refused(error.with_traceback(None))
        return Call(number, request, self._link.sender.snapshot)

    def _has_room(self) -> bool:
        """Whether another call may start.

        Once replies are waiting, each running call is expected to give one of the last one's size.
        """
        expected = self._waiting_bytes and self._waiting_bytes + self._running * self._last_size
        return len(self._answers) < self._max_calls and expected < MOST_WAITING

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

    async def _answer(self, call: Call) -> None:
        try:
            messages = await self._run(call)
        finally:
            self._running -= 1
            self._slots.release()
        self._last_size = size = sum(message.size for message in messages)
        self._waiting_bytes += size
        self._has_changed.set()
        self._watch_progress()
        try:
            with contextlib.suppress(OSError, DecodeError):  # the client has gone
                await self._channel._send(*messages)
        finally:
            self._waiting_bytes -= size
            # If the handler keeps its exception, the traceback keeps this frame and its segments.
            del messages

    def _forget(self, answer: asyncio.Task[None]) -> None:
        self._answers.discard(answer)
        self._has_changed.set()

    def _watch_progress(self) -> None:
        if self._watch is None and not self._link.closed:
            self._look_again(None, time.monotonic())

    def _look_again(self, progress: object, since: float) -> None:
        self._watch = asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._look, progress, since)

    def _look(self, before: object, since: float) -> None:
        """Drop the client if bytes have been waiting for it, and it has taken none, for too long."""
        self._watch = None
        if self._link.closed or not (self._waiting_bytes or self._link.wire.may_lose_bytes_on_close()):
            return
        progress = self._link.sender.progress
        if progress != before:
            self._look_again(progress, time.monotonic())
        elif time.monotonic() - since < self._patience:
            self._look_again(progress, since)
        else:
            _log.warning("dropped a client: it has taken no byte of its replies for %g s", self._patience)
            self._channel.close()


class Refused:
    """Stands in for a request that could not be decoded."""

    def __init__(self, error: DecodeError) -> None:
        self.error = error


def _text_of(error: BaseException) -> str:
    try:
        return str(error).encode(errors="backslashreplace").decode()
    except Exception:
        return "(its text could not be made)"
