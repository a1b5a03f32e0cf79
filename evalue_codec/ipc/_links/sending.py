"""The sending half of a link. A message that has been begun is finished, even if its sender gives up."""

import contextlib
import errno
import fcntl
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._codec.hooks import lower_hook
from ..._engine import Envelope, Outbox, encode_message
from ..._engine.stand_ins import NoOutbox
from ..._format.frames import WORTH_SHARING
from ..._frames.encoder import RecordEncoder
from ..._helpers.forks import ForkAware
from ..._helpers.interrupts import to_the_end, try_and_keep
from ..._helpers.threads import NoThreadError, start_thread
from . import segments, shared
from .messages import PIECE_SIZE, Message
from .settings import Settings
from .states import (
    BEGIN,
    BREAK,
    BROKEN,
    CLOSE,
    CLOSED,
    CLOSING,
    END,
    FINISHING,
    FORK,
    HAND_OVER,
    IDLE,
    PREPARING,
    TAKE_TURN,
    TRANSITIONS,
    WRITING,
    Event,
)
from .waiting import WRITE, Blocked, DeadlineError, deadline_after, keep_trying
from .wires import Wire, is_wire_error

LINGER = 10  # seconds for which a peer that takes no byte is waited for, once nobody else is waiting
_LOCK_AT_ONCE = fcntl.LOCK_EX | fcntl.LOCK_NB
_HANDED_OVER = (FINISHING, CLOSING)  # the states in which a thread writes the rest of a message
CLOSED_TEXT = "the channel is closed"


