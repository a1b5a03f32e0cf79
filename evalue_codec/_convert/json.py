"""JSON: one value."""

import base64
import itertools
import json
import math
import os
from collections.abc import Collection, Iterator
from typing import IO, Any

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._format.dtypes import FLOAT4_PAIR, Array
from .._format.limits import MAX_DECIMAL_BITS
from .._format.named import DICT, Named, is_map_key
from .._format.paths import format_path
from .._format.tags import is_int64
from .._lazy.chunks import chunks
from .._lazy.in_pieces import read_tensors
from .._lazy.references import TensorRef, spec_of
from .._paths.loaded import pairs_of
from .._paths.names import name_of
from .._paths.tensors import TIMES, element_dtype, is_tensor
from .._values.arrays import widened
from .._values.plain import is_plain_or_named
from .._values.tree import content, rebuild, sparse_fields, unnamed
from .options import ForeignOptions

_WORTH_STREAMING = 1 << 16
_MARK = os.urandom(16).hex()  # which is never written, so no value can hold it
_KEPT_TYPES = frozenset({str, bool, type(None), list, tuple})
_REWRITTEN_NAMES = TIMES | {DICT}
_NUMPY_VALUES = (np.ndarray, np.generic)
_USUAL_DTYPES = frozenset(map(np.dtype, "?bBhHiIlLqQefd"))


def read(file: IO[bytes], options: ForeignOptions) -> list[Any]:
    from .json_parsing import read_value  # here, since every command that prints JSON imports this module

    return [read_value(file, options)]


def write(value: Any, file: IO[bytes], indent: int | None = None) -> None:
    """Write a value as JSON. A large tensor that is still in its file is written a piece at a time."""
    if indent is None and is_plain_or_named(value):
        try:
            line = _as_line(value)
        except ValueError:  # a NaN or an infinity
            line = to_json(value)
        file.write(f"{_printable(line)}\n".encode())
        return
    tensors = []

    def marked(node: Any) -> Any:
        """Leave a mark in the place of a large tensor."""
        if not isinstance(node, TensorRef | Named):
            return node
        tensor = unnamed(node) if name_of(node) in TIMES else node
        if not isinstance(tensor, TensorRef):
            return node
        if tensor.nbytes < _WORTH_STREAMING or spec_of(tensor).code == FLOAT4_PAIR:
            return np.asarray(node) if tensor is node else node
        tensors.append(node)
        return _MARK

    texts = to_json(rebuild(marked, value, enters_flat=False), indent).split(f'"{_MARK}"')
    for text, tensor in itertools.zip_longest(texts, tensors):
        file.write(text.encode())
        if tensor is not None:
            file.writelines(part.encode() for part in _nested_text(tensor))
    file.write(b"\n")


def _nested_text(node: TensorRef | Named) -> Iterator[str]:
    tensor = unnamed(node)
    sizes = [math.prod(tensor.shape[axis:]) for axis in range(tensor.ndim)]
    done = 0
    yield "[" * tensor.ndim
    for chunk in chunks(tensor):
        for row in np.split(chunk, range(-done % sizes[-1] or sizes[-1], len(chunk), sizes[-1])):
            is_finite = row.dtype.kind != "c" and np.isfinite(row).all()
            done = done + len(row)
            if isinstance(node, Named):
                yield json.dumps(_times_as_text(row, node))[1:-1]
            else:
                yield (json.dumps(row.tolist()) if is_finite else to_json(row))[1:-1]
            ended = sum(done % size == 0 for size in sizes)
            yield "]" * ended + (", " + "[" * ended) * (done < sizes[0])


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON that is safe to print, for any decoded value."""
    encode = (
        _as_line
        if indent is None
        else json.JSONEncoder(ensure_ascii=False, allow_nan=False, indent=indent).encode
    )
    try:
        text = encode(rebuild(_jsonable, value, enters_flat=False))
    except ValueError:  # a list has a NaN, an infinity or a very long int
        text = encode(rebuild(_jsonable, value))
    return "\n".join(map(_printable, text.split("\n")))


def _as_line(value: Any) -> str:
    return "".join(_encode_plain(value, 0))


def _printable(text: str) -> str:
    """For a line of JSON, in which the encoder has escaped every control character of ASCII but one."""
    if (text.isascii() and "\x7f" not in text) or text.isprintable():
        return text
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


def _as_json(node: Any) -> Any:
    """Return what stands for a name, a tensor, bytes or a complex number. The encoder goes on with that."""
    if type(node) is Named:
        return _under_name(node) if node.name in _REWRITTEN_NAMES else content(node)
    if isinstance(node, _NUMPY_VALUES) and node.size:
        return (node if node.dtype in _USUAL_DTYPES else widened(np.asarray(node))).tolist()
    return _jsonable(node)


# What `JSONEncoder.encode` makes anew for each value, which takes as long as to encode a small record.
_encode_plain = json.encoder.c_make_encoder(  # type: ignore[attr-defined]
    markers=None,
    default=_as_json,
    encoder=json.encoder.encode_basestring,
    indent=None,
    key_separator=": ",
    item_separator=", ",
    sort_keys=False,
    skipkeys=False,
    allow_nan=False,
)


def _jsonable(value: Any) -> Any:
    """One node as JSON can hold it."""
    if type(value) in _KEPT_TYPES:
        return value
    match value:
        case float() if not math.isfinite(value):
            return json.dumps(float(value))
        case int() if value.bit_length() > MAX_DECIMAL_BITS:
            return hex(value)
        case np.ndarray() | np.generic():
            return _jsonable(widened(np.asarray(value)).tolist()) if value.size else []
        case dict():
            return _with_text_keys(value.items())
        case bytes():
            return base64.b64encode(value).decode()
        case complex():
            return [value.real, value.imag]
        case Named():
            return _jsonable(_under_name(value))
        case SparseTensor():
            return sparse_fields(value)
    return value


def _under_name(value: Named) -> Any:
    """Return what stands for a named value in JSON, which is mostly what is stored for it."""
    if value.name in TIMES and is_tensor(counts := unnamed(value)):
        return _times_as_text(np.asarray(counts), value)
    if (pairs := pairs_of(value)) is not None:
        return _with_text_keys(pairs)
    return content(value)


def _times_as_text(counts: Array, times: Named) -> Any:
    """Give dates in ISO 8601, and durations with their unit, as in "5 milliseconds"."""
    found = counts.astype(np.int64).view(element_dtype(times))
    return np.array(list(map(str, found.flat)), object).reshape(found.shape).tolist() if found.size else []


def _with_text_keys(pairs: Collection[tuple[Any, Any]]) -> dict[str, Any]:
    """Spell each key that is not text, with underscores added until it differs from all the others."""
    texts = {key for key, _ in pairs if isinstance(key, str)}
    result = {}
    for key, item in pairs:
        text = key if isinstance(key, str) else _key_text(key)
        while text is not key and (text in texts or text in result):
            text += "_"
        result[text] = item
    return result


def _key_text(key: Any) -> str:
    if is_int64(key):
        return str(key)
    if is_map_key(key):
        return format_path([key])[1:-1]
    key = read_tensors(key)
    return text if isinstance(text := _jsonable(key), str) else to_json(key)
