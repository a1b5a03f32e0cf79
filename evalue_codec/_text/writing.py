"""From values to the text form. A change to one item changes one line."""

import collections
import functools
import io
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._format.dtypes import DTYPES
from .._format.engine import BLOB_THRESHOLD
from .._format.limits import MAX_DECIMAL_BITS
from .._format.named import Named
from .._lazy.in_pieces import c_order_pieces, dense_spec
from .._paths.tensors import is_tensor
from .._values.tree import as_stored, rebuild, sparse_fields
from .numbers import FLOAT64, is_pair, words_of
from .parsing import BARE_NAME, VERSION
from .quoting import quote, quoted_pieces
from .tensors import ABRIDGED

Abridge = Callable[[Any], Mapping[str, Any] | None]
"""Gives the facts that are to stand for a large tensor or large bytes, or None for a small one."""

HEADER = f"evt {VERSION}\n".encode()

_INDENT = "  "
_IN_A_LINE = 8  # numbers
_LONGEST_INLINE = 60  # characters, of a list that has text
_BYTES_AT_A_TIME = 128 << 10
_NUMBERS = (type(None), bool, int, float)
_NUMBER_TYPES = frozenset(_NUMBERS)
_INLINE_TYPES = _NUMBER_TYPES | {str}


def write_record(value: Any, file: IO[bytes], abridge: Abridge | None = None) -> None:
    file.write(b"\n")
    _Writer(file, value, abridge).value(value, "")
    file.write(b"\n")


def as_text(value: Any) -> str:
    """One value, with no header."""
    file = io.BytesIO()
    write_record(value, file)
    return file.getvalue().decode().strip()


def write_metadata(entries: Mapping[str, Any], file: IO[bytes], abridge: Abridge | None = None) -> None:
    if entries:
        file.write(b"\nmetadata ")
        _Writer(file, entries, abridge).value(dict(entries), "")
        file.write(b"\n")


