"""Index frames: an entry for each frame since the previous index, and the binding of those frames.

Their IntList is packed and unpacked with numpy, since a million Python ints would cost ten times more.
"""

import array
import struct
from typing import Any, TypeAlias

import numpy as np

from .._format import faults
from .._format.dtypes import DTYPES, INT_LIST_CODES, Array, int_list_code, numpy_dtype
from .._format.errors import ChecksumError, DecodeError
from .._format.frames import ALIGNMENT, HEADER_SIZE, INDEX, METADATA, PACK, RECORD, is_within_pack_bounds
from .._format.tags import Tag
from .layout import FrameHead, Header, frame_around

Sizes: TypeAlias = "array.array[int]"

# An entry is a frame's size. That is a multiple of 64, so its low bits are free to mark the other kinds.
MARKS = ALIGNMENT - 1
METADATA_MARK = 1
SKIPPABLE_MARK = 2
PACK_MARK = 3
_COUNT_SHIFT = 32  # a pack's entry has its count above its size
_PACK_SIZE = (1 << _COUNT_SHIFT) - ALIGNMENT

_FIELDS = struct.Struct("<IQ")  # before the closing CRC: the binding, and the offset


def no_sizes() -> Sizes:
    return array.array("q")


def entry_for(header: Header) -> int:
    mark = {RECORD: 0, METADATA: METADATA_MARK, PACK: PACK_MARK}.get(header.kind, SKIPPABLE_MARK)
    return header.frame_size + mark + (header.pack_count << _COUNT_SHIFT)


def entry_size(entry: int) -> int:
    """Return the size of the frame that has this entry."""
    return entry & _PACK_SIZE if entry & MARKS == PACK_MARK else entry & ~MARKS


def entry_records(entry: int) -> int:
    """Return the number of records in the frame that has this entry."""
    return entry >> _COUNT_SHIFT if entry & MARKS == PACK_MARK else int(not entry & MARKS)


def pack_counts(entries: Array) -> Array | None:
    """Return the count of each entry that is a pack's, and 0 for the others. Return None if none is."""
    if entries.dtype != np.int64 or not (is_pack := entries & MARKS == PACK_MARK).any():
        return None
    return np.where(is_pack, entries >> _COUNT_SHIFT, 0)


def without_counts(entries: Array, counts: Array | None) -> Array:
    """Return the entries as sizes plus marks, given their `pack_counts`."""
    return entries if counts is None else entries - (counts << _COUNT_SHIFT)


def highest(numbers: Array) -> int:
    """Return the largest number, or 0 if there is none. `max` has several times the fixed cost."""
    return int(numbers.item(numbers.argmax())) if len(numbers) else 0


def index_frame(entries: Any, binding: int, offset: int) -> bytes:
    """The index of frames with these entries, to be written at `offset`."""
    entries = np.asarray(entries, np.int64)
    code = int_list_code(0, highest(entries))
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
            if _are_valid(entries, head.header.version):
                return entries
    raise DecodeError("an index must be an IntList of the sizes of frames", HEADER_SIZE)


def _are_valid(entries: Array, version: int) -> bool:
    if len(entries) and entries.item(entries.argmin()) < ALIGNMENT:
        return False
    mark = highest(entries & MARKS)
    if version == 1:
        return mark == 0
    if mark > PACK_MARK:
        raise faults.newer(HEADER_SIZE, "mark of an index entry", mark)
    if mark < PACK_MARK:
        return True
    packs = entries[entries & MARKS == PACK_MARK].astype(np.int64)
    return bool(is_within_pack_bounds(packs & _PACK_SIZE, packs >> _COUNT_SHIFT).all())


def _list_start(count: int, code: int) -> bytes:
    start = bytearray([Tag.INT_LIST])
    while count > 0x7F:
        start.append(count & 0x7F | 0x80)
        count >>= 7
    return bytes(start) + bytes([count, code])
