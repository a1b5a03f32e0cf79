"""The replies that a client has yet to take."""

import asyncio
import collections
import contextlib
import logging
import threading
import time
from collections.abc import Callable

from ..._format.errors import DecodeError
from .._channels.async_channel import AsyncChannel
from .._links.messages import Message
from .._links.waiting import Blocked

_LOOK_SECONDS = 0.25  # between looks at whether a client is taking bytes
log = logging.getLogger("evalue_codec.ipc")


class Replies:
    """The thread that makes a reply writes what the system takes of it, and the event loop writes the rest.

    A client that does not read holds up no other, and is dropped after `patience` seconds. `on_written` is
    called whenever the loop has finished a reply.
    """

    def __init__(self, channel: AsyncChannel, patience: float, on_written: Callable[[], None]) -> None:
        self.waiting_bytes = 0
        self.last_size = 0  # of a reply
        self._channel = channel
        self._link = channel._link
        self._patience = patience
        self._on_written = on_written
        self._waiting: collections.deque[tuple[list[Message], int]] = collections.deque()
        self._writing = threading.Lock()  # nothing blocks under it
        self._writer: asyncio.Task[None] | None = None
        self._watch: asyncio.TimerHandle | None = None

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, *values: object) -> None:
        """Copy the messages of one reply. Any thread may call this; the loop must then call `follow_up`."""
        messages = self._link.sender.snapshots(values)
        size = sum(message.size for message in messages)
        with self._writing:
            is_first = not self._waiting
            self._waiting.append((messages, size))
            self.waiting_bytes += size
            self.last_size = size
            if is_first:
                with contextlib.suppress(Blocked):
                    self._write_first()

    def follow_up(self) -> None:
        """See to it that what is waiting gets written."""
        if self._waiting and (self._writer is None or self._writer.done()):
            self._writer = asyncio.create_task(self._write_all())
        self._watch_progress()

    async def finish(self) -> None:
        """Wait for the client to take them all."""
        self.follow_up()
        if self._writer:
            await self._writer
        # Closing with a request unread resets a TCP connection, which drops whatever is still on its way.
        while not self._link.closed and self._link.wire.may_lose_bytes_on_close():
            self._watch_progress()
            await asyncio.sleep(0.01)
        if self._watch:
            self._watch.cancel()

    async def _write_all(self) -> None:
        def attempt() -> None:
            with self._writing:
                if self._waiting:
                    self._write_first()

        while self._waiting:
            await self._channel._waits.keep_trying(attempt)
            self._on_written()

    def _write_first(self) -> None:
        """Write the rest of the first reply, or raise `Blocked`."""
        messages, size = self._waiting[0]
        try:
            while messages:
                self._link.attempt_sending(messages[0])
                del messages[0]
        except (OSError, DecodeError) as error:  # the client has gone
            self._link.sender.give_up(messages[0], error)
        self._waiting.popleft()
        self.waiting_bytes -= size

    def _watch_progress(self) -> None:
        if self._watch is None and not self._link.closed:
            self._look_again(None, time.monotonic())

    def _look_again(self, progress: object, since: float) -> None:
        self._watch = asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._look, progress, since)

    def _look(self, before: object, since: float) -> None:
        """Drop the client if bytes have been waiting for it, and it has taken none, for too long."""
        self._watch = None
        if self._link.closed or not (self._waiting or self._link.wire.may_lose_bytes_on_close()):
            return
        progress = self._link.sender.progress
        if progress != before:
            self._look_again(progress, time.monotonic())
        elif time.monotonic() - since < self._patience:
            self._look_again(progress, since)
        else:
            log.warning("dropped a client: it has taken no byte of its replies for %g s", self._patience)
            with self._writing:  # or a write could land on the next client that gets this descriptor
                self._channel.close()
