"""Reads a condition's literals as the type that they are compared with.

A condition has no syntax for dates, UUIDs, paths or decimals. So text and floats that the user typed stand
for those, where the record has one. Text in a record is never read in this way.
"""

import datetime
import decimal
import functools
import pathlib
import uuid
from collections.abc import Hashable
from typing import Any

import numpy as np

from .._format.named import Named
from .times import parse_time


class Text(str):
    """Text that was typed in a condition."""

    __slots__ = ()


class Real(float):
    """A float that was typed in a condition."""

    __slots__ = ()


def typed(literal: Any) -> Any:
    """Mark a literal, or the items of a list, a tuple or a set, as typed by the user."""
    if type(literal) in (list, tuple, frozenset):
        return type(literal)(_MARKED.get(type(item), _same)(item) for item in literal)
    return _MARKED.get(type(literal), _same)(literal)


def read_like(value: Any, other: Any) -> Any:
    """Read a literal as a value of the other's type, if it spells one. Leave anything else as it is."""
    if type(value) is Text and not isinstance(other, str):
        if isinstance(other, Named):
            return Named(other.name, str(value))
        reading = _text_as(str(value), reading_kind(other))
        return value if reading is None else reading
    if type(value) is Real and isinstance(other, decimal.Decimal):
        return decimal.Decimal(repr(value))  # 0.1 means what was typed
    return value


def reading_kind(other: Any) -> Hashable:
    """Return what decides how `read_like` reads a literal that is compared with this value."""
    kind: Any = type(other)
    return other.name if isinstance(other, Named) else kind


@functools.lru_cache(1024)
def _text_as(text: str, kind: Any) -> Any:
    if kind is np.datetime64:
        return parse_time(text)
    try:
        if issubclass(kind, datetime.date | datetime.time):
            return kind.fromisoformat(text)
        if issubclass(kind, uuid.UUID | pathlib.PurePath | decimal.Decimal):
            return kind(text)
        return np.dtype(text) if issubclass(kind, np.dtype) else None
    except (TypeError, ValueError, SyntaxError, decimal.InvalidOperation):
        return None


def _same(literal: Any) -> Any:
    return literal


_MARKED: dict[type, Any] = {str: Text, float: Real}
