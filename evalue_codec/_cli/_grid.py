"""Prints rows as a table. Each value is exact, unless it is marked as abridged."""

import io
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._convert import json
from .._format.lines import Line
from .._format.named import Named
from ._terminal import say, show

_WIDEST = 60  # characters of a column
_NULL = "NULL"


class Heading(NamedTuple):
    """A column's name, and whether all its values are text, which then needs no quotes."""

    name: str
    is_text: bool


def show_grid(headings: Sequence[Heading], batches: Iterator[list[list[Any]]], *, abridges: bool) -> None:
    """Print batches of columns as they come. The first batch sets the widths and the alignment."""
    first: list[list[Any]] = next(batches, [[] for _ in headings])
    names = [_text(heading.name) for heading in headings]
    to_right = [all(type(value) in (int, float) or value is None for value in column) for column in first]
    widths: list[int] = []
    is_abridged = False
    for batch in itertools.chain([first], batches):
        columns = [
            [_cell(value, one.is_text) for value in column]
            for one, column in zip(headings, batch, strict=True)
        ]
        if abridges and any(len(cell) > _WIDEST for column in columns for cell in column):
            columns = [[_abridged(cell) for cell in column] for column in columns]
            is_abridged = True
        if not widths:
            widths = [
                min(_WIDEST, max(map(_width, [name, *cells])))
                for name, cells in zip(names, columns, strict=True)
            ]
            show([_line(names, widths, to_right, "bold")])
        show(_line(row, widths, to_right, "") for row in zip(*columns, strict=True))
    if is_abridged:
        say("long values are abridged with …; give --json to see them whole")


def _cell(value: Any, is_text: bool) -> str:
    if value is None:
        return _NULL
    if type(value) in (int, float) and abs(value) < 1e300:
        return repr(value)
    if is_text:
        return _text(value)
    json.write(value, file := io.BytesIO())
    text = file.getvalue().decode().removesuffix("\n")
    needs_no_quotes = isinstance(value, Named | float) and text.startswith('"')  # such as a time or a NaN
    return text[1:-1] if needs_no_quotes and _is_unmistakable(text[1:-1]) else text


def _text(text: str) -> str:
    return text if _is_unmistakable(text) else json.to_json(text)


def _is_unmistakable(text: str) -> bool:
    """Return whether bare text cannot be taken for a null, an escape, two cells or an abridged cell."""
    has_plain_ends = text == text.strip() and not text.startswith('"') and not text.endswith("…")
    return has_plain_ends and text not in ("", _NULL) and text.isprintable() and "  " not in text


def _abridged(cell: str) -> str:
    return cell if len(cell) <= _WIDEST else cell[: _WIDEST - 1] + "…"


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    from rich.cells import cell_len

    return cell_len(cell)


def _line(cells: Sequence[str], widths: list[int], to_right: list[bool], style: str) -> Line:
    padded = []
    for cell, width, is_right in zip(cells, widths, to_right, strict=True):
        padding = " " * (width - _width(cell))
        padded.append(padding + cell if is_right else cell + padding)
    return [("  ".join(padded), style)]