class _Writer:
    """Writes one record. Each method starts in the middle of a line, and ends in the middle of one."""

    def __init__(self, file: IO[bytes], record: Any, abridge: Abridge | None) -> None:
        self._file = file
        self._abridge = abridge or (lambda large: None)
        self._record = record
        self._labels: dict[int, int] = {}

    @functools.cached_property
    def _tied(self) -> set[int]:
        return _tied_in(self._record)

    def value(self, value: Any, indent: str) -> None:
        value = as_stored(value)
        if isinstance(value, _NUMBERS) and not isinstance(value, np.generic):
            self._write(_word(value))
        elif isinstance(value, bytes) and (facts := self._abridge(value)):
            self._write("bytes ")
            self._facts(facts, indent)
        elif isinstance(value, str | bytes):
            self._pieces(value, indent)
        elif isinstance(value, dict):
            self._dict(value, indent)
        elif isinstance(value, list | tuple):
            self._list(value, indent)
        elif isinstance(value, Named):
            self._write(f"@{value.name if BARE_NAME.fullmatch(value.name) else quote(value.name)} ")
            self.value(value.value, indent)
        elif isinstance(value, np.generic):
            self._scalar(np.asarray(value))
        else:
            self._tensor(value, indent)

    def _write(self, text: str) -> None:
        self._file.write(text.encode())

    def _pieces(self, value: str | bytes, indent: str) -> None:
        for number, piece in enumerate(quoted_pieces(value)):
            self._write(f" +\n{indent}{_INDENT}{piece}" if number else piece)

    def _dict(self, entries: dict[Any, Any], indent: str) -> None:
        inner = indent + _INDENT
        self._write("{")
        for key, item in entries.items():
            self._item(f"\n{inner}{_inline(key)}: ", item, inner)
        self._write(f"\n{indent}}}" if entries else "}")

    def _list(self, items: list[Any] | tuple[Any, ...], indent: str) -> None:
        if _fits_a_line(items):
            self._write(_inline(items))
            return
        inner = indent + _INDENT
        self._write("[" if isinstance(items, list) else "(")
        if _NUMBER_TYPES.issuperset(map(type, items)):
            self._long_row(map(_word, items), len(items), (), inner)
        else:
            for item in items:
                self._item(f"\n{inner}", item, inner)
        self._write(f"\n{indent}" + ("]" if isinstance(items, list) else ")"))

    def _item(self, start: str, item: Any, indent: str) -> None:
        """Write an item of a container, with its comma. Most are scalars, which need only one line."""
        if type(item) in _NUMBER_TYPES:
            self._write(f"{start}{_word(item)},")
        elif type(item) is str and "\n" not in item:
            self._write(f"{start}{quote(item)},")
        else:
            self._write(start)
            self.value(item, indent)
            self._write(",")

    def _scalar(self, array: Any) -> None:
        code = dense_spec(array).code
        (word,) = _elements(array)
        self._write(DTYPES[code].name + (word if is_pair(code) else f"({word})"))

    def _tensor(self, tensor: Any, indent: str) -> None:
        if id(tensor) in self._labels:
            self._write(f"tied({self._labels[id(tensor)]})")
            return
        if tensor.nbytes >= BLOB_THRESHOLD and id(tensor) in self._tied:
            self._labels[id(tensor)] = len(self._labels) + 1
            self._write(f"tied({len(self._labels)}) ")
        spec = dense_spec(tensor)
        self._write(f"{spec} order({','.join(map(str, spec.order))}) " if spec.order else f"{spec} ")
        if facts := self._abridge(tensor):
            self._facts(facts, indent)
            return
        words = _elements(tensor)
        self._rows(words, spec.shape if spec.nbytes else (0,), (), indent)
        next(words, None)  # at which a checksum is verified

    def _rows(self, words: Iterator[str], dims: tuple[int, ...], index: tuple[int, ...], indent: str) -> None:
        if not dims:
            self._write(next(words))
            return
        if _is_short_row(dims):
            self._write(f"[{', '.join(itertools.islice(words, dims[0]))}]")
            return
        inner = indent + _INDENT
        self._write("[")
        if len(dims) == 1:
            self._long_row(words, dims[0], index, inner)
        for row in range(dims[0]) if dims[1:] else ():
            self._write(f"\n{inner}")
            self._rows(words, dims[1:], (*index, row), inner)
            self._write(f",  # {[*index, row]}" if _is_short_row(dims[1:]) else ",")
        self._write(f"\n{indent}]")

    def _long_row(self, words: Iterator[str], count: int, index: tuple[int, ...], indent: str) -> None:
        """A comment gives each line's first index, so that a diff shows which element it is."""
        for start in range(0, count, _IN_A_LINE):
            line = ", ".join(itertools.islice(words, min(_IN_A_LINE, count - start)))
            self._write(f"\n{indent}{line},  # {[*index, start]}")

    def _facts(self, facts: Mapping[str, Any], indent: str) -> None:
        self._write(f"{ABRIDGED} ")
        self._dict(dict(facts), indent)


def _tied_in(record: Any) -> set[int]:
    """The ids of the tensors that occur several times, as those do that were stored in one blob."""
    counts = collections.Counter[int]()

    def count(node: Any) -> Any:
        if is_tensor(node) and node.nbytes >= BLOB_THRESHOLD:
            counts[id(node)] += 1
        return sparse_fields(node) if isinstance(node, SparseTensor) else node

    rebuild(count, record, enters_flat=False)
    return {one for one, times in counts.items() if times > 1}


def _elements(tensor: Any) -> Iterator[str]:
    code = dense_spec(tensor).code
    for piece in c_order_pieces(tensor, _BYTES_AT_A_TIME):
        words = words_of(piece, code)
        yield from map("({}, {})".format, words[0::2], words[1::2]) if is_pair(code) else words


def _is_short_row(dims: tuple[int, ...]) -> bool:
    return len(dims) == 1 and dims[0] <= _IN_A_LINE


def _fits_a_line(items: list[Any] | tuple[Any, ...]) -> bool:
    if len(items) > _IN_A_LINE or not _INLINE_TYPES.issuperset(map(type, items)):
        return False
    text = "".join(item for item in items if type(item) is str)
    return len(text) <= _LONGEST_INLINE and "\n" not in text


def _inline(value: Any) -> str:
    """A key, or a short list of scalars."""
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(_inline, value))}{',' if len(value) == 1 else ''})"
    return " + ".join(quoted_pieces(value)) if isinstance(value, bytes) else _word(value)


def _word(number: float | None) -> str:
    if isinstance(number, float) and math.isnan(number):
        return words_of(np.array([number], "<f8").view(np.uint8), FLOAT64)[0]
    if isinstance(number, int) and number.bit_length() > MAX_DECIMAL_BITS:
        return hex(number)
    return repr(number)
