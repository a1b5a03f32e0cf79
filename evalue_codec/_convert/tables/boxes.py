"""The struct that holds an encoded value: one that has no type in Arrow, or none that it shares with others.

Other programs would compare bare bytes with text, and find nothing. They refuse to compare a struct with text
or a number. They do sort a struct, by its fields in turn. So a *box* has a sort key before the value's bytes.

The keys of values that Python can compare are in the same order as those values. Other values are grouped by
their kind. Containers and objects have no key.
"""

import datetime
import decimal
import enum
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._codec.decoding import rebuilt
from ..._format import named
from ..._format.named import Named
from ..._frames.codec import dumps
from . import arrow

KEY_FIELD = "sort_key"
VALUE_FIELD = "ev"
FIELDS = (KEY_FIELD, VALUE_FIELD)


class _Kind(enum.IntEnum):
    """The first byte of a key."""

    NUMBER = 1
    TEXT = 2
    BYTES = 3
    NAIVE_TIME = 4
    AWARE_TIME = 5
    TIME_OF_DAY = 6
    DURATION = 7
    UUID = 8


_ORDERED_NAMES = frozenset(
    {named.BIGINT, named.DECIMAL, named.SCALAR, named.UUID, named.DATE, named.TIME, named.DATETIME}
    | {named.TIMEDELTA, named.DATETIME64, named.TIMEDELTA64}
)
_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
_SECONDS = {"W": 604_800, "D": 86_400, "h": 3600, "m": 60, "s": 1}
_ATTOSECONDS = {unit: seconds * 10**18 for unit, seconds in _SECONDS.items()}
_ATTOSECONDS |= {unit: 1000**power for power, unit in enumerate(["as", "fs", "ps", "ns", "us", "ms"])}
_INVERTED = bytes(range(255, -1, -1))


def box_type() -> Any:
    return arrow().struct([(name, arrow().binary()) for name in FIELDS])


def boxes_of(values: Sequence[Any]) -> Any:
    """Return an array of boxes for values in stored form."""
    arrays = [arrow().array(list(map(make, values)), arrow().binary()) for make in (sort_key, dumps)]
    return arrow().StructArray.from_arrays(arrays, fields=list(box_type()))


def sort_key(value: Any) -> bytes | None:
    """Return the key of a value in stored form, or None if it has no order."""
    if isinstance(value, Named) and value.name in _ORDERED_NAMES:
        value = rebuilt(value)
    if isinstance(value, str):
        return bytes([_Kind.TEXT]) + value.encode()
    if isinstance(value, bytes):
        return bytes([_Kind.BYTES]) + value
    if isinstance(value, uuid.UUID):
        return bytes([_Kind.UUID]) + value.bytes
    if time := _counted_time(value):
        return bytes([time[0]]) + _number_key(time[1])
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    is_number = isinstance(value, int | float | decimal.Decimal)
    return bytes([_Kind.NUMBER]) + _number_key(value) if is_number else None


def _counted_time(value: object) -> tuple[_Kind, int] | None:
    """Return the kind of a time and its attoseconds, or None for any other value."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _counted_numpy_time(value)
    if isinstance(value, datetime.datetime):
        kind = _Kind.NAIVE_TIME if value.utcoffset() is None else _Kind.AWARE_TIME
        span = value.replace(tzinfo=None) - _EPOCH - (value.utcoffset() or datetime.timedelta())
    elif isinstance(value, datetime.date):
        kind, span = _Kind.NAIVE_TIME, value - _EPOCH.date()
    elif isinstance(value, datetime.time):
        since_midnight = datetime.datetime.combine(_EPOCH, value, None) - _EPOCH
        kind, span = _Kind.TIME_OF_DAY, since_midnight - (value.utcoffset() or datetime.timedelta())
    elif isinstance(value, datetime.timedelta):
        kind, span = _Kind.DURATION, value
    else:
        return None
    return kind, span // _MICROSECOND * _ATTOSECONDS["us"]


def _counted_numpy_time(value: Any) -> tuple[_Kind, int] | None:
    is_instant = isinstance(value, np.datetime64)
    if is_instant and np.datetime_data(value.dtype)[0] in ("Y", "M"):
        value = value.astype("M8[D]")
    unit, multiple = np.datetime_data(value.dtype)
    if np.isnat(value) or unit not in _ATTOSECONDS:
        return None
    kind = _Kind.NAIVE_TIME if is_instant else _Kind.DURATION
    return kind, int(value.astype(np.int64)) * multiple * _ATTOSECONDS[unit]


def _number_key(value: int | float | decimal.Decimal) -> bytes:
    """Spell a number's sign, its exponent and its digits. NaN comes last, as it does in SQL."""
    number = decimal.Decimal.from_float(value) if isinstance(value, float) else _as_decimal(value)
    if number.is_nan():
        return b"\5"
    if number.is_infinite():
        return b"\0" if number.is_signed() else b"\4"
    if not number:
        return b"\2"
    digits = bytes(digit + 1 for digit in number.as_tuple().digits).rstrip(b"\1")
    size = (number.adjusted() + (1 << 63)).to_bytes(8) + digits
    # Of two negative numbers whose digits start alike, the one with more digits is the smaller.
    return b"\1" + size.translate(_INVERTED) + b"\xff" if number.is_signed() else b"\3" + size


def _as_decimal(number: int | decimal.Decimal) -> decimal.Decimal:
    """Convert a long int by halves, since `Decimal` would take quadratic time."""
    if not isinstance(number, int) or (half := number.bit_length() // 2) < 4096:
        return decimal.Decimal(number)
    exact = decimal.Context(decimal.MAX_PREC, Emax=decimal.MAX_EMAX)
    return exact.fma(
        _as_decimal(number >> half), exact.power(2, half), _as_decimal(number & ((1 << half) - 1))
    )
