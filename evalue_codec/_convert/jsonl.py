"""JSON Lines: one record a line."""

import io
import json
from collections.abc import Iterator, Sequence
from typing import Any

from .._lazy.in_pieces import LARGE
from .._records.round_trip import as_loaded
from .._storage.sources import Source, as_file
from . import ForeignOptions, UserError, parsing
from ._scanning import Scanned
from .json import parse, write

__all__ = ["open_lazily", "write"]


def open_lazily(source: Source, options: ForeignOptions) -> Sequence[Any]:
    def lines() -> Iterator[tuple[int, str]]:
        with parsing("jsonl"):
            text = io.TextIOWrapper(as_file(source), json.detect_encoding(source.read(0, 4)))
            yield from ((number, line) for number, line in enumerate(text, 1) if not line.isspace())

    records = Scanned(lines, lambda line: as_loaded(_parse_line(line[0], line[1], options)))
    return records if source.size >= LARGE else list(iter(records))


def _parse_line(number: int, line: str, options: ForeignOptions) -> Any:
    try:
        return parse(line, options)
    except json.JSONDecodeError as error:
        raise UserError(
            f"not a valid jsonl file: line {number}, column {error.pos + 1}: {error.msg}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"line {number}: {error}") from None
