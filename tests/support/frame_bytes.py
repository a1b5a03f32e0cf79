"""Frames built by the schema, with right checksums around any contents."""

import zlib

from evalue_codec._format.frames import INDEX, MAGIC, METADATA, PACK, RECORD, VERSION
from evalue_codec.schema.frame import Frame


def build_frame(value, blobs=(), table=None, **overrides):
    table = [(0, len(blob), len(blob)) for blob in blobs] if table is None else table
    fields = {
        "magic": MAGIC,
        "version": VERSION,
        "kind": RECORD,
        "frame_flags": 0,
        "frame_size": 0,
        "binding": 0,
        "offset": None,
        "value_size": len(value),
        "record_count": 1,
        "blob_count": len(blobs),
        "value": value,
        "table": [dict(zip(("codec", "stored_size", "raw_size"), entry, strict=True)) for entry in table],
        "blobs": [{"pieces": None, "blob_data": blob} for blob in blobs],
    }
    fields["frame_size"] = len(Frame.build(fields | overrides))
    return Frame.build(fields | overrides)


def binding_of(frames):
    return zlib.crc32(b"".join(frame[-4:] for frame in frames))


def build_index(entries, offset, frames=(), **overrides):
    value = bytes([8, len(entries), 4]) + b"".join(one.to_bytes(8, "little", signed=True) for one in entries)
    return build_frame(value, kind=INDEX, offset=offset, binding=binding_of(frames), **overrides)


def entry_of(frame):
    if frame[5] == PACK:
        return len(frame) + 3 + (int.from_bytes(frame[24:28], "little") << 32)
    return len(frame) + {RECORD: 0, METADATA: 1}.get(frame[5], 2)


def finished(*frames, **overrides):
    entries = list(map(entry_of, frames))
    return b"".join(frames) + build_index(entries, sum(map(len, frames)), frames, **overrides)
