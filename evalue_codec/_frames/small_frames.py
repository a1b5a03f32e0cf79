"""The engine's ways to encode and decode a record: whole if its frame is small, or else split."""

from .._engine import Backlog, Listed, Run, decode_head, decode_record, encode, encode_for_pack, encode_record
from .._format.engine import Encode, Lower, Split, encode_split

__all__ = [
    "Backlog",
    "Listed",
    "Run",
    "Split",
    "decode_head",
    "decode_record",
    "encode_for_pack",
    "encode_record",
    "split",
]


def split(value: object, lower: Lower, encode: Encode = encode) -> Split:
    """Encode a value, and leave its large tensors out as blobs."""
    return encode_split(encode, value, lower)
