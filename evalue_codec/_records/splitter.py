"""Cuts a stream into frames. It does no I/O, so files, pipes, sockets and asyncio all share it."""

from collections.abc import Generator
from typing import Any

import numpy as np
from zlib_ng.zlib_ng import crc32

from .._format import faults
from .._format.dtypes import Array
from .._format.errors import DecodeError, LimitError
from .._format.frames import ALIGNMENT, HEADER_SIZE
from .._format.limits import Limits
from .._format.tensor_bytes import PIECE_SIZE
from .decoder import Frame, PlainRecord, Section
from .frame_head import Blob, Outline, too_large
from .header import Header, is_foreign, parse_header

SMALL_FRAME = 32 << 10
"""Up to this size a frame is read in one piece, and its blobs are copied out."""

Filling = Generator[memoryview, None, Any]
"""Yields buffers, and resumes when each has been filled."""


class Splitter:
    """Fill the start of `buffer`, then call `advance` with the number of bytes.

    It never asks for a byte past the current frame, and a large blob's buffer is the final array's memory.
    Offsets in errors count from the frame's start. After an error, every call raises it again.
    """

    buffer: memoryview
    header: Header | None
    received: int  # of the current frame
    _filling: Filling

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._failure: DecodeError | None = None
        self._start_frame()

    def advance(self, count: int) -> Frame | PlainRecord | None:
        """The frame that these bytes complete, if any."""
        if self._failure:
            raise self._failure
        self.received += count
        self.buffer = self.buffer[count:]
        try:
            if self.header is None and (self.received >= HEADER_SIZE or is_foreign(self.first_bytes)):
                self.header = self._checked_header()
            while not self.buffer:
                self.buffer = next(self._filling)
        except StopIteration as done:
            self._start_frame()
            frame: Frame | PlainRecord = done.value
            return frame
        except DecodeError as error:
            self._failure = error
            raise
        return None

    def end(self) -> None:
        """The stream is over, which is an error inside a frame."""
        if self.received and not self._failure:
            try:
                header = self.header or self._checked_header()
                self._failure = faults.truncated(0, "the frame", header.frame_size, self.received)
            except DecodeError as error:
                self._failure = error
        if self._failure:
            raise self._failure

    @property
    def first_bytes(self) -> bytes:
        return bytes(self._first[: min(self.received, HEADER_SIZE)])

    def _start_frame(self) -> None:
        self.received = 0
        self.header = None
        self._first = bytearray(ALIGNMENT)  # no frame is shorter
        self.buffer = memoryview(self._first)
        self._filling = self._fill_frame()

    def _checked_header(self) -> Header:
        header = parse_header(self.first_bytes)
        if header.frame_size > self._limits.max_record_bytes:
            raise too_large(8, "the frame claims", header.frame_size, self._limits)
        return header

    def _fill_frame(self) -> Filling:
        header = self.header
        assert header is not None
        is_small = header.frame_size <= SMALL_FRAME
        head = memoryview(bytearray(header.frame_size)) if is_small else _reserve(header.head_size).data
        head[:ALIGNMENT] = self._first
        yield head[ALIGNMENT:]
        if is_small:
            return Frame.from_bytes(header, bytes(head))
        outline, sections = Outline(header, head), []
        for blob in outline.blobs:
            sections.append((yield from _fill_section(blob)))
        return Frame(outline, sections)


def _fill_section(blob: Blob) -> Filling:
    section, crc = _reserve(blob.section_size), 0
    data = section.data
    for start in range(0, len(data), PIECE_SIZE):  # each piece is checksummed while it is in cache
        yield data[start : start + PIECE_SIZE]
        crc = crc32(data[start : min(start + PIECE_SIZE, blob.stored_size)], crc)
    return Section(section, crc)


def _reserve(size: int) -> Array:
    """Address space only: the system commits each page when a byte arrives in it."""
    try:
        return np.empty(size, np.uint8)
    except MemoryError:
        raise LimitError(f"no memory for the {size} bytes that the frame claims", 8) from None
