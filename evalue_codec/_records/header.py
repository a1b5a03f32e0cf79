"""The 32 bytes that start a frame. `schema.frame` states the same layout, but is 100 times slower."""

import functools
import struct
from typing import NamedTuple

from zlib_ng.zlib_ng import crc32

from .._format import faults, frames
from .._format.frames import ALIGNMENT, HEADER_SIZE, INDEX, MAGIC, RECORD, VERSION

CRC = struct.Struct("<I")
OFFSET = struct.Struct("<Q")
BLOB_ENTRY = struct.Struct("<BQQ")
_FIELDS = struct.Struct("<4sBBHQQI")


class Header(NamedTuple):
    kind: int
    frame_size: int
    value_size: int
    blob_count: int
    data: bytes
    head_size: int  # of all that precedes the first blob: the whole frame if there is none
    padding: bytes  # what follows the value's checksum
    seed: int  # the closing checksum, once it has taken in the header's


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def head_layout(kind: int, value_size: int, blob_count: int) -> tuple[int, int]:
    """The size of a frame's head, and of the padding in it."""
    used = HEADER_SIZE + value_size + blob_count * BLOB_ENTRY.size + CRC.size
    if not blob_count:
        used += CRC.size + (OFFSET.size if kind == INDEX else 0)
    return aligned(used), aligned(used) - used


@functools.lru_cache(maxsize=1024)  # records of a dataset repeat a few sizes
def make_header(kind: int, value_size: int, blob_count: int = 0, blobs_size: int = 0) -> Header:
    head_size, padding = head_layout(kind, value_size, blob_count)
    fields = _FIELDS.pack(MAGIC, VERSION, kind, 0, head_size + blobs_size, value_size, blob_count)
    crc = CRC.pack(crc32(fields))
    return Header(
        kind,
        head_size + blobs_size,
        value_size,
        blob_count,
        fields + crc,
        head_size,
        bytes(padding),
        crc32(crc),
    )


@functools.lru_cache(maxsize=1024)
def parse_header(data: bytes) -> Header:
    """Check the first 32 bytes of a frame. Fewer are a `TruncatedError` if they start like one."""
    _check_integrity(data)
    _, version, kind, reserved, frame_size, value_size, blob_count = _FIELDS.unpack_from(data)
    if version != VERSION:
        raise frames.bad_version(4, version)
    if kind not in (RECORD, INDEX):
        raise faults.newer(5, "frame kind", kind)
    if reserved:
        raise frames.bad_reserved(6)
    blobs_size = frame_size - head_layout(kind, value_size, blob_count)[0]
    fits = blobs_size >= blob_count * ALIGNMENT and kind == RECORD if blob_count else blobs_size == 0
    if not fits or frame_size % ALIGNMENT or frame_size >> 63:
        raise frames.bad_frame_size(8, frame_size)
    return make_header(kind, value_size, blob_count, blobs_size)


def is_foreign(data: bytes) -> bool:
    """Whether these bytes are no header at all, as opposed to a damaged or cut one."""
    return not MAGIC.startswith(data[:4]) and CRC.pack(crc32(MAGIC + data[4:28])) != data[28:HEADER_SIZE]


def _check_integrity(data: bytes) -> None:
    if is_foreign(data):
        raise frames.bad_magic(0, data)
    if len(data) < HEADER_SIZE:
        raise faults.truncated(0, "a frame header", HEADER_SIZE, len(data))
    if CRC.pack(crc32(data[:28])) != data[28:]:
        raise frames.bad_checksum(0, "the header")
