"""How each place in some records is stored in a table.

A *plan* is a dict that JSON can hold. In a file it goes into its column's metadata, so it is a stored format.
Its "kind" is that of the values, and its other entries say what Arrow's type does not:

| entry | meaning |
|---|---|
| optional, nullable | A null stands for a missing key, or for None. |
| fields, item | The plans inside a struct, or inside a list. A tuple's fields are "0", "1" and so on. |
| name | The values were stored under this name. |
| ints | Among these floats, each whole number was an int. |
| boxed | Encoded values are in the struct of `boxes.py`. Release 2.0 wrote their bare bytes. |
| bare, record | Of a column: it is the record itself; or the name that the records were stored under. |

What has no form in Arrow, or differs in kind between records, is "encoded": stored as the bytes of `dumps`.
Until `remarks` takes them out, a plan also has the "losses" that it causes, or its "reason" for encoding.
A loss that `hints.py` can make up for is not one: the plan then lists the "hints" that it needs.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._format.dtypes import CODES, DTYPES, numpy_dtype
from ..._helpers.spelling import option
from .pieces import ITEM, Clock, Form, Layout, Path, Step
from .survey import (
    BEYOND_DOUBLE,
    BEYOND_INT64,
    NEGATIVE,
    NEGATIVE_ZERO,
    OTHER_CLOCK,
    WHOLE,
    Sightings,
    Survey,
    is_number,
)

Plan = dict[str, Any]
Forms = dict[Form, Sightings]

KEY = b"evalue"
PLAIN = {
    "bool": "bool",
    "int": "int64",
    "uint": "uint64",
    "float": "float64",
    "str": "string",
    "bytes": "binary",
}
"""The Arrow type of each of Python's own scalars."""

UTC = "+00:00"
UNITS = ("s", "ms", "us", "ns")
MOST_DIGITS = 76  # of Arrow's widest decimal
NARROW_DIGITS = 38  # of decimal128, the widest that DuckDB and polars have

_DEEPEST = 30  # levels, since readers of Arrow and Parquet have limits, and count a list as several
_SEQUENCES = {"list", "tuple", "short_tuple"}


def is_native(code: int) -> bool:
    """Whether Arrow has this dtype. A file holds any other as bytes."""
    return DTYPES[code].in_numpy and not DTYPES[code].name.startswith("complex")


class Remark(NamedTuple):
    """A loss at a place, or the reason why that place is encoded."""

    path: Path
    text: str
    is_loss: bool


def remarks(plan: Plan, path: Path = ()) -> Iterator[Remark]:
    """Take the losses and the reasons out of a plan, and out of those inside it."""
    yield from (Remark(path, loss, True) for loss, _ in plan.pop("losses", ()))
    if "reason" in plan:
        yield Remark(path, plan.pop("reason"), False)
    for step, inner in inner_plans(plan):
        yield from remarks(inner, (*path, step))


def inner_plans(plan: Plan) -> Iterator[tuple[Step, Plan]]:
    if "item" in plan:
        yield ITEM, plan["item"]
    for key, inner in plan.get("fields", {}).items():
        yield int(key) if plan["kind"] == "tuple" else key, inner


