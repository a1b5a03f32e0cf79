"""A blob's raw bytes at any offset. None is given before its checksum has been verified."""

import numpy as np

from .._format.dtypes import Array
from .._format.frames import CHECKED_PIECE, UNCOMPRESSED, ZSTD_PIECE, count_of_pieces
from .._frames.checksums import CRC, piece_crcs
from .._frames.expansion import PieceTable, table_size
from .._storage.sources import Source
from .file_frame import FileFrame

_MOST_KEPT = 16 << 20  # a multiple of both sizes of pieces


def blob_source(frame: FileFrame, number: int, ahead: int = 0) -> Source:
    """For a blob that is in pieces, and for one thread. Each read takes at least `ahead` stored bytes.

    An error's offset counts from the frame's start.
    """
    stored = _Stored(frame, number, ahead)
    return stored if stored.blob.codec == UNCOMPRESSED else _Expanded(stored)


class _InPieces(Source):
    """Bytes that can be had only in whole pieces. It keeps the last ones, since reads tend to lie close."""

    def __init__(self, size: int, unit: int, ahead: int) -> None:
        self.size = size
        self.worth_skipping = unit
        self._unit = unit
        self._ahead = ahead
        self._start = 0
        self._kept = np.empty(0, np.uint8)

    def read_some(self, offset: int, buffer: memoryview) -> int:
        target = np.frombuffer(buffer, np.uint8)
        if not 0 <= offset - self._start < len(self._kept):
            start = offset - offset % self._unit
            end = self._end_of_piece(max(offset + len(target), start + self._ahead))
            if (start, end) == (offset, offset + len(target)):
                self._fill(start, target)
                return len(target)
            self._keep(start, min(end, start + max(self._ahead, _MOST_KEPT)))
        part = self._kept[offset - self._start :][: len(target)]
        target[: len(part)] = part
        return len(part)

    def _keep(self, start: int, end: int) -> None:
        pieces = np.empty(end - start, np.uint8)
        self._fill(start, pieces)
        self._kept = pieces
        self._start = start

    def _end_of_piece(self, offset: int) -> int:
        return min(self.size, offset + -offset % self._unit)

    def _fill(self, start: int, pieces: Array) -> None:
        """Read whole pieces, from the one at `start` on."""
        raise NotImplementedError


class _Stored(_InPieces):
    def __init__(self, frame: FileFrame, number: int, ahead: int) -> None:
        self.blob = frame.head.blobs[number]
        self._source = frame.source
        self._offset = frame.place.offset + self.blob.offset
        super().__init__(self.blob.stored_size, CHECKED_PIECE, ahead)

    def _fill(self, start: int, pieces: Array) -> None:
        crcs = np.empty(CRC.size * count_of_pieces(len(pieces), CHECKED_PIECE), np.uint8)
        crcs_at = self._offset + self.size + start // CHECKED_PIECE * CRC.size
        self._source.read_many([(self._offset + start, pieces), (crcs_at, crcs)])
        self.blob.check_pieces(start, piece_crcs(pieces), crcs.tobytes())


class _Expanded(_InPieces):
    def __init__(self, stored: _Stored) -> None:
        self._stored = stored
        self._table = PieceTable(stored.read_array(0, table_size(stored.blob)), stored.blob)
        super().__init__(stored.blob.raw_size, ZSTD_PIECE, 0)

    def _fill(self, start: int, pieces: Array) -> None:
        for at in range(0, len(pieces), _MOST_KEPT):
            raw = pieces[at : at + _MOST_KEPT]
            first = (start + at) // ZSTD_PIECE
            numbers = range(first, first + count_of_pieces(len(raw), ZSTD_PIECE))
            offset = self._table.starts.item(first)
            stored = self._stored.read_array(offset, self._table.starts.item(numbers.stop) - offset)
            self._table.expand(numbers, stored, raw)
