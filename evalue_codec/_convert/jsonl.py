"""JSON Lines: one record a line."""

import io
import json
from collections.abc import Iterator, Sequence
from typing import IO, Any

from .._frames.round_trip import as_loaded
from .._lazy.in_pieces import LARGE
from .._storage.sources import Source, as_file
from . import ForeignOptions, UserError, parsing
from .json import parse, write
from .scanning import Scanned

__all__ = ["open_lazily", "read_each", "write"]


def open_lazily(source: Source, options: ForeignOptions) -> Sequence[Any]:
    records = Scanned(
        lambda: _lines(as_file(source)), lambda line: as_loaded(_parse_line(line[0], line[1], options))
    )
    return records if source.size >= LARGE else list(iter(records))


def read_each(file: IO[bytes], options: ForeignOptions, on_metadata: object) -> Iterator[Any]:
    """Give each record as soon as it has been read, as a pipe needs."""
    return (as_loaded(_parse_line(*line, options)) for line in _lines(file))


def _lines(file: Any) -> Iterator[tuple[int, str]]:
    with parsing("jsonl"):
        text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]))
        yield from ((number, line) for number, line in enumerate(text, 1) if not line.isspace())


def _parse_line(number: int, line: str, options: ForeignOptions) -> Any:
    try:
        return parse(line, options)
    except json.JSONDecodeError as error:
        raise UserError(
            f"not a valid jsonl file: line {number}, column {error.pos + 1}: {error.msg}"
        ) from None
    except ValueError as error:
        raise UserError(f"line {number}: {error}") from None
