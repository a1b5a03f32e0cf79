"""Index frames: the sizes of the records since the previous index.

Their IntList is packed and unpacked with numpy, since a million Python ints would cost ten times more.
"""

import array
from typing import Any

import numpy as np
from zlib_ng.zlib_ng import crc32

from .._format.dtypes import DTYPES, INT_LIST_CODES, Array, int_list_code, numpy_dtype
from .._format.errors import DecodeError
from .._format.frames import ALIGNMENT, HEADER_SIZE, INDEX
from .._format.tags import Tag
from .frame_head import Outline
from .header import CRC, OFFSET, make_header


def no_sizes() -> "array.array[int]":
    return array.array("q")


def index_frame(sizes: Any, offset: int) -> bytes:
    """The index of records of these sizes, to be written at `offset`."""
    sizes = np.asarray(sizes, np.int64)
    code = int_list_code(0, int(sizes.max(initial=0)))
    value = _list_start(len(sizes), code) + sizes.astype(numpy_dtype(code)).tobytes()
    header, crc, at = make_header(INDEX, len(value)), CRC.pack(crc32(value)), OFFSET.pack(offset)
    return b"".join((header.data, value, crc, header.padding, at, CRC.pack(crc32(crc + at, header.seed))))


def listed_sizes(outline: Outline) -> Array:
    value = outline.value
    # The count ends at its first byte below 0x80, and the dtype follows; the rest must then be the items.
    code_at = next((at + 1 for at in range(1, min(10, len(value) - 1)) if value[at] < 0x80), 0)
    code = value[code_at] if code_at else None
    if code in INT_LIST_CODES:
        count, rest = divmod(len(value) - code_at - 1, DTYPES[code].size)
        if not rest and value[: code_at + 1] == _list_start(count, code):
            sizes = np.frombuffer(value, numpy_dtype(code), count, code_at + 1)
            if sizes.min(initial=1) > 0 and not (sizes & (ALIGNMENT - 1)).any():
                return sizes
    raise DecodeError(f"an index must be an IntList of positive multiples of {ALIGNMENT}", HEADER_SIZE)


def _list_start(count: int, code: int) -> bytes:
    groups = [count >> shift & 0x7F for shift in range(0, count.bit_length() or 1, 7)]
    return bytes([Tag.INT_LIST, *(group | 0x80 for group in groups[:-1]), groups[-1], code])


class Tally:
    """Counts the frames of a file as they pass, and holds each index to the records before it."""

    def __init__(self) -> None:
        self.unlisted = no_sizes()  # a record is counted by appending its size here
        self._listed = 0
        self._has_index = False

    @property
    def records(self) -> int:
        return self._listed + len(self.unlisted)

    @property
    def finished(self) -> bool:
        return self._has_index and not self.unlisted

    def add_index(self, listed: Array | None) -> None:
        """`listed` is None for an index that is damaged."""
        agrees = listed is None or np.array_equal(listed, self.unlisted)
        found = len(self.unlisted)
        self._listed, self._has_index = self.records, True
        del self.unlisted[:]
        if not agrees and listed is not None:
            raise DecodeError(
                f"it lists {len(listed)} records, which are not the {found} before it", HEADER_SIZE
            )

    def blame_index(self, error: DecodeError) -> None:
        place = f"after record {self.records - 1}" if self.records else "at the start"
        error.reason = f"in the index {place}: {error.reason}"
