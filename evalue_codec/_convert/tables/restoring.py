"""Gives columns the Arrow types that they had in the table that their records came from.

A record does not say whether its int was an int32, or its text a dictionary's. So a table's schema travels in
the metadata. A column gets its type back if reading it again would give the same records. Records that have
been changed since may no longer fit, and their column is then planned like any other. If that gives it
another type, a file counts that as a loss.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..._codec.decoding import rebuilt
from ..._format.dtypes import Array
from ..._format.errors import UserError
from ..._format.named import TIMEDELTA, Named
from ..._frames.codec import dumps
from ..._helpers.extras import require
from . import arrow, tensors, times
from .arrays import from_numpy, is_list, is_number, list_of_type, types_in, validity
from .columns import gathered, scalars_of
from .pieces import ITEM, Branch, Form, Layout, Place
from .rows import are_vectors
from .schemas import fields_in
from .shredding import pieces_of_values
from .survey import OTHER_CLOCK, sightings_of

_NANOSECONDS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_TIMES = ("date", "time", "datetime", "timedelta", "datetime64", "timedelta64")
_MOST_ROW_BYTES = 1 << 30


class _Misfit(Exception):
    """The records are not what a column of this type would give, or do not hold all that it has."""


class Restorer:
    """Sees each piece once, to find the columns that fit, and then builds those."""

    def __init__(self, metadata: Mapping[str, Any], holds: Callable[[Any], bool]) -> None:
        """`holds` says whether the output's format has a field's type."""
        self.old_fields = fields_in(metadata)
        by_name: dict[str, list[Any]] = {}
        for field in sorted(self.old_fields, key=lambda field: not field.nullable):
            by_name.setdefault(field.name, []).append(field)
        self.fields = {
            name: fields[0]
            for name in dict.fromkeys(field.name for field in self.old_fields)
            if _can_restore(fields := by_name[name]) and holds(fields[0])
        }
        self._dictionaries: dict[tuple[object, ...], Any] = {}  # one for all batches, as Arrow's files need

    def row_width(self) -> int:
        """Return the bytes that a row takes even if all its values are null."""
        return sum(_width_of(field.type) for field in self.fields.values())

    def try_on(self, piece: Place) -> None:
        """Give up the columns that this piece does not fit."""
        misfits = (_Misfit, UserError, arrow().ArrowInvalid, arrow().ArrowTypeError)
        for name in list(self.fields):
            try:
                self.column(piece, name)
            except (*misfits, arrow().ArrowNotImplementedError):
                del self.fields[name]

    def column(self, piece: Place, name: str) -> Any:
        _require([branch.form for branch in piece.branches] == [Form("dict")])
        return self._array(piece.branches[0].child(name), self.fields[name], (name,))

    def _array(self, place: Place, field: Any, path: tuple[object, ...]) -> Any:
        _require(sum(branch.size for branch in place.branches) == place.size)  # no key is missing
        _require(all(branch.form.name is None for branch in place.branches))
        kind = field.type
        if arrow().types.is_dictionary(kind):
            return self._encoded(self._array(place, field.with_type(kind.value_type), path), kind, path)
        if kind in (arrow().string_view(), arrow().binary_view()):  # which Arrow cannot put nulls into
            plain = arrow().string() if kind == arrow().string_view() else arrow().binary()
            return self._array(place, field.with_type(plain), path).cast(kind)
        is_ours = tensors.form_of(field) or kind in (arrow().uuid(), arrow().bool8())
        if hasattr(kind, "storage_type") and not is_ours:
            return kind.wrap_array(self._array(place, field.with_type(kind.storage_type), path))
        branches = [branch for branch in place.branches if branch.form.kind != "none"]
        _require(field.nullable or len(branches) == len(place.branches))
        if not branches and arrow().types.is_nested(kind) and not is_ours:  # it may need a dictionary
            branches = [Branch(Form("dict" if arrow().types.is_struct(kind) else "list"), ends=bytes(4))]
        parts = [(branch, self._branch_array(branch, field, path)) for branch in branches]
        return gathered(place, parts, kind)

    def _branch_array(self, branch: Branch, field: Any, path: tuple[object, ...]) -> Any:
        types, kind = arrow().types, field.type
        if form := tensors.form_of(field):
            return _tensors(branch, kind, form)
        if types.is_struct(kind):
            _require(
                branch.form.kind == "dict" and (set(branch.children) == set(kind.names) or not branch.size)
            )
            arrays = [self._array(branch.child(one.name), one, (*path, one.name)) for one in kind]
            return arrow().Array.from_buffers(kind, branch.size, [None], children=arrays)
        if types.is_map(kind):
            return self._maps(branch, kind, path)
        if is_list(kind):
            return self._lists(branch, kind, path)
        return _times(branch, kind) if times.is_temporal(kind) else _scalars(branch, kind)

    def _lists(self, branch: Branch, kind: Any, path: tuple[object, ...]) -> Any:
        """A list of numbers may have become a tensor, unless it had a null."""
        as_tensors = is_number(kind.value_type) and are_vectors(kind)
        if as_tensors and branch.form.kind == "tensor":
            _require(Layout.of(branch.form).rank == 1)
            return _flat_tensors(branch, kind)
        _require(branch.form.kind == "list")
        items = self._array(branch.child(ITEM), kind.value_field, (*path, ITEM))
        if as_tensors and branch.size:
            _require(items.null_count)
            nulls_before = np.concatenate([[0], np.cumsum(~validity(items))])
            _require(np.diff(nulls_before[branch.bounds()]).all())
        return _list_of(branch.bounds(), items, kind)

    def _maps(self, branch: Branch, kind: Any, path: tuple[object, ...]) -> Any:
        _require(branch.form.kind == "list")
        pairs = branch.child(ITEM).branches or [Branch(Form("short_tuple", b"\2"))]
        _require([pair.form for pair in pairs] == [Form("short_tuple", b"\2")])
        fields = [kind.key_field, kind.item_field]
        keys, items = (self._array(pairs[0].child(at), field, (*path, at)) for at, field in enumerate(fields))
        return arrow().MapArray.from_arrays(from_numpy(branch.bounds()), keys, items, type=kind)

    def _encoded(self, values: Any, kind: Any, path: tuple[object, ...]) -> Any:
        """Encode by a dictionary that grows as the pieces are tried, and is complete after that."""
        # The records do not say how an ordered dictionary was ordered, and Arrow's hashing joins some floats.
        _require(not (kind.ordered or arrow().types.is_floating(values.type) or hasattr(values, "storage")))
        compute = require("pyarrow.compute", "a table")
        known = self._dictionaries.get(path, values[:0])
        known = self._dictionaries[path] = arrow().concat_arrays([known, values.drop_null()]).unique()
        indices = compute.index_in(values, value_set=known, skip_nulls=True)
        return arrow().DictionaryArray.from_arrays(indices.cast(kind.index_type), known)


def _can_restore(fields: list[Any]) -> bool:
    """Whether the fields of one name agree on a type, and one that can be built here."""
    kind = fields[0].type
    is_buildable = _width_of(kind) < _MOST_ROW_BYTES and all(map(_is_supported, types_in(kind)))
    return is_buildable and all(field.type == kind for field in fields)


def _is_supported(kind: Any) -> bool:
    types = arrow().types
    if types.is_struct(kind):
        return len(set(kind.names)) == len(kind)
    return not (types.is_union(kind) or types.is_run_end_encoded(kind) or types.is_interval(kind))


def _width_of(kind: Any) -> int:
    kind = getattr(kind, "storage_type", kind)
    if arrow().types.is_struct(kind):
        return sum(_width_of(field.type) for field in kind)
    if arrow().types.is_fixed_size_list(kind):
        return int(kind.list_size * _width_of(kind.value_type))
    return int(kind.byte_width) if arrow().types.is_fixed_size_binary(kind) else 8


def _require(holds: object) -> None:
    if not holds:
        raise _Misfit


def _list_of(bounds: Array, items: Any, kind: Any) -> Any:
    _require(not arrow().types.is_fixed_size_list(kind) or (np.diff(bounds) == kind.list_size).all())
    return list_of_type(bounds, items, kind)


def _flat_tensors(branch: Branch, kind: Any) -> Any:
    """Return a list of each tensor's elements."""
    elements = branch.elements()
    _require(Layout.of(branch.form).order is None and elements.dtype == kind.value_type.to_pandas_dtype())
    return _list_of(branch.bounds() // elements.itemsize, from_numpy(elements), kind)


def _tensors(branch: Branch, kind: Any, form: tensors.Form) -> Any:
    """Return a column of one of Arrow's or Ray's types for tensors."""
    _require(not form.permutation or form.permutation == sorted(form.permutation))
    _require(branch.form.kind == "tensor")
    storage = getattr(kind, "storage_type", kind)
    shapes = branch.shapes()
    if form.shape is not None:
        _require(shapes.shape[1] == len(form.shape) and (shapes == form.shape).all())
        array = _flat_tensors(branch, storage)
    else:
        _require(arrow().types.is_struct(storage) and storage.names == ["data", "shape"])
        dims = from_numpy(shapes.ravel()).cast(storage[1].type.value_type)
        dims = _list_of(np.arange(branch.size + 1) * shapes.shape[1], dims, storage[1].type)
        array = arrow().StructArray.from_arrays(
            [_flat_tensors(branch, storage[0].type), dims], fields=storage
        )
    return kind.wrap_array(array) if kind != storage else array


def _scalars(branch: Branch, kind: Any) -> Any:
    library, types, found = arrow(), arrow().types, branch.form.kind
    if is_number(kind):
        _require(found == "float" if types.is_floating(kind) else found in ("int", "uint"))
        return from_numpy(_narrowed(branch.elements(), kind.to_pandas_dtype()))
    if found == "decimal" and types.is_decimal(kind):
        seen = sightings_of(branch)
        _require(seen.scales == {kind.scale} and not seen.facts)
        return scalars_of(branch, library.decimal256(76, kind.scale)).cast(kind)
    if found == "bool" and kind == library.bool8():
        return kind.wrap_array(from_numpy(np.frombuffer(branch.data, np.int8)))
    families = {
        "bool": [library.bool_()],
        "uuid": [library.uuid()],
        "str": [library.string(), library.large_string()],
        "bytes": [library.binary(), library.large_binary()],
    }
    _require(
        kind in families.get(found, ()) or (found == "bytes" and str(kind).startswith("fixed_size_binary"))
    )
    return scalars_of(branch, families[found][0]).cast(kind)


def _narrowed(numbers: Array, dtype: Any) -> Array:
    with np.errstate(all="ignore"):
        narrow = numbers.astype(dtype)
    _require(np.array_equal(narrow, numbers, equal_nan=numbers.dtype.kind == "f"))
    return narrow


def _times(branch: Branch, kind: Any) -> Any:
    found = branch.form.kind
    if found == "encoded" and arrow().types.is_duration(kind):
        return _long_durations(branch, kind)
    _require(found in _TIMES)
    counts = np.frombuffer(branch.data, np.int32 if found == "date" else np.int64).astype(np.int64)
    unit = branch.form.detail.decode() if found.endswith("64") else "D" if found == "date" else "us"
    _require(unit in _NANOSECONDS)
    counts = _rescaled(counts, _NANOSECONDS[unit], _NANOSECONDS[times.unit_of(kind)])
    array = from_numpy(_narrowed(counts, f"<i{kind.bit_width // 8}")).view(kind)
    # The first time stands for all, unless the form in which a time is read may depend on its value.
    may_vary = (found.endswith("64") and unit != "ns") or OTHER_CLOCK in sightings_of(branch).facts
    (again,) = pieces_of_values(
        list(map(dumps, times.times_of(array if may_vary else array[:1], as_numpy=False)))
    )
    _require([one.form for one in again.branches] == [branch.form])
    return array


def _long_durations(branch: Branch, kind: Any) -> Any:
    """Return Python's durations that have more microseconds than an int64 can count."""
    _require(all(isinstance(value, Named) and value.name == TIMEDELTA for value in branch.values))
    spans = list(map(rebuilt, branch.values))
    array = arrow().array(spans, kind)
    _require(array.to_pylist() == spans)
    return array


def _rescaled(counts: Array, unit: int, wanted: int) -> Array:
    common = math.gcd(unit, wanted)
    factor, divisor = unit // common, wanted // common
    scaled: Array = counts * factor // divisor
    _require((scaled * divisor // factor == counts).all())
    return scaled
