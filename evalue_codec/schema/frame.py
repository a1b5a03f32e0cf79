"""A frame: a record, a pack, an index or metadata, with its blobs and checksums."""

import struct
import zlib
from typing import Any

from construct import Array, Computed, If, IfThenElse, Struct, Switch, this

from .._format import faults, frames
from .._format.errors import DecodeError
from .._format.frames import (
    ALIGNMENT,
    CHECKED_PIECE,
    COMPRESSED_VALUE,
    FIRST_SKIPPABLE,
    INDEX,
    MAGIC,
    MAX_PACK_FRAME,
    MAX_PACK_RECORDS,
    PACK,
    RECORD,
    UNCOMPRESSED,
    VERSION,
    ZSTD,
    ZSTD_PIECE,
    count_of_pieces,
)
from .primitives import U8, U16, U32, U64, Checked, Construct, Field, Number, Octets, Padding
from .streams import Cursor


class Crc32(Number):
    """The CRC-32 of `covered(the bytes so far, context)`. Computed when building."""

    def __init__(self, part: str, covered: Any) -> None:
        super().__init__("<I")
        self.part = part
        self.covered = covered
        self.flagbuildnone = True

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        start = stream.at
        stored = super()._parse(stream, context, path)
        if stored != stream.crc32(self.covered(stream.data[:start], context)):
            raise frames.bad_checksum(start, self.part)
        return stored

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        crc = zlib.crc32(self.covered(stream.getvalue(), context))
        return super()._build(crc, stream, context, path)


class Rule(Construct):
    """Takes no bytes. When parsing, `test(context)` must hold, or else `fault(context)` is raised."""

    def __init__(self, test: Any, fault: Any) -> None:
        super().__init__()
        self.test = test
        self.fault = fault
        self.flagbuildnone = True

    def _parse(self, stream: Any, context: Any, path: str) -> None:
        if not self.test(context):
            raise self.fault(context)

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        return None


class BlobCrcs(Field):
    """A CRC-32 for each piece of the stored bytes that precede it. Computed when building."""

    def __init__(self) -> None:
        super().__init__()
        self.flagbuildnone = True

    def read(self, cursor: Any, context: Any, label: str) -> bytes:
        size = entry_of(context).stored_size
        return bytes(cursor.take(4 * count_of_pieces(size, self._piece_size(size, context)), label))

    def _parse(self, stream: Any, context: Any, path: str) -> Any:
        start = stream.at
        crcs = super()._parse(stream, context, path)
        if crcs != self._of(
            stream.data[start - entry_of(context).stored_size : start], context, stream.crc32
        ):
            raise frames.bad_checksum(start, "a blob")
        return crcs

    def _build(self, obj: Any, stream: Any, context: Any, path: str) -> Any:
        crcs = self._of(context.blob_data, context, zlib.crc32)
        stream.write(crcs)
        return crcs

    def _of(self, stored: Any, blob: Any, crc32: Any) -> bytes:
        size = self._piece_size(len(stored), blob)
        starts = range(0, len(stored) or 1, size)
        return b"".join(U32.build(crc32(stored[at : at + size])) for at in starts)

    def _piece_size(self, stored_size: int, blob: Any) -> int:
        """In version 1, all of a blob is one piece."""
        return CHECKED_PIECE if blob._.version > 1 else stored_size or 1


def entry_of(blob: Any) -> Any:
    """The blob's own `_index` would be that of its last piece."""
    frame = blob._
    return frame.table[frame._index]


def zstd_pieces(blob: Any) -> int:
    """The entries of a piece table. One that is being built is a part of the blob's data."""
    entry = entry_of(blob)
    has_table = blob._parsing and blob._.version > 1 and entry.codec == ZSTD
    count = count_of_pieces(entry.raw_size, ZSTD_PIECE)
    return count if has_table and count * PIECE_ENTRY_SIZE <= entry.stored_size else 0


def data_size(blob: Any) -> int:
    return int(entry_of(blob).stored_size - PIECE_ENTRY_SIZE * zstd_pieces(blob))


