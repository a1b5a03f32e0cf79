"""Whether a cell of a table is a Python value, judged by pyarrow's reading of the cell."""

import collections
import datetime
import math
from unittest import mock

import numpy as np
import pyarrow as pa

import evalue_codec as ev
from evalue_codec._convert.tables import shredding
from evalue_codec._engine import stand_ins
from evalue_codec._sources import table_pieces

ENCODED = pa.struct([("sort_key", pa.binary()), ("ev", pa.binary())])
EPOCH = datetime.datetime(1970, 1, 1)


def table_without_core(reader):
    with (
        mock.patch.object(shredding, "Shredder", stand_ins.Shredder),
        mock.patch.object(table_pieces, "Shredder", stand_ins.Shredder),
    ):
        return reader.to_arrow()


def serialized(table):
    """Give the schema and the cells in a form that can be compared, also where there is a NaN."""
    return table.schema, [[_contents(cell) for cell in column] for column in table.columns]


def _contents(cell):
    cell = cell.value if isinstance(cell, pa.ExtensionScalar) and cell.is_valid else cell
    if not cell.is_valid:
        return None
    if pa.types.is_struct(cell.type):
        return [_contents(cell[at]) for at in range(len(cell.type))]
    if pa.types.is_nested(cell.type):
        return list(map(_contents, cell.values))
    return cell.value if pa.types.is_temporal(cell.type) else repr(cell.as_py())


def assert_rows(table, records):
    table.validate(full=True)
    assert len(table) == len(records)
    are_dicts = all(type(record) is dict and set(record) <= set(table.column_names) for record in records)
    is_bare = table.column_names == ["value"] and not (are_dicts and any(records))
    for cell, record in zip(table["value"] if is_bare else table.to_struct_array(), records, strict=True):
        assert_cell(cell, record)


def assert_cell(cell, value):
    assert cell.is_valid == (value is not None)
    if value is None:
        return
    if cell.type == ENCODED:
        assert ev.digest(ev.loads(cell["ev"].as_py())) == ev.digest(value)
    elif isinstance(value, ev.Named):
        assert_cell(cell, value.value)
    elif isinstance(value, dict):
        names = [] if pa.types.is_map(cell.type) else cell.type.names
        assert set(value) <= set(names)
        for name in names:
            assert_cell(cell[name], value.get(name))
    elif isinstance(value, set | frozenset):
        assert_cell(cell, sorted(value, key=ev.dumps))
    elif isinstance(value, list | tuple):
        is_struct = pa.types.is_struct(cell.type)
        cells = [cell[at] for at in range(len(cell.type))] if is_struct else cell.values
        collections.deque(map(assert_cell, cells, value), 0)
        assert len(cells) == len(value)
    elif isinstance(value, np.datetime64 | np.timedelta64):
        assert type(value)(cell.value, cell.type.unit) == value
    elif isinstance(value, np.ndarray | np.generic):
        _assert_tensor(cell, np.asarray(value))
    else:
        _assert_scalar(cell, value)


def _assert_scalar(cell, value):
    if isinstance(value, datetime.datetime):
        assert (cell.type.tz is None) == (value.tzinfo is None)
        since_1970 = value.replace(tzinfo=None) - EPOCH - (value.utcoffset() or datetime.timedelta())
        assert datetime.timedelta(microseconds=cell.value) == since_1970
    elif isinstance(value, float):
        assert repr(cell.as_py()) == repr(value)
    else:
        assert cell.as_py() == value
        assert isinstance(cell.as_py(), bool) == isinstance(value, bool)


def _assert_tensor(cell, tensor):
    if pa.types.is_struct(cell.type):
        shape, elements = cell["shape"].as_py(), cell["data"].values
    elif isinstance(cell.type, pa.FixedShapeTensorType):
        shape, elements = cell.type.shape, cell.value.values
    else:
        shape, elements = [], pa.repeat(cell, 1)
    found = elements.to_numpy(zero_copy_only=False)
    assert tuple(shape) == tensor.shape
    if tensor.dtype.kind == "c" or tensor.dtype.names:
        assert found.tobytes() == tensor.tobytes()
        return
    with np.errstate(invalid="ignore"):
        wanted = tensor.ravel().tolist()
    assert len(found) == math.prod(shape)
    assert all(
        one == other or (one != one and other != other)
        for one, other in zip(found.tolist(), wanted, strict=True)
    )
