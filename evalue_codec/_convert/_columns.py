"""Records as the rows of an Arrow table, with nothing lost.

A *plan* says how one place in the records is stored. It is a dict that JSON can hold, and goes into its
column's metadata. What has no form in Arrow, or differs in kind between records, is stored as the bytes of
`dumps`.
"""

import itertools
import json
import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._codec.codec import dumps
from .._files.lazy import TensorRef, spec_of
from .._files.streaming import read_tensors
from .._format.dtypes import DTYPES, code_of, numpy_dtype
from .._format.layout import order_of
from .._format.paths import quoted
from .._format.tags import is_int64
from .._helpers.extras import require
from .._values.tree import is_flat

Plan = dict[str, Any]

KEY = b"evalue"
BATCH_BYTES = 4 << 20
_PLAIN = {"bool": "bool", "int": "int64", "float": "float64", "str": "string", "bytes": "binary"}
_ENCODED: Plan = {"kind": "encoded"}


def arrow() -> Any:
    return require("pyarrow", "a Parquet or Arrow file")


def is_native(code: int) -> bool:
    """Whether Arrow has this dtype. Any other is stored as bytes."""
    return DTYPES[code].in_numpy and not DTYPES[code].name.startswith("complex")


def plan_of(value: Any) -> Plan:
    if value is None:
        return {"kind": "none"}
    if isinstance(value, np.ndarray | np.generic | TensorRef) and (code := code_of(value.dtype)) is not None:
        order = spec_of(value).order if isinstance(value, TensorRef) else order_of(np.asarray(value))
        return {
            "kind": "scalar" if isinstance(value, np.generic) else "tensor",
            "dtype": code,
            "order": order,
            "shape": value.shape,
        }
    if type(value) is dict and value and all(type(key) is str for key in value):
        return {"kind": "dict", "fields": {key: plan_of(item) for key, item in value.items()}}
    if type(value) in (list, tuple):
        is_uniform = is_flat(value) and len(set(map(type, value))) == 1 and value[0] is not None
        samples = (min(value), max(value)) if is_uniform else value
        item: Plan = {"kind": "empty"}
        for sample in samples:
            item = merged(item, plan_of(sample))
        return {"kind": type(value).__name__, "item": item}
    is_plain = type(value).__name__ in _PLAIN and (type(value) is not int or is_int64(value))
    return {"kind": type(value).__name__} if is_plain else _ENCODED


def merged(first: Plan, second: Plan) -> Plan:
    """A null stands for None or, where "optional" is set, for a key that is absent; so never for both."""
    if first == second or second["kind"] == "empty":
        return first
    if first["kind"] == "empty":
        return second
    flags = {flag: True for flag in ("optional", "nullable") if first.get(flag) or second.get(flag)}
    if "none" in (first["kind"], second["kind"]):
        plan = (first if second["kind"] == "none" else second) | flags | {"nullable": True}
    else:
        plan = _merged_alike(first, second) | flags
    return _ENCODED | {"optional": True} if plan.get("optional") and plan.get("nullable") else plan


def _merged_alike(first: Plan, second: Plan) -> Plan:
    if any(first.get(key) != second.get(key) for key in ("kind", "dtype", "order")):
        return _ENCODED
    if "item" in first:
        return first | {"item": merged(first["item"], second["item"])}
    if "fields" in first:
        sides = first["fields"], second["fields"]
        fields = {
            key: merged(sides[0][key], sides[1][key])
            if key in sides[0] and key in sides[1]
            else _optional(plan)
            for key, plan in (sides[0] | sides[1]).items()
        }
        return first | {"fields": fields} if len(fields) <= 1000 else _ENCODED
    return first | {"shape": None} if first.get("shape") != second.get("shape") else first


def _optional(plan: Plan) -> Plan:
    return (_ENCODED if plan["kind"] == "none" or plan.get("nullable") else plan) | {"optional": True}


