"""The times in Arrow's arrays, as Python's or numpy's."""

import datetime
import zoneinfo
from typing import Any

import numpy as np

from ..._format.errors import UserError
from ..._helpers.interrupts import try_and_keep
from . import arrow

_NOT_A_TIME = -(1 << 63)


def is_temporal(kind: Any) -> bool:
    return bool(arrow().types.is_temporal(kind) and not arrow().types.is_interval(kind))


def unit_of(kind: Any) -> str:
    """Return numpy's name for what a temporal type counts."""
    return "D" if arrow().types.is_date32(kind) else getattr(kind, "unit", "ms")


def times_of(array: Any, *, as_numpy: bool) -> list[Any]:
    """Python's dates and times where they can hold a value, and otherwise numpy's. The array has no null.

    Python has no nanoseconds, so a column of those is numpy's throughout. numpy's instants are in UTC.
    """
    if as_numpy or getattr(array.type, "unit", None) == "ns":
        return _numpy_times(array)
    if (times := _python_times(array)) is not None:
        return times
    if len(array) == 1:
        return _numpy_times(array)
    return [found for at in range(len(array)) for found in times_of(array.slice(at, 1), as_numpy=False)]


def _python_times(array: Any) -> list[Any] | None:
    found: list[list[Any]] = []
    if try_and_keep(found, (OverflowError, ValueError), array.to_pylist):
        return None
    times = found[0]
    may_be_cut = arrow().types.is_time(array.type) or arrow().types.is_date64(array.type)
    if may_be_cut and not arrow().array(times, array.type).equals(array):
        return None  # a time is outside its day, or a date has a time
    return times


def _numpy_times(array: Any) -> list[Any]:
    types = arrow().types
    counts = array.view(arrow().int32() if array.type.bit_width == 32 else arrow().int64()).to_numpy()
    if (counts == _NOT_A_TIME).any():
        raise UserError(f"a {array.type} is -2^63, which numpy takes for no time at all")
    kind = "M8" if types.is_date(array.type) or types.is_timestamp(array.type) else "m8"
    return list(counts.astype(np.int64).view(f"{kind}[{unit_of(array.type)}]"))


def with_own_zone(times: list[Any], plan: dict[str, Any]) -> list[Any]:
    """pyarrow picks among several classes of zone, and the plan knows which one the times had."""
    if plan.get("kind") != "datetime" or not plan.get("zone"):
        return times
    return [_in_zone(moment, plan) if isinstance(moment, datetime.datetime) else moment for moment in times]


def _in_zone(moment: datetime.datetime, plan: dict[str, Any]) -> datetime.datetime:
    if plan["zone"][0] in "+-":
        label = [plan["label"]] if "label" in plan else []
        return moment.replace(tzinfo=datetime.timezone(moment.utcoffset() or datetime.timedelta(), *label))
    return moment.astimezone(zoneinfo.ZoneInfo(plan["zone"]))
