"""The columns of DuckDB's result as values in stored form. A value that would change is refused."""

import datetime
from typing import Any

import numpy as np

from ..._convert.tables import arrow
from ..._convert.tables.arrays import cut, flattened, is_list, is_number, picked, validity
from ..._convert.tables.boxes import VALUE_FIELD
from ..._convert.tables.times import is_temporal, times_of, unit_of
from ..._format.dtypes import Array
from ..._format.errors import UserError
from ..._format.paths import quoted
from ..._frames.round_trip import as_loaded
from .encoded import is_box, unboxed

_NESTED = ("list", "array", "struct", "tuple", "map", "union")
_WITHOUT_A_VALUE = ("bit", "bignum", "time with time zone", "variant", "geometry")
_INTERVAL = np.dtype([("months", "<i4"), ("days", "<i4"), ("nanoseconds", "<i8")])
_MOST_DAYS = 999_000_000  # of a timedelta, with room for those that the nanoseconds add


class ResultColumn:
    """One column of a result."""

    def __init__(self, name: str, duckdb_type: Any, *, has_boxes: bool) -> None:
        self.name = name
        self.is_text = duckdb_type.id in ("varchar", "enum")
        self._has_boxes = has_boxes
        self._require_known(duckdb_type)

    def stored(self, array: Any) -> list[Any]:
        """Return the values of one batch."""
        values = self._converted(array)
        is_plain = is_number(array.type) or self.is_text
        return values if is_plain else list(as_loaded(values))

    def is_exact(self, values: Any) -> bool:
        """Return whether a chunked array has the values of `stored` as it is, in a type of Arrow's own."""
        types, kind = arrow().types, values.type
        if types.is_timestamp(kind) or types.is_date(kind):
            for chunk in values.chunks:
                self._finite_counts(chunk.drop_null())
            return True
        return bool(
            is_number(kind) or types.is_string(kind) or types.is_binary(kind) or types.is_decimal(kind)
        )

    def _require_known(self, kind: Any) -> None:
        if kind.id in _WITHOUT_A_VALUE:
            raise self._refusal(f"the type {kind.id.upper()}")
        for _, inner in kind.children if kind.id in _NESTED else ():
            if not isinstance(inner, int):  # the size of an array
                self._require_known(inner)

    def _refusal(self, what: str) -> UserError:
        return UserError(
            f"the column {quoted(self.name)} has {what}, which a record cannot hold; cast it to VARCHAR"
        )

    def _converted(self, array: Any) -> list[Any]:
        kind = array.type
        if is_number(kind) or arrow().types.is_string(kind) or arrow().types.is_null(kind):
            return list(array.to_pylist())
        if not array.null_count:
            return self._present(array) if len(array) else []
        is_valid = validity(getattr(array, "storage", array))
        present = iter(self._converted(picked(array, np.flatnonzero(is_valid))))
        return [next(present) if is_there else None for is_there in is_valid.tolist()]

    def _present(self, array: Any) -> list[Any]:
        """Convert an array that has no null."""
        types, kind = arrow().types, array.type
        if (name := getattr(kind, "type_name", None)) in ("hugeint", "uhugeint"):
            is_signed = name == "hugeint"
            return [int.from_bytes(data, "little", signed=is_signed) for data in array.storage.to_pylist()]
        if name is not None:
            raise self._refusal(f"the type {name.upper()}")
        if types.is_interval(kind):
            return self._intervals(array)
        if is_temporal(kind):
            return self._times(array)
        if types.is_struct(kind):
            return self._structs(array)
        if types.is_union(kind):
            members = [self._converted(array.field(at)) for at in range(kind.num_fields)]
            return [members[item.type_code][at] for at, item in enumerate(array)]
        if types.is_map(kind):
            return self._maps(array)
        return self._lists(array) if is_list(kind) else list(array.to_pylist())

    def _structs(self, array: Any) -> list[Any]:
        if self._has_boxes and is_box(array.type):
            return list(map(unboxed, array.field(VALUE_FIELD).to_pylist()))
        names = array.type.names
        if not names:
            return [{} for _ in range(len(array))]
        rows = zip(*(self._converted(array.field(at)) for at in range(len(names))), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _maps(self, array: Any) -> list[Any]:
        """A map becomes a dict if its keys are text or ints, and otherwise a list of pairs."""
        entries, bounds = flattened(array)
        pairs = list(zip(self._converted(entries.field(0)), self._converted(entries.field(1)), strict=True))
        key_type = array.type.key_type
        are_dicts = arrow().types.is_string(key_type) or arrow().types.is_integer(key_type)
        return list(map(dict, cut(pairs, bounds))) if are_dicts else cut(pairs, bounds)

    def _lists(self, array: Any) -> list[Any]:
        """An array of numbers, whose length is fixed, becomes a tensor unless it has a null."""
        items, bounds = flattened(array)
        rows = cut(self._converted(items), bounds) if (tensors := _tensors(array)) is None else list(tensors)
        if tensors is None and arrow().types.is_fixed_size_list(array.type) and len(array) > 1:
            found = (_tensors(array.slice(at, 1)) for at in range(len(array)))
            return [row if one is None else one[0] for row, one in zip(rows, found, strict=True)]
        return rows

    def _times(self, array: Any) -> list[Any]:
        kind = array.type
        if arrow().types.is_time(kind):
            if (self._finite_counts(array).view(f"m8[{kind.unit}]") == np.timedelta64(1, "D")).any():
                raise self._refusal("the time 24:00:00")
            return times_of(array, as_numpy=False)
        counts = self._finite_counts(array)
        # pyarrow's own conversion would import pandas, and need a database of zones.
        instants = counts.astype(np.int64).view(f"M8[{unit_of(kind)}]")
        times = instants.tolist()  # with an int for each that Python cannot hold
        if getattr(kind, "tz", None):
            times = [one if type(one) is int else one.replace(tzinfo=datetime.UTC) for one in times]
        return [instants[at] if type(one) is int else one for at, one in enumerate(times)]

    def _finite_counts(self, array: Any) -> Array:
        """Return the numbers in an array of times that has no null."""
        dtype = np.dtype(f"i{array.type.byte_width}")
        counts = np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize)
        if (np.abs(counts) == np.iinfo(dtype).max).any():
            raise self._refusal("an infinite time")
        return counts

    def _intervals(self, array: Any) -> list[Any]:
        parts = np.frombuffer(array.buffers()[1], _INTERVAL, len(array), array.offset * _INTERVAL.itemsize)
        if parts["months"].any():
            raise self._refusal("an interval of months")
        # DuckDB counts microseconds, so a remainder shows that its conversion to nanoseconds has overflowed.
        if (parts["nanoseconds"] % 1000).any() or (np.abs(parts["days"].astype(np.int64)) > _MOST_DAYS).any():
            raise self._refusal("a very long interval")
        return [datetime.timedelta(days, 0, nanoseconds // 1000) for _, days, nanoseconds in parts.tolist()]


def standard_type(kind: Any) -> Any:
    """Return the type that a column is to keep in a table, or the null type to let its values decide."""
    library = arrow()
    if kind.num_fields or library.types.is_struct(kind):
        return _standard_nested_type(kind)
    if getattr(kind, "type_name", None):  # HUGEINT, which is the type of a sum of ints
        return library.int64()
    if library.types.is_interval(kind):
        return library.duration("us")
    if library.types.is_dictionary(kind):
        return kind.value_type
    return library.bool_() if kind == library.bool8() else kind


def _standard_nested_type(kind: Any) -> Any:
    """A struct or a list keeps its type if all its parts do. The others become tensors, dicts or pairs."""
    library = arrow()
    fields = [kind.field(at).with_type(standard_type(kind.field(at).type)) for at in range(kind.num_fields)]
    if fields and all(field.type != library.null() for field in fields):
        if library.types.is_struct(kind):
            return library.struct(fields)
        if library.types.is_list(kind):
            return library.list_(fields[0])
    if _has_fine_time(kind):
        raise UserError(
            "a time of day or a zoned time in nanoseconds cannot keep its type in a map, an array or a "
            "union, or beside one; select it as a column of its own"
        )
    return library.null()


def _has_fine_time(kind: Any) -> bool:
    """Return whether a type has a time in nanoseconds of which a value alone, as numpy's, says too little."""
    if getattr(kind, "unit", None) == "ns":
        return bool(arrow().types.is_time(kind) or getattr(kind, "tz", None))
    return any(_has_fine_time(kind.field(at).type) for at in range(kind.num_fields))


def _tensors(array: Any) -> Any:
    """Return nested arrays of numbers as one tensor, or None if they are of another type or have a null."""
    shape = [len(array)]
    while arrow().types.is_fixed_size_list(array.type) and not array.null_count:
        shape.append(array.type.list_size)
        array = array.values.slice(array.offset * shape[-1], len(array) * shape[-1])
    if array.null_count or len(shape) == 1:
        return None
    if array.type == arrow().bool8():
        return array.storage.to_numpy().astype(bool).reshape(shape)
    is_numeric = is_number(array.type) or array.type == arrow().bool_()
    return array.to_numpy(zero_copy_only=False).reshape(shape) if is_numeric else None