def batches(records: Callable[[], Iterator[Any]]) -> Iterator[Any]:
    """Turn records into Arrow batches, at least one.

    It takes two passes, since the first batch must have the schema of all.
    """
    plan: Plan = {"kind": "empty"}
    for record in records():
        plan = merged(plan, plan_of(record))
    is_bare = plan["kind"] != "dict" or plan.get("nullable")
    columns = {"value": plan | {"bare": True}} if is_bare else plan["fields"]
    for name in (name for name, column in columns.items() if '"encoded"' in json.dumps(column)):
        warnings.warn(
            f"column {quoted(name)} has values of several kinds, or that Arrow lacks; "
            "they are stored as .ev bytes",
            stacklevel=1,
        )
    for rows in _groups({"value": record} if is_bare else record for record in records()):
        arrays = [_column(rows, name, column, is_top=True) for name, column in columns.items()]
        fields = [
            arrow().field(name, array.type, metadata={KEY: json.dumps(columns[name])})
            for name, array in zip(columns, arrays, strict=True)
        ]
        yield arrow().RecordBatch.from_arrays(arrays, schema=arrow().schema(fields))


def _groups(records: Iterator[Any]) -> Iterator[list[Any]]:
    rows, size, is_first = [], 0, True
    for record in records:
        rows.append(record := read_tensors(record))
        size += len(dumps(record)) + 200  # for the objects around it
        if size >= BATCH_BYTES:
            yield rows
            rows, size, is_first = [], 0, False
    if rows or is_first:
        yield rows


_ABSENT = object()


def _column(rows: list[Any], key: str, plan: Plan, *, is_top: bool = False) -> Any:
    return _array([row.get(key, _ABSENT) if isinstance(row, dict) else _ABSENT for row in rows], plan, is_top)


def _array(values: list[Any], plan: Plan, is_top: bool = False) -> Any:
    library, kind = arrow(), plan["kind"]
    if kind == "encoded":
        return library.array(
            [None if value is _ABSENT else dumps(value) for value in values], library.binary()
        )
    values = [None if value is _ABSENT else value for value in values]
    mask = library.array([value is None for value in values], library.bool_())
    if kind == "dict":
        children = [_column(values, key, field) for key, field in plan["fields"].items()]
        return library.StructArray.from_arrays(children, list(plan["fields"]), mask=mask)
    if "item" in plan:
        items = _array([item for value in values for item in value or ()], plan["item"])
        return _lists([len(value or ()) for value in values], items, mask)
    if "dtype" in plan:
        return _tensors(values, plan, mask, is_top)
    return library.array(values, library.type_for_alias(_PLAIN.get(kind, "null")))


def _lists(lengths: list[int], items: Any, mask: Any = None) -> Any:
    return arrow().ListArray.from_arrays(
        arrow().array(itertools.accumulate(lengths, initial=0), "int32"), items, mask=mask
    )


def _tensors(values: list[Any], plan: Plan, mask: Any, is_top: bool) -> Any:
    """Arrow's own type where all have one shape, and otherwise their `data` and `shape`.

    Both are in C order.
    """
    library, dtype = arrow(), numpy_dtype(plan["dtype"])
    carrier = dtype if is_native(plan["dtype"]) else np.dtype(np.uint8)
    flat = [np.asarray(() if value is None else value, dtype).ravel().view(carrier) for value in values]
    data = library.array(np.concatenate([np.empty(0, carrier), *flat]))
    is_regular = (
        is_top
        and carrier == dtype
        and plan["shape"] is not None
        and not (plan.get("optional") or plan.get("nullable"))
    )
    if is_regular and not plan["shape"]:
        return data
    if is_regular and (size := math.prod(plan["shape"])):
        storage = library.FixedSizeListArray.from_arrays(data, size)
        return library.ExtensionArray.from_storage(
            library.fixed_shape_tensor(data.type, plan["shape"]), storage
        )
    shapes = library.array([np.shape(value) for value in values], library.list_(library.int64()))
    return library.StructArray.from_arrays(
        [_lists(list(map(len, flat)), data), shapes], ["data", "shape"], mask=mask
    )
