"""Metadata in formats that hold only text for each key.

Any other value is shown as JSON, for other programs. It is also kept exactly, under a key of ours, which
counts only while what is shown stays as it was.
"""

import base64
import json
from collections.abc import Mapping
from typing import Any

from .._codec.registry import NO_NAMES
from .._format.errors import UserError
from .._frames.codec import dumps, loads
from .faults import give_lossy
from .options import ForeignOptions

EXACT = "ev.values"


class WithMetadata(list[Any]):
    """The records of a file that has a place for metadata."""

    metadata: dict[str, Any]


def as_texts(metadata: Mapping[str, Any]) -> dict[str, str]:
    texts = {key: value if type(value) is str else _shown(value) for key, value in metadata.items()}
    exact = {
        key: (texts[key], value) for key, value in metadata.items() if type(value) is not str or key == EXACT
    }
    return texts | {EXACT: base64.b64encode(dumps(exact)).decode()} if exact else texts


def from_texts(texts: Mapping[str, Any], options: ForeignOptions) -> dict[str, Any]:
    metadata = dict(texts)
    if EXACT in metadata:
        stored = base64.b64decode(metadata.pop(EXACT), validate=True)
        for key, (shown, value) in loads(stored, limits=options.limits, registry=NO_NAMES).items():
            if key == EXACT or metadata.get(key) == shown:
                metadata[key] = value
    return metadata


def from_arrow(pairs: Mapping[bytes, bytes] | None, options: ForeignOptions) -> dict[str, Any]:
    """Arrow's keys and values are bytes. A value that is no text stays so."""
    texts = {}
    for key, value in (pairs or {}).items():
        name = _text_or_bytes(key)
        if isinstance(name, bytes) and not options.lossy:
            raise UserError(f"the metadata's key {name[:60]!r} is not UTF-8; {give_lossy()} to leave it out")
        if isinstance(name, str):
            texts[name] = _text_or_bytes(value)
    return from_texts(texts, options)


def for_arrow(metadata: Mapping[str, Any]) -> dict[str, str | bytes]:
    """Bytes that are no text come back as they are, so they need no other form."""
    binary = {
        key: value
        for key, value in metadata.items()
        if type(value) is bytes and _text_or_bytes(value) is value and key != EXACT
    }
    return {**as_texts({key: value for key, value in metadata.items() if key not in binary}), **binary}


def _text_or_bytes(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def _shown(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False)
    except (TypeError, ValueError):
        return f"(see {EXACT})"
