"""Dates, times, decimals and UUIDs, to and from Arrow's own types."""

import contextlib
import datetime
import zoneinfo
from typing import Any

import numpy as np

from ..._codec.decoding import rebuilt
from ..._format import named
from ..._format.errors import UserError
from ..._format.named import Named
from ..._format.tags import is_int64
from ..._frames.codec import dumps
from ..._helpers.interrupts import try_and_keep
from ..._lazy.in_pieces import read_tensors
from ..._values.tree import attributes
from . import arrow

KINDS = ("date", "time", "datetime", "timedelta", "datetime64", "timedelta64", "decimal", "uuid")
_UNITS = ("s", "ms", "us", "ns")
_NOT_A_TIME = -(1 << 63)
_MICROSECOND = datetime.timedelta(microseconds=1)
_MINUTE = datetime.timedelta(minutes=1)
_NARROW_DIGITS = 38  # of Arrow's decimal128
_MOST_DIGITS = 76  # of its decimal256


def plan_of(value: Named) -> dict[str, Any] | None:
    """The plan for a stored value that an Arrow type holds exactly, or else None."""
    kind = value.name.removeprefix("ev.")
    if kind not in KINDS or not value.name.startswith("ev."):
        return None
    if value.name in (named.DATETIME64, named.TIMEDELTA64):
        return _numpy_plan(kind, value)
    found = rebuilt(value)
    if isinstance(found, Named):
        return None
    if kind == "decimal":
        return _decimal_plan(found)
    if kind == "datetime":
        return _datetime_plan(found)
    if kind == "time" and (found.tzinfo or found.fold):
        return None
    return None if kind == "timedelta" and not is_int64(found // _MICROSECOND) else {"kind": kind}


def type_of(plan: dict[str, Any]) -> Any:
    """The Arrow type for one of `KINDS`."""
    library = arrow()
    match plan["kind"]:
        case "date":
            return library.date32()
        case "time":
            return library.time64("us")
        case "datetime" | "datetime64":
            return library.timestamp(plan.get("unit", "us"), plan.get("zone"))
        case "timedelta" | "timedelta64":
            return library.duration(plan.get("unit", "us"))
        case "uuid":
            return library.uuid()
    digits = plan["whole"] + plan["scale"]
    kind = library.decimal128 if digits <= _NARROW_DIGITS else library.decimal256
    return kind(max(digits, 1), plan["scale"])


def to_array(values: list[Any], plan: dict[str, Any]) -> Any:
    objects = [None if value is None else rebuilt(read_tensors(value)) for value in values]
    if plan["kind"] == "uuid":
        storage = arrow().array([found and found.bytes for found in objects], arrow().binary(16))
        return arrow().ExtensionArray.from_storage(type_of(plan), storage)
    if "unit" in plan:
        objects = [None if found is None else int(found.astype(np.int64)) for found in objects]
    return arrow().array(objects, type_of(plan))


def is_temporal(kind: Any) -> bool:
    return bool(arrow().types.is_temporal(kind) and not arrow().types.is_interval(kind))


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
    unit = "D" if types.is_date32(array.type) else getattr(array.type, "unit", "ms")
    kind = "M8" if types.is_date(array.type) or types.is_timestamp(array.type) else "m8"
    return list(counts.astype(np.int64).view(f"{kind}[{unit}]"))


def _numpy_plan(kind: str, value: Named) -> dict[str, Any] | None:
    facts = attributes(value)
    # Parquet has no timestamps in seconds.
    is_held = facts["scalar"] and facts["unit"] in _UNITS and (kind, facts["unit"]) != ("datetime64", "s")
    is_time = is_held and not np.isnat(rebuilt(read_tensors(value)))
    return {"kind": kind, "unit": facts["unit"]} if is_time else None


def _decimal_plan(number: Any) -> dict[str, Any] | None:
    is_negative, digits, exponent = number.as_tuple()
    if not number.is_finite() or exponent > 0 or (is_negative and not number):
        return None
    plan = {"kind": "decimal", "whole": max(len(digits) + exponent, 0), "scale": -exponent}
    return plan if plan["whole"] + plan["scale"] <= _MOST_DIGITS else None


def _datetime_plan(moment: datetime.datetime) -> dict[str, Any] | None:
    """A column holds instants and one zone, which must give the same clock time back."""
    if moment.tzinfo is None:
        return None if moment.fold else {"kind": "datetime", "zone": None}
    offset = moment.utcoffset() or datetime.timedelta()
    with contextlib.suppress(OverflowError):
        again = moment.astimezone(datetime.UTC).astimezone(moment.tzinfo)
        if isinstance(moment.tzinfo, zoneinfo.ZoneInfo):
            is_same = dumps(again) == dumps(moment)
            return {"kind": "datetime", "zone": moment.tzinfo.key} if is_same else None
        plain = again.replace(tzinfo=datetime.timezone(offset), fold=0)
        if not offset % _MINUTE and dumps(moment) == dumps(plain):
            return {"kind": "datetime", "zone": moment.isoformat()[-6:]}
    return None


def with_own_zone(times: list[Any], plan: dict[str, Any]) -> list[Any]:
    """pyarrow picks among several classes of zone, and the plan knows which one the times had."""
    if plan.get("kind") != "datetime" or not plan.get("zone"):
        return times
    return [_in_zone(moment, plan) if isinstance(moment, datetime.datetime) else moment for moment in times]


def _in_zone(moment: datetime.datetime, plan: dict[str, Any]) -> datetime.datetime:
    if plan["zone"][0] in "+-":
        return moment.replace(tzinfo=datetime.timezone(moment.utcoffset() or datetime.timedelta()))
    return moment.astimezone(zoneinfo.ZoneInfo(plan["zone"]))
