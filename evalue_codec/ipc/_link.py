"""Messages over a wire, without blocking. Both kinds of channel are this, plus a way to wait."""

import functools
import weakref
from typing import Any, Unpack

from .._format.errors import ChecksumError, DecodeError
from .._records.decoder import DecodeOptions, RecordDecoder
from .._records.frame import Frame
from .._records.position import Position
from .._records.splitter import Splitter
from . import _segments, _shared
from ._sending import Message, Sender
from ._wires import UnixWire, Wire


class Options(DecodeOptions, total=False):
    """The keyword options of every function that makes a channel."""

    shared_memory: bool


class Settings:
    """`Options`, checked before anything is opened."""

    def __init__(self, *, shared_memory: bool = False, **options: Unpack[DecodeOptions]) -> None:
        self.shared_memory, self._options = shared_memory, options
        self.decoder, self.registry = RecordDecoder(**options), options.get("registry")
        self._last: tuple[Any, RecordDecoder] = None, self.decoder

    def decoder_for(self, annotation: Any) -> RecordDecoder:
        if annotation is None:
            return self.decoder
        if (last := self._last)[0] is not annotation:
            last = self._last = annotation, RecordDecoder(**(self._options | {"type": annotation}))
        return last[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Settings, shared_memory=self.shared_memory, **self._options), ()


class Link:
    """One sender and one receiver may use it at a time.

    Only a fault of the wire or of the framing makes it fail, and it then raises that error again.
    """

    def __init__(self, wire: Wire, settings: Settings) -> None:
        self.wire, self.settings = wire, settings
        shares = settings.shared_memory and isinstance(wire, UnixWire) and _segments.IS_AVAILABLE
        self.sender = Sender(wire, settings.registry, shares=shares)
        self.position = Position(has_indexes=False)  # of the next message to be received
        self._leases = _segments.Leases(may_map=shares)
        self._splitter = Splitter(settings.decoder.limits, self.position)
        self._frame: Frame | None = None
        self._failure: Exception | None = None
        self.closed = False
        self._close_wire = weakref.finalize(self, self.sender.close, wire.close)
        self._close_wire.atexit = False

    @property
    def is_between_messages(self) -> bool:
        is_sound = not (self._failure or self.sender.is_broken)
        return is_sound and self.sender.is_idle and self.wire.total() == self.position.offset

    @property
    def has_failed(self) -> bool:
        return self._failure is not None

    @property
    def may_be_ready(self) -> bool:
        """Whether `recv` may not have to wait, though the descriptor is not readable."""
        return bool(self._frame or self._failure or self.closed or self.wire.may_hold_bytes)

    def attempt_sending(self, message: Message) -> None:
        self.require_usable()
        self.sender.attempt(message)

    def receive_frame(self) -> None:
        """Read until a whole message is here. Neither `Blocked` nor an interrupt loses anything."""
        self.require_usable()
        try:
            self._frame = self._frame or self._read_frame()
        except (DecodeError, OSError, ValueError) as error:
            self.require_usable()  # another thread may have closed the channel meanwhile
            if isinstance(error, DecodeError) or getattr(error, "errno", None) or type(error) is OSError:
                self._fail(error)  # but not for what a signal handler has raised, such as a TimeoutError
            raise

    def take_value(self, decoder: RecordDecoder) -> Any:
        """Decode the message that `receive_frame` completed."""
        frame, self._frame = self._frame, None
        assert frame is not None
        self._splitter.drop(frame)
        try:
            return self._decode(frame, decoder)
        except DecodeError as error:
            if isinstance(error, ChecksumError) or not _has_valid_head(frame):
                self._fail(error)
            raise

    def require_usable(self) -> None:
        if self.closed:
            raise OSError("the channel is closed")
        if self._failure:
            raise self._failure.with_traceback(None)

    def close(self) -> None:
        self.closed = True
        self._close_wire()
        self._frame = None
        self._splitter.free_memory()
        self._leases.clear()
        if self.sender.pool:
            self.sender.pool.clear()

    def _read_frame(self) -> Frame:
        wire, splitter, total = self.wire, self._splitter, self.wire.total()
        while not isinstance(step := splitter.next_step(total), Frame):
            before = total
            try:
                total = wire.read_into(step)
            except ConnectionResetError:
                if total == self.position.offset:  # or else it is a cut message
                    raise
            if total == before:
                del step  # or the error's traceback would keep the message's memory
                splitter.end(total)
                raise EOFError("the other end has closed the channel")
        return step

    def _decode(self, frame: Frame, decoder: RecordDecoder) -> Any:
        if not self.wire.descriptors:
            return decoder.decode(frame)
        descriptors = self.wire.descriptors
        try:  # an earlier one is that of a message which an interrupt has lost
            own = [descriptor for offset, descriptor in descriptors.items() if offset >= frame.place.offset]
            return _shared.unshare(frame, own[0], self._leases, decoder) if own else decoder.decode(frame)
        finally:
            self.wire.close_descriptors()

    def _fail(self, error: Exception) -> None:
        self._failure = error
        self._splitter.free_memory()


def _has_valid_head(frame: Frame) -> bool:
    try:
        return frame.head is not None
    except DecodeError:
        return False
