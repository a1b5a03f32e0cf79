"""Messages over a wire, without blocking. Both kinds of channel are this, plus a way to wait."""

import os
import weakref
from typing import Any, TypedDict

from .._codec.decoding import Framework, decoding_for
from .._codec.lowering import lowerer
from .._codec.registry import Registry
from .._format.errors import DecodeError, relocate
from .._format.frames import RECORD
from .._format.limits import Limits
from .._format.tensor_bytes import StoredTensor
from .._records.decoder import Frame, PlainRecord
from .._records.encoder import OutgoingFrame, record_frame, split
from .._records.splitter import Splitter
from . import _segments, _shared
from ._wires import UnixWire, Wire

Encoded = tuple[bytes, list[StoredTensor]]
_PIECE_SIZE = 256 << 10  # the receiver works on one piece while the next is being sent
_MOST_BUFFERS = 512  # below every system's IOV_MAX


class Options(TypedDict, total=False):
    """What every way of making a channel takes."""

    shared_memory: bool
    framework: Framework
    limits: Limits | None
    registry: Registry | None


class Settings:
    """`Options`, checked before anything is opened."""

    def __init__(
        self,
        *,
        shared_memory: bool = False,
        framework: Framework = "numpy",
        limits: Limits | None = None,
        registry: Registry | None = None,
    ) -> None:
        self.shared_memory = shared_memory
        self.decoding, self.lower = decoding_for(framework, limits, registry), lowerer(registry)
        self._options = Options(
            shared_memory=shared_memory, framework=framework, limits=limits, registry=registry
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _settings_from, (self._options,)


def _settings_from(options: Options) -> Settings:
    return Settings(**options)


class Outgoing:
    """What is left of a frame that is being sent."""

    def __init__(self, frame: OutgoingFrame, descriptor: int | None) -> None:
        self._pieces, self._descriptor = iter(frame.pieces), descriptor
        self._batch: list[memoryview] = []

    def push(self, wire: Wire) -> None:
        while self._batch or self._gather():
            count = wire.write(self._batch, self._descriptor)
            self._descriptor = None
            while self._batch and count >= len(self._batch[0]):
                count -= len(self._batch.pop(0))
            if count:
                self._batch[0] = self._batch[0][count:]

    def detach(self) -> None:
        """Copy the rest, so that it no longer depends on the caller's arrays."""
        self._batch = [memoryview(b"".join([*self._batch, *self._pieces]))]

    def _gather(self) -> bool:
        size = 0
        for piece in self._pieces:
            if len(piece):
                self._batch.append(memoryview(piece))
                size += len(piece)
            if size >= _PIECE_SIZE or len(self._batch) == _MOST_BUFFERS:
                break
        return size > 0


class Link:
    """One sender and one receiver may use it at a time. Once it has failed, it raises that error again."""

    def __init__(self, wire: Wire, settings: Settings) -> None:
        self.wire, self.settings = wire, settings
        shares = settings.shared_memory and isinstance(wire, UnixWire) and _segments.IS_AVAILABLE
        self._pool = _segments.Pool() if shares else None
        self._leases = _segments.Leases(may_map=shares)
        self._splitter = Splitter(settings.decoding.limits)
        self._frame: Frame | PlainRecord | None = None
        self._offset = self._count = 0  # of the message being received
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

    def encode(self, value: Any) -> Encoded:
        return split(value, self.settings.lower)

    def start_sending(self, encoded: Encoded) -> Outgoing:
        self.require_usable()
        if self._send_failed:
            raise BrokenPipeError("an earlier send failed part of the way")
        data, tensors = encoded
        data, descriptor = (
            _shared.share(data, tensors, self._pool) if self._pool and tensors else (data, None)
        )
        return Outgoing(
            record_frame(data, tensors if descriptor is None else [], None, _PIECE_SIZE), descriptor
        )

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
            self._fail(error)
            raise

    def take_value(self) -> Any:
        """Decode the message that `receive_frame` completed."""
        frame, self._frame = self._frame, None
        assert frame is not None
        try:
            value = self._decode(frame)
        except DecodeError as error:
            self._fail(error)
            raise
        self._offset += frame.header.frame_size
        self._count += 1
        return value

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

    def _decode(self, frame: Frame | PlainRecord) -> Any:
        if frame.header.kind != RECORD:
            raise DecodeError("a channel carries only record frames", 5)
        if not self.wire.descriptors:
            return frame.decode(self.settings.decoding)
        descriptor = self.wire.descriptors.pop()
        try:
            return _shared.unshare(frame, descriptor, self._leases, self.settings.decoding)
        finally:
            os.close(descriptor)

    def _fail(self, error: Exception) -> None:
        if isinstance(error, DecodeError):
            relocate(error, self._offset, self._count)
        self._failure = error
