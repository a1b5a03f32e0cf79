"""JSON Lines: one record a line."""

import io
import json
from typing import IO, Any

from . import ReadOptions
from .json import parse, write

__all__ = ["read", "write"]


def read(file: IO[bytes], options: ReadOptions) -> list[Any]:
    data = file.read()
    lines = io.StringIO(data.decode(json.detect_encoding(data)), newline=None)
    return [_parse_line(number, line) for number, line in enumerate(lines, 1) if line.strip()]


def _parse_line(number: int, line: str) -> Any:
    try:
        return parse(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {number}, column {error.pos + 1}: {error.msg}") from None
    except ValueError as error:
        raise ValueError(f"line {number}: {error}") from None
