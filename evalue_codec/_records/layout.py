"""Where the fields of a frame lie. The schema and the core's `frames.pyx` state the same layout.

After its header, a frame is a row of parts: the value with the blob table, then each blob. Every part is
followed by a tail: its CRC and padding. The last tail ends with the closing CRC. The header, the first
part and its tail are the frame's head. Offsets here count from the frame's start.
"""

import functools
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from zlib_ng.zlib_ng import crc32

from .._format import faults, frames
from .._format.errors import DecodeError
from .._format.frames import ALIGNMENT, HEADER_SIZE, INDEX, MAGIC, RECORD, UNCOMPRESSED, VERSION, ZSTD

_FIELDS = struct.Struct("<4sBBHQQI")
_CRC = struct.Struct("<I")
_OFFSET = struct.Struct("<Q")
_BLOB_ENTRY = struct.Struct("<BQQ")

INDEX_ENDING = _OFFSET.size + _CRC.size
"""The size of an index's last two fields: the offset at which it was written, and the closing CRC."""

BlobEntry = tuple[int, int, int]
"""A blob's codec, stored size and raw size."""


class Header(NamedTuple):
    kind: int
    frame_size: int
    value_size: int
    blob_count: int

    @property
    def head_size(self) -> int:
        return _head_size(self.kind, self.value_size, self.blob_count)

    def pack(self) -> bytes:
        fields = _FIELDS.pack(MAGIC, VERSION, self.kind, 0, *self[1:])
        return fields + _CRC.pack(crc32(fields))


class Blob(NamedTuple):
    codec: int
    stored_size: int
    raw_size: int
    offset: int
    size: int  # with its tail
    is_last: bool

    def check_tail(self, tail: bytes, crc: int | None) -> None:
        """Check what follows the stored bytes, whose checksum is `crc` unless they went unread."""
        if crc is not None and _CRC.pack(crc) != tail[: _CRC.size]:
            raise frames.bad_checksum(self.offset, "the tensor's data")
        if any(tail[_CRC.size : -_CRC.size if self.is_last else None]):
            raise faults.bad_padding(self.offset + self.stored_size + _CRC.size)


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def lay_out(kind: int, value_size: int, entries: Sequence[BlobEntry] = ()) -> tuple[Header, list[Blob]]:
    """The header of a frame with these contents, and the places of its blobs."""
    offset = _head_size(kind, value_size, len(entries))
    blobs = []
    for number, (codec, stored_size, raw_size) in enumerate(entries, 1):
        is_last = number == len(entries)
        size = aligned(stored_size + _CRC.size * (1 + is_last))
        blobs.append(Blob(codec, stored_size, raw_size, offset, size, is_last))
        offset += size
    return Header(kind, offset, value_size, len(entries)), blobs


def _head_size(kind: int, value_size: int, blob_count: int) -> int:
    used = HEADER_SIZE + value_size + blob_count * _BLOB_ENTRY.size + _CRC.size
    return aligned(used + _ending_size(kind, blob_count))


def _ending_size(kind: int, blob_count: int) -> int:
    """The size of the fields that close a frame, if they lie in its head."""
    if blob_count:
        return 0
    return INDEX_ENDING if kind == INDEX else _CRC.size


def blob_table(blobs: Sequence[Blob]) -> bytes:
    return b"".join(_BLOB_ENTRY.pack(*blob[:3]) for blob in blobs)


class Tails:
    """Makes the tails of one frame's parts, in order."""

    def __init__(self, header: Header, written_at: int = 0) -> None:
        self._header = header
        self._closing = crc32(header.pack()[_FIELDS.size :])
        self._offset_field = _OFFSET.pack(written_at) if header.kind == INDEX else b""

    def following(self, crc: int, start: int, end: int) -> bytes:
        """The tail from `start` to `end`, for a part whose checksum is `crc`."""
        field = _CRC.pack(crc)
        ending = b""
        self._closing = crc32(field, self._closing)
        if end == self._header.frame_size:
            ending = self._offset_field + _CRC.pack(crc32(self._offset_field, self._closing))
        return field.ljust(end - start - len(ending), b"\0") + ending


