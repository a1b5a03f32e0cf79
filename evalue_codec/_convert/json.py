"""JSON: one value."""

import base64
import collections
import json
import math
from typing import IO, Any

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._format.named import Named
from .._format.paths import format_path, quoted
from .._values.arrays import widened
from .._values.tree import rebuild, sparse_fields, unnamed
from . import ReadOptions

_LONGEST_DECIMAL = 14_000  # bits; just within the 4,300 digits that Python converts


def read(file: IO[bytes], options: ReadOptions) -> list[Any]:
    return [parse(file.read())]


def write(records: list[Any], file: IO[bytes]) -> None:
    for record in records:
        file.write(to_json(record).encode() + b"\n")


def parse(text: str | bytes) -> Any:
    return json.loads(text, object_pairs_hook=_without_repeats, parse_float=_in_range)


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON that is safe to print, for any decoded value."""
    text = json.dumps(rebuild(_jsonable, value), ensure_ascii=False, allow_nan=False, indent=indent)
    if text.replace("\n", "").isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\n" else json.dumps(char)[1:-1] for char in text)


def _jsonable(value: Any) -> Any:
    """One node as JSON can hold it."""
    match value:
        case float() if not math.isfinite(value):
            return json.dumps(float(value))
        case int() if value.bit_length() > _LONGEST_DECIMAL:
            return hex(value)
        case np.ndarray() | np.generic():
            return _jsonable(widened(np.asarray(value)).tolist()) if value.size else []
        case dict():
            return _with_text_keys(value)
        case bytes():
            return base64.b64encode(value).decode()
        case complex():
            return [value.real, value.imag]
        case Named():
            return _jsonable(unnamed(value))
        case SparseTensor():
            return sparse_fields(value)
    return value


def _with_text_keys(entries: dict[Any, Any]) -> dict[str, Any]:
    result = {}
    for key, item in entries.items():
        text = key if isinstance(key, str) else format_path([key])[1:-1]
        while text is not key and (text in entries or text in result):
            text += "_"
        result[text] = item
    return result


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        repeated = collections.Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {quoted(repeated)} is repeated, so a value would be lost")
    return entries


def _in_range(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"{text[:40]} is too large for a float")
    return number
