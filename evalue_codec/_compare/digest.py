"""Hashes values in stored form. spec/digest.md defines what is hashed."""

import hashlib
import struct
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._codec.names import lower_int
from .._engine import hashed_bytes, quick_digest
from .._format import named
from .._format.dtypes import DTYPES
from .._format.named import Named
from .._format.tags import Tag, is_int64
from .._lazy.in_pieces import c_order_pieces, dense_spec
from .._values.tree import as_stored

Add = Callable[[Any], None]
"""Takes the next bytes of what is being hashed."""

_COUNTED = struct.Struct("<BQ")  # a tag, and a count
_RECORDS = b"\xff"


def digest_of_loaded(value: object) -> bytes:
    """Compute the digest of a value as a plain decoder gives it."""
    return quick_digest(value) or _digest_in_turn(value)


def _digest_in_turn(*values: object) -> bytes:
    """Hash the bytes of some values, one after another."""
    hasher = hashlib.sha256()
    for value in values:
        _add(value, hasher.update)
    return hasher.digest()


def digest_of_records(digests: Iterable[bytes]) -> bytes:
    """Compute a file's digest from those of its records. With just one record, it is that record's."""
    hasher = hashlib.sha256(_RECORDS)
    count = 0
    last = b""
    for last in digests:
        hasher.update(last)
        count += 1
    return last if count == 1 else hasher.digest()


def is_state_dict(name: str, value: object) -> bool:
    """Whether a name only adds the versions of torch's modules to a dict. They are no part of its content."""
    return name == named.STATE_DICT and named.content_and_attributes(name, value)[1].keys() == {"metadata"}


def _add(value: Any, add: Add) -> None:
    """Give `add` the bytes that are hashed for a value. The core finds them for the parts that it knows."""
    kind = type(value)
    if data := hashed_bytes(value):
        add(data)
    elif kind is str:
        _add_bytes(Tag.STRING, value.encode(), add)
    elif kind is int and is_int64(value):
        add(struct.pack("<Bq", Tag.INT, value))
    elif kind is int:
        _add_named(named.BIGINT, lower_int(value).payload[1], add)
    elif kind is float:
        add(struct.pack("<Bd", Tag.DOUBLE, value))
    elif kind is bool or value is None:
        add(bytes([Tag.NONE] if value is None else [Tag.BOOL, value]))
    elif kind is bytes:
        _add_bytes(Tag.BYTES, value, add)
    elif kind is dict:
        _add_unordered(Tag.DICT_STRING_KEY, value.items(), add)
    elif kind in (list, tuple):
        add(_COUNTED.pack(Tag.LIST if kind is list else Tag.TUPLE, len(value)))
        for item in value:
            _add(item, add)
    elif isinstance(value, np.generic):
        _add_named(named.SCALAR, np.asarray(value), add)
    elif isinstance(stored := as_stored(value), Named):
        _add_named(stored.name, stored.value, add)
    else:
        _add_tensor(value, add)


def _add_bytes(tag: Tag, data: bytes, add: Add) -> None:
    add(_COUNTED.pack(tag, len(data)))
    add(data)


def _add_unordered(tag: Tag, entries: Iterable[tuple[Any, ...]], add: Add) -> None:
    digests = sorted(_digest_in_turn(*entry) for entry in entries)
    add(_COUNTED.pack(tag, len(digests)) + b"".join(digests))


def _add_named(name: str, value: Any, add: Add) -> None:
    if is_state_dict(name, value):
        _add(value[0], add)
        return
    if name == named.DICT:
        _add_unordered(Tag.DICT_STRING_KEY, value, add)
        return
    _add_bytes(Tag.NAMED, name.encode(), add)
    if name in (named.SET, named.FROZENSET):
        _add_unordered(Tag.LIST, zip(value), add)
    else:
        _add(value, add)


def _add_tensor(tensor: Any, add: Add) -> None:
    code, shape, _ = dense_spec(tensor)
    add(struct.pack(f"<BBQ{len(shape)}Q", Tag.TENSOR, code, len(shape), *shape))
    for piece in c_order_pieces(tensor):
        add(piece != 0 if DTYPES[code].name == "bool" else piece)