@functools.lru_cache(maxsize=1024)  # the records of a dataset repeat a few sizes
def parse_header(data: bytes) -> Header:
    """Check the first 32 bytes of a frame. Fewer are a `TruncatedError` if they start like one."""
    if is_foreign(data):
        raise frames.bad_magic(0, data)
    if len(data) < HEADER_SIZE:
        raise faults.truncated(0, "a frame header", HEADER_SIZE, len(data))
    if _CRC.pack(crc32(data[: _FIELDS.size])) != data[_FIELDS.size :]:
        raise frames.bad_checksum(0, "the header")
    _, version, kind, reserved, *sizes = _FIELDS.unpack_from(data)
    if version != VERSION:
        raise frames.bad_version(4, version)
    if kind not in (RECORD, INDEX):
        raise faults.newer(5, "frame kind", kind)
    if reserved:
        raise frames.bad_reserved(6)
    header = Header(kind, *sizes)
    rest = header.frame_size - header.head_size
    fits = rest >= header.blob_count * ALIGNMENT and kind == RECORD if header.blob_count else rest == 0
    if not fits or header.frame_size % ALIGNMENT or header.frame_size >> 63:
        raise frames.bad_frame_size(8, header.frame_size)
    return header


def is_foreign(data: bytes) -> bool:
    """Whether these bytes are no header at all, as opposed to a damaged or cut one."""
    if MAGIC.startswith(data[: len(MAGIC)]):
        return False
    return _CRC.pack(crc32(MAGIC + data[len(MAGIC) : _FIELDS.size])) != data[_FIELDS.size : HEADER_SIZE]


def written_at(index: Any) -> int:
    """The offset field of bytes that end with an index."""
    return int(_OFFSET.unpack_from(index, len(index) - INDEX_ENDING)[0])


class FrameHead:
    """A frame's head, verified: the bytes of its value, and where its blobs lie."""

    def __init__(self, header: Header, data: Any) -> None:
        self.header = header
        self.data = memoryview(data)
        table_at = HEADER_SIZE + header.value_size
        crc_at = table_at + header.blob_count * _BLOB_ENTRY.size
        padding_at = crc_at + _CRC.size
        ending_at = len(data) - _ending_size(header.kind, header.blob_count)
        self.value = self.data[HEADER_SIZE:table_at]
        self._value_crc = bytes(self.data[crc_at:padding_at])
        if _CRC.pack(crc32(self.data[HEADER_SIZE:crc_at])) != self._value_crc:
            raise frames.bad_checksum(HEADER_SIZE, "the value")
        if any(self.data[padding_at:ending_at]):
            raise faults.bad_padding(padding_at)
        entries = list(_read_table(self.data[table_at:crc_at], table_at))
        expected, self.blobs = lay_out(header.kind, header.value_size, entries)
        if expected != header:
            raise frames.bad_frame_size(8, header.frame_size)
        if not self.blobs:
            self._check_closing(bytes(self.data[ending_at : -_CRC.size]), self.data)

    def check_tails(self, tails: Sequence[bytes]) -> None:
        """Check the closing checksum against the tails of all the blobs."""
        if tails:
            self._check_closing(b"".join(tail[: _CRC.size] for tail in tails), tails[-1])

    def _check_closing(self, later_fields: bytes, ending: Any) -> None:
        fields = bytes(self.data[_FIELDS.size : HEADER_SIZE]) + self._value_crc + later_fields
        if _CRC.pack(crc32(fields)) != ending[-_CRC.size :]:
            raise frames.bad_checksum(self.header.frame_size - _CRC.size, "the frame")


def _read_table(table: memoryview, table_at: int) -> Iterator[BlobEntry]:
    for number, (codec, stored_size, raw_size) in enumerate(_BLOB_ENTRY.iter_unpack(table)):
        entry_at = table_at + number * _BLOB_ENTRY.size
        if codec not in (UNCOMPRESSED, ZSTD):
            raise faults.newer(entry_at, "codec", codec)
        if not (stored_size == raw_size if codec == UNCOMPRESSED else stored_size and raw_size):
            raise DecodeError(f"blob {number} cannot store {raw_size} bytes in {stored_size}", entry_at)
        yield codec, stored_size, raw_size
