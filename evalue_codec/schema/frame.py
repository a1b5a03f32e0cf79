"""A frame: one record or one index, with its blobs and checksums."""

import struct
import zlib
from typing import Any

from construct import Array, If, Struct, this

from .._format import faults, frames
from .._format.frames import ALIGNMENT, INDEX, MAGIC, RECORD, UNCOMPRESSED, VERSION, ZSTD
from .primitives import U8, U16, U32, U64, Checked, Construct, Number, Octets, Padding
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


def stored_size(blob: Any) -> int:
    return int(blob._.table[blob._index].stored_size)


def other_checksums(_: Any, frame: Any) -> bytes:
    crcs = [frame.header_crc, frame.value_crc, *(blob.blob_crc for blob in frame.blobs)]
    return struct.pack(f"<{len(crcs)}I", *crcs) + (U64.build(frame.offset) if frame.kind == INDEX else b"")


BlobEntry = Struct(
    "codec"
    / Checked(U8, lambda codec, _: codec in (UNCOMPRESSED, ZSTD), lambda at, n: faults.newer(at, "codec", n)),
    "stored_size" / U64,
    "raw_size" / U64,
)

Blob = Struct(
    "padding" / Padding(ALIGNMENT),
    "blob_data" / Octets(stored_size),
    "blob_crc" / Crc32("a blob", lambda _, blob: blob.blob_data),
)

Frame = Struct(
    "magic"
    / Checked(Octets(4), lambda magic, _: magic == MAGIC, lambda at, m: frames.bad_magic(at, bytes(m))),
    "version" / U8,
    "kind" / U8,
    "reserved" / U16,
    "frame_size" / U64,
    "value_size" / U64,
    "blob_count" / U32,
    "header_crc" / Crc32("the header", lambda so_far, _: so_far),
    Rule(this.version == VERSION, lambda this: frames.bad_version(4, this.version)),
    Rule(lambda this: this.kind in (RECORD, INDEX), lambda this: faults.newer(5, "frame kind", this.kind)),
    Rule(this.reserved == 0, lambda _: frames.bad_reserved(6)),
    "value" / Octets(this.value_size),
    "table" / Array(this.blob_count, BlobEntry),
    "value_crc" / Crc32("the value", lambda so_far, _: so_far[frames.HEADER_SIZE :]),
    "blobs" / Array(this.blob_count, Blob),
    "padding" / Padding(ALIGNMENT, leaving=lambda this: 12 if this.kind == INDEX else 4),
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
