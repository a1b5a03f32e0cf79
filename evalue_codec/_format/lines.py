"""Text with styles, which a terminal or a notebook can show."""

from collections.abc import Iterable, Sequence

from .paths import printable

Line = Sequence[tuple[str, str]]
"""Pieces of text, each with a rich style."""

CSS = {
    "": "",
    "bold": "font-weight:bold",
    "dim": "color:#808080",
    "red": "color:#d03030",
    "green": "color:#2a8a3a",
    "blue": "color:#2a7fb8",
    "cyan": "color:#12879a",
    "magenta": "color:#a545a5",
}
"""Those styles on a page, in colours that can be read on white and on black."""


def plain_text(lines: Iterable[Line]) -> str:
    """Join lines without their styles. Control characters are escaped, so the text is safe to print."""
    return "\n".join(printable("".join(text for text, _ in line)).rstrip() for line in lines)
