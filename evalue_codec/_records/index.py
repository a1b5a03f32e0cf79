"""Index frames: the sizes of the records since the previous index.

Their IntList is packed and unpacked with numpy, since a million Python ints would cost ten times more.
"""

import array
from typing import Any, TypeAlias

import numpy as np
from zlib_ng.zlib_ng import crc32

from .._format.dtypes import DTYPES, INT_LIST_CODES, Array, int_list_code, numpy_dtype
from .._format.errors import DecodeError
from .._format.frames import ALIGNMENT, HEADER_SIZE, INDEX
from .._format.tags import Tag
from .layout import FrameHead, Tails, lay_out

Sizes: TypeAlias = "array.array[int]"


def no_sizes() -> Sizes:
    return array.array("q")


def index_frame(sizes: Any, offset: int) -> bytes:
    """The index of records of these sizes, to be written at `offset`."""
    sizes = np.asarray(sizes, np.int64)
    code = int_list_code(0, int(sizes.max(initial=0)))
    value = _list_start(len(sizes), code) + sizes.astype(numpy_dtype(code)).tobytes()
    header, _ = lay_out(INDEX, len(value))
    tail = Tails(header, offset).following(crc32(value), HEADER_SIZE + len(value), header.frame_size)
    return b"".join((header.pack(), value, tail))


def listed_sizes(head: FrameHead) -> Array:
    value = head.value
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
