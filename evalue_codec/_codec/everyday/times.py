"""Dates and times, as ISO 8601 text."""

import datetime
import re
from typing import Any

from ..._format import named
from ..._format.engine import Tagged, under
from ..._format.errors import EncodeError
from ..._format.iso_times import from_iso
from ..._format.reading import NameContext, StaysNamed, expect, fields, with_attributes
from ..._format.zones import zone_called

_ZONE = re.compile(r"[A-Za-z][A-Za-z0-9_+-]{0,39}(/[A-Za-z][A-Za-z0-9_+-]{0,39}){0,3}")


def lower_date(day: datetime.date) -> Tagged:
    return under(named.DATE, datetime.date.isoformat(day))


def read_date(value: Any, context: NameContext) -> Any:
    expect(type(value) is str, "a String")
    return _parsed(datetime.date, value)


def lower_time(moment: datetime.time) -> Tagged:
    return under(named.TIME, (datetime.time.isoformat(moment), _attributes_of(moment)))


def read_time(value: Any, context: NameContext) -> Any:
    return _read_moment(datetime.time, value, context)


def lower_datetime(moment: datetime.datetime) -> Tagged:
    return under(named.DATETIME, (datetime.datetime.isoformat(moment), _attributes_of(moment)))


def read_datetime(value: Any, context: NameContext) -> Any:
    return _read_moment(datetime.datetime, value, context)


def lower_timedelta(span: datetime.timedelta) -> Tagged:
    return under(
        named.TIMEDELTA, {"days": span.days, "seconds": span.seconds, "microseconds": span.microseconds}
    )


def read_timedelta(value: Any, context: NameContext) -> datetime.timedelta:
    days, seconds, microseconds = fields(value, days=int, seconds=int, microseconds=int)
    expect(
        abs(days) < 10**9 and 0 <= seconds < 86_400 and 0 <= microseconds < 10**6,
        "fields within their ranges",
    )
    return datetime.timedelta(days, seconds, microseconds)


def _attributes_of(moment: Any) -> dict[str, Any]:
    """Give what the ISO text of a moment leaves out, such as its zone's name in the IANA database."""
    tzinfo = moment.tzinfo
    zone = None
    label = None
    if isinstance(tzinfo, datetime.timezone):
        label = next(iter(tzinfo.__getinitargs__()[1:]), None)  # type: ignore[attr-defined]
    elif tzinfo is not None:
        zone = zone_name(tzinfo)
    return {"zone": zone, "label": label, "fold": bool(moment.fold)}


def zone_name(tzinfo: datetime.tzinfo) -> str | None:
    """Return the name of a zone, or None if it is only an offset. Refuse a zone that is neither."""
    zone = getattr(tzinfo, "key", None) or getattr(tzinfo, "zone", None)  # zoneinfo's, or pytz's
    if isinstance(zone, str) and _ZONE.fullmatch(zone):
        return zone
    if tzinfo.utcoffset(None) is None:
        raise EncodeError(f"cannot encode a {type(tzinfo).__name__} zone, which has no name; use zoneinfo")
    return None


def _read_moment(kind: Any, value: Any, context: NameContext) -> Any:
    text, zone, label, fold = with_attributes(value, str, zone=(str, None), label=(str, None), fold=bool)
    moment = _parsed(kind, text).replace(fold=fold)
    if label is not None:
        expect(moment.tzinfo and zone is None, "a label only for an offset without a zone")
        return moment.replace(tzinfo=datetime.timezone(moment.utcoffset(), label))
    if zone is None:
        return moment
    expect(_ZONE.fullmatch(zone), "the name of a time zone")
    if moment.tzinfo is None and kind is datetime.datetime:  # it would be written again with an offset
        raise StaysNamed
    if not (context.rebuilds and (tzinfo := zone_called(zone))):
        raise StaysNamed
    zoned = moment.replace(tzinfo=tzinfo)
    if kind is datetime.time or zoned.utcoffset() == moment.utcoffset():
        return zoned
    return moment.astimezone(tzinfo)  # the writer had other rules for the zone; the instant stays


def _parsed(kind: Any, text: str) -> Any:
    moment = from_iso(kind, text[:64])
    expect(
        moment is not None and moment.isoformat() == text, f"a {kind.__name__} in ISO 8601's extended form"
    )
    return moment