class Planner(NamedTuple):
    """Chooses the plan for a place from its survey."""

    lossy: bool = False  # whether values may share a column if that hides how they differed
    for_queries: bool = False  # then they may if each stays equal to what it was, and dtypes may widen
    tensor_lists: bool = False  # whether a tensor of one dim is one of Arrow's lists

    def plan_of(
        self, survey: Survey, path: Path = (), *, is_optional: bool = False, in_gaps: bool = False
    ) -> Plan:
        """`in_gaps` says that a null can hide this place inside a list, where no bound on rows limits it."""
        forms = {form: seen for form, seen in survey.forms.items() if form.kind != "none"}
        is_nullable = len(forms) < len(survey.forms)
        flags = {
            flag: True for flag, holds in (("optional", is_optional), ("nullable", is_nullable)) if holds
        }
        if survey.has_keys_as_data:
            plan = _encoded("has dicts with too many different keys")
        else:
            plan = self._plan_of_values(forms, path, in_gaps or (bool(flags) and ITEM in path))
        is_exact = not (self.lossy or self.for_queries)
        if is_exact and (losses := [loss for loss, hint in plan.get("losses", ()) if hint is None]):
            plan = _encoded(f"would lose {losses[0]}, which needs {option('lossy', True)}")
        if is_optional and is_nullable:
            _add_loss(plan, "which keys are missing (they become None)", hint="missing")
        if is_exact and "losses" in plan:
            plan["hints"] = [hint for _, hint in plan.pop("losses")]
        if is_nullable:
            flags.pop("optional", None)
        return plan | flags

    def _plan_of_values(self, forms: Forms, path: Path, in_gaps: bool) -> Plan:
        if not forms:
            return {"kind": "none"}
        plan = self._plan_by_kind(forms, path, in_gaps)
        names = {form.name for form in forms}
        if plan["kind"] == "encoded" or names == {None}:
            return plan
        if len(names) == 1:
            return plan | {"name": names.pop()}
        return _add_loss(plan, "the classes of values that differ in them")

    def _plan_by_kind(self, forms: Forms, path: Path, in_gaps: bool) -> Plan:
        kinds = {form.kind for form in forms}
        if "encoded" in kinds:
            return _encoded("has values that Arrow has no type for")
        if kinds <= _SEQUENCES | {"dict"} and len(path) >= _DEEPEST:
            return _encoded("is nested too deeply")
        if kinds <= _SEQUENCES:
            return self._sequence_plan(forms, path, in_gaps)
        if kinds == {"dict"}:
            return self._dict_plan(Sightings.joined(forms.values()), path, in_gaps)
        if kinds in ({"tensor"}, {"scalar"}) and len({Layout.of(form).code for form in forms}) == 1:
            return self._tensor_plan(forms, in_gaps)
        if all(map(is_number, forms)):
            return self._number_plan(forms)
        if kinds == {"tensor"}:
            return _encoded("has tensors of several dtypes")
        if len(kinds) > 1 or kinds == {"scalar"}:
            return _encoded("has values of several kinds")
        return self._scalar_plan(kinds.pop(), forms)

    def _dict_plan(self, seen: Sightings, path: Path, in_gaps: bool) -> Plan:
        if any("\0" in str(key) for key in seen.children):  # Arrow passes names on as C strings
            return _encoded("has a key with a null character")
        fields = {
            key: self.plan_of(child, (*path, key), is_optional=child.size < seen.size, in_gaps=in_gaps)
            for key, child in seen.children.items()
        }
        return {"kind": "dict", "fields": fields}

    def _sequence_plan(self, forms: Forms, path: Path, in_gaps: bool) -> Plan:
        """Tuples of one length whose positions differ in kind are structs. The rest are lists."""
        children = Sightings.joined(forms.values()).children
        shapes = {(form.kind, form.detail) for form in forms}
        if len(shapes) == 1 and len(set(filter(None, map(_kinds_in, children.values())))) > 1:
            fields = {
                str(at): self.plan_of(child, (*path, at), in_gaps=in_gaps) for at, child in children.items()
            }
            return {"kind": "tuple", "fields": fields}
        are_lists = {form.kind == "list" for form in forms}
        item = self.plan_of(Survey.joined(children.values()), (*path, ITEM), in_gaps=in_gaps)
        plan = {"kind": "list" if True in are_lists else "tuple", "item": item}
        return _add_loss(plan, "the type of tuples among lists (they become lists)", len(are_lists) > 1)

    def _tensor_plan(self, forms: Forms, in_gaps: bool) -> Plan:
        layouts = [Layout.of(form) for form in forms]
        kind, code = next(iter(forms)).kind, layouts[0].code
        plan: Plan = {"kind": kind, "dtype": code}
        if self.for_queries and (wider := _wider_code(code)) is not None:
            plan["dtype"] = code = wider
        if self.tensor_lists and is_native(code) and all(layout.rank == 1 for layout in layouts):
            return plan | {"kind": "vector"}
        shapes = Sightings.joined(forms.values()).shapes
        shape = list(shapes.pop()) if len(shapes) == 1 else None
        is_fixed = shape is not None and is_native(code) and math.prod(shape) > 0 and not (in_gaps and shape)
        orders = {layout.order for layout in layouts}
        plan |= {"order": layouts[0].order if len(orders) == 1 else None, "shape": shape, "fixed": is_fixed}
        return _add_loss(
            plan, "the layouts of tensors that differ in them (they get C order)", len(orders) > 1
        )

    def _number_plan(self, forms: Forms) -> Plan:
        facts = Sightings.joined(forms.values()).facts
        are_floats = {_is_float(form) for form in forms}
        if True not in are_floats:
            if {BEYOND_INT64, NEGATIVE} <= facts:
                return _encoded("has ints that neither int64 nor uint64 holds")
            plan: Plan = {"kind": "uint" if BEYOND_INT64 in facts else "int"}
        elif BEYOND_DOUBLE in facts:
            if self.for_queries:
                return _encoded("has ints beyond 2^53 among floats, which a double would round")
            plan = _add_loss(
                {"kind": "float"}, "the last digits of large ints among floats (they are rounded)"
            )
        elif False in are_floats and WHOLE not in facts:
            plan = {"kind": "float", "ints": True}
        else:
            loss = "the type of ints among floats (they become floats)"
            plan = _add_loss({"kind": "float"}, loss, False in are_floats, hint="int")
        has_scalars = any(form.kind == "scalar" for form in forms)
        return _add_loss(plan, "the dtypes of numbers that differ in them (they get 64 bits)", has_scalars)

    def _scalar_plan(self, kind: str, forms: Forms) -> Plan:
        if kind == "datetime":
            return self._datetime_plan(forms)
        if kind == "decimal":
            return _decimal_plan(
                Sightings.joined(forms.values()), NARROW_DIGITS if self.for_queries else MOST_DIGITS
            )
        if kind not in ("datetime64", "timedelta64"):
            return {"kind": kind}
        unit, *others = {form.detail.decode() for form in forms}
        is_beyond_parquet = (kind, unit) == ("datetime64", "s") and not self.for_queries
        if others or unit not in UNITS or is_beyond_parquet:
            return _encoded("has numpy's times in several units, or in one that a table lacks")
        return {"kind": kind, "unit": unit}

    def _datetime_plan(self, forms: Forms) -> Plan:
        """A column holds instants and one zone, which must give the same clock times back."""
        clocks = [Clock.of(form) for form in forms]
        is_faithful = not any(OTHER_CLOCK in seen.facts for seen in forms.values())
        if all(clock.offset is None for clock in clocks):
            return _add_loss({"kind": "datetime", "zone": None}, "the folds of naive times", not is_faithful)
        if any(clock.offset is None for clock in clocks):
            return _encoded("has times with a zone among times with none")
        plan = {"kind": "datetime", "zone": UTC}
        if not is_faithful or len({(clock.zone or clock.offset, clock.label) for clock in clocks}) > 1:
            loss = "the zones of times that differ in them (they become UTC)"
            return _add_loss(plan, loss, hint="zone" if is_faithful else None)
        if clocks[0].zone:
            return plan | {"zone": clocks[0].zone}
        if self.for_queries:  # polars refuses most fixed offsets
            return plan
        plan["zone"] = clocks[0].offset_text
        return plan if clocks[0].label is None else plan | {"label": clocks[0].label}


