"""The rows of an Arrow table as records. What a row becomes never depends on the other rows of its batch."""

import contextlib
import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..._codec.registry import NO_NAMES
from ..._format.errors import UserError
from ..._format.named import Named
from ..._format.paths import quoted
from ..._frames.codec import loads
from ..._frames.round_trip import as_loaded
from ..._values.plain import is_plain
from ..faults import give_lossy
from ..fitting import laid_out
from ..options import ForeignOptions
from . import arrow, tensors, times
from .arrays import cut, flattened, is_list, is_number, picked, types_in, validity
from .boxes import FIELDS, VALUE_FIELD
from .columns import type_of
from .hints import with_hints
from .plans import KEY, PLAIN, UTC, Plan
from .schemas import schema_entry

_ABSENT = object()
_ROWS = 4096  # at a time, since objects take many times the memory of columns


def rows_of(batches: Iterable[Any], options: ForeignOptions) -> Iterator[Any]:
    """Give the records of some batches. Other programs' columns have no plans, and go by their types."""
    return itertools.chain.from_iterable(_lists_of_rows(batches, options))


def _lists_of_rows(batches: Iterable[Any], options: ForeignOptions) -> Iterator[list[Any]]:
    reader = _ColumnReader(options)
    for whole in batches:
        hints = {at: plan for at, plan in enumerate(map(_plan_in, whole.schema)) if _is_of_hints(plan)}
        values = whole.select([at for at in range(whole.num_columns) if at not in hints])
        fields = list(values.schema)
        plans = list(map(_plan_in, fields))
        is_bare = values.schema.names == ["value"] and plans[0].get("bare")
        for start in range(0, whole.num_rows, _ROWS):
            batch = values.slice(start, _ROWS)
            rows = reader.dicts(batch.columns, fields, plans, batch.num_rows)
            rows = [row["value"] for row in rows] if is_bare else _under(_record_name(plans), rows)
            for at, plan in hints.items():
                rows = with_hints(rows, whole.column(at).slice(start, _ROWS), plan)
            yield rows


def _is_of_hints(plan: Plan) -> bool:
    return plan.get("kind") == "hints"


def _record_name(plans: list[Plan]) -> object:
    """Return the name that the records were stored under, if every column still says so."""
    name = plans[0].get("record") if plans else None
    return name if all(plan.get("record") == name for plan in plans) else None


def _under(name: object, values: list[Any]) -> list[Any]:
    return [Named(name, value) for value in values] if isinstance(name, str) else values


def as_record(row: Any) -> Any:
    return row if is_plain(row) else as_loaded(row)


def foreign_columns(schema: Any) -> list[str]:
    """The names of the columns, but for those that stand for no key."""
    plans = map(_plan_in, schema)
    pairs = zip(schema.names, plans, strict=True)
    return [name for name, plan in pairs if not (plan.get("bare") or _is_of_hints(plan))]


def noted_schema(schema: Any) -> dict[str, str]:
    """Return the entry of metadata that keeps the types of another program's columns, if there are any."""
    fields = (_without_plan(field) for field in schema if not _has_planned_type(field))
    return schema_entry(fields)


def _has_planned_type(field: Any) -> bool:
    """Whether a column was made from records, and no other program has cast it since."""
    plan = _plan_in(field)
    try:
        planned = type_of(plan)
    except (LookupError, TypeError, ValueError, AttributeError):  # as for hints, and release 2.0's tensors
        return bool(plan)
    has_old_utc = any(getattr(kind, "tz", None) == UTC for kind in types_in(field.type))  # as 2.0 spelt it
    return bool(planned == field.type) or has_old_utc


def _without_plan(field: Any) -> Any:
    kept = {key: value for key, value in (field.metadata or {}).items() if key != KEY}
    return field.with_metadata(kept) if kept else field.remove_metadata()


