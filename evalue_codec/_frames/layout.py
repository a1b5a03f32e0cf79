"""Where the fields of a frame lie. The schema and the core's `frames.pyx` state the same layout.

After its header, a frame is a row of parts: the value with the blob table, then each blob. Every part is
followed by a tail: its CRCs and padding. The last tail ends with the closing CRC. The header, the first
part and its tail are the frame's head. Offsets here count from the frame's start.
"""

import functools
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from zlib_ng.zlib_ng import crc32

from .._format import faults, frames
from .._format.errors import DecodeError
from .._format.frames import (
    ALIGNMENT,
    CHECKED_PIECE,
    COMPRESSED_VALUE,
    HEADER_SIZE,
    INDEX,
    MAGIC,
    PACK,
    RECORD,
    UNCOMPRESSED,
    VERSION,
    ZSTD,
)
from .checksums import CRC, crc_of_all, first_difference

_FIELDS = struct.Struct("<4sBBHQQI")
_OFFSET = struct.Struct("<Q")
_BLOB_ENTRY = struct.Struct("<BQQ")

INDEX_ENDING = _OFFSET.size + CRC.size
"""The size of an index's last two fields: the offset at which it was written, and the closing CRC."""

BlobEntry = tuple[int, int, int]
"""A blob's codec, stored size and raw size."""


class Header(NamedTuple):
    kind: int
    frame_size: int
    value_size: int
    blob_count: int
    version: int = VERSION
    flags: int = 0
    pack_count: int = 0  # of a pack's records, which is stored in the place of `blob_count`

    @property
    def records(self) -> int:
        """How many records the frame holds."""
        return 1 if self.kind == RECORD else self.pack_count

    @property
    def is_compressed(self) -> bool:
        """Whether the value is."""
        return self.kind == RECORD and bool(self.flags & COMPRESSED_VALUE)

    @property
    def ending_size(self) -> int:
        """The size of the fields that close the frame, if they lie in its head."""
        return 0 if self.blob_count else _ending_size(self.kind, self.version)

    @property
    def head_size(self) -> int:
        return _head_size(self.kind, self.version, self.value_size, self.blob_count)

    def pack(self) -> bytes:
        sizes = self.frame_size, self.value_size, self.blob_count or self.pack_count
        fields = _FIELDS.pack(MAGIC, self.version, self.kind, self.flags, *sizes)
        return fields + CRC.pack(crc32(fields))


class Blob(NamedTuple):
    codec: int
    stored_size: int
    raw_size: int
    offset: int
    size: int  # with its tail
    is_last: bool
    in_pieces: bool  # in version 1 it is not, for checksums and for zstd alike
    crcs_size: int

    def crc_fields(self, crcs: bytes) -> bytes:
        """What its tail starts with, given the `piece_crcs` of its stored bytes."""
        return crcs if self.in_pieces and crcs else crc_of_all(crcs, self.stored_size)

    def check_tail(self, tail: bytes, crcs: bytes | None) -> None:
        """Check what follows the stored bytes, whose `piece_crcs` are given unless they went unread."""
        padding_at = self.crcs_size
        if crcs is not None:
            self.check_pieces(0, self.crc_fields(crcs), tail[:padding_at])
        if any(tail[padding_at : -CRC.size if self.is_last else None]):
            raise faults.bad_padding(self.offset + self.stored_size + padding_at)

    def check_pieces(self, start: int, found: bytes, stored: bytes) -> None:
        """Compare the CRCs of the pieces from `start` on."""
        if found != stored:
            raise frames.bad_checksum(self.offset + start + first_difference(found, stored), "the data")


def claimed_size(start: bytes | memoryview) -> int:
    """What the bytes at a frame's start give as its size, with no check. It is 0 if they are too few."""
    return int(_FIELDS.unpack_from(start)[4]) if len(start) >= HEADER_SIZE else 0


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def lay_out(
    kind: int, value_size: int, entries: Sequence[BlobEntry] = (), version: int = VERSION, flags: int = 0
) -> tuple[Header, list[Blob]]:
    """The header of a frame with these contents, and the places of its blobs."""
    offset = _head_size(kind, version, value_size, len(entries))
    in_pieces = version > 1
    blobs = []
    for number, (codec, stored_size, raw_size) in enumerate(entries, 1):
        is_last = number == len(entries)
        crcs_size = CRC.size * (frames.count_of_pieces(stored_size, CHECKED_PIECE) if in_pieces else 1)
        size = aligned(stored_size + crcs_size + CRC.size * is_last)
        blobs.append(Blob(codec, stored_size, raw_size, offset, size, is_last, in_pieces, crcs_size))
        offset += size
    return Header(kind, offset, value_size, len(entries), version, flags), blobs


def _head_size(kind: int, version: int, value_size: int, blob_count: int) -> int:
    used = HEADER_SIZE + value_size + blob_count * _BLOB_ENTRY.size + CRC.size
    return aligned(used + (0 if blob_count else _ending_size(kind, version)))


def _ending_size(kind: int, version: int) -> int:
    return INDEX_ENDING + CRC.size * (version > 1) if kind == INDEX else CRC.size


def blob_table(blobs: Sequence[Blob]) -> bytes:
    return b"".join(_BLOB_ENTRY.pack(*blob[:3]) for blob in blobs)