def _encoded(reason: str) -> Plan:
    return {"kind": "encoded", "boxed": True, "reason": reason}


def _add_loss(plan: Plan, loss: str, is_lost: bool = True, *, hint: str | None = None) -> Plan:
    """`hint` is the kind of hint that would make up for the loss."""
    if is_lost:
        plan.setdefault("losses", []).append((loss, hint))
    return plan


def _kinds_in(survey: Survey) -> frozenset[Form]:
    return frozenset(form for form in survey.forms if form.kind != "none")


def _is_float(form: Form) -> bool:
    return form.kind == "float" or (form.kind == "scalar" and numpy_dtype(Layout.of(form).code).kind == "f")


def _wider_code(code: int) -> int | None:
    """Return a dtype that queries can use, and that holds each value of one that they cannot."""
    name = DTYPES[code].name
    if name in ("float32", "float64", "float4_e2m1fn_x2"):
        return None
    return CODES["float32"] if "float" in name else CODES["int8"] if DTYPES[code].mask else None


def _decimal_plan(seen: Sightings, most_digits: int) -> Plan:
    scale = max(0, *seen.scales)
    if seen.whole_digits + scale > most_digits:
        return _encoded(f"has decimals that need more than {most_digits} digits")
    plan = {"kind": "decimal", "whole": seen.whole_digits, "scale": scale}
    loss = "the places of decimals that differ in them (they gain zeros)"
    _add_loss(plan, loss, seen.scales != {scale}, hint="places")
    return _add_loss(plan, "the sign of a decimal zero", NEGATIVE_ZERO in seen.facts)
