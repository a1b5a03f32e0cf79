"""Turns the places of a piece into Arrow's arrays, by their plans. Most buffers are not copied."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._format.dtypes import Array, numpy_dtype
from . import arrow
from .arrays import from_buffers, from_numpy, lists_of, scattered
from .boxes import box_type, boxes_of
from .pieces import ITEM, Branch, Layout, Place
from .plans import NARROW_DIGITS, PLAIN, UTC, Plan, inner_plans, is_native
from .survey import Sightings, Survey


def type_of(plan: Plan) -> Any:
    """Return the Arrow type for a plan."""
    library = arrow()
    kind = plan["kind"]
    if "item" in plan:
        return library.list_(type_of(plan["item"]))
    if "fields" in plan:
        fields = [(key, type_of(inner)) for key, inner in plan["fields"].items()]
        # Neither Parquet nor DuckDB has a struct with no field.
        return library.struct(fields) if fields else library.map_(library.string(), library.string())
    if "dtype" in plan:
        return _tensor_type(plan)
    if kind == "encoded":
        return box_type() if plan.get("boxed") else library.binary()  # as release 2.0 wrote it
    if kind in ("datetime", "datetime64"):
        return library.timestamp(
            plan.get("unit", "us"), "UTC" if plan.get("zone") == UTC else plan.get("zone")
        )
    if kind in ("timedelta", "timedelta64"):
        return library.duration(plan.get("unit", "us"))
    if kind == "decimal":
        digits = max(plan["whole"] + plan["scale"], 1)
        return (library.decimal128 if digits <= NARROW_DIGITS else library.decimal256)(digits, plan["scale"])
    if kind == "uuid":
        return library.uuid()
    return library.type_for_alias({**PLAIN, "none": "null", "date": "date32", "time": "time64[us]"}[kind])


def _tensor_type(plan: Plan) -> Any:
    """Return Arrow's own type where all have one shape, and otherwise one for their `data` and `shape`."""
    library = arrow()
    element = library.from_numpy_dtype(numpy_dtype(plan["dtype"]) if is_native(plan["dtype"]) else np.uint8)
    if plan["kind"] == "vector":
        return library.list_(element)
    if plan["fixed"]:
        return library.fixed_shape_tensor(element, plan["shape"]) if plan["shape"] else element
    return library.struct([("data", library.list_(element)), ("shape", library.list_(library.int64()))])


def null_width(plan: Plan, survey: Survey, in_gaps: bool = False) -> float:
    """Estimate the bytes that Arrow spends on a slot's nulls, which take no room in a piece."""
    in_gaps = in_gaps or bool(plan.get("optional") or plan.get("nullable"))
    seen = Sightings.joined(survey.forms.values())
    if plan.get("fields"):
        children = ((inner, seen.children.get(step, Survey())) for step, inner in inner_plans(plan))
        return sum(null_width(inner, child, in_gaps) for inner, child in children)
    if plan.get("fixed"):
        return float(in_gaps * math.prod(plan["shape"]) * numpy_dtype(plan["dtype"]).itemsize)
    if "item" not in plan:
        return in_gaps * 8
    items = Survey.joined(seen.children.values())
    return in_gaps * 8 + null_width(plan["item"], items) * items.size / max(survey.size, 1)


def array_of(place: Place, plan: Plan, kind: Any) -> Any:
    """Return an array of the type `kind`, with a value or a null for each slot of a place."""
    if plan["kind"] == "none":
        return arrow().nulls(place.size)
    branches = [branch for branch in place.branches if branch.form.kind != "none"]
    return gathered(place, [(branch, _values_of(branch, plan, kind)) for branch in branches], kind)


def gathered(place: Place, parts: list[tuple[Branch, Any]], kind: Any) -> Any:
    """Put the values of some branches, each given as an array, into their slots. The others are null."""
    if not parts:
        return arrow().nulls(place.size, kind)
    if parts[0][0].size == place.size:
        return parts[0][1]
    values = parts[0][1] if len(parts) == 1 else arrow().concat_arrays([array for _, array in parts])
    return scattered(values, np.concatenate([branch.filled_slots() for branch, _ in parts]), place.size)


