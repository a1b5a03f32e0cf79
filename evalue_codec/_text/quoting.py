"""Text and bytes in quotes, and back. A long one is in pieces, so that a diff shows only the change."""

import re
from collections.abc import Iterator

from .._format.paths import printable
from .._format.text import brief

_ESCAPE = re.compile(r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)")
_SHORT_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}
_READABLE_BYTES = re.compile(rb"[\t\n\r -~]*+")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_BYTES_IN_A_LINE = 32


def quote(text: str) -> str:
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def quoted_pieces(value: str | bytes) -> Iterator[str]:
    """A piece for each line of text. Bytes that are no ASCII text are in hex."""
    if isinstance(value, str):
        return map(quote, _LINE.findall(value) or [""])
    if _READABLE_BYTES.fullmatch(value):
        return ("b" + piece for piece in quoted_pieces(value.decode()))
    starts = range(0, len(value), _BYTES_IN_A_LINE)
    return (f'x"{value[start : start + _BYTES_IN_A_LINE].hex()}"' for start in starts)


def is_quoted(token: str) -> bool:
    return len(token) > 1 and token.endswith('"')


def unquote(token: str) -> str | bytes:
    """What a token in quotes stands for. Raise a `ValueError` that says what is wrong with it."""
    prefix, _, inside = token[:-1].partition('"')
    if not prefix:
        return _ESCAPE.sub(_unescape, inside) if "\\" in inside else inside
    if prefix == "x":
        if not re.fullmatch(r"(?:[0-9a-fA-F]{2})*+", inside):
            raise ValueError("expected pairs of hex digits in these quotes")
        return bytes.fromhex(inside)
    if not inside.isascii() or any(escape[1] in "uU" for escape in _ESCAPE.findall(inside)):
        raise ValueError(r"bytes must be ASCII; write any other as \xff")
    return _ESCAPE.sub(_unescape, inside).encode("latin-1")


def _unescape(found: re.Match[str]) -> str:
    escape = found[0]
    if escape[1] in _SHORT_ESCAPES:
        return _SHORT_ESCAPES[escape[1]]
    if len(escape) == 2:
        raise ValueError(rf"{brief(escape)} is no escape; a backslash is written \\")
    point = int(escape[2:], 16)
    if point > 0x10FFFF or 0xD800 <= point <= 0xDFFF:
        raise ValueError(rf"{escape} is no character; one above \uffff is written as \U and eight digits")
    return chr(point)
