"""numpy's dtypes, and its arrays of dates, durations and records."""

import math
import re
from typing import Any

import numpy as np

from ..._format import named
from ..._format.dtypes import CODES, DTYPES, Array, code_of, numpy_dtype
from ..._format.engine import Tagged, under
from ..._format.errors import EncodeError, leave_item
from ..._format.layout import is_valid_shape
from ..._format.reading import (
    NameContext,
    expect,
    fields,
    is_list_of,
    keep_unless_written_as,
    with_attributes,
)
from ..names import lower_strings

_UNIT = r"([1-9][0-9]{0,8})?(Y|M|W|D|h|m|s|ms|us|ns|ps|fs|as)"
_TYPE_STRING = re.compile(rf"[<>|]([iufcSUV][0-9]{{1,9}}|O|[Mm]8(\[{_UNIT}\])?)")


def lower_dtype(dtype: Any) -> Tagged:
    return under(named.DTYPE, _form_of(dtype))


def read_dtype(value: Any, context: NameContext) -> Any:
    dtype = _checked_dtype(value)
    keep_unless_written_as(_form_of(dtype), value)
    return dtype


def _checked_dtype(value: object) -> Any:
    try:
        return _dtype_from(value)
    except (TypeError, OverflowError) as error:
        raise ValueError(f"numpy has no such dtype ({str(error)[:80]})") from None


def lower_scalar_type(kind: type) -> Tagged:
    """A class such as `np.float32`, which is often given in place of its dtype."""
    if np.dtype(kind).type is not kind:
        raise EncodeError(f"cannot encode the abstract type {kind.__name__}")
    return under(named.SCALAR_TYPE, _form_of(np.dtype(kind)))


def read_scalar_type(value: Any, context: NameContext) -> Any:
    expect(type(value) is str, "a String")
    kind = _checked_dtype(value).type
    keep_unless_written_as(_form_of(np.dtype(kind)), value)
    return kind


def lower_array(array: Array, *, scalar: bool = False) -> Tagged:
    """Lower a datetime64, timedelta64 or structured array. The last is stored as a column for each field."""
    if array.dtype.names is not None:
        columns = {name: _lower_column(name, array[name]) for name in array.dtype.names}
        attributes = {"dtype": _form_of(array.dtype.newbyteorder("=")), "shape": list(array.shape)}
        return under(named.STRUCTURED, (columns, attributes | {"scalar": scalar}))
    name = named.DATETIME64 if array.dtype.kind == "M" else named.TIMEDELTA64
    counts = array.view(np.dtype(np.int64).newbyteorder(array.dtype.byteorder))
    return under(name, (counts, {"unit": _unit_of(array), "scalar": scalar}))


def _unit_of(array: Array) -> str:
    return array.dtype.str.partition("[")[2].rstrip("]")


def _lower_column(name: str, column: Array) -> Array | Tagged:
    """A column of strings needs no mark, since the structure has its dtype."""
    try:
        return lower_strings(column) if column.dtype.kind in "USO" else column
    except EncodeError as error:
        leave_item(error, name)
        raise


def read_datetime64(value: Any, context: NameContext) -> Any:
    return _read_counts("M8", value)


def read_timedelta64(value: Any, context: NameContext) -> Any:
    return _read_counts("m8", value)


def read_structured(value: Any, context: NameContext) -> Any:
    columns, form, shape, scalar = with_attributes(value, dict, dtype=dict, shape=list, scalar=bool)
    dtype = _checked_dtype(form)
    expect(is_valid_shape(shape, max(dtype.itemsize, 1)), "a valid shape")
    expect(tuple(columns) == dtype.names, "a column for each field, in order")
    columns = {name: _column(column, context) for name, column in columns.items()}
    for name, column in columns.items():
        expect(
            type(column) is np.ndarray and _fits(column, dtype[name], shape), "columns that fit their fields"
        )
    expect(not (scalar and shape), "rank 0 for a scalar")
    keep_unless_written_as(_form_of(dtype.newbyteorder("=")), form)
    has_data = any(column.nbytes for column in columns.values())
    context.allocate(math.prod(shape) * max(dtype.itemsize, 1), has_data=has_data)
    array = np.zeros(shape, dtype)
    for name, column in columns.items():
        if column.size:  # numpy casts its strings of any length to a fixed one only by way of objects
            array[name] = column.astype(object) if column.dtype.kind == "T" else column
    return array[()] if scalar else array