class Tails:
    """Makes the tails of one frame's parts, in order. `index_fields` precede an index's closing CRC."""

    def __init__(self, header: Header, index_fields: bytes = b"") -> None:
        self._header = header
        self.start = header.pack()
        self._closing = crc32(self.start[_FIELDS.size :])
        self._index_fields = index_fields

    def following(self, crcs: bytes, start: int, end: int) -> bytes:
        """The tail from `start` to `end`, for a part with those CRC fields."""
        ending = b""
        self._closing = crc32(crcs, self._closing)
        if end == self._header.frame_size:
            ending = self._index_fields + CRC.pack(crc32(self._index_fields, self._closing))
        return crcs.ljust(end - start - len(ending), b"\0") + ending


def frame_around(
    kind: int, value: bytes, index_fields: bytes = b"", *, flags: int = 0, count: int = 0
) -> bytes:
    """Build a frame that has no blobs. `count` is for a pack."""
    header = Header(kind, _head_size(kind, VERSION, len(value), 0), len(value), 0, VERSION, flags, count)
    tails = Tails(header, index_fields)
    tail = tails.following(CRC.pack(crc32(value)), HEADER_SIZE + len(value), header.frame_size)
    return b"".join((tails.start, value, tail))


@functools.lru_cache(maxsize=1024)  # the records of a dataset repeat a few sizes
def parse_header(data: bytes) -> Header:
    """Check the first 32 bytes of a frame. Fewer are a `TruncatedError` if they start like one."""
    if is_foreign(data):
        raise frames.bad_magic(0, data)
    if len(data) < HEADER_SIZE:
        raise faults.truncated(0, "a frame header", HEADER_SIZE, len(data))
    if CRC.pack(crc32(data[: _FIELDS.size])) != data[_FIELDS.size :]:
        raise frames.bad_checksum(0, "the header")
    _, version, kind, flags, frame_size, value_size, blob_count = _FIELDS.unpack_from(data)
    if not 1 <= version <= VERSION:
        raise frames.bad_version(4, version)
    if not frames.is_known_kind(version, kind):
        raise faults.newer(5, "frame kind", kind)
    if flags and version == 1:
        raise frames.bad_reserved(6)
    if unknown := frames.unknown_flags(kind, flags):
        raise frames.bad_flags(6, unknown)
    count = 0
    if kind == PACK:
        count, blob_count = blob_count, 0
        if not frames.is_within_pack_bounds(frame_size, count):
            raise frames.bad_pack(8, frame_size, count)
    header = Header(kind, frame_size, value_size, blob_count, version, flags, count)
    rest = header.frame_size - header.head_size
    fits = rest >= header.blob_count * ALIGNMENT and kind == RECORD if header.blob_count else rest == 0
    if not fits or header.frame_size % ALIGNMENT or header.frame_size >> 63:
        raise frames.bad_frame_size(8, header.frame_size)
    return header


def is_foreign(data: bytes) -> bool:
    """Whether these bytes are no header at all, as opposed to a damaged or cut one."""
    if MAGIC.startswith(data[: len(MAGIC)]):
        return False
    return CRC.pack(crc32(MAGIC + data[len(MAGIC) : _FIELDS.size])) != data[_FIELDS.size : HEADER_SIZE]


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
        padding_at = crc_at + CRC.size
        ending_at = len(data) - header.ending_size
        self.value = self.data[HEADER_SIZE:table_at]
        self._value_crc = bytes(self.data[crc_at:padding_at])
        if CRC.pack(crc32(self.data[HEADER_SIZE:crc_at])) != self._value_crc:
            raise frames.bad_checksum(HEADER_SIZE, "the value")
        if any(self.data[padding_at:ending_at]):
            raise faults.bad_padding(padding_at)
        self.blobs: list[Blob] = []
        if not header.blob_count:  # `parse_header` has checked the size of such a frame
            self._check_closing(bytes(self.data[ending_at : -CRC.size]), self.data)
            return
        entries = list(_read_table(self.data[table_at:crc_at], table_at))
        expected, self.blobs = lay_out(header.kind, header.value_size, entries, header.version, header.flags)
        if expected.frame_size != header.frame_size:
            raise frames.bad_frame_size(8, header.frame_size)

    def check_tails(self, tails: Sequence[bytes]) -> None:
        """Check the closing checksum against the tails of all the blobs."""
        if tails:
            crcs = (tail[: blob.crcs_size] for blob, tail in zip(self.blobs, tails, strict=True))
            self._check_closing(b"".join(crcs), tails[-1])

    def _check_closing(self, later_fields: bytes, ending: Any) -> None:
        fields = bytes(self.data[_FIELDS.size : HEADER_SIZE]) + self._value_crc + later_fields
        if CRC.pack(crc32(fields)) != ending[-CRC.size :]:
            raise frames.bad_checksum(self.header.frame_size - CRC.size, "the frame")


def _read_table(table: memoryview, table_at: int) -> Iterator[BlobEntry]:
    for number, (codec, stored_size, raw_size) in enumerate(_BLOB_ENTRY.iter_unpack(table)):
        entry_at = table_at + number * _BLOB_ENTRY.size
        if codec not in (UNCOMPRESSED, ZSTD):
            raise faults.newer(entry_at, "codec", codec)
        if not (stored_size == raw_size if codec == UNCOMPRESSED else stored_size and raw_size):
            raise DecodeError(f"blob {number} cannot store {raw_size} bytes in {stored_size}", entry_at)
        yield codec, stored_size, raw_size
