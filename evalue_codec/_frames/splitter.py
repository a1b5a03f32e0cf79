"""Cuts a stream into frames. It does no I/O, so files, pipes, sockets and asyncio all share it."""

from collections.abc import Sequence

import numpy as np

from .._format import faults, frames
from .._format.dtypes import Array
from .._format.errors import DecodeError, LimitError
from .._format.frames import ALIGNMENT, CHECKED_PIECE, HEADER_SIZE, PACK, RECORD, SMALL_FRAME
from .._format.limits import Limits
from .._format.tensor_bytes import PIECE_SIZE
from .checksums import CRC, piece_crcs
from .frame import BlobBytes, Frame, Place
from .layout import Blob, FrameHead, Header, is_foreign, parse_header
from .position import Position


class Splitter:
    """Ask `next_step` what to do, given how many bytes the stream has brought in all.

    It never asks for a byte past the current frame, and a large blob's buffer is the final array's memory.
    A call that is interrupted, as by Ctrl-C, can be made again. After a `DecodeError`, none is of any use.
    """

    def __init__(self, limits: Limits, position: Position) -> None:
        self._limits = limits
        self.position = position
        self._arrival = _Arrival(position.offset)

    @property
    def arriving_header(self) -> Header | None:
        """The header of the frame at `position`, if `next_step` has seen it."""
        return self._arrival.header if self._arrival.start == self.position.offset else None

    def next_step(self, total: int) -> memoryview | Frame:
        """Give a buffer whose start is to be filled; or a frame, again and again until `drop` is called."""
        if self._arrival.start != self.position.offset:
            self.free_memory()
        if total == self._arrival.start:
            return memoryview(self._arrival.first)
        return self._step(self._arrival, total - self._arrival.start)

    def drop(self, frame: Frame) -> None:
        """Go past the frame that `next_step` gave. One that is no record is verified."""
        if frame.header.records:
            closing = frame.closing if self.position.has_indexes else b""
            self.position.pass_records(frame.header, closing)
        else:
            self.position.pass_other(frame)
        if frame.data is None:
            self.free_memory()

    def free_memory(self) -> None:
        self._arrival = _Arrival(self.position.offset)

    def end(self, total: int) -> None:
        """The stream is over, which is an error inside a frame."""
        if received := total - self.position.offset:
            header = self._arrival.header or self.checked_header(bytes(self._arrival.first[:received]))
            cut = faults.truncated(0, "the frame", header.frame_size, received)
            raise self.position.place(header.kind).locate(cut)

    def _step(self, arrival: "_Arrival", received: int) -> memoryview | Frame:
        if arrival.header is None:
            start = bytes(arrival.first[: min(received, HEADER_SIZE)])
            if received >= HEADER_SIZE or is_foreign(start):
                arrival.header = self.checked_header(start)
        if received < ALIGNMENT or (header := arrival.header) is None:
            return memoryview(arrival.first)[received:]
        if header.frame_size <= SMALL_FRAME:
            data = arrival.data = arrival.data or memoryview(arrival.first.ljust(header.frame_size, b"\0"))
            return data[received:] or Frame(header, self.position.place(header.kind), data)
        place = self.position.place(header.kind)
        with place:
            return arrival.large_step(header, received) or _ReceivedFrame(header, place, arrival)

    def checked_header(self, start: bytes) -> Header:
        """Parse the header of the frame at `position`, and hold it to the limits."""
        position = self.position
        if position.has_indexes and not position.offset and is_foreign(start):
            raise frames.not_ev_file(start)
        try:
            header = parse_header(start)
            check_message(header, self._limits, may_be_index=position.has_indexes)
        except DecodeError as error:
            raise position.place().locate(error) from None
        return header


def check_message(header: Header, limits: Limits, *, may_be_index: bool = False) -> None:
    """Refuse a frame that may not be taken from a stream. In a pack, the limit applies to each record."""
    if header.kind != RECORD and not may_be_index:
        raise DecodeError("a channel carries only record frames", 5)
    if header.kind != PACK and header.frame_size > limits.max_record_bytes:
        raise frames.too_large(8, "the frame claims", header.frame_size, limits)


class _Arrival:
    """What has come of one frame."""

    header: Header | None = None
    data: memoryview | None = None  # all of a small frame, or the head of a large one
    head: FrameHead | None = None
    _filling: tuple[Blob, Array, bytearray] | None = None  # a blob, its memory, its whole pieces' CRCs

    def __init__(self, start: int) -> None:
        self.start = start
        self.first = bytearray(ALIGNMENT)  # no frame is shorter
        self.blobs: dict[Blob, BlobBytes] = {}

    def large_step(self, header: Header, received: int) -> memoryview | None:
        if self.data is None:
            data = _reserve(header.head_size).data
            data[:ALIGNMENT] = self.first
            self.data = data
        if received < len(self.data):
            return self.data[received:]
        self.head = self.head or FrameHead(header, self.data)
        while len(self.blobs) < len(self.head.blobs):
            if wanted := self._blob_step(self.head.blobs[len(self.blobs)], received):
                return wanted
        return None

    def _blob_step(self, blob: Blob, received: int) -> memoryview:
        """Say where a blob's next bytes go. Each piece is checksummed while it is in cache."""
        if self._filling is None or self._filling[0] is not blob:
            self._filling = blob, _reserve(blob.size), bytearray()
        _, array, crcs = self._filling
        memory = array.data
        have = received - blob.offset
        end = blob.stored_size if have >= blob.stored_size else have - have % CHECKED_PIECE
        start = len(crcs) // CRC.size * CHECKED_PIECE
        if start < end:
            crcs += piece_crcs(memory[start:end])
        if have == blob.size:
            self.blobs[blob] = BlobBytes(blob, array, bytes(crcs))
        return memory[have : have + PIECE_SIZE]


class _ReceivedFrame(Frame):
    """A large frame, whose blobs have arrived in arrays of their own."""

    def __init__(self, header: Header, place: Place, arrival: _Arrival) -> None:
        super().__init__(header, place)
        self._head = arrival.head
        self._blobs = arrival.blobs

    @property
    def closing(self) -> bytes:
        last = self._blobs[self.head.blobs[-1]].data if self._blobs else self.head.data
        return bytes(last[-CRC.size :])

    def read_blobs(self, blobs: Sequence[Blob]) -> list[BlobBytes]:
        return [self._blobs[blob] for blob in blobs]


def _reserve(size: int) -> Array:
    """Address space only: the system commits each page when a byte arrives in it."""
    try:
        return np.empty(size, np.uint8)
    except MemoryError:
        raise LimitError(f"no memory for the {size} bytes that the frame claims", 8) from None
