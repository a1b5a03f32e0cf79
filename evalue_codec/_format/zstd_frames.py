"""A zstd frame that states the size of its content: a compressed value, or one piece of a blob."""

import functools
import threading
from typing import Any

from .._helpers.extras import require
from . import frames
from .errors import DecodeError, LimitError
from .limits import MAX_EXPANSION, Limits

MAX_WINDOW = 128 << 20
_ANY_VALUE = 16 << 20  # a value of up to this size may shrink by any factor
_MAGIC = b"\x28\xb5\x2f\xfd"
_EMPTY_BLOCK = bytes(3)  # the header of a raw block that has no bytes and is not the last
_contexts = threading.local()


@functools.cache
def library() -> Any:
    return require("zstandard", "compressed data")


def may_expand(stored_size: int, raw_size: int) -> bool:
    """Whether the format lets a value shrink so far. Its objects take many times the memory of its bytes."""
    return raw_size <= max(_ANY_VALUE, MAX_EXPANSION * stored_size)


def padded_to_fit(stored: bytes, raw_size: int) -> bytes:
    """Add empty blocks to a value's zstd frame if it is too small for `may_expand`."""
    if may_expand(len(stored), raw_size):
        return stored
    missing = -(-raw_size // MAX_EXPANSION) - len(stored)
    blocks_at = library().frame_header_size(stored)
    return stored[:blocks_at] + _EMPTY_BLOCK * -(-missing // len(_EMPTY_BLOCK)) + stored[blocks_at:]


def expanded_value(stored: Any, limits: Limits) -> bytes:
    """The bytes of a compressed value. An error's offset counts from the start of its frame."""
    at = frames.HEADER_SIZE
    size = content_size(stored, at)
    if not may_expand(len(stored), size):
        raise DecodeError(f"a compressed value of {len(stored)} bytes cannot hold {size}", at)
    if size > limits.max_record_bytes:
        raise frames.too_large(at, "a compressed value claims", size, limits)
    return expanded(stored, at)


def expanded_pack(stored: Any) -> bytes:
    """Return the content of a pack. An error's offset counts from the start of its frame."""
    at = frames.HEADER_SIZE
    if (size := content_size(stored, at)) > frames.MAX_PACK_BYTES:
        raise DecodeError(f"its content claims {size} bytes, and may have {frames.MAX_PACK_BYTES}", at)
    return expanded(stored, at)


def content_size(stored: Any, offset: int) -> int:
    """What a frame says that it holds."""
    zstandard = library()
    if stored[: len(_MAGIC)] != _MAGIC:
        raise not_zstd("it is not an ordinary frame", offset)
    try:
        header = zstandard.get_frame_parameters(stored)
    except zstandard.ZstdError as error:
        raise not_zstd(error, offset) from None
    if header.dict_id or header.window_size > MAX_WINDOW:
        raise not_zstd("it needs a dictionary, or a window of more than 128 MiB", offset)
    if header.content_size in (0, zstandard.CONTENTSIZE_UNKNOWN):
        raise not_zstd("it is empty, or does not state its size", offset)
    return int(header.content_size)


def expanded(stored: Any, offset: int) -> bytes:
    """The content of exactly one frame, whose `content_size` the caller has accepted."""
    zstandard = library()
    if not hasattr(_contexts, "one"):
        _contexts.one = zstandard.ZstdDecompressor()
    try:
        content: bytes = _contexts.one.decompress(stored, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise not_zstd(error, offset) from None
    except MemoryError as error:
        raise LimitError("no memory for what the compressed data claims", offset) from error
    return content


def not_zstd(cause: object, offset: int) -> DecodeError:
    return DecodeError(f"the data is not valid zstd: {cause}", offset)
