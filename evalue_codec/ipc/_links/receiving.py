"""The receiving half of a link. The core's inbox takes small frames whole, and a splitter the rest."""

import os
from collections.abc import Callable
from typing import Any

from ..._engine import Inbox
from ..._engine.stand_ins import NoInbox
from ..._format.errors import ChecksumError, DecodeError, relocate
from ..._format.frames import HEADER_SIZE, bad_frame_size
from ..._format.limits import Limits
from ..._frames.decoder import RecordDecoder
from ..._frames.frame import Frame, Place
from ..._frames.layout import parse_header
from ..._frames.position import Position
from ..._frames.splitter import Splitter, check_message
from ..._helpers.interrupts import try_call
from . import segments, shared
from .waiting import READ, Idle
from .wires import DROPPED, SocketWire, UnixWire, Wire, is_wire_error


class Receiver:
    """Takes messages off a wire, for one thread at a time. Any thread may call `inbox.take`.

    Only a fault of the wire or of the framing sets `failure`.
    """

    def __init__(self, wire: Wire, limits: Limits, on_failure: Callable[[], None], *, shares: bool) -> None:
        self._wire = wire
        self._limits = limits
        self._on_failure = on_failure
        self._maps = segments.Maps() if shares else None
        self.inbox: Any = NoInbox()
        if isinstance(wire, SocketWire) and not wire.may_hold_bytes:
            mapped = self._maps.recent if self._maps else {}
            self.inbox = Inbox(wire.fileno(), limits.max_record_bytes, shares, mapped)
        self._position = Position(has_indexes=False)  # which leaves out what the inbox has taken
        self._splitter = Splitter(limits, self._position)
        self._frame: Frame | None = None
        self.failure: Exception | None = None
        self.is_at_end = False  # whether the peer has closed the channel, and every message has been taken

    @property
    def count(self) -> int:
        """How many messages have been taken."""
        return int(self._position.records + self.inbox.records)

    @property
    def segments_held(self) -> int:
        """How many of the peer's segments are kept by received arrays, or by a message on its way."""
        states = [memory.state for memory in self._maps.recent.values()] if self._maps else []
        return states.count(segments.BUSY)

    @property
    def is_between_messages(self) -> bool:
        return not (self.failure or self.holds_bytes) and self._wire.total() == self._position.offset

    @property
    def holds_bytes(self) -> bool:
        """Whether any bytes have left the wire that a `recv` has yet to look at."""
        return bool(self._frame or self.inbox.frame or self.inbox.ahead)

    def receive_frame(self) -> bool:
        """Read until a whole message is here, or return False at the end of the stream.

        Neither `Blocked` nor an interrupt loses anything.
        """
        inbox = self.inbox
        inbox.is_paused = self._wire.total() != self._position.offset
        try:
            is_fetched = try_call(inbox.fetch)
            if isinstance(is_fetched, OSError):
                raise self._wire.failed_read(is_fetched)
            if not is_fetched:
                self._frame = self._frame or self._read_frame()
            return bool(is_fetched or self._frame)
        except DecodeError as error:
            if error.record is None:
                self._position.place().locate(error)
            relocate(error, inbox.offset)
            error.record = self.count
            self.fail(error)
            raise

    def take_value(self, decoder: RecordDecoder) -> Any:
        """Decode the message that `receive_frame` completed."""
        inbox = self.inbox
        frame = self._frame
        place = Place(self._position.offset + inbox.offset, self.count)
        descriptor = inbox.descriptor
        if descriptor < DROPPED:
            descriptor = self._wire.descriptor_from(self._position.offset) if frame else None
        try:
            if frame is None:
                frame = self._whole_frame(inbox.pop(), place)
            else:
                self._frame = None
                frame.place = place
                self._splitter.drop(frame)
            return self._decode(frame, inbox.segment, descriptor, decoder)
        except DecodeError as error:
            if frame is None or isinstance(error, ChecksumError) or not _has_valid_head(frame):
                self.fail(error)
            raise
        finally:
            # Unless an interrupt came before the message was taken: then it is still the next one.
            if inbox.frame is None and self._wire.total() == self._position.offset:
                self._wire.close_descriptors()
                inbox.close_descriptor()
                inbox.is_paused = False

    def locate(self, error: DecodeError) -> None:
        """Give its place to an error from `inbox.take`."""
        inbox = self.inbox
        Place(self._position.offset + inbox.offset - inbox.last_size, self.count - 1).locate(error)

    def fail(self, error: Exception) -> None:
        self.failure = error
        self._on_failure()
        self.close()

    def close(self) -> None:
        self.inbox.close()
        self._frame = self._maps = None
        self._splitter.free_memory()

    def _read_frame(self) -> Frame | None:
        wire = self._wire
        splitter = self._splitter
        total = self._wire.total()
        if not self.inbox.is_paused:
            raise Idle((wire.fileno(), READ))
        if (code := self.inbox.error) and not isinstance(wire, UnixWire):
            raise wire.failed_read(OSError(code, os.strerror(code)))
        while not isinstance(step := splitter.next_step(total), Frame):
            before = total
            try:
                total = wire.read_into(step, self.inbox.read_ahead if self.inbox.ahead else None)
            except ConnectionResetError as error:
                if not is_wire_error(error) or total == self._position.offset:  # else a cut message
                    raise
            if total == before:
                del step  # or the error's traceback would keep the message's memory
                splitter.end(total)
                self.is_at_end = True
                return None
        return step

    def _whole_frame(self, data: bytes, place: Place) -> Frame:
        with place:
            header = parse_header(data[:HEADER_SIZE])
            check_message(header, self._limits)
            if header.frame_size != len(data):
                raise bad_frame_size(8, header.frame_size)
        return Frame(header, place, data)

    def _decode(self, frame: Frame, number: int, descriptor: int | None, decoder: RecordDecoder) -> Any:
        if not number and descriptor is None:
            return decoder.decode(frame)
        envelope = shared.OPENER.decode(frame)
        with frame.place:
            if descriptor is None:
                return shared.unshare_by_number(envelope, number, self._maps, decoder)
            return shared.unshare(envelope, descriptor, self._maps, decoder)


def _has_valid_head(frame: Frame) -> bool:
    try:
        return frame.head is not None
    except DecodeError:
        return False
