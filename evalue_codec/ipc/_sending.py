"""The sending half of a link. A message that has been begun is finished, even if its sender gives up."""

import contextlib
import errno
import fcntl
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .._codec.lowering import lowerer
from .._codec.registry import Registry
from .._format.frames import WORTH_SHARING
from .._helpers.forks import ForkAware
from .._records.encoder import EncodedFrame, RecordEncoder
from . import _segments, _shared
from ._shortcuts import Envelope, NoOutbox, Outbox, encode_message
from ._waiting import WRITE, Blocked, deadline_after, keep_trying
from ._wires import Wire

_PIECE_SIZE = 256 << 10  # the receiver works on one piece while the next is being sent
_NOTHING = memoryview(b"")
LINGER = 10  # seconds for which a peer that takes no byte is waited for, once nobody else is waiting


class Message:
    """An encoded value, and how far it has got."""

    pieces: Iterator[memoryview] = iter(())  # after the current one
    rest = _NOTHING  # of the current piece
    frame: EncodedFrame | None = None
    segment: _segments.Segment | None = None
    written = 0
    is_begun = is_done = False
    is_known = True  # false while an interrupt would leave `written` in doubt

    def __init__(self, encoded: Any) -> None:
        self.encoded = encoded


class Sender(ForkAware):
    """Puts messages on a wire, for one thread at a time.

    Processes that share the wire take turns, a whole message each.
    """

    def __init__(
        self, wire: Wire, registry: Registry | None, ring: _segments.Segment | None, *, shares: bool
    ) -> None:
        self._wire, self.pool, self.ring = wire, _segments.Pool() if shares else None, ring
        self.outbox: Any = Outbox(wire.fileno(), ring.memory, ring.descriptor) if ring else NoOutbox()
        self._encoder = RecordEncoder(registry=registry)
        self._usual_encode: Callable[[Any], Any] = self._encoder.try_encode
        if shares:
            self._usual_encode = partial(encode_message, lowerer(registry), WORTH_SHARING // 2, self.pool)
        # The first message goes in a segment whatever its size, and there the peer says if it reads rings.
        self._least_shared = 0 if ring else WORTH_SHARING
        self.try_encode: Callable[[Any], Any] = self._encoder.split if ring else self._usual_encode
        self._scratch = np.empty(_PIECE_SIZE, np.uint8)  # the system commits it only when it is used
        self._current: Message | None = None
        self._finishing: Callable[[], None] | None = None  # what to do once a thread has sent the rest
        self._lock = threading.Lock()
        self._is_closing = self.is_broken = False
        self.count = 0  # of the messages that this process has begun through `attempt`

    @property
    def is_idle(self) -> bool:
        return self._current is None

    def encode(self, value: Any) -> Message:
        return Message(self.try_encode(value))

    def attempt(self, message: Message) -> None:
        """Send as much as the system takes, and raise `Blocked` unless that is all."""
        if self._current is not message:
            self._prepare(message)
            if self._put_in_ring(message):
                return
            self._begin(message)
        self._push(message)
        self._end()

    def give_up(self, message: Message) -> None:
        """Call it after any exception from `attempt`, or from the wait for the next one."""
        if self._current is not message and self._current is not None:
            return
        self.is_broken |= not message.is_known
        if message.is_begun and not (message.is_done or self.is_broken):
            self._finish_in_background(message)
            return
        if message.segment and not message.is_begun:
            message.segment.memory.state = _segments.FREE
        self._end()

    def close(self, close_wire: Callable[[], None]) -> None:
        """The wire is closed at once, or when the message that nobody is waiting for has gone."""
        self.outbox.close()
        if self.pool:
            self.pool.clear()
        self.pool = self.ring = None
        with self._lock:
            self._is_closing = True
            if self._finishing:
                self._finishing = close_wire
                return
        close_wire()

    def after_fork(self) -> None:
        self._current, self._finishing, self._lock = None, None, threading.Lock()
        self.outbox.is_paused = self.is_broken

    def _prepare(self, message: Message) -> None:
        if self._current is not None:
            raise Blocked((self._wire.writing_fileno(), WRITE))
        if self.is_broken:
            raise BrokenPipeError(errno.EPIPE, "an earlier send failed part of the way")
        if message.frame is None:
            encoded, shared = message.encoded, None
            if type(encoded) is Envelope:
                shared = encoded.hand_over()
            elif (pool := self.pool) and not isinstance(encoded, bytes):
                shared = _shared.share(encoded[0], encoded[1], pool, self._least_shared)
            message.frame, message.segment = shared or (self._encoder.finish(encoded), None)

    def _put_in_ring(self, message: Message) -> bool:
        message.is_known = False
        if self.outbox.put(message.frame, message.segment and message.segment.memory):
            self.count, message.is_begun, message.is_done = self.count + 1, True, True
        message.is_known = True
        return message.is_done

    def _begin(self, message: Message) -> None:
        self.outbox.is_paused = True
        self._take_turn()
        self.outbox.end_run()
        if message.segment:
            self.outbox.offer = message.segment.memory
        self._least_shared, self.try_encode = WORTH_SHARING, self._usual_encode
        if isinstance(frame := message.frame, bytes):
            message.rest = memoryview(frame)
        elif frame:
            message.pieces = frame.pieces(_PIECE_SIZE, self._scratch)
        self._current = message

    def _push(self, message: Message) -> None:
        message.is_known = False
        try:
            while rest := message.rest or next(message.pieces, _NOTHING):
                message.rest = rest
                descriptor = message.segment.descriptor if message.segment and not message.written else None
                if self._wire.may_hold_bytes and not message.is_begun:
                    self.count, message.is_begun = self.count + 1, True
                count = self._wire.write(rest, descriptor)
                self.count, message.is_begun = self.count + (not message.is_begun), True
                message.rest, message.written = rest[count:], message.written + count
        except Blocked:
            message.is_known = True
            raise
        except OSError:  # it says itself what is wrong with the wire, and will again
            message.is_known, message.is_done = not message.is_begun, True
            raise
        message.is_known = message.is_done = True

    def _take_turn(self) -> None:
        """Lock the wire. Unlike `flock`, a fork does not share this lock, and a process's death frees it."""
        try:
            fcntl.lockf(self._wire.writing_fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.EAGAIN, errno.EACCES):  # any other: this system cannot lock a socket
                raise Blocked from None

    def _end(self) -> None:
        try:
            fcntl.lockf(self._wire.writing_fileno(), fcntl.LOCK_UN)
        except (OSError, ValueError):  # the channel has been closed meanwhile
            return
        finally:
            self._current, self.outbox.is_paused = None, self.is_broken

    def _finish_in_background(self, message: Message) -> None:
        """Have a thread send the rest, from a copy, since the caller may now change its arrays."""
        self.is_broken = True
        message.rest = memoryview(bytes(message.rest))
        message.pieces = iter([memoryview(bytes(piece)) for piece in message.pieces])
        self.is_broken, self._finishing = False, lambda: None
        threading.Thread(target=self._finish, args=(message,), name="evalue send", daemon=False).start()

    def _finish(self, message: Message) -> None:
        def is_wanted() -> bool:
            return not self._is_closing and threading.main_thread().is_alive()

        written, deadline = message.written, deadline_after(LINGER)
        while not message.is_done and time.monotonic() < deadline:
            with contextlib.suppress(OSError, ValueError):
                keep_trying(lambda: self._push(message), deadline_after(0.1))
            if is_wanted() or message.written > written:
                written, deadline = message.written, deadline_after(LINGER)
        with self._lock:
            self.is_broken = not (message.is_done and message.is_known)
            then, self._finishing = self._finishing, None
            self._end()
        if then:
            then()
