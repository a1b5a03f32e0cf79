"""From JSON text to values, with nothing lost silently."""

import io
import json
import math
import re
from typing import IO, Any

from .._engine import parse_usual_json
from .._format.errors import EncodeError, FormatError, UserError, at_line
from .._format.limits import MAX_DEPTH, MAX_DIGITS
from .._format.paths import quoted
from .._frames.round_trip import as_loaded
from .._helpers.spelling import option
from .._storage.compression import decompressing
from .faults import give_lossy
from .options import ForeignOptions
from .text_files import PIECE, Entry, decoding, most_bytes, too_large

TOO_DEEP = f"its values nest deeper than {MAX_DEPTH}, which is the format's limit"

SKIMMER = json.JSONDecoder(parse_float=len, parse_int=len, object_pairs_hook=len)
"""Checks only the syntax, and finds where a value ends."""

_WORDS = ("true", "false", "null", "NaN", "Infinity", "-Infinity")
_CUT_NUMBER = re.compile(r"(?<=[0-9])(?:\.|[eE][-+]?)\Z")
_CUT_ESCAPE = re.compile(r"u[0-9a-fA-F]{0,4}\Z")


def read_value(file: IO[bytes], options: ForeignOptions) -> Any:
    """Read a whole file as one value."""
    data = _expanded(file, options) if options.compression else file.read()
    try:
        with decoding(lambda: 1):
            return parse(data, options)
    except json.JSONDecodeError as error:
        if not error.msg.startswith("Extra data") or "\n" not in error.doc[: error.pos].lstrip():
            raise
        advice = f"If it has a record on each line, give {option('format', 'jsonl', of='Reader and convert')}"
        raise FormatError(f"not a valid json file: {error}. {advice}") from None


def _expanded(file: IO[bytes], options: ForeignOptions) -> bytes:
    content = decompressing(file, options.compression)
    most = most_bytes(options)
    data = io.BytesIO()
    while piece := content.read(PIECE):
        if data.tell() + len(piece) > most:
            raise too_large(most, None)
        data.write(piece)
    return data.getvalue()


def parse(text: str | bytes, options: ForeignOptions) -> Any:
    """Parse one value. A repeated key, or a number that Python's types cannot hold, is an error."""
    hook = dict if options.lossy else _without_repeats
    parse_int = int if len(text) <= MAX_DIGITS else _within_digits
    try:
        return json.loads(text, object_pairs_hook=hook, parse_float=_in_range, parse_int=parse_int)
    except RecursionError:
        raise UserError(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg}, found {found_at(error.doc, error.pos)}"
        raise json.JSONDecodeError(cause, error.doc, error.pos) from None


def parse_record(entry: Entry, options: ForeignOptions) -> Any:
    """Parse one record of many, into the value that a .ev file would give. An error names its line."""
    line, _, text = entry
    if (record := parse_usual_json(text)) is not None:
        return record
    try:
        return as_loaded(parse(text, options))
    except json.JSONDecodeError as error:
        cause = f"not valid JSON at column {error.pos + 1}: {error.msg}{_advice_for(text, line)}"
        raise at_line(FormatError(cause), line) from None
    except (EncodeError, ValueError) as error:
        raise at_line(FormatError(str(error)), line) from error


def is_incomplete(error: json.JSONDecodeError) -> bool:
    """Say whether more text could have made the value valid."""
    text, at = error.doc, error.pos
    if error.msg.startswith("Unterminated string") or at == len(text) or _CUT_NUMBER.match(text, at):
        return True
    if error.msg.startswith("Invalid \\u"):
        return _CUT_ESCAPE.match(text, at) is not None
    rest = text[at : at + 10]
    return error.msg == "Expecting value" and any(word.startswith(rest) for word in _WORDS)


def found_at(text: str, at: int) -> str:
    """Quote the text at a mistake."""
    found = text[at : at + 20].partition("\n")[0]
    return quoted(found) if found else "no more"


def _advice_for(text: str, line: int) -> str:
    """A first line that only opens a value is most likely that of an indented JSON file."""
    format = {"[": "json-array", "{": "json"}.get(text.strip()) if line == 1 else None
    return f". If one value spans the lines, give {option('format', format)}" if format else ""


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    for key, value in pairs if len(entries) < len(pairs) else ():
        if json.dumps(value, sort_keys=True) != json.dumps(entries[key], sort_keys=True):
            raise UserError(
                f"the key {quoted(key)} is repeated with another value; {give_lossy()} to keep the last"
            )
    return entries


def _within_digits(text: str) -> int:
    if (digits := len(text.removeprefix("-"))) > MAX_DIGITS:
        raise UserError(f"an integer has {digits} digits, and the limit is {MAX_DIGITS}")
    return int(text)


def _in_range(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"{text[:40]} is too large for a float")
    if not number and text.lower().partition("e")[0].strip("-0."):
        raise ValueError(f"{text[:40]} is too small for a float")
    return number
