"""Index frames: an entry for each frame since the previous index, and the binding of those frames.

Their IntList is packed and unpacked with numpy, since a million Python ints would cost ten times more.
"""

import array
import struct
from typing import Any, TypeAlias

import numpy as np

from .._format.dtypes import DTYPES, INT_LIST_CODES, Array, int_list_code, numpy_dtype
from .._format.errors import ChecksumError, DecodeError
from .._format.frames import ALIGNMENT, HEADER_SIZE, INDEX, METADATA, RECORD
from .._format.tags import Tag
from .layout import FrameHead, frame_around

Sizes: TypeAlias = "array.array[int]"

# An entry is a frame's size. That is a multiple of 64, so its low bits are free to mark what is no record.
MARKS = ALIGNMENT - 1
METADATA_MARK = 1
SKIPPABLE_MARK = 2

_FIELDS = struct.Struct("<IQ")  # before the closing CRC: the binding, and the offset


def no_sizes() -> Sizes:
    return array.array("q")


def entry_for(kind: int, size: int) -> int:
    return size + {RECORD: 0, METADATA: METADATA_MARK}.get(kind, SKIPPABLE_MARK)


def index_frame(entries: Any, binding: int, offset: int) -> bytes:
    """The index of frames with these entries, to be written at `offset`."""
    entries = np.asarray(entries, np.int64)
    code = int_list_code(0, int(entries.max(initial=0)))
    value = _list_start(len(entries), code) + entries.astype(numpy_dtype(code)).tobytes()
    return frame_around(INDEX, value, _FIELDS.pack(binding, offset))


def stated_binding(head: FrameHead) -> int | None:
    """An index of version 1 has none."""
    if head.header.version == 1:
        return None
    return int(_FIELDS.unpack_from(head.data, len(head.data) - head.header.ending_size)[0])


def other_frames() -> DecodeError:
    """The fault of an index whose binding is not that of the frames before it."""
    reason = "the records are not those that it was written for: one was swapped, repeated or replaced"
    return ChecksumError(reason, HEADER_SIZE)


def listed_entries(head: FrameHead) -> Array:
    value = head.value
    # The count ends at its first byte below 0x80, and the dtype follows; the rest must then be the items.
    code_at = next((at + 1 for at in range(1, min(10, len(value) - 1)) if value[at] < 0x80), 0)
    code = value[code_at] if code_at else None
    if code in INT_LIST_CODES:
        count, rest = divmod(len(value) - code_at - 1, DTYPES[code].size)
        if not rest and value[: code_at + 1] == _list_start(count, code):
            entries = np.frombuffer(value, numpy_dtype(code), count, code_at + 1)
            highest_mark = SKIPPABLE_MARK if head.header.version > 1 else 0
            if (
                entries.min(initial=ALIGNMENT) >= ALIGNMENT
                and (entries & MARKS).max(initial=0) <= highest_mark
            ):
                return entries
    raise DecodeError("an index must be an IntList of the sizes of frames", HEADER_SIZE)


def _list_start(count: int, code: int) -> bytes:
    groups = [count >> shift & 0x7F for shift in range(0, count.bit_length() or 1, 7)]
    return bytes([Tag.INT_LIST, *(group | 0x80 for group in groups[:-1]), groups[-1], code])
