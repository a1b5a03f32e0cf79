"""numpy's times, compared exactly. numpy takes both to the finer unit, in which a far one wraps round."""

import math
from typing import Any

import numpy as np

_SECOND = 10**18
_ATTOSECONDS = {
    "W": 7 * 86_400 * _SECOND,
    "D": 86_400 * _SECOND,
    "h": 3600 * _SECOND,
    "m": 60 * _SECOND,
    **{unit: _SECOND // 1000**power for power, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])},
}


def parse_time(text: str) -> np.datetime64:
    """The text's digits choose the unit, and that must be able to hold its year."""
    time = np.datetime64(text)
    if str(time).partition("-")[0] != str(np.datetime64(text, "s")).partition("-")[0]:
        raise ValueError(f"the time {text} has more digits than its year allows")
    return time


def as_numbers(first: Any, second: Any) -> tuple[Any, Any]:
    """Two dates or two durations as numbers that compare as they do. Any other pair stays as it is."""
    if type(first) is not type(second) or not isinstance(first, np.datetime64 | np.timedelta64):
        return first, second
    numbers = _attoseconds(first), _attoseconds(second)
    return (first, second) if None in numbers else numbers


def _attoseconds(time: Any) -> float | None:
    """None for a duration in months or years, or with no unit."""
    if np.isnat(time):
        return math.nan
    if isinstance(time, np.datetime64) and np.datetime_data(time.dtype)[0] in ("Y", "M"):
        time = time.astype("datetime64[D]")
    unit, step = np.datetime_data(time.dtype)
    return int(time.astype(np.int64)) * step * _ATTOSECONDS[unit] if unit in _ATTOSECONDS else None
