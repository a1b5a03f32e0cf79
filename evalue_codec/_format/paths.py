"""The steps of a path, such as `kwargs.mask[2]`, and how they are printed. `_paths/` says what they mean."""

import enum
import keyword
from collections.abc import Iterable
from typing import Any

from .._helpers.frozen import Frozen

Steps = tuple[Any, ...]
"""Dict keys and list indices, outermost first. A user's path may also have slices and `EACH`."""

ROOT = "."


class _Wildcard(enum.Enum):
    EACH = "*"


EACH = _Wildcard.EACH
"""The step `[*]`: every item of a list or a set, every value of a dict, or every row of a tensor."""


class PrintedKey(Frozen):
    """A step to the key that has this `repr`, such as `datetime.date(2026, 1, 1)`, which is no literal."""

    text: str

    def __init__(self, text: str) -> None:
        vars(self).update(text=text)

    def __repr__(self) -> str:
        return self.text


def printable(text: str) -> str:
    """Escape whatever a terminal would act on, or would not show."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quoted(text: str) -> str:
    """Write text as a Python literal in double quotes that is safe to print."""
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def format_path(steps: Iterable[Any]) -> str:
    """Write steps as a path that `parse_path` reads back."""
    path = "".join(f".{step}" if _is_name(step) else f"[{_literal(step)}]" for step in steps)
    return path.removeprefix(".") or ROOT


def is_one_place(step: object) -> bool:
    """Whether a step is a key or an index, and not a slice or `[*]`."""
    parts = step if isinstance(step, tuple) else (step,)
    return not any(part is EACH or part is ... or isinstance(part, slice) for part in parts)


def _is_name(step: object) -> bool:
    return isinstance(step, str) and step.isascii() and step.isidentifier() and not keyword.iskeyword(step)


def _literal(key: object) -> str:
    if isinstance(key, str):
        return quoted(key)
    if isinstance(key, bytes):
        return "b" + quoted(key.decode("latin-1")).encode("ascii", "backslashreplace").decode()
    if isinstance(key, tuple) and not is_one_place(key):
        return ", ".join(map(_literal, key))
    if isinstance(key, tuple):
        return "(" + ", ".join(map(_literal, key)) + ("," if len(key) == 1 else "") + ")"
    if isinstance(key, slice):
        bounds = ("" if bound is None else str(bound) for bound in (key.start, key.stop, key.step))
        return ":".join(bounds).removesuffix(":")
    if key is EACH:
        return "*"
    if isinstance(key, int) and key.bit_length() > 4096:  # whose decimal digits take quadratic time
        return hex(key)
    return "..." if key is ... else printable(repr(key))