class Sender(ForkAware):
    """Puts messages on a wire, for one thread at a time. It holds the link's `state`.

    Processes that share the wire take turns, a whole message each.
    """

    def __init__(
        self, wire: Wire, settings: Settings, ring: segments.Segment | None, *, shares: bool
    ) -> None:
        self.state = IDLE
        self.store = segments.SegmentStore() if shares else None
        self.ring = ring
        self.outbox: Any = Outbox(wire.fileno(), ring.memory, ring.descriptor) if ring else NoOutbox()
        self._wire = wire
        self._encoder = RecordEncoder(registry=settings.registry, exact=settings.exact)
        self._usual_encode = _encoder_into(self.store, settings) if self.store else self._encoder.try_encode
        # The first message goes in a segment whatever its size, and there the peer says if it reads rings.
        self._least_shared = 0 if ring else WORTH_SHARING
        self.try_encode: Callable[[Any], Any] = self._encoder.split if ring else self._usual_encode
        self._scratch = np.empty(PIECE_SIZE, np.uint8)  # the system commits it only when it is used
        self._tally: tuple[int, Message | None] = 0, None  # how many were begun before the current one
        self._finishing = threading.Lock()

    @property
    def count(self) -> int:
        """How many messages this process has begun through `attempt`."""
        earlier, current = self._tally
        return earlier + (current is not None and current.is_begun)

    @property
    def is_idle(self) -> bool:
        """Whether no message is under way."""
        return self.state in (IDLE, BROKEN, CLOSED)

    @property
    def progress(self) -> tuple[int, int, int | None]:
        """Something that changes whenever the peer takes a byte."""
        earlier, current = self._tally
        return earlier, current.written if current else 0, self._wire.unsent()

    def encode(self, value: Any) -> Message:
        return Message(self.try_encode(value))

    def snapshots(self, values: Sequence[Any]) -> list[Message]:
        """Encode values into bytes of their own, since they may change before they are sent.

        Small ones are joined, to go in one write. Any thread may call this.
        """
        messages = [self.encode(value) for value in values]
        frames = [message.frame for message in messages if type(message.frame) is bytes]
        if len(frames) == len(messages) and not self.ring:
            return [Message(b"".join(frames))]
        for message in messages:
            self._prepare(message)
            message.copy_frame()
        return messages

    def attempt(self, message: Message) -> None:
        """Send as much as the system takes, and raise `Blocked` unless that is all."""
        if self._tally[1] is not message:
            self._begin(message)
        if self.state is PREPARING:
            if message.frame is None:
                self._prepare(message)
            if self.ring and message.put_in_ring(self.outbox):
                self._end(END)
                return
            self._take_turn(message)
        if self.state is not WRITING:
            raise OSError(CLOSED_TEXT)
        message.write_to(self._wire, self._scratch)
        self._end(END)

    def give_up(self, message: Message, cause: BaseException) -> None:
        """Drop or finish a message, after any exception from `attempt` or from the wait for the next one."""
        to_the_end(partial(self._settle, message, can_finish=not is_wire_error(cause)))

    def close(self) -> None:
        """The wire is closed at once, or when the message that nobody is waiting for has gone."""
        self._move(CLOSE)
        self.outbox.close()
        if self.store:
            self.store.clear()
        self.store = None
        self.ring = None
        if self.state is CLOSED:
            self._wire.close()

    def after_fork(self) -> None:
        self._move(FORK)
        self._tally = self.count, None
        self._finishing = threading.Lock()
        self.outbox.is_paused = self.state is not IDLE
        if self.state is CLOSED:
            self._wire.close()

    def _move(self, event: Event) -> None:
        self.state = TRANSITIONS[self.state][event]

    def _begin(self, message: Message) -> None:
        if self.state is not IDLE:
            self._require_idle()
        earlier, current = self._tally
        self._tally = earlier if current is None else self.count, message
        self._move(BEGIN)

    def _require_idle(self) -> None:
        """Raise unless the link can be made ready for a message now."""
        if self.state in (PREPARING, WRITING):  # a second interrupt kept its sender from giving up
            self._settle(self._tally[1], can_finish=False)
        if self.state is FINISHING:
            raise Blocked((self._wire.writing_fileno(), WRITE))
        if self.state is BROKEN:
            raise BrokenPipeError(errno.EPIPE, "an earlier send failed part of the way")
        if self.state is not IDLE:
            raise OSError(CLOSED_TEXT)

    def _prepare(self, message: Message) -> None:
        if message.frame is not None:
            return
        encoded = message.encoded
        sealed = None
        if type(encoded) is Envelope:
            sealed = encoded.hand_over()
        elif (store := self.store) and not isinstance(encoded, bytes):
            sealed = shared.share(encoded[0], encoded[1], store, self._least_shared)
        message.frame, message.segment = sealed or (self._encoder.finish(encoded), None)

    def _take_turn(self, message: Message) -> None:
        """Lock the wire. Unlike `flock`, a fork does not share this lock, and a process's death frees it."""
        self.outbox.is_paused = True
        error = self._lock_wire(_LOCK_AT_ONCE)
        if error and error.errno in (errno.EAGAIN, errno.EACCES):  # any other: this system cannot lock it
            raise Blocked
        if self.ring:
            self.outbox.end_run()
            self._least_shared = WORTH_SHARING
            self.try_encode = self._usual_encode
        if message.segment:
            self.outbox.offer = message.segment.memory
        self._move(TAKE_TURN)

    def _lock_wire(self, operation: int) -> OSError | None:
        """Lock or unlock the wire, unless another thread has closed it, and return the system's error."""
        descriptor = self._wire.writing_fileno()
        return None if descriptor < 0 else try_and_keep([], OSError, fcntl.lockf, descriptor, operation)

    def _end(self, event: Event) -> None:
        """Release the wire after a message.

        The state moves only once all is ready for the next message, which another thread may begin.
        """
        if self.outbox.is_paused:
            self._lock_wire(fcntl.LOCK_UN)
            self.outbox.is_paused = event is BREAK
        if event is BREAK:  # the message stays, as the proof that the wire is broken if this is interrupted
            self._move(BREAK)
        self._tally = self.count, None
        self._move(event)

    def _settle(self, message: Message | None, *, can_finish: bool) -> None:
        """See that a message whose sender has given up arrives whole or not at all. It can be repeated."""
        if message is not None and not message.is_begun:
            message.give_back_segment()
        current = self._tally[1]
        if current is not None and current is not message:  # the link is busy with another message
            return
        if self.state in _HANDED_OVER:
            if current is not None:
                self._hand_over(current)  # again, since an interrupt may have kept the thread from starting
        elif current is not None and current.is_partly_written:
            self._finish_or_break(current, can_finish=can_finish)
        elif self.state is not BROKEN:
            self._end(END)

    def _finish_or_break(self, message: Message, *, can_finish: bool) -> None:
        if can_finish and self.state is WRITING:
            message.copy_rest()  # the caller may now change its arrays
            self._hand_over(message)
        else:
            self._end(BREAK)

    def _hand_over(self, message: Message) -> None:
        """Start a thread that writes the rest of a message.

        An interrupt hides whether it has started, so another may. The later one finds no work.
        """
        self._move(HAND_OVER)
        try:
            start_thread(partial(self._finish, message), "evalue send", daemon=False)
        except NoThreadError:
            self._finish(message)

    def _finish(self, message: Message) -> None:
        with self._finishing:
            if self._tally[1] is not message:
                return
            try:
                self._write_while_wanted(message)
            except OSError as error:
                if not is_wire_error(error):
                    raise
            self._end(END if message.is_done else BREAK)
        if self.state is CLOSED:
            self._wire.close()

    def _write_while_wanted(self, message: Message) -> None:
        progress = self.progress
        deadline = deadline_after(LINGER)
        while self.state is not CLOSED and not message.is_done and time.monotonic() < deadline:
            with contextlib.suppress(DeadlineError):
                keep_trying(partial(message.write_to, self._wire, self._scratch), deadline_after(0.1))
            is_wanted = self.state is FINISHING and threading.main_thread().is_alive()
            if is_wanted or self.progress != progress:
                progress = self.progress
                deadline = deadline_after(LINGER)


def _encoder_into(store: segments.SegmentStore, settings: Settings) -> Callable[[Any], Any]:
    """Make a function like `RecordEncoder.try_encode` that copies blobs straight into a free segment."""
    return partial(encode_message, lower_hook(settings.registry, settings.exact), WORTH_SHARING // 2, store)
