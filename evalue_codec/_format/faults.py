"""The wording of each fault in a value, shared by both engines."""

from typing import NoReturn

from .._helpers.spelling import limit
from .errors import DecodeError, EncodeError, LimitError, TruncatedError, UnsupportedError
from .layout import BlobSpec
from .limits import MAX_DEPTH, MAX_RANK
from .paths import format_path

FRAME_START = 0x89


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def truncated(offset: int, what: str, needed: int, remaining: int) -> DecodeError:
    return TruncatedError(f"{what} needs {plural(needed, 'byte')}, {remaining} remain", offset)


def trailing_bytes(offset: int, count: int) -> DecodeError:
    return DecodeError(f"{plural(count, 'byte')} left over after the value", offset)


def newer(offset: int, what: str, code: int) -> DecodeError:
    return UnsupportedError(f"unknown {what} {code}: written by a newer version, or damaged", offset)


def unknown_tag(offset: int, tag: int) -> DecodeError:
    if tag != FRAME_START:
        return newer(offset, "tag", tag)
    return DecodeError("0x89 starts a .ev file, not a bare value; read files with load or Reader", offset)


def bad_uvar(offset: int, what: str) -> DecodeError:
    return DecodeError(f"{what} is not a number below 2^63 in its shortest form", offset)


def bad_text(offset: int) -> DecodeError:
    return DecodeError("text is not valid UTF-8", offset)


def bad_bool(offset: int, byte: int) -> DecodeError:
    return DecodeError(f"a bool must be 0 or 1, not {byte}", offset)


def bad_padding(offset: int) -> DecodeError:
    return DecodeError("padding is not zero", offset)


def bad_int_list_dtype(offset: int, code: int) -> DecodeError:
    return DecodeError(f"an IntList cannot have dtype code {code}", offset)


def bad_flags(offset: int, flags: int) -> DecodeError:
    return UnsupportedError(
        f"unknown tensor flags 0x{flags:02x}: written by a newer version, or damaged", offset
    )


def bad_rank(offset: int, rank: int) -> DecodeError:
    return DecodeError(f"rank {rank} is more than {MAX_RANK}", offset)


def bad_shape(offset: int) -> DecodeError:
    return DecodeError("the dims describe 2^63 bytes or more", offset)


def bad_order(offset: int) -> DecodeError:
    return DecodeError("the dim order is not a permutation of the axes", offset)


def blob_outside_frame(offset: int) -> DecodeError:
    return DecodeError("a tensor refers to a blob, which a bare value cannot have", offset)


def no_blobs(number: int, *reference: object) -> NoReturn:
    """Refuse a reference to a blob. It is also an engine's `get_blob` hook, for a frame that has none."""
    raise DecodeError(f"the frame has no blob {number}")


def early_blob(number: int, expected: int) -> DecodeError:
    return DecodeError(f"blob {number} is used before blob {expected}")


def blob_references_differ(number: int) -> DecodeError:
    return DecodeError(f"references to blob {number} differ in dtype, dims or order")


def bytes_blob_shared(number: int) -> DecodeError:
    return DecodeError(f"blob {number} holds Bytes, and is used twice")


def bad_blob_size(number: int, spec: BlobSpec, size: int) -> DecodeError:
    return DecodeError(f"{spec} has {spec.nbytes} bytes, and blob {number} has {size}")


def unused_blob(offset: int, number: int) -> DecodeError:
    return DecodeError(f"nothing uses blob {number}", offset)


def repeated_key(offset: int | None, key: object) -> DecodeError:
    return DecodeError(f"key {format_path([key])[:80]} is repeated", offset)


def too_deep(offset: int, max_depth: int) -> DecodeError:
    return LimitError(f"containers are nested more than {max_depth} deep", offset)


def too_many_keys(offset: int | None, count: int, max_keys: int) -> DecodeError:
    return LimitError(f"a dict has {count} keys that are not text; {limit('max_keys')} is {max_keys}", offset)


def too_deep_to_encode() -> EncodeError:
    return EncodeError(f"containers are nested more than {MAX_DEPTH} deep, or the value contains itself")


def surrogate() -> EncodeError:
    return EncodeError("cannot encode text with a lone surrogate; store it as bytes")


def changed_while_encoding() -> EncodeError:
    return EncodeError("a tensor was resized, or its memory freed, before it could be written")