def _plan_in(field: Any) -> Plan:
    with contextlib.suppress(json.JSONDecodeError, UnicodeDecodeError):
        plan = json.loads((field.metadata or {}).get(KEY, b"{}"))
        return plan if isinstance(plan, dict) else {}
    return {}


class _ColumnReader:
    """Turns arrays into lists of values. A plan counts only where it still fits its column's type."""

    def __init__(self, options: ForeignOptions) -> None:
        self._options = options

    def dicts(self, arrays: list[Any], fields: list[Any], plans: list[Plan], count: int) -> list[Any]:
        names = self._distinct([field.name for field in fields])
        columns = list(map(self._column, arrays, fields, plans))
        rows: list[dict[str, Any]] = [{} for _ in range(count)]
        for name, column in zip(names, columns, strict=True):
            for row, item in zip(rows, column, strict=True):
                if item is not _ABSENT:
                    row[name] = item
        return rows

    def _distinct(self, names: list[str]) -> list[str]:
        found: list[str] = []
        for name in names:
            free = name
            while free in found or (free != name and free in names):
                free += "_"
            if free != name and not self._options.lossy:
                advice = f"{give_lossy()} to read the later one as {quoted(free)}"
                raise UserError(f"the column {quoted(name)} is repeated; {advice}")
            found.append(free)
        return found

    def _column(self, array: Any, field: Any, plan: Plan) -> list[Any]:
        try:
            return self._whole_column(array, field, plan)
        except arrow().ArrowNotImplementedError:  # Arrow cannot join the slices of a few types
            if len(array) < 2:
                raise
        return [self._column(array.slice(at, 1), field, plan)[0] for at in range(len(array))]

    def _whole_column(self, array: Any, field: Any, plan: Plan) -> list[Any]:
        """Nulls are taken out first, since anything may lie under one."""
        if not array.null_count:
            return self._present(array, field, plan)
        is_valid = validity(getattr(array, "storage", array))
        present = iter(self._present(picked(array, np.flatnonzero(is_valid)), field, plan))
        missing = _ABSENT if plan.get("optional") else None
        return [next(present) if is_there else missing for is_there in is_valid.tolist()]

    def _present(self, array: Any, field: Any, plan: Plan) -> list[Any]:
        return _under(plan.get("name"), self._unnamed(array, field, plan))

    def _unnamed(self, array: Any, field: Any, plan: Plan) -> list[Any]:
        if not len(array):
            return []
        if plan.get("boxed") and _has_boxes(array.type):
            return self._column(array.field(VALUE_FIELD), field, {"kind": "encoded"})
        if form := tensors.planned_form(array.type, plan):
            found = tensors.tensors_of(array, form)
            is_scalar = plan.get("kind") == "scalar"
            return [tensor[()] if is_scalar else laid_out(tensor, plan.get("order")) for tensor in found]
        if form := tensors.form_of(field):
            return [laid_out(tensor, None) for tensor in tensors.tensors_of(array, form)]
        if getattr(array.type, "extension_name", "arrow.uuid") not in ("arrow.uuid", "arrow.bool8"):
            return self._column(array.storage, arrow().field("", array.type.storage_type), {})
        if arrow().types.is_nested(array.type) or _is_encoding(array.type):
            return self._nested(array, plan)
        return self._scalars(array, plan)

    def _scalars(self, array: Any, plan: Plan) -> list[Any]:
        if times.is_temporal(array.type):
            found = times.times_of(array, as_numpy=plan.get("kind") in ("datetime64", "timedelta64"))
            zone = getattr(array.type, "tz", None)
            fits = plan.get("zone") in (zone, UTC if zone == "UTC" else zone)
            return times.with_own_zone(found, plan) if fits else found
        values: list[Any] = array.to_pylist()
        if plan.get("kind") == "encoded" and isinstance(values[0], bytes):
            return [loads(data, limits=self._options.limits, registry=NO_NAMES) for data in values]
        if plan.get("ints") and array.type == arrow().float64():
            return [int(value) if value.is_integer() else value for value in values]
        return [float(value) for value in values] if array.type == arrow().float16() else values

    def _nested(self, array: Any, plan: Plan) -> list[Any]:
        types = arrow().types
        if types.is_struct(array.type):
            fields = list(array.type)
            plans = [plan.get("fields", {}).get(field.name, {}) for field in fields]
            rows = self.dicts([array.field(at) for at in range(len(fields))], fields, plans, len(array))
            are_tuples = plan.get("kind") == "tuple" and array.type.names == list(plan.get("fields", ()))
            return [tuple(row.values()) for row in rows] if are_tuples else rows
        if types.is_map(array.type):
            return [pairs or {} for pairs in self._maps(array)] if "fields" in plan else self._maps(array)
        if is_list(array.type):
            return self._lists(array, plan)
        if types.is_dictionary(array.type):
            return self._gathered(array.dictionary, array.indices.to_numpy(), plan)
        if types.is_run_end_encoded(array.type):
            places = np.arange(array.offset, array.offset + len(array))
            return self._gathered(array.values, array.run_ends.to_numpy().searchsorted(places, "right"), plan)
        return [self._member(item) for item in array]

    def _gathered(self, array: Any, places: Any, plan: Plan) -> list[Any]:
        used, where = np.unique(places, return_inverse=True)
        plan = {key: value for key, value in plan.items() if key != "name"}  # which the caller adds
        values = self._column(picked(array, used.astype(np.int64)), arrow().field("", array.type), plan)
        return [values[at] for at in where.tolist()]

    def _member(self, item: Any) -> Any:
        """One item of a union."""
        if not item.is_valid:
            return None
        field = item.type[item.type.type_codes.index(item.type_code)]
        return self._column(arrow().repeat(item.value, 1), field, {})[0]

    def _maps(self, array: Any) -> list[Any]:
        """Each is a list of pairs, since a key may be repeated."""
        entries, bounds = flattened(array)
        keys, items = (self._column(entries.field(at), entries.type[at], {}) for at in range(2))
        return cut(list(zip(keys, items, strict=True)), bounds)

    def _lists(self, array: Any, plan: Plan) -> list[Any]:
        items, bounds = flattened(array)
        is_ours = plan.get("kind") in ("list", "tuple") and _is_planned(items.type, plan.get("item", {}))
        if is_number(items.type) and "name" not in plan and self._are_vectors(array.type, is_ours):
            return self._vectors(items, bounds)
        rows = cut(self._column(items, array.type.value_field, plan.get("item", {})), bounds)
        return list(map(tuple, rows)) if plan.get("kind") == "tuple" else rows

    def _are_vectors(self, kind: Any, is_ours: bool) -> bool:
        return self._options.tensor_lists or (are_vectors(kind) and not is_ours)

    def _vectors(self, items: Any, bounds: list[int]) -> list[Any]:
        """A row with a null stays a list."""
        if not items.null_count:
            return cut(items.to_numpy(zero_copy_only=False), bounds)
        rows = [items.slice(start, end - start) for start, end in itertools.pairwise(bounds)]
        field = arrow().field("", items.type)
        return [self._column(row, field, {}) if row.null_count else row.to_numpy() for row in rows]


def are_vectors(kind: Any) -> bool:
    """Whether Python's lists would lose the dtype of these lists of numbers, or their fixed length."""
    return str(kind.value_type) not in ("int64", "double") or arrow().types.is_fixed_size_list(kind)


def _has_boxes(kind: Any) -> bool:
    return bool(arrow().types.is_struct(kind) and kind.names == list(FIELDS))


def _is_encoding(kind: Any) -> bool:
    return bool(arrow().types.is_dictionary(kind) or arrow().types.is_run_end_encoded(kind))


def _is_planned(kind: Any, plan: Plan) -> bool:
    """Whether a plan gives this type to the items of a list."""
    is_plain_type = PLAIN.get(plan.get("kind", "")) == str(kind).replace("double", "float64")
    return is_plain_type or tensors.planned_form(kind, plan) is not None
