"""Shortcuts for *plain* values, which most records are. With no core, they leave all to the general way.

A plain value is made of None, bools, int64s, floats, text, bytes, lists, tuples, dicts whose keys are text,
and numpy's tensors of numbers in C order. Storing and loading it would give the same.

A value in stored form may also hold *names*: `Named` values, complex numbers and numpy's scalars. Loading
changes those, but a job that stays with the stored form can treat them as it treats plain values.

- `is_plain(value)`.
- `is_plain_or_named(value)` also allows names. Such a value is in memory whole, and has no `TensorRef`.
- `are_identical(first, second)` is true only of values with equal types, contents and bits. It knows plain
  values, names, long ints, dicts with any of those as keys, and `Encoded` values.
- `outline(value)` is None unless it is plain. Two outlines are equal if the values differ only in their
  scalars, in their tensors' elements, and in how often a list repeats an item's outline. A float that is not
  finite has an outline of its own.
- `outline(value, True)` also allows names. The name and its attributes, such as a time's zone, are part of
  the outline. Its content, such as the time's text, counts as any other value does.
"""

from .._engine import are_identical, is_plain, is_plain_or_named, outline

__all__ = ["Outlines", "are_identical", "is_plain", "is_plain_or_named", "outline"]

_MOST_KEPT = 4 << 20  # bytes
_BYTES_FOR_EACH = 100


class Outlines:
    """The outlines that have been met, for work that need be done only once for each."""

    def __init__(self, *, with_names: bool = False) -> None:
        self._with_names = with_names
        self._met: set[bytes | None] = set()
        self._size = 0

    def is_new(self, value: object) -> bool:
        """Note a value's outline, and say whether it is new.

        A value with no outline is always new, and so is one whose outline there was no room to keep.
        """
        found = outline(value, self._with_names)
        if found in self._met:
            return False
        if found is not None and self._size < _MOST_KEPT:
            self._met.add(found)
            self._size += len(found) + _BYTES_FOR_EACH
        return True
