"""The column of a file that says how values differed where their own column's type hides that.

`1` and `2.0` share a column of doubles, and None shares the null with a missing key. Other programs want
just those columns, but the records must come back as they were. So one more column, a struct, has a field of
*hints* for each such place, nested in lists as the place is. Its plan lists each field's kind and path.

| kind | a hint that is not null |
|---|---|
| int | This float was an int. |
| missing | This null was a missing key. |
| places | This decimal had so many places. |
| zone | This time's zone: its name, or an offset with any label, such as `+01:00 CET`. |

A hint only turns a value into an equal one. So it does no harm if another program has changed the table.
"""

import datetime
import decimal
import json
import zoneinfo
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._format.named import Named
from . import arrow
from .arrays import from_numpy, scattered
from .columns import gathered, lists_in
from .pieces import ITEM, Branch, Clock, Path, Place, Step, shown_path
from .plans import KEY, MOST_DIGITS, Plan, inner_plans
from .survey import places_of

_NAME = "ev.hints"
_MISSING = object()


class Hint(NamedTuple):
    """One field of the column."""

    kind: str
    path: Path

    @property
    def name(self) -> str:
        return f"{self.kind} {shown_path(self.path)}"


def hints_in(plan: Plan, path: Path = ()) -> Iterator[Hint]:
    """Take the hints that a plan needs out of it, and out of those inside it."""
    yield from (Hint(kind, path) for kind in plan.pop("hints", ()))
    for step, inner in inner_plans(plan):
        yield from hints_in(inner, (*path, step))


def field_for(hints: Sequence[Hint], other_names: Sequence[str]) -> Any:
    name = _NAME
    while name in other_names:
        name += "_"
    kind = arrow().struct([(hint.name, _type_of(hint)) for hint in hints])
    plan = {"kind": "hints", "hints": {hint.name: hint for hint in hints}}
    return arrow().field(name, kind, metadata={KEY: json.dumps(plan)})


def column_of(piece: Place, hints: Sequence[Hint]) -> Any:
    arrays = [_array_of(piece, hint) for hint in hints]
    return arrow().StructArray.from_arrays(arrays, [hint.name for hint in hints])


def _type_of(hint: Hint) -> Any:
    kind = arrow().type_for_alias({"places": "int8", "zone": "string"}.get(hint.kind, "bool"))
    for _ in range(hint.path.count(ITEM)):
        kind = arrow().list_(kind)
    return kind


def _array_of(place: Place, hint: Hint) -> Any:
    """Return a hint or a null for each slot of a place, at which the hint's path starts."""
    if hint == ("missing", ()):
        is_missing = np.ones(place.size, bool)
        for branch in place.branches:
            is_missing[branch.filled_slots()] = False
        slots = np.flatnonzero(is_missing)
        return scattered(from_numpy(is_missing[slots]), slots, place.size)
    # The floats among ints need no hint.
    branches = [branch for branch in place.branches if branch.form.kind not in ("none", "float")]
    return gathered(place, [(branch, _hints_of(branch, hint)) for branch in branches], _type_of(hint))


def _hints_of(branch: Branch, hint: Hint) -> Any:
    if hint.path:
        inner = Hint(hint.kind, hint.path[1:])
        if hint.path[0] is ITEM:
            return lists_in(branch, lambda items: _array_of(items, inner), _type_of(inner))
        return _array_of(branch.child(hint.path[0]), inner)
    if hint.kind == "zone":
        clock = Clock.of(branch.form)
        label = "" if clock.label is None else f" {clock.label}"
        return arrow().repeat(clock.zone or clock.offset_text + label, branch.size)
    is_places = hint.kind == "places"
    return from_numpy(places_of(branch).astype(np.int8) if is_places else np.ones(branch.size, bool))


def with_hints(records: list[Any], column: Any, plan: Plan) -> list[Any]:
    """Give some records what their rows' hints say."""
    names = column.type.names if arrow().types.is_struct(column.type) else []
    for name, (kind, path) in plan["hints"].items():
        if name in names:
            pairs = zip(records, column.field(name).to_pylist(), strict=True)
            records = [
                record if hint is None else _hinted(record, kind, path, hint) for record, hint in pairs
            ]
    return records


def _hinted(value: Any, kind: str, path: Sequence[Step], hint: Any) -> Any:
    if hint is None:
        return value
    if isinstance(value, Named):
        return Named(value.name, _hinted(value.value, kind, path, hint))
    if not path:
        return _hinted_leaf(value, kind, hint)
    step, *rest = path
    if type(value) is dict and step in value:
        value = value | {step: _hinted(value[step], kind, rest, hint)}
        if value[step] is _MISSING:
            del value[step]
    elif type(value) is tuple and type(step) is int and step < len(value):
        return (*value[:step], _hinted(value[step], kind, rest, hint), *value[step + 1 :])
    elif type(value) in (list, tuple) and step is ITEM and len(hint) == len(value):
        return type(value)(_hinted(item, kind, rest, one) for item, one in zip(value, hint, strict=True))
    return value


def _hinted_leaf(value: Any, kind: str, hint: Any) -> Any:
    if kind == "missing" and value is None:
        return _MISSING
    if kind == "int" and type(value) is float and value.is_integer():
        return int(value)
    if kind == "places" and type(value) is decimal.Decimal:
        context = decimal.Context(MOST_DIGITS, traps=[])
        rounded = value.quantize(decimal.Decimal((0, (1,), -hint)), context=context)
        return rounded if rounded == value else value
    if kind == "zone" and type(value) is datetime.datetime and value.tzinfo:
        return value.astimezone(_zone_of(hint))
    return value


def _zone_of(hint: str) -> datetime.tzinfo:
    if not hint.startswith(("+", "-")):
        return zoneinfo.ZoneInfo(hint)
    text, *label = hint.split(" ", 1)
    offset = datetime.time.fromisoformat(f"00:00{text}").utcoffset()
    return datetime.timezone(offset or datetime.timedelta(), *label)
