"""Messages over a wire, without blocking. Both kinds of channel are this, plus a way to wait."""

import functools
import os
import weakref
from typing import Any, Unpack

import numpy as np

from .._format.dtypes import Array
from .._format.errors import DecodeError, ValidationError
from .._format.frames import SMALL_FRAME
from .._records.decoder import DecodeOptions, RecordDecoder
from .._records.encoder import EncodedFrame, RecordEncoder
from .._records.frame import Frame
from .._records.position import Position
from .._records.small_frames import Split
from .._records.splitter import Splitter
from . import _segments, _shared
from ._wires import UnixWire, Wire

_PIECE_SIZE = 256 << 10  # the receiver works on one piece while the next is being sent
_NOTHING = memoryview(b"")


class Options(DecodeOptions, total=False):
    """The keyword options of every function that makes a channel."""

    shared_memory: bool


class Settings:
    """`Options`, checked before anything is opened."""

    def __init__(self, *, shared_memory: bool = False, **options: Unpack[DecodeOptions]) -> None:
        self.shared_memory, self._options = shared_memory, options
        self.decoder, self.registry = RecordDecoder(**options), options.get("registry")

    def decoder_for(self, annotation: Any) -> RecordDecoder:
        return self.decoder if annotation is None else RecordDecoder(**(self._options | {"type": annotation}))

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Settings, shared_memory=self.shared_memory, **self._options), ()


class Outgoing:
    """What is left of a frame that is being sent."""

    def __init__(self, frame: EncodedFrame, descriptor: int | None, scratch: Array | None = None) -> None:
        self._pieces = (
            iter([memoryview(frame)]) if isinstance(frame, bytes) else frame.pieces(_PIECE_SIZE, scratch)
        )
        self._rest, self._descriptor = _NOTHING, descriptor

    def push(self, wire: Wire) -> None:
        while rest := self._rest or next(self._pieces, _NOTHING):
            self._rest = rest
            self._rest, self._descriptor = rest[wire.write([rest], self._descriptor) :], None

    def detach(self) -> None:
        """Copy the rest, so that it no longer depends on the caller's arrays."""
        self._rest = memoryview(bytes(self._rest))
        self._pieces = iter([memoryview(bytes(piece)) for piece in self._pieces])


class Link:
    """One sender and one receiver may use it at a time. Once it has failed, it raises that error again."""

    def __init__(self, wire: Wire, settings: Settings) -> None:
        self.wire, self.settings = wire, settings
        shares = settings.shared_memory and isinstance(wire, UnixWire) and _segments.IS_AVAILABLE
        self._pool = _segments.Pool() if shares else None
        most_blob_bytes = _shared.WORTH_SHARING // 2 if shares else SMALL_FRAME
        self._encoder = RecordEncoder(registry=settings.registry, most_blob_bytes=most_blob_bytes)
        self._scratch = np.empty(_PIECE_SIZE, np.uint8)  # the system commits it only when it is used
        self._leases = _segments.Leases(may_map=shares)
        self._splitter = Splitter(settings.decoder.limits, Position(has_indexes=False))
        self._frame: Frame | None = None
        self._failure: Exception | None = None
        self._send_failed = self.closed = False
        self._close_wire = weakref.finalize(self, wire.close)
        self._close_wire.atexit = False

    @property
    def is_between_messages(self) -> bool:
        return not (self._splitter.received or self._frame or self._failure or self._send_failed)

    @property
    def has_failed(self) -> bool:
        return self._failure is not None

    def encode(self, value: Any) -> bytes | Split:
        encoded = self._encoder.try_encode(value)
        assert encoded is not None
        return encoded

    def start_sending(self, encoded: bytes | Split) -> Outgoing:
        self.require_usable()
        if self._send_failed:
            raise BrokenPipeError("an earlier send failed part of the way")
        shared = _shared.share(*encoded, self._pool) if self._pool and isinstance(encoded, tuple) else None
        return Outgoing(*shared) if shared else Outgoing(self._encoder.finish(encoded), None, self._scratch)

    def push(self, outgoing: Outgoing) -> None:
        self.require_usable()
        outgoing.push(self.wire)

    def abandon_sending(self) -> None:
        self._send_failed = True

    def receive_frame(self) -> None:
        """Read until a whole message is here. `Blocked` loses nothing."""
        self.require_usable()
        splitter = self._splitter
        try:
            while self._frame is None:
                count = self._read(splitter.buffer)
                if not count:
                    splitter.end()
                    raise EOFError("the other end has closed the channel")
                self._frame = splitter.advance(count)
        except (DecodeError, OSError) as error:
            self.require_usable()  # another thread may have closed the channel meanwhile
            self._failure = error
            raise

    def take_value(self, decoder: RecordDecoder) -> Any:
        """Decode the message that `receive_frame` completed."""
        frame, self._frame = self._frame, None
        assert frame is not None
        try:
            return self._decode(frame, decoder)
        except ValidationError:  # only this message is at fault
            raise
        except DecodeError as error:
            self._failure = error
            raise

    def require_usable(self) -> None:
        if self.closed:
            raise OSError("the channel is closed")
        if self._failure:
            raise self._failure.with_traceback(None)

    def close(self) -> None:
        self.closed = True
        self._close_wire()
        self._leases.clear()
        if self._pool:
            self._pool.clear()

    def _read(self, buffer: memoryview) -> int:
        try:
            return self.wire.read_into(buffer)
        except ConnectionResetError:
            if self._splitter.received:
                return 0  # which makes it a cut message
            raise

    def _decode(self, frame: Frame, decoder: RecordDecoder) -> Any:
        if not self.wire.descriptors:
            return decoder.decode(frame)
        descriptor = self.wire.descriptors.pop()
        try:
            return _shared.unshare(frame, descriptor, self._leases, decoder)
        finally:
            os.close(descriptor)
