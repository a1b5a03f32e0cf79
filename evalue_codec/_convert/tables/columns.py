"""Records as the rows of an Arrow table, with nothing lost."""

import itertools
import json
import math
import operator
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._format.dtypes import numpy_dtype
from ..._format.paths import quoted
from ..._frames.codec import dumps
from ..._helpers.spelling import option
from ..._lazy.in_pieces import read_tensors
from ..._values.plain import Outlines
from ..metadata import for_arrow
from . import BATCH_BYTES, arrow, scalars
from .plans import EMPTY, KEY, PLAIN, Lose, Plan, Planner, has_encoded, is_native

_ABSENT = object()
_OBJECT_BYTES = 200  # what a record takes in memory beside its data


class TableOptions(NamedTuple):
    """How to write a table."""

    lose: Lose | None = None  # is told of each loss; without it, there is none
    tensor_lists: bool = False  # whether a tensor of one dim is one of Arrow's lists
    metadata: Mapping[str, Any] = {}


def batches(records: Callable[[], Iterator[Any]], options: TableOptions) -> Iterator[Any]:
    """Turn records into Arrow batches, at least one.

    It takes two passes, since the first batch must have the schema of all.
    """
    planner = Planner(options.lose, tensor_lists=options.tensor_lists)
    plan = EMPTY
    for record in filter(Outlines().is_new, records()):
        plan = planner.merged(plan, planner.plan_of(record))
    is_bare = plan["kind"] != "dict" or plan.get("nullable")
    columns = {"value": plan | {"bare": True}} if is_bare else plan["fields"]
    for name in filter(lambda name: has_encoded(columns[name]), columns):
        advice = "" if options.lose else f"; {option('lossy', True)} makes floats of mixed numbers"
        text = f"column {quoted(name)} has values of several kinds, or that Arrow lacks"
        warnings.warn(f"{text}; they are stored as .ev bytes{advice}", stacklevel=1)
    metadata = for_arrow(options.metadata) or None
    for rows in _groups(({"value": record} for record in records()) if is_bare else records()):
        arrays = [_array(_items(rows, name, column), column, is_top=True) for name, column in columns.items()]
        fields = [
            arrow().field(name, array.type, metadata={KEY: json.dumps(columns[name])})
            for name, array in zip(columns, arrays, strict=True)
        ]
        yield arrow().RecordBatch.from_arrays(arrays, schema=arrow().schema(fields, metadata))


def _groups(records: Iterator[Any]) -> Iterator[list[Any]]:
    rows: list[Any] = []
    size = 0
    is_first = True
    for record in map(read_tensors, records):
        rows.append(record)
        size += len(dumps(record)) + _OBJECT_BYTES
        if size >= BATCH_BYTES:
            yield rows
            rows = []
            size = 0
            is_first = False
    if rows or is_first:
        yield rows


def _items(rows: list[Any], key: str, plan: Plan) -> list[Any]:
    """A column of some dicts. Only one that is encoded tells a missing key from None."""
    missing = _ABSENT if plan["kind"] == "encoded" else None
    return list(map(dict.get, rows, itertools.repeat(key), itertools.repeat(missing)))


def _array(values: list[Any], plan: Plan, *, is_top: bool = False) -> Any:
    library = arrow()
    kind = plan["kind"]
    if kind == "encoded":
        return library.array(
            [None if value is _ABSENT else dumps(value) for value in values], library.binary()
        )
    if kind in scalars.KINDS:
        return scalars.to_array(values, plan)
    if kind == "float" and int in map(type, values):
        values = [float(value) if type(value) is int else value for value in values]
    if kind in PLAIN or kind in ("none", "empty"):
        return library.array(values, library.type_for_alias(PLAIN.get(kind, "null")))
    is_null = list(map(operator.is_, values, itertools.repeat(None)))
    mask = library.array(is_null, library.bool_())
    if kind == "dict":
        rows = _filled(values, is_null, {})
        children = [_array(_items(rows, key, field), field) for key, field in plan["fields"].items()]
        return library.StructArray.from_arrays(children, list(plan["fields"]), mask=mask)
    if "item" in plan:
        rows = _filled(values, is_null, ())
        items = _array(list(itertools.chain.from_iterable(rows)), plan["item"])
        return _lists(map(len, rows), items, mask)
    return _tensors(values, plan, mask, is_top)


def _filled(values: list[Any], is_null: list[bool], empty: Any) -> list[Any]:
    return [empty if value is None else value for value in values] if any(is_null) else values


def _lists(lengths: Iterable[int], items: Any, mask: Any = None) -> Any:
    offsets = arrow().array(itertools.accumulate(lengths, initial=0), "int32")
    return arrow().ListArray.from_arrays(offsets, items, mask=mask)


def _tensors(values: list[Any], plan: Plan, mask: Any, is_top: bool) -> Any:
    """Arrow's own type where all have one shape, and otherwise their `data` and `shape`, both in C order."""
    library = arrow()
    dtype = numpy_dtype(plan["dtype"])
    carrier = dtype if is_native(plan["dtype"]) else np.dtype(np.uint8)
    nothing = np.empty(0, dtype)
    arrays = [nothing if value is None else value for value in values]
    data = library.array(np.concatenate([nothing, *arrays], axis=None).view(carrier))
    lengths = (array.nbytes // carrier.itemsize for array in arrays)
    if plan["kind"] == "vector":
        return _lists(lengths, data, mask)
    has_gaps = plan.get("optional") or plan.get("nullable")
    is_regular = is_top and carrier == dtype and plan["shape"] is not None and not has_gaps
    if is_regular and not plan["shape"]:
        return data
    if is_regular and (size := math.prod(plan["shape"])):
        storage = library.FixedSizeListArray.from_arrays(data, size)
        return library.ExtensionArray.from_storage(
            library.fixed_shape_tensor(data.type, plan["shape"]), storage
        )
    shapes = library.array([np.shape(value) for value in values], library.list_(library.int64()))
    return library.StructArray.from_arrays([_lists(lengths, data), shapes], ["data", "shape"], mask=mask)
