"""From the text form to the values that a .ev file would give."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._codec.lowering import lowerer
from .._codec.registry import NO_NAMES
from .._format.dtypes import CODES
from .._format.errors import Error
from .._format.limits import MAX_DIGITS, Limits
from .._format.named import SCALAR, Named, is_map_key
from .._format.paths import format_path
from .._frames.round_trip import as_loaded
from .._helpers.spelling import limit
from .numbers import BITS, FLOAT64, INTEGER, bytes_of, double
from .quoting import is_quoted, unquote
from .tensors import read_scalar, read_tensor, refuse_abridged
from .tokens import TextError, Tokens

VERSION = 1
BARE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.]*")
_CONSTANTS = {"None": None, "True": True, "False": False}
_HEX_INTEGER = re.compile(r"-?0x[0-9a-fA-F]+")
_NUMBER_START = re.compile(r"[-.0-9]|inf$|nan$|bits:")
_A_VALUE = 'a value, such as None, True, 1.5, "text", [...] or float32[2] [...]'
_lower = lowerer(NO_NAMES)


def read_records(
    lines: Iterable[bytes],
    limits: Limits,
    on_metadata: Callable[[dict[str, Any]], None],
    *,
    keeps_marks: bool = True,
) -> Iterator[tuple[int, Any]]:
    """Give the number of each record's first line, and the record, once its last line has been read.

    Raises:
        TextError: At the first mistake.
    """
    tokens = Tokens(lines)
    while tokens.peek():
        if tokens.take_if("evt"):
            _check_version(tokens)
            continue
        is_metadata = tokens.take_if("metadata")
        line = tokens.line
        value = _Parser(tokens, limits).whole_value(keeps_marks=keeps_marks)
        if not is_metadata:
            yield line, value
        elif type(value) is dict and all(type(key) is str for key in value):
            on_metadata(value)
        else:
            raise TextError("metadata must be a dict whose keys are text", line)


def _check_version(tokens: Tokens) -> None:
    if tokens.peek_in_line() != str(VERSION):
        raise tokens.error(f"this program reads version {VERSION} of the text form; is the file a newer one?")
    tokens.take()


class _Parser:
    """Reads one record."""

    def __init__(self, tokens: Tokens, limits: Limits) -> None:
        self._tokens = tokens
        self._limits = limits
        self._tied: dict[str, Any] = {}

    def whole_value(self, *, keeps_marks: bool) -> Any:
        line = self._tokens.line
        value = self._value(0)
        if rest := self._tokens.peek_in_line():
            raise self._tokens.unexpected("the end of the line after a whole record", rest)
        try:
            return as_loaded(value, NO_NAMES, keeps_marks=keeps_marks)
        except Error as error:
            raise TextError(f"in the record that starts here: {error}", line) from None

    def _value(self, depth: int) -> Any:
        token = self._tokens.take()
        if is_quoted(token):
            return self._joined_pieces(token)
        if token in ("[", "(", "{", "@") and depth >= self._limits.max_depth:
            raise self._tokens.error(f"values nest deeper than {self._limits.max_depth}")
        match token:
            case "[":
                return [self._value(depth + 1) for _ in self._items("]")]
            case "(":
                return tuple(self._value(depth + 1) for _ in self._items(")"))
            case "{":
                return self._dict(depth + 1)
            case "@":
                return self._named(depth + 1)
            case "tied":
                return self._tied_tensor()
            case "bytes":
                refuse_abridged(self._tokens)
        return self._tensor(CODES[token]) if token in CODES else self._scalar(token)

    def _items(self, closing: str) -> Iterator[None]:
        """Go through a container's commas. The caller reads each item."""
        tokens = self._tokens
        purpose = f"or the {closing} of what starts on line {tokens.line}"
        while not tokens.take_if(closing):
            if not tokens.peek():
                raise tokens.unexpected(f"a value {purpose}", "")
            yield
            if tokens.peek() != closing:
                tokens.expect(",", purpose)

    def _dict(self, depth: int) -> dict[Any, Any]:
        entries: dict[Any, Any] = {}
        other_keys = 0
        for _ in self._items("}"):
            line = self._tokens.line
            key = self._value(depth)
            if not is_map_key(key):
                raise TextError("a key must be a scalar or a tuple of those; any other needs @ev.dict", line)
            if key in entries:
                raise TextError(f"the key {format_path([key])} is repeated", line)
            other_keys += type(key) is not str
            if other_keys and len(entries) >= self._limits.max_keys:
                raise TextError(
                    f"this dict has more than {limit('max_keys')} ({self._limits.max_keys}) keys", line
                )
            self._tokens.expect(":", "after a key")
            entries[key] = self._value(depth)
        return entries

    def _named(self, depth: int) -> Named:
        line = self._tokens.line
        token = self._tokens.take()
        name = self._unquoted(token) if is_quoted(token) else token
        if not isinstance(name, str) or not (is_quoted(token) or BARE_NAME.fullmatch(name)):
            raise self._tokens.unexpected("a name after @", token)
        named = Named(name, self._value(depth))
        try:
            _lower(named)  # which holds the spec's names to their rules
        except Error as error:
            raise TextError(str(error), line) from None
        return named

    def _tensor(self, code: int) -> Any:
        if self._tokens.peek() == "(":
            return Named(SCALAR, read_scalar(self._tokens, code))
        return read_tensor(self._tokens, code)

    def _tied_tensor(self) -> Any:
        tokens = self._tokens
        tokens.expect("(", "after tied")
        if not INTEGER.fullmatch(label := tokens.take()):
            raise tokens.unexpected("a whole number", label)
        tokens.expect(")", "after the number")
        is_first = label not in self._tied
        if is_first != (tokens.peek_in_line() in CODES):
            cause = "is new here, so its tensor must follow" if is_first else "has its tensor already"
            raise tokens.error(f"tied({label[:30]}) {cause}")
        if is_first:
            self._tied[label] = read_tensor(tokens, CODES[tokens.take()])
        return self._tied[label]

    def _joined_pieces(self, token: str) -> str | bytes:
        pieces: list[Any] = [self._unquoted(token)]
        while self._tokens.peek_in_line() == "+":
            self._tokens.take()
            token = self._tokens.take()
            pieces.append(self._unquoted(token) if is_quoted(token) else None)
            if type(pieces[-1]) is not type(pieces[0]):
                raise self._tokens.unexpected(f"more {type(pieces[0]).__name__} in quotes after +", token)
        return "".join(pieces) if isinstance(pieces[0], str) else b"".join(pieces)

    def _unquoted(self, token: str) -> str | bytes:
        try:
            return unquote(token)
        except ValueError as error:
            raise self._tokens.error(str(error)) from None

    def _scalar(self, word: str) -> Any:
        if word in _CONSTANTS:
            return _CONSTANTS[word]
        if not _NUMBER_START.match(word):
            raise self._tokens.unexpected(_A_VALUE, word)
        try:
            return _number(word)
        except ValueError as error:
            raise self._tokens.error(str(error)) from None


def _number(word: str) -> int | float:
    if word.startswith(BITS):
        return float(struct.unpack("<d", bytes_of([word], FLOAT64).data)[0])
    if _HEX_INTEGER.fullmatch(word):
        return int(word, 16)
    if not INTEGER.fullmatch(word):
        return double(word)
    if len(word.removeprefix("-")) > MAX_DIGITS:
        raise ValueError(f"an integer of more than {MAX_DIGITS} digits must be in hex")
    return int(word)
