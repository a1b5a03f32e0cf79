"""Cuts a stream into frames. It does no I/O, so files, pipes, sockets and asyncio all share it."""

from collections.abc import Generator, Sequence
from typing import Any

import numpy as np
from zlib_ng.zlib_ng import crc32

from .._format import faults, frames
from .._format.dtypes import Array
from .._format.errors import DecodeError, LimitError
from .._format.frames import ALIGNMENT, HEADER_SIZE, RECORD, SMALL_FRAME
from .._format.limits import Limits
from .._format.tensor_bytes import PIECE_SIZE
from .frame import BlobBytes, Frame, Place
from .layout import Blob, FrameHead, Header, is_foreign, parse_header
from .position import Position

Filling = Generator[memoryview, None, Any]
"""Yields buffers, and resumes when each has been filled."""


class Splitter:
    """Fill the start of `buffer`, then call `advance` with the number of bytes.

    It never asks for a byte past the current frame, and a large blob's buffer is the final array's memory.
    It checks indexes itself, and gives only records. After an error, every call raises it again.
    """

    buffer: memoryview
    received: int  # of the current frame

    def __init__(self, limits: Limits, position: Position) -> None:
        self._limits, self.position = limits, position
        self._failure: DecodeError | None = None
        self._start_frame()

    def advance(self, count: int) -> Frame | None:
        """The record that these bytes complete, if any."""
        if self._failure:
            raise self._failure
        self.received += count
        self.buffer = self.buffer[count:]
        try:
            frame = self._fill()
            return frame and self._pass(frame)
        except DecodeError as error:
            self._failure = error
            raise

    def end(self) -> None:
        """The stream is over, which is an error inside a frame."""
        if self.received and not self._failure:
            try:
                header = self._header or self._checked_header()
                cut = faults.truncated(0, "the frame", header.frame_size, self.received)
                self._failure = self.position.place(header.kind).locate(cut)
            except DecodeError as error:
                self._failure = error
        if self._failure:
            raise self._failure

    def _start_frame(self) -> None:
        self.received = 0
        self._header: Header | None = None
        self._first = bytearray(ALIGNMENT)  # no frame is shorter
        self.buffer = memoryview(self._first)

    def _first_bytes(self) -> bytes:
        return bytes(self._first[: min(self.received, HEADER_SIZE)])

    def _fill(self) -> Frame | None:
        if self._header is None and (self.received >= HEADER_SIZE or is_foreign(self._first_bytes())):
            self._header = header = self._checked_header()
            self._filling = _fill_frame(header, self.position.place(header.kind), self._first)
        try:
            while not self.buffer:
                self.buffer = next(self._filling)
        except StopIteration as done:
            frame: Frame = done.value
            return frame
        return None

    def _pass(self, frame: Frame) -> Frame | None:
        self._start_frame()
        if frame.header.kind != RECORD:
            self.position.pass_index(frame)
            return None
        self.position.pass_records([frame.header.frame_size])
        return frame

    def _checked_header(self) -> Header:
        start, position = self._first_bytes(), self.position
        if position.has_indexes and not position.offset and is_foreign(start):
            raise frames.not_ev_file(start)
        with position.place():
            header = parse_header(start)
            if header.kind != RECORD and not position.has_indexes:
                raise DecodeError("a channel carries only record frames", 5)
            if header.frame_size > self._limits.max_record_bytes:
                raise frames.too_large(8, "the frame claims", header.frame_size, self._limits)
        return header


class _ReceivedFrame(Frame):
    """A large frame, whose blobs have arrived in arrays of their own."""

    def __init__(self, head: FrameHead, place: Place, blobs: list[BlobBytes]) -> None:
        super().__init__(head.header, place)
        self._head, self._blobs = head, {received.blob: received for received in blobs}

    def read_blobs(self, blobs: Sequence[Blob]) -> list[BlobBytes]:
        return [self._blobs[blob] for blob in blobs]


def _fill_frame(header: Header, place: Place, first: bytearray) -> Filling:
    if header.frame_size <= SMALL_FRAME:
        data = first.ljust(header.frame_size, b"\0")
        yield memoryview(data)[ALIGNMENT:]
        return Frame(header, place, data)
    with place:
        start = _reserve(header.head_size).data
        start[:ALIGNMENT] = first
        yield start[ALIGNMENT:]
        head, blobs = FrameHead(header, start), []
        for blob in head.blobs:
            blobs.append((yield from _fill_blob(blob)))
    return _ReceivedFrame(head, place, blobs)


def _fill_blob(blob: Blob) -> Filling:
    array, crc = _reserve(blob.size), 0
    data = array.data
    for start in range(0, len(data), PIECE_SIZE):  # each piece is checksummed while it is in cache
        yield data[start : start + PIECE_SIZE]
        crc = crc32(data[start : min(start + PIECE_SIZE, blob.stored_size)], crc)
    return BlobBytes(blob, array, crc)


def _reserve(size: int) -> Array:
    """Address space only: the system commits each page when a byte arrives in it."""
    try:
        return np.empty(size, np.uint8)
    except MemoryError:
        raise LimitError(f"no memory for the {size} bytes that the frame claims", 8) from None
