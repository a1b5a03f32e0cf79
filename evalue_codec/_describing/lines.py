"""Text with styles, which a terminal or a notebook can show."""

from collections.abc import Sequence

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
