"""The rows of an Arrow table as records. `_columns` says what a plan is; other programs' tables have none."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._codec.codec import loads
from .._codec.decoding import NO_NAMES
from .._format.dtypes import numpy_dtype
from .._format.limits import Limits
from .._format.paths import quoted
from . import UserError
from ._columns import KEY, Plan, arrow
from ._fitting import laid_out

_ABSENT = object()
_ROWS = 4096  # at a time, since objects take many times the memory of columns


def rows_of(batches: Iterable[Any], limits: Limits) -> Iterator[Any]:
    for batch in (
        whole.slice(start, _ROWS) for whole in batches for start in range(0, whole.num_rows, _ROWS)
    ):
        plans = {field.name: json.loads((field.metadata or {}).get(KEY, b"{}")) for field in batch.schema}
        if len(plans) < batch.num_columns:
            repeated = max(plans, key=batch.schema.names.count)
            raise UserError(f"the column {quoted(repeated)} is repeated, so values would be lost")
        rows = _dicts(batch.columns, plans, limits) if plans else [{}] * batch.num_rows
        yield from (
            (row["value"] for row in rows)
            if list(plans) == ["value"] and plans["value"].get("bare")
            else rows
        )


def _dicts(columns: list[Any], plans: dict[str, Plan], limits: Limits) -> list[Any]:
    values = (
        _column_values(column, plan, limits) for column, plan in zip(columns, plans.values(), strict=True)
    )
    return [
        {key: item for key, item in zip(plans, row, strict=True) if item is not _ABSENT}
        for row in zip(*values, strict=True)
    ]


def _column_values(array: Any, plan: Plan, limits: Limits) -> list[Any]:
    if not array.null_count:
        return _present(array, plan, limits)
    present = iter(_present(array.drop_null(), plan, limits))
    missing = _ABSENT if plan.get("optional") else None
    return [next(present) if is_valid else missing for is_valid in array.is_valid().to_pylist()]


def _present(array: Any, plan: Plan, limits: Limits) -> list[Any]:
    types, name = arrow().types, getattr(array.type, "extension_name", "")
    if not len(array):
        return []
    if plan.get("kind") == "encoded":
        return [loads(data, limits=limits, registry=NO_NAMES) for data in array.to_pylist()]
    if "dtype" in plan or name.endswith("_shape_tensor"):
        tensors = _tensors(array, plan)
        return [
            tensor[()] if plan.get("kind") == "scalar" else laid_out(tensor, plan.get("order"))
            for tensor in tensors
        ]
    if types.is_struct(array.type) and array.type.num_fields:
        return _dicts(
            array.flatten(),
            {field.name: plan.get("fields", {}).get(field.name, {}) for field in array.type},
            limits,
        )
    if types.is_list(array.type) or types.is_large_list(array.type) or types.is_fixed_size_list(array.type):
        if not plan and _is_vector(array):
            return _cut(array, _numbers(array.flatten()))
        rows = _cut(array, _column_values(array.flatten(), plan.get("item", {}), limits))
        return list(map(tuple, rows)) if plan.get("kind") == "tuple" else rows
    return list(array.to_pylist())


def _is_vector(array: Any) -> bool:
    """Whether a Python list would lose the dtype of its numbers, or that its length is fixed."""
    types, items = arrow().types, array.flatten()
    is_numeric = (types.is_integer(items.type) or types.is_floating(items.type)) and not items.null_count
    return is_numeric and (types.is_fixed_size_list(array.type) or str(items.type) not in ("int64", "double"))


def _tensors(array: Any, plan: Plan) -> list[Any]:
    """Arrow's types give a tensor's dims as they lie in memory, and may say where each belongs."""
    storage, permutation = getattr(array, "storage", array), getattr(array.type, "permutation", None)
    if arrow().types.is_struct(storage.type):
        data, shapes = storage.flatten()
        shapes = shapes.to_pylist()
    elif arrow().types.is_primitive(storage.type):
        return [np.asarray(number) for number in _numbers(storage)]
    else:
        data, shapes = storage, [getattr(array.type, "shape", plan.get("shape"))] * len(array)
    flat = _cut(data, _numbers(data.flatten()))
    typed = (row.view(numpy_dtype(plan["dtype"])) if "dtype" in plan else row for row in flat)
    return [
        row.reshape(shape).transpose(permutation or range(len(shape)))
        for row, shape in zip(typed, shapes, strict=True)
    ]


def _numbers(array: Any) -> Any:
    if array.null_count:
        raise UserError("a tensor has null elements, which no array can hold")
    return array.to_numpy(zero_copy_only=False)


def _cut(lists: Any, items: Any) -> list[Any]:
    ends = itertools.accumulate(lists.value_lengths().to_pylist(), initial=0)
    return [items[start:end] for start, end in itertools.pairwise(ends)]
