"""Reads dates and times in ISO 8601."""

import datetime
import re
from typing import Any, TypeVar, cast

from .._helpers.interrupts import try_and_keep

T = TypeVar("T", bound=datetime.date | datetime.time)

_TINY_OFFSET = re.compile(r"([+-])00:00:00\.([0-9]{6})")
_TINY_OFFSET_LENGTH = len("+00:00:00.000001")


def from_iso(kind: type[T], text: str) -> T | None:
    """Return what the text spells, or None if it is not of that kind.

    An offset of less than a second is kept. `fromisoformat` reads it as UTC.
    """
    found: list[Any] = []
    if try_and_keep(found, ValueError, kind.fromisoformat, text):
        return None
    moment = found[0]
    tiny = _TINY_OFFSET.fullmatch(text[-_TINY_OFFSET_LENGTH:])
    if tiny and isinstance(moment, datetime.datetime | datetime.time) and moment.tzinfo:
        offset = datetime.timedelta(microseconds=int(tiny[1] + tiny[2]))
        moment = moment.replace(tzinfo=datetime.timezone(offset))
    return cast(T, moment)
