"""JSON Lines: one record on each line."""

import io
import json
from collections.abc import Iterator
from typing import IO

from .._format.errors import CutShort, at_line
from .json import write
from .json_parsing import SKIMMER, is_incomplete, parse_record
from .options import ForeignOptions
from .text_files import PIECE, Entry, TextFormat, as_text, decoding, too_large

__all__ = ["TEXT", "write"]


def _split(file: IO[bytes], most: int, options: ForeignOptions, on_metadata: object) -> Iterator[Entry]:
    number = 1
    step = min(PIECE, most // 4 + 1)  # characters, each of which has up to 4 bytes
    with decoding(lambda: number):
        text = as_text(file)
        while line := text.readline(step):
            if line[-1] != "\n":
                line = _whole_line(line, text, most, number)
            if not line.isspace():
                yield number, len(line), line
            number += 1


def _whole_line(start: str, text: io.TextIOWrapper, most: int, number: int) -> str:
    """Read the rest of a line that is long, or is the last."""
    pieces = [start]
    size = len(start.encode())
    while pieces[-1][-1] != "\n" and size <= most and (piece := text.readline(PIECE)):
        pieces.append(piece)
        size += len(piece.encode())
    has_end = pieces[-1][-1] == "\n"
    if size - has_end > most:
        raise too_large(most, number)
    line = "".join(pieces)
    if not has_end and _is_torn(line):
        raise at_line(CutShort("the last line ends in the middle of a value"), number)
    return line


def _is_torn(line: str) -> bool:
    """Say whether a line is only the start of a value. A crash can leave zeros after it."""
    try:
        SKIMMER.decode(line.rstrip("\0"))
    except json.JSONDecodeError as error:
        return is_incomplete(error) and not line.isspace()
    except RecursionError:  # which parsing reports
        return False
    return False


TEXT = TextFormat("jsonl", _split, parse_record)
