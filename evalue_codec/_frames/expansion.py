"""A compressed blob, read: a table of its pieces, then a zstd frame for each."""

from typing import Any

import numpy as np

from .._engine import join_planes
from .._format.dtypes import Array
from .._format.errors import DecodeError
from .._format.frames import ZSTD_PIECE, count_of_pieces
from .._format.zstd_frames import content_size, expanded
from .layout import Blob
from .whole_zstd import decompressed, memory_for

PIECE_ENTRY = np.dtype([("size", "<u4"), ("planes", "u1")])


def table_size(blob: Blob) -> int:
    """The size of the table that a blob's stored bytes start with."""
    size = PIECE_ENTRY.itemsize * count_of_pieces(blob.raw_size, ZSTD_PIECE)
    if size > blob.stored_size:
        raise DecodeError(f"{blob.stored_size} bytes cannot list the pieces of {blob.raw_size}", blob.offset)
    return size


class PieceTable:
    """Where each piece lies among a blob's stored bytes. Those from `starts[n]` on hold piece n."""

    def __init__(self, table: Array, blob: Blob) -> None:
        entries = table.view(PIECE_ENTRY)
        self._blob = blob
        self._planes = entries["planes"]
        self.count = len(entries)
        self.starts = np.cumsum(np.concatenate([[len(table)], entries["size"]]), dtype=np.uint64)
        if self.starts.item(-1) != blob.stored_size:
            raise DecodeError("the sizes of the blob's pieces do not add up", blob.offset)

    def expand(self, numbers: range, stored: Array, raw: Array) -> None:
        """Fill `raw` with a run of pieces, from just their stored bytes."""
        first = self.starts.item(numbers.start)
        for done, number in enumerate(numbers):
            piece = stored[self.starts.item(number) - first : self.starts.item(number + 1) - first]
            self._expand_one(number, piece.data, raw[done * ZSTD_PIECE : (done + 1) * ZSTD_PIECE])

    def _expand_one(self, number: int, stored: Any, raw: Array) -> None:
        offset = self._blob.offset + self.starts.item(number)
        planes = self._planes.item(number)
        if not planes or len(raw) % planes:
            raise DecodeError(f"a piece of {len(raw)} bytes cannot have {planes} planes", offset)
        if (size := content_size(stored, offset)) != len(raw):
            raise DecodeError(f"a piece holds {size} bytes, not {len(raw)}", offset)
        content = np.frombuffer(expanded(stored, offset), np.uint8)
        if planes == 1:
            raw[:] = content
        else:
            join_planes(content, raw, planes)


def expanded_blob(stored: Array, blob: Blob) -> Array:
    """All of a blob's raw bytes."""
    if not blob.in_pieces:
        return decompressed(stored, blob.raw_size, blob.offset)
    size = table_size(blob)
    table = PieceTable(stored[:size], blob)
    raw = memory_for(blob.raw_size, blob.offset)
    table.expand(range(table.count), stored[size:], raw)
    return raw
