"""Compares numpy's times exactly. numpy converts both to the finer unit, in which a far time overflows."""

import datetime
import math
import re
from typing import Any

import numpy as np

NumpyTime = np.datetime64 | np.timedelta64

_SECOND = 10**18
_ATTOSECONDS = {
    "W": 7 * 86_400 * _SECOND,
    "D": 86_400 * _SECOND,
    "h": 3600 * _SECOND,
    "m": 60 * _SECOND,
    **{unit: _SECOND // 1000**power for power, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])},
}
_EPOCH = datetime.datetime(1970, 1, 1)
_WITHOUT_ZONE = re.compile(r"-?\d{4,}(-\d\d(-\d\d([T ][\d:.]+)?)?)?")


class InexactTime(ValueError):
    """A time in a condition cannot be read without changing it."""


def parse_time(text: str) -> np.datetime64 | None:
    """Read ISO text as a `datetime64`. Return None if it is not a time, or has a zone, which numpy lacks."""
    if not _WITHOUT_ZONE.fullmatch(text):
        return None
    try:
        time = np.datetime64(text)
    except ValueError:
        return None
    # The text's digits choose the unit, and that must be able to hold its year.
    if str(time).partition("-")[0] != str(np.datetime64(text, "s")).partition("-")[0]:
        raise InexactTime(f"the time {text} has more digits than its year allows")
    return time


def on_scale(value: Any) -> tuple[str, float] | None:
    """Return the scale of a time or a duration, and its exact place on that scale. NaT is NaN.

    Two of them can be compared if their scales are the same. Any other value gives None, and so does a time
    with a zone.
    """
    if isinstance(value, NumpyTime):
        return _numpy_on_scale(value)
    if isinstance(value, datetime.timedelta):
        return "a duration", value // datetime.timedelta.resolution * _ATTOSECONDS["us"]
    if isinstance(value, datetime.datetime):
        since = None if value.tzinfo else value - _EPOCH
    else:
        since = value - _EPOCH.date() if isinstance(value, datetime.date) else None
    if since is None:
        return None
    return "a time without a zone", since // datetime.timedelta.resolution * _ATTOSECONDS["us"]


def _numpy_on_scale(time: Any) -> tuple[str, float]:
    is_date = isinstance(time, np.datetime64)
    if is_date and np.datetime_data(time.dtype)[0] in ("Y", "M"):
        time = time.astype("datetime64[D]")
    unit, step = np.datetime_data(time.dtype)
    if is_date or unit in _ATTOSECONDS or (unit == "generic" and np.isnat(time)):
        scale, size = "a time without a zone" if is_date else "a duration", _ATTOSECONDS.get(unit, 0)
    elif unit == "generic":
        scale, size = "a duration without a unit", 1
    else:
        scale, size = "a duration in months", 12 if unit == "Y" else 1
    return scale, math.nan if np.isnat(time) else int(time.astype(np.int64)) * step * size
