"""Frames built by the schema, with right checksums around any contents."""

from evalue_codec._format.frames import INDEX, MAGIC, RECORD
from evalue_codec.schema.frame import Frame


def build_frame(value, blobs=(), table=None, **overrides):
    table = [(0, len(blob), len(blob)) for blob in blobs] if table is None else table
    fields = {
        "magic": MAGIC,
        "version": 1,
        "kind": RECORD,
        "reserved": 0,
        "frame_size": 0,
        "offset": None,
        "value_size": len(value),
        "blob_count": len(blobs),
        "value": value,
        "table": [dict(zip(("codec", "stored_size", "raw_size"), entry, strict=True)) for entry in table],
        "blobs": [{"blob_data": blob} for blob in blobs],
    }
    fields["frame_size"] = len(Frame.build(fields | overrides))
    return Frame.build(fields | overrides)


def build_index(sizes, offset):
    value = bytes([8, len(sizes), 4]) + b"".join(size.to_bytes(8, "little", signed=True) for size in sizes)
    return build_frame(value, kind=INDEX, offset=offset)


def finished(*frames):
    return b"".join(frames) + build_index([len(frame) for frame in frames], sum(map(len, frames)))