def _values_of(branch: Branch, plan: Plan, kind: Any) -> Any:
    if plan["kind"] == "encoded":
        return boxes_of(branch.values)
    if "item" in plan:
        return lists_in(branch, lambda items: array_of(items, plan["item"], kind.value_type), kind.value_type)
    if "fields" in plan:
        return _structs(branch, plan, kind)
    if "dtype" in plan:
        return _tensors(branch, plan, kind)
    if plan["kind"] in ("int", "uint", "float"):
        return from_numpy(branch.elements().astype(PLAIN[plan["kind"]], copy=False))
    return scalars_of(branch, kind)


def scalars_of(branch: Branch, kind: Any) -> Any:
    """Return the values of a branch of bools, text, bytes, times, UUIDs or decimals, in their own type."""
    if branch.form.kind == "bool":
        return from_numpy(np.frombuffer(branch.data, bool))
    if branch.form.kind == "decimal":
        return from_buffers(arrow().string(), branch.size, branch.ends, branch.data).cast(kind)
    if branch.form.kind in ("str", "bytes"):
        return from_buffers(kind, branch.size, branch.ends, branch.data)
    return from_buffers(kind, branch.size, branch.data)


def _structs(branch: Branch, plan: Plan, kind: Any) -> Any:
    library = arrow()
    if not plan["fields"]:
        return library.array([[]] * branch.size, kind)
    children = zip(inner_plans(plan), kind, strict=True)
    arrays = [array_of(branch.child(step), inner, field.type) for (step, inner), field in children]
    return library.StructArray.from_arrays(arrays, fields=list(kind))


def lists_in(branch: Branch, items_of: Callable[[Place], Any], item_type: Any) -> Any:
    """Return a list for each of a branch's lists or tuples. `items_of` makes the array for a place."""
    if branch.form.kind != "short_tuple":
        return lists_of(branch.bounds(), items_of(branch.child(ITEM)))
    length = branch.form.detail[0]
    positions = [items_of(branch.child(at)) for at in range(length)]
    by_position = arrow().concat_arrays([arrow().nulls(0, item_type), *positions])
    by_tuple = np.arange(length * branch.size).reshape(length, branch.size).T.ravel()
    return lists_of(np.arange(branch.size + 1) * length, by_position.take(from_numpy(by_tuple)))


def _tensors(branch: Branch, plan: Plan, kind: Any) -> Any:
    library = arrow()
    elements = in_c_order(branch)
    bounds = branch.bounds()
    if is_native(plan["dtype"]):
        data = from_numpy(elements.astype(numpy_dtype(plan["dtype"]), copy=False))
        bounds = bounds // elements.itemsize
    else:
        data = from_numpy(elements.view(np.uint8))
    if plan["kind"] == "vector":
        return lists_of(bounds, data)
    if plan["fixed"] and not plan["shape"]:
        return data
    if plan["fixed"]:
        return kind.wrap_array(library.FixedSizeListArray.from_arrays(data, type=kind.storage_type))
    shapes = branch.shapes()
    dims = lists_of(np.arange(branch.size + 1) * shapes.shape[1], from_numpy(shapes.ravel()))
    return library.StructArray.from_arrays([lists_of(bounds, data), dims], fields=list(kind))


def in_c_order(branch: Branch) -> Array:
    """Return the elements of a branch's tensors, one tensor after another, each in C order."""
    elements = branch.elements()
    order = Layout.of(branch.form).order
    if order is None:
        return elements
    axes = np.argsort(order)
    spans = itertools.pairwise((branch.bounds() // elements.itemsize).tolist())
    tensors = zip(spans, branch.shapes()[:, order].tolist(), strict=True)
    parts = [elements[start:end].reshape(dims).transpose(axes) for (start, end), dims in tensors]
    return np.concatenate(parts, axis=None)
