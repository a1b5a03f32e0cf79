"""The CRCs of a blob's pieces, and of frames in a row."""

import struct

from zlib_ng.zlib_ng import crc32, crc32_combine

from .._engine import piece_crcs
from .._format.frames import CHECKED_PIECE

__all__ = ["CRC", "PieceCrcs", "bound", "crc_of_all", "first_difference", "piece_crcs"]

CRC = struct.Struct("<I")


class PieceCrcs:
    """The same as `piece_crcs`, for bytes that come in chunks of any size."""

    def __init__(self) -> None:
        self.size = 0
        self._whole = bytearray()
        self._partial = 0  # the CRC of a piece that has been begun

    def add(self, chunk: memoryview) -> None:
        missing = -self.size % CHECKED_PIECE
        self.size += len(chunk)
        if missing:
            self._partial = crc32(chunk[:missing], self._partial)
            if len(chunk) < missing:
                return
            self._whole += CRC.pack(self._partial)
        end = len(chunk) - self.size % CHECKED_PIECE
        if missing < end:
            self._whole += piece_crcs(chunk[missing:end])
        self._partial = crc32(chunk[end:])

    def fields(self) -> bytes:
        last = CRC.pack(self._partial) if self.size % CHECKED_PIECE else b""
        return bytes(self._whole + last)


def crc_of_all(crcs: bytes, size: int) -> bytes:
    """The one CRC of `size` bytes, from those of their pieces."""
    if len(crcs) == CRC.size:
        return crcs
    total = 0
    for number, (crc,) in enumerate(CRC.iter_unpack(crcs)):
        total = crc32_combine(total, crc, min(CHECKED_PIECE, size - number * CHECKED_PIECE))
    return CRC.pack(total)


def first_difference(crcs: bytes, others: bytes) -> int:
    """Where the first piece starts on which two rows of CRCs differ."""
    at = next(at for at, (one, other) in enumerate(zip(crcs, others, strict=True)) if one != other)
    return at // CRC.size * CHECKED_PIECE


def bound(binding: int, later: int, count: int) -> int:
    """The binding of some frames, followed by `count` more whose own binding is `later`."""
    return int(crc32_combine(binding, later, CRC.size * count))
