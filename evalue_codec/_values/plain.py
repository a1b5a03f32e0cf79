"""Shortcuts for *plain* values, which most records are. With no core, they leave all to the general way.

A plain value is made of None, bools, int64s, floats, text, bytes, lists, tuples, dicts whose keys are text,
and numpy's tensors of numbers in C order. Storing and loading it would give the same.

- `is_plain(value)`.
- `are_identical(first, second)` is true only of plain values with equal types, contents and bits.
- `outline(value)` is None unless it is plain. Two outlines are equal if the values differ only in their
  scalars, in their tensors' elements, and in how often a list repeats an item's outline. A float that is not
  finite has an outline of its own.
"""

from typing import Any

from .._engine import are_identical, is_plain, outline

__all__ = ["Outlines", "are_identical", "is_plain", "outline"]

_MOST_KEPT = 4 << 20  # bytes
_BYTES_FOR_EACH = 100


class Outlines:
    """The outlines that have been met, for work that need be done only once for each."""

    def __init__(self) -> None:
        self._met: set[bytes | None] = set()
        self._size = 0

    def is_new(self, value: Any) -> bool:
        """It is also true of any value that is not plain, and of outlines for which there was no room."""
        found = outline(value)
        if found in self._met:
            return False
        if found is not None and self._size < _MOST_KEPT:
            self._met.add(found)
            self._size += len(found) + _BYTES_FOR_EACH
        return True
