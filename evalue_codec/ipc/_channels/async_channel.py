"""A channel for asyncio."""

import asyncio
import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Self, TypeVar, overload

from ..._frames.decoder import RecordDecoder
from ..._helpers.public import public
from .._links.messages import Message
from .._links.waiting import AsyncWaits
from .channel import Channel, ChannelBase

T = TypeVar("T")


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

    async def send(self, value: Any, timeout: float | None = None) -> None:
        """Send a value, and return once the system has taken all of it. So a slow peer slows the sender.

        If it is cancelled, the message is sent either whole or not at all.

        Raises:
            EncodeError: The value cannot be encoded, and nothing was sent.
            TimeoutError: The peer did not take it all within `timeout` seconds, as for `Channel.send`.
        """
        await asyncio.sleep(0)  # a fast peer must not starve other tasks
        message = self._link.sender.encode(value)
        try:
            await _within(timeout, self._send(message))
        except TimeoutError as error:
            message.report_progress(error)
            raise

    @overload
    async def recv(self, timeout: float | None = ..., *, type: type[T]) -> T: ...
    @overload
    async def recv(self, timeout: float | None = ..., *, type: Any = ...) -> Any: ...
    async def recv(self, timeout: float | None = None, *, type: Any = None) -> Any:
        """Wait for the next value. `type` checks it, in place of the channel's own.

        The errors are those of `Channel.recv`. Neither a timeout nor cancelling loses anything.
        """
        decoder = self._link.settings.decoder_checking(type)
        await asyncio.sleep(0)
        return await _within(timeout, self._receive(decoder))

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
            if not self._link.receiver.is_at_end:
                raise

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


def _within(timeout: float | None, work: Awaitable[T]) -> Awaitable[T]:
    """Limit the time of `work`. With no timeout, spare every message the cost of a timer's context."""

    async def limited() -> T:
        async with asyncio.timeout(timeout):
            return await work

    return work if timeout is None else limited()
