"""The short way for records without blobs, which are most records of a dataset and most small messages.

Their whole frame follows from the value, so a frame is checked by making it again. One that differs is
left to the general reader, which finds out why.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from zlib_ng.zlib_ng import crc32

from .._codec.engine import ENGINE
from .._format.frames import HEADER_SIZE, RECORD
from .header import CRC, Header, make_header


class PythonPlainFrames:
    """For an install without the core."""

    def __init__(self, header_for: Callable[[int], Header]) -> None:
        self._header_for = header_for

    def frame(self, value: bytes) -> bytes:
        header, crc = self._header_for(len(value)), CRC.pack(crc32(value))
        return header.data + value + crc + header.padding + CRC.pack(crc32(crc, header.seed))

    def values(self, block: bytes, at: int) -> tuple[list[bytes], list[int]]:
        """The values and frame sizes of the intact plain records that follow one another from `at` on."""
        values: list[bytes] = []
        sizes: list[int] = []
        while True:
            start, size = at + HEADER_SIZE, int.from_bytes(block[at + 16 : at + 24], "little")
            frame = self.frame(value := block[start : start + size])
            if not block.startswith(frame, at):
                return values, sizes
            values.append(value)
            sizes.append(len(frame))
            at += len(frame)


if TYPE_CHECKING or ENGINE == "core":
    from .._core.frames import PlainFrames
else:
    PlainFrames = PythonPlainFrames

_frames = PlainFrames(functools.partial(make_header, RECORD))
plain_frame, plain_values = _frames.frame, _frames.values