def _column(column: Any, context: NameContext) -> Any:
    """Where values are only being checked, one that has a name of its own has stayed a `Named`."""
    readers = {
        named.DATETIME64: read_datetime64,
        named.TIMEDELTA64: read_timedelta64,
        named.STRUCTURED: read_structured,
    }
    is_named = isinstance(column, named.Named) and column.name in readers
    return readers[column.name](column.value, context) if is_named else column


def _read_counts(kind: str, value: Any) -> Any:
    counts, unit, scalar = with_attributes(value, np.ndarray, unit=str, scalar=bool)
    expect(code_of(counts.dtype) == CODES["int64"], "an int64 Tensor")
    expect(not unit or re.fullmatch(_UNIT, unit), "a unit of time")
    dtype = np.dtype(f"{kind}[{unit}]" if unit else kind).newbyteorder(counts.dtype.byteorder)
    array = counts.view(dtype)
    expect(unit or kind == "m8" or np.isnat(array).all(), "a unit, for a date that is not NaT")
    expect(not (scalar and array.ndim), "rank 0 for a scalar")
    keep_unless_written_as(_unit_of(array), unit)
    return array[()] if scalar else array


def _fits(column: Array, field: Any, shape: list[int]) -> bool:
    if column.shape != (*shape, *field.shape):
        return False
    if field.base.kind not in "SUO":
        return bool(column.dtype == field.base)
    widths = {"S": field.base.itemsize, "U": field.base.itemsize // 4, "O": math.inf}  # in characters
    width = widths[field.base.kind]
    is_kind = column.dtype.kind in {"S": "O", "U": "T", "O": "TO"}[field.base.kind]
    return not column.size or (is_kind and max(map(len, column.flat)) <= width)


def _form_of(dtype: Any) -> Any:
    if (
        dtype.metadata
        or hasattr(dtype, "na_object")
        or any(len(field) > 2 for field in (dtype.fields or {}).values())
    ):
        raise EncodeError("cannot encode a dtype with metadata, titles or a missing value")
    if (code := code_of(dtype)) is not None and dtype == numpy_dtype(code):
        return DTYPES[code].name
    if dtype.subdtype:
        return _form_of(dtype.base), list(dtype.shape)
    if dtype.names is not None:
        members = [(name, _form_of(dtype[name]), dtype.fields[name][1]) for name in dtype.names]
        return {"fields": members, "size": dtype.itemsize, "aligned": dtype.isalignedstruct}
    if dtype == np.dtypes.StringDType():
        return "str"
    if not _TYPE_STRING.fullmatch(dtype.str) or np.dtype(dtype.str) != dtype:
        raise EncodeError(f"cannot encode the dtype {dtype}")
    return dtype.str


def _dtype_from(form: Any) -> Any:
    if type(form) is tuple:
        expect(len(form) == 2 and type(form[1]) is list and is_valid_shape(form[1], 1), "a dtype and a shape")
        return np.dtype((_dtype_from(form[0]), tuple(form[1])))
    if type(form) is dict:
        return _record_dtype_from(form)
    expect(type(form) is str and (form in CODES or form == "str" or _TYPE_STRING.fullmatch(form)), "a dtype")
    if form in CODES:
        return numpy_dtype(CODES[form])
    return np.dtypes.StringDType() if form == "str" else np.dtype(form)


def _record_dtype_from(form: dict[str, Any]) -> Any:
    members, size, aligned = fields(form, fields=list, size=int, aligned=bool)
    is_valid = is_list_of(members, tuple) and all(
        len(m) == 3 and type(m[0]) is str and type(m[2]) is int for m in members
    )
    expect(is_valid and 0 <= size < 1 << 31, "fields of a name, a dtype and an offset, and a size below 2^31")
    names = [member[0] for member in members]
    offsets = [member[2] for member in members]
    formats = [_dtype_from(member[1]) for member in members]
    # numpy's own sums are of 32 bits, and its test for overlaps takes quadratic time.
    spans = sorted((at, at + dtype.itemsize) for at, dtype in zip(offsets, formats, strict=True))
    edges = [0, *(edge for span in spans for edge in span), size]
    expect(edges == sorted(edges), "fields that lie within the size, and do not overlap")
    expect(
        len(members) <= 4096 or not any(dtype.hasobject for dtype in formats),
        "at most 4096 fields beside objects",
    )
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size}, align=aligned)