def contents_label(frame: Any) -> str:
    """Name what stands in the place of the value. `pack.py` has the grammar of a pack's content."""
    if frame.kind >= FIRST_SKIPPABLE:
        return "skipped"
    if frame.kind == PACK:
        return "compressed_content"
    return "compressed_value" if frame.frame_flags & COMPRESSED_VALUE else "value"


def has_binding(frame: Any) -> bool:
    return bool(frame.kind == INDEX and frame.version > 1)


def ending_size(frame: Any) -> int:
    return 4 * has_binding(frame) + 8 * int(frame.kind == INDEX) + 4


def other_checksums(so_far: Any, frame: Any) -> bytes:
    index_fields = bytes(so_far[len(so_far) - (ending_size(frame) - 4) :])
    blob_crcs = b"".join(blob.blob_crcs for blob in frame.blobs)
    return struct.pack("<2I", frame.header_crc, frame.value_crc) + blob_crcs + index_fields


BlobEntry = Struct(
    "codec"
    / Checked(U8, lambda codec, _: codec in (UNCOMPRESSED, ZSTD), lambda at, n: faults.newer(at, "codec", n)),
    "stored_size" / U64,
    "raw_size" / U64,
)

PIECE_ENTRY_SIZE = 5
PieceEntry = Struct("piece_size" / U32, "planes" / U8)

Blob = Struct(
    "padding" / Padding(ALIGNMENT),
    "pieces" / If(zstd_pieces, Array(zstd_pieces, PieceEntry)),
    "blob_data" / Octets(data_size),
    "blob_crcs" / BlobCrcs(),
)

Contents = Switch(
    contents_label,
    {
        label: label / Octets(this.value_size)
        for label in ("value", "compressed_value", "compressed_content", "skipped")
    },
)

Frame = Struct(
    "magic"
    / Checked(Octets(4), lambda magic, _: magic == MAGIC, lambda at, m: frames.bad_magic(at, bytes(m))),
    "version" / U8,
    "kind" / U8,
    "frame_flags" / U16,
    "frame_size" / U64,
    "value_size" / U64,
    "record_count" / If(this.kind == PACK, U32),
    "blob_count" / IfThenElse(this.kind == PACK, Computed(0), U32),
    "header_crc" / Crc32("the header", lambda so_far, _: so_far),
    Rule(lambda this: 1 <= this.version <= VERSION, lambda this: frames.bad_version(4, this.version)),
    Rule(
        lambda this: frames.is_known_kind(this.version, this.kind),
        lambda this: faults.newer(5, "frame kind", this.kind),
    ),
    Rule(lambda this: this.version > 1 or not this.frame_flags, lambda _: frames.bad_reserved(6)),
    Rule(
        lambda this: not frames.unknown_flags(this.kind, this.frame_flags),
        lambda this: frames.bad_flags(6, frames.unknown_flags(this.kind, this.frame_flags)),
    ),
    Rule(
        lambda this: this.kind == RECORD or not this.blob_count,
        lambda this: frames.bad_frame_size(8, this.frame_size),
    ),
    Rule(
        lambda this: this.kind != PACK or 1 <= this.record_count <= MAX_PACK_RECORDS,
        lambda this: DecodeError(f"a pack cannot have {this.record_count} records", 24),
    ),
    Rule(
        lambda this: this.kind != PACK or this.frame_size <= MAX_PACK_FRAME,
        lambda this: frames.bad_frame_size(8, this.frame_size),
    ),
    "value" / Contents,
    "table" / Array(this.blob_count, BlobEntry),
    "value_crc" / Crc32("the value", lambda so_far, _: so_far[frames.HEADER_SIZE :]),
    "blobs" / Array(this.blob_count, Blob),
    "padding" / Padding(ALIGNMENT, leaving=ending_size),
    "binding" / If(has_binding, U32),
    "offset" / If(this.kind == INDEX, U64),
    "closing_crc" / Crc32("the frame", other_checksums),
    Rule(
        lambda this: this._io.tell() == this.frame_size,
        lambda this: frames.bad_frame_size(8, this.frame_size),
    ),
)


def parse_frame(data: Any) -> Any:
    """The fields of the frame at the start of `data`."""
    cursor: Any = Cursor(data)
    return Frame.parse_stream(cursor)
