"""A frame's constants, and the wording of its faults, shared by the frame schema and the run-time reader."""

from typing import Any

from .._helpers.spelling import limit
from .errors import ChecksumError, DecodeError, LimitError, UnsupportedError
from .limits import Limits

MAGIC = b"\x89EVF"
VERSION = 2

# The kinds of frames
RECORD = 0
INDEX = 1
METADATA = 2
PACK = 3
FIRST_SKIPPABLE = 128  # a reader passes over this kind and the higher ones

# A header's flags
COMPRESSED_VALUE = 0x0001
MUST_UNDERSTAND = 0x00FF  # a reader may ignore the others

# The codecs of blobs
UNCOMPRESSED = 0
ZSTD = 1

ALIGNMENT = 64
HEADER_SIZE = 32
CHECKED_PIECE = 64 << 10  # the stored bytes of a blob that one CRC covers
ZSTD_PIECE = 1 << 20  # the raw bytes of a blob that are compressed together

# The bounds of a pack
MAX_PACK_RECORDS = 4096
MAX_PACK_FRAME = 256 << 10
MAX_PACK_BYTES = 1 << 20  # of its content, and also of its values together
MAX_PACKED_VALUE = 32 << 10  # which binds only this project's writer

ENVELOPE = "ev.shared"
WORTH_SHARING = 64 << 10  # bytes of blobs, in a message
WORTH_TWO_CORES = 4 << 20
MAX_POOL_BYTES = 1 << 30  # of all of a sender's segments, and so of any one that a receiver maps

SMALL_FRAME = 256 << 10
"""Up to this size, copying costs less than Python's calls, so a frame is built and read in one piece."""


def is_known_kind(version: int, kind: int) -> bool:
    return kind in (RECORD, INDEX) or (version > 1 and (kind in (METADATA, PACK) or kind >= FIRST_SKIPPABLE))


def unknown_flags(kind: int, flags: int) -> int:
    """The flags that a reader must understand, and that this one does not."""
    known = COMPRESSED_VALUE if kind == RECORD else 0
    return flags & MUST_UNDERSTAND & ~known if kind < FIRST_SKIPPABLE else 0


def is_within_pack_bounds(size: Any, count: Any) -> Any:
    """Say whether a pack may have this size and count. Both may be arrays."""
    return (size >= ALIGNMENT) & (size <= MAX_PACK_FRAME) & (count >= 1) & (count <= MAX_PACK_RECORDS)


def count_of_pieces(size: int, piece_size: int) -> int:
    """Even no bytes at all are one piece."""
    return -(-size // piece_size) or 1


def bad_magic(offset: int, start: bytes) -> DecodeError:
    return DecodeError(f"no frame starts here: expected {MAGIC.hex(' ')}, found {start[:4].hex(' ')}", offset)


def not_ev_file(start: bytes) -> DecodeError:
    """Make the error for a file that starts without the magic. It names the format, if that is known."""
    from .._file_formats import by_magic

    format = by_magic(start)
    known = format and format.description
    if known is None and start[0] < 16:
        known = "a bare value, which is read with loads"
    return DecodeError(f"not a .ev file: it looks like {known}" if known else "not a .ev file", 0)


def bad_checksum(offset: int, part: str) -> DecodeError:
    return ChecksumError(f"the checksum of {part} does not match", offset)


def bad_version(offset: int, version: int) -> DecodeError:
    if version == 0:
        return DecodeError("format version 0 does not exist", offset)
    text = f"written by a newer version: format {version}, and this reads up to {VERSION}"
    return UnsupportedError(text, offset)


def bad_reserved(offset: int) -> DecodeError:
    return DecodeError("the reserved bytes are not zero", offset)


def bad_flags(offset: int, flags: int) -> DecodeError:
    return UnsupportedError(f"unknown frame flags 0x{flags:04x}: written by a newer version", offset)


def bad_frame_size(offset: int, size: int) -> DecodeError:
    return DecodeError(f"the frame's size, {size}, does not fit its contents", offset)


def bad_pack(offset: int, size: int, count: int) -> DecodeError:
    bounds = f"from 1 to {MAX_PACK_RECORDS} records in at most {MAX_PACK_FRAME} bytes"
    return DecodeError(f"a pack claims {count} records in {size} bytes, and may have {bounds}", offset)


def too_large(offset: int, who_claims: str, size: int, limits: Limits) -> LimitError:
    return LimitError(
        f"{who_claims} {size} bytes; {limit('max_record_bytes')} is {limits.max_record_bytes}", offset
    )
