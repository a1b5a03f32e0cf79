"""Reads a condition's literals as the type that they are compared with.

A condition has no syntax for dates, UUIDs, paths or decimals. So text and floats that the user typed stand
for those, where the record has one. Text in a record is never read in this way.
"""

import datetime
import decimal
import functools
import pathlib
import re
import uuid
from collections.abc import Hashable
from typing import Any

import numpy as np

from .._format.iso_times import from_iso
from .._format.named import Named
from .times import InexactTime, parse_time

_BEYOND_MICROSECONDS = re.compile(r"[.,][0-9]{6}0*[1-9]")
_FRACTION_WITHOUT_SECONDS = re.compile(r"(?<![0-9:])[0-9]{2}(:?[0-9]{2})?[.,][0-9]++(?!:)")


class Text(str):
    """Text that was typed in a condition."""

    __slots__ = ()


class Real(float):
    """A float that was typed in a condition. Its `spelling` may have more digits than a float holds."""

    __slots__ = ("spelling",)

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling


def typed(literal: Any) -> Any:
    """Mark a text, or those in a list, a tuple or a set, as typed by the user."""
    if type(literal) in (list, tuple, frozenset):
        return type(literal)(Text(item) if type(item) is str else item for item in literal)
    return Text(literal) if type(literal) is str else literal


def read_like(value: Any, other: Any) -> Any:
    """Read a literal as a value of the other's type, if it spells one. Leave anything else as it is."""
    if type(value) is Text and not isinstance(other, str):
        if isinstance(other, Named):
            return Named(other.name, str(value))
        reading = _text_as(str(value), reading_kind(other))
        return value if reading is None else reading
    if type(value) is Real and isinstance(other, decimal.Decimal):
        reading = _text_as(value.spelling, decimal.Decimal)  # 0.1 means what was typed
        return value if reading is None else reading
    return value


def reading_kind(other: Any) -> Hashable:
    """Return what decides how `read_like` reads a literal that is compared with this value."""
    kind: Any = type(other)
    return other.name if isinstance(other, Named) else kind


@functools.lru_cache(1024)
def _text_as(text: str, kind: Any) -> Any:
    if kind is np.datetime64:
        return parse_time(text)
    if issubclass(kind, datetime.date | datetime.time):
        return _text_as_time(text, kind)
    try:
        if issubclass(kind, uuid.UUID | pathlib.PurePath | decimal.Decimal):
            return kind(text)
        return np.dtype(text) if issubclass(kind, np.dtype) else None
    except (TypeError, ValueError, SyntaxError, decimal.InvalidOperation):
        return None


def _text_as_time(text: str, kind: type[datetime.date | datetime.time]) -> object:
    """Return None if the text is no such time. Raise `InexactTime` if Python would read another time."""
    if (moment := from_iso(kind, text)) is None:
        return None
    if _BEYOND_MICROSECONDS.search(text):
        raise InexactTime(f"the time {text} has more digits than a {kind.__name__} holds; give at most six")
    if _FRACTION_WITHOUT_SECONDS.search(text):
        raise InexactTime(f"the time {text} has a fraction but no seconds; write it as in 12:30:00.5")
    return moment
