from typing import Any

from evalue_codec._format.engine import Decoding, Lower
from evalue_codec._format.tensor_bytes import StoredTensor

def encode_record(
    value: Any, lower: Lower, most_blob_bytes: int, /
) -> bytes | tuple[bytes, list[StoredTensor]]:
    """The whole frame; or, if that would be too large, the value's bytes and its large tensors."""

def decode_record(
    block: Any, at: int, decoding: Decoding, with_blobs: bool = True, /
) -> tuple[Any, int] | None:
    """The value and the size of the frame at `at`; None unless it is a whole, intact, plain record."""
