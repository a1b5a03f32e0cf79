"""Messages over a wire, without blocking. Both kinds of channel are this, plus a way to wait."""

import errno
import weakref
from typing import Any, Literal

from ..._engine import RING_SIZE
from ..._format.errors import DecodeError
from ..._frames.decoder import RecordDecoder
from .messages import Message
from .receiving import Receiver
from .segments import IS_AVAILABLE, Segment
from .sending import CLOSED_TEXT, Sender
from .settings import Settings
from .states import CLOSED, CLOSING, IDLE
from .wires import UnixWire, Wire, is_wire_error

_ENDED = (CLOSING, CLOSED)


class Link:
    """A wire with its sender and its receiver, each for one thread at a time.

    Once it has failed, it raises that error again. `ring` is given where this end has been passed from
    another process.
    """

    def __init__(self, wire: Wire, settings: Settings, ring: Segment | Literal["new"] | None = "new") -> None:
        self.wire = wire
        self.settings = settings
        shares = settings.shared_memory and isinstance(wire, UnixWire) and IS_AVAILABLE
        if isinstance(ring, str):
            ring = Segment.create(RING_SIZE) if shares else None
        self.sender = Sender(wire, settings, ring, shares=shares)
        self.receiver = Receiver(wire, settings.decoder.limits, self.sender.outbox.close, shares=shares)
        self._shares = shares
        self._finalizer = weakref.finalize(self, _close, self.sender, self.receiver)
        self._finalizer.atexit = False

    @property
    def closed(self) -> bool:
        return self.sender.state in _ENDED

    @property
    def is_between_messages(self) -> bool:
        return self.sender.state is IDLE and self.receiver.is_between_messages

    @property
    def has_failed(self) -> bool:
        return self.receiver.failure is not None

    @property
    def may_be_ready(self) -> bool:
        """Whether `recv` may not have to wait, though the descriptor is not readable."""
        return self.receiver.holds_bytes or self.has_failed or self.closed or self.wire.may_hold_bytes

    def __str__(self) -> str:
        state = ", failed" if self.has_failed else ""
        if self.closed:
            state = ", closed"
        means = self.wire.kind + " and shared memory" * self._shares
        return f"over {means}, {self.sender.count} sent, {self.receiver.count} received{state}"

    def attempt_sending(self, message: Message) -> None:
        self.require_usable()
        self.sender.attempt(message)

    def attempt_receiving(self, decoder: RecordDecoder) -> Any:
        """The next value, or `Blocked`. The core's inbox takes a small one whole."""
        inbox = self.receiver.inbox
        try:
            if (value := inbox.take(decoder.decoding, 0)) is not inbox:
                return value
        except DecodeError as error:
            self.receiver.locate(error)
            raise
        self.receive_frame()
        return self.receiver.take_value(decoder)

    def receive_frame(self) -> None:
        """Read until a whole message is here, or raise `Blocked`. At the end, raise `EOFError`."""
        if not self._try_receiving():
            raise EOFError("the other end has closed the channel")

    def require_outcome(self) -> None:
        """Raise `Blocked` unless `receive_frame` would now return, or raise an error of the connection's."""
        try:
            self._try_receiving()
        except (DecodeError, OSError) as error:
            if self.closed or not (error is self.receiver.failure or is_wire_error(error)):
                raise

    def _try_receiving(self) -> bool:
        self.require_usable()
        try:
            return self.receiver.receive_frame()
        except (DecodeError, OSError, ValueError) as error:
            if self.closed:  # by another thread, meanwhile
                raise OSError(CLOSED_TEXT) from error
            if is_wire_error(error) and error.errno != errno.EMFILE:  # which may pass
                self.receiver.fail(error)
            raise

    def require_usable(self) -> None:
        if self.sender.state in _ENDED:
            raise OSError(CLOSED_TEXT)
        if self.receiver.failure:
            raise self.receiver.failure.with_traceback(None)

    def close(self) -> None:
        _close(self.sender, self.receiver)
        self._finalizer.detach()


def _close(sender: Sender, receiver: Receiver) -> None:
    """Close both directions.

    The core's inbox must forget the descriptor before its number is free to be reused.
    """
    receiver.inbox.close()
    sender.close()
    receiver.close()
