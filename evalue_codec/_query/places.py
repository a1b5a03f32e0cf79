"""Turns a condition's literal into a number that can be compared with those of a `Peek`."""

import datetime
import decimal
import pathlib
import uuid
from typing import NamedTuple

import numpy as np

from .._frames.peeks import Kind, text_mark
from .literals import read_like
from .times import InexactTime, on_scale

_EXACT_IN_A_DOUBLE = 2**53
_EPOCH = datetime.datetime(1970, 1, 1)
_EPOCH_IN_UTC = _EPOCH.replace(tzinfo=datetime.UTC)
_ATTOSECONDS_IN_A_NANOSECOND = 10**9

_EXAMPLES: dict[int, object] = {
    Kind.NUMBER: 0,
    Kind.TEXT: "",
    Kind.UUID: uuid.UUID(int=0),
    Kind.PATH: pathlib.PurePosixPath(),
    Kind.DECIMAL: decimal.Decimal(),
    Kind.DATE: _EPOCH.date(),
    Kind.TIME: _EPOCH.time(),
    Kind.LOCAL_TIME: _EPOCH,
    Kind.INSTANT: _EPOCH_IN_UTC,
    Kind.ZONED: _EPOCH_IN_UTC,
    Kind.DATETIME64: np.datetime64(0, "s"),
}


class Place(NamedTuple):
    """A literal's number among the values of one kind. A value with another number is not equal to it."""

    number: float
    is_exact: bool = False  # whether a value with this number is equal to it
    is_ordered: bool = True  # whether a value with a greater number is greater


def place_of(literal: object, kind: int) -> Place | None:
    """Read a typed literal as a comparison with that kind does. Return None if it is of another kind."""
    try:
        value = read_like(literal, _EXAMPLES[kind])
    except InexactTime:
        return None  # the comparison itself reports that
    match kind:
        case Kind.NUMBER if is_exact_number(value):
            return Place(float(value), is_exact=True)
        case Kind.DECIMAL if _is_finite_decimal(value) or (type(value) is int and is_exact_number(value)):
            return Place(float(value))
        case Kind.TEXT | Kind.UUID | Kind.PATH if isinstance(value, type(_EXAMPLES[kind])):
            return Place(text_mark(str(value)), is_exact=kind == Kind.TEXT, is_ordered=False)
        case Kind.DATETIME64 if isinstance(value, np.datetime64) and (scaled := on_scale(value)):
            return Place(scaled[1] / _ATTOSECONDS_IN_A_NANOSECOND)
        case Kind.DATE if isinstance(value, datetime.date):
            return Place((value - _EPOCH.date()).days, is_exact=True)
        case Kind.TIME if isinstance(value, datetime.time):
            return _place_of_datetime(datetime.datetime.combine(_EPOCH, value), Kind.LOCAL_TIME)
    return _place_of_datetime(value, kind) if isinstance(value, datetime.datetime) else None


def is_exact_number(value: object) -> bool:
    """Say whether it is a number that a double holds."""
    return isinstance(value, float) or (isinstance(value, int) and abs(value) <= _EXACT_IN_A_DOUBLE)


def _is_finite_decimal(value: object) -> bool:
    return isinstance(value, decimal.Decimal) and value.is_finite()


def _place_of_datetime(value: datetime.datetime, kind: int) -> Place | None:
    if (value.tzinfo is None) != (kind == Kind.LOCAL_TIME):
        return None
    count = (value - (_EPOCH_IN_UTC if value.tzinfo else _EPOCH)) // datetime.timedelta.resolution
    # To Python, a time in the hour that a zone repeats or skips equals no time in another zone.
    return Place(float(count), is_exact=abs(count) < _EXACT_IN_A_DOUBLE and kind != Kind.ZONED)
