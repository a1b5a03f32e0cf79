"""A converted table's records are pyarrow's reading of it, however it is cut into batches."""

import datetime
import decimal
import io
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._convert.formats import read
from evalue_codec._convert.options import ForeignOptions
from evalue_codec._format.errors import LossError
from evalue_codec._sources import table_pieces
from evalue_codec._storage.sources import FileObjectSource
from tests.support.helpers import fingerprint

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
TEXT = st.text("aé", max_size=14)
BYTES = st.binary(max_size=14)


def counts(unit, seconds):
    most = min(seconds * PER_SECOND[unit], 2**63 - 1)
    return st.integers(-most, most) | st.integers(-9, 9)


SCALARS = [
    (pa.null(), st.none()),
    (pa.bool_(), st.booleans()),
    (pa.int8(), st.integers(-128, 127)),
    (pa.int64(), st.integers(-(2**63), 2**63 - 1)),
    (pa.uint64(), st.integers(0, 2**64 - 1)),
    *((pa.type_for_alias(f"float{width}"), st.floats(width=width)) for width in (16, 32, 64)),
    *((kind, TEXT) for kind in (pa.string(), pa.large_string(), pa.string_view(), pa.json_())),
    *((kind, BYTES) for kind in (pa.binary(), pa.large_binary(), pa.binary_view())),
    *((kind, st.binary(min_size=16, max_size=16)) for kind in (pa.binary(16), pa.uuid())),
    (pa.bool8(), st.integers(0, 1)),
    *((kind, st.decimals(-999, 999, places=2)) for kind in (pa.decimal128(5, 2), pa.decimal256(40, 2))),
    (pa.date32(), st.integers(-(10**7), 10**7)),
    (pa.date64(), st.integers(-(10**7), 10**7).map(lambda days: days * 86_400_000)),
    *((pa.time32(unit), st.integers(0, 86_399 * PER_SECOND[unit])) for unit in ("s", "ms")),
    *((pa.time64(unit), st.integers(0, 86_399 * PER_SECOND[unit])) for unit in ("us", "ns")),
    *((pa.duration(unit), counts(unit, 10**15)) for unit in PER_SECOND),
    *(
        (pa.timestamp(unit, zone), counts(unit, 10**12))
        for unit in PER_SECOND
        for zone in (None, "Asia/Kolkata")
    ),
    (pa.month_day_nano_interval(), st.tuples(*[st.integers(-9, 9)] * 3)),
]


@st.composite
def arrays(draw, length, depth=2, nulls=True):
    """It is a slice of a longer one, and anything may lie under its nulls."""
    skipped = draw(st.sampled_from([0, 0, 1, 9]))
    count = length + skipped
    mask = draw(st.lists(st.booleans() if nulls else st.just(False), min_size=count, max_size=count))
    makers = [_lists, _fixed_lists, _views, _structs, _maps, _dictionary] + [_runs, _union] * nulls
    make = draw(st.sampled_from([_scalars] * 4 + makers)) if depth else _scalars
    return make(draw, np.array(mask, bool), depth - 1).slice(skipped)


def _scalars(draw, mask, depth):
    kind, values = draw(st.sampled_from(SCALARS if mask.any() else SCALARS[1:]))
    storage = pa.array(
        [None if is_null else draw(values) for is_null in mask], getattr(kind, "storage_type", kind)
    )
    return kind.wrap_array(storage) if hasattr(kind, "wrap_array") else storage


def _offsets(draw, mask):
    return np.cumsum([0, *(draw(st.integers(0, 2)) for _ in mask)])


def _lists(draw, mask, depth):
    offsets = _offsets(draw, mask)
    items = draw(arrays(int(offsets[-1]), depth, draw(st.booleans())))
    return draw(st.sampled_from([pa.ListArray, pa.LargeListArray])).from_arrays(
        offsets, items, mask=pa.array(mask)
    )


def _fixed_lists(draw, mask, depth):
    items = draw(arrays(2 * len(mask), depth, draw(st.booleans())))
    return pa.FixedSizeListArray.from_arrays(items, 2, mask=pa.array(mask))


def _views(draw, mask, depth):
    starts, sizes = (pa.array([draw(st.integers(0, 2)) for _ in mask], pa.int32()) for _ in range(2))
    return pa.ListViewArray.from_arrays(starts, sizes, draw(arrays(4, depth)), mask=pa.array(mask))


def _structs(draw, mask, depth):
    names = draw(st.sampled_from([["a"], ["data", "shape"]]))
    is_nullable = draw(st.booleans())
    children = [draw(arrays(len(mask), depth, is_nullable)) for _ in names]
    may_be_null = [is_nullable or pa.types.is_dictionary(child.type) for child in children]
    fields = map(pa.field, names, [child.type for child in children], may_be_null)
    return pa.StructArray.from_arrays(children, fields=list(fields), mask=pa.array(mask))


def _maps(draw, mask, depth):
    offsets = _offsets(draw, mask)
    keys = pa.array([draw(TEXT) for _ in range(offsets[-1])], pa.string())
    items = draw(arrays(len(keys), depth))
    return pa.MapArray.from_arrays(pa.array(offsets, pa.int32()), keys, items, mask=pa.array(mask))


def _dictionary(draw, mask, depth):
    indices = pa.array([None if is_null else draw(st.integers(0, 2)) for is_null in mask], pa.int8())
    return pa.DictionaryArray.from_arrays(indices, draw(arrays(3, 0)))


def _runs(draw, mask, depth):
    ends = pa.array(range(2, len(mask) + 4, 2), pa.int32())
    return pa.RunEndEncodedArray.from_arrays(ends, draw(arrays(len(ends), 0))).slice(0, len(mask))


def _union(draw, mask, depth):
    codes = pa.array(mask.astype(np.int8))
    if draw(st.booleans()):
        return pa.UnionArray.from_sparse(codes, [draw(arrays(len(mask), depth)) for _ in range(2)])
    offsets = pa.array(range(len(mask)), pa.int32())
    return pa.UnionArray.from_dense(codes, offsets, [draw(arrays(len(mask), depth)) for _ in range(2)])


def reading(scalar):
    """What pyarrow says of one value. Where Python's types cannot hold a time, that is its count."""
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_dictionary(kind) or pa.types.is_union(kind) or pa.types.is_run_end_encoded(kind):
        return reading(scalar.value)
    if pa.types.is_struct(kind):
        return {field.name: reading(scalar[at]) for at, field in enumerate(kind)}
    if pa.types.is_map(kind):
        return [(reading(entry[0]), reading(entry[1])) for entry in scalar.values]
    if pa.types.is_nested(kind):
        return _list_reading(kind, list(map(reading, scalar.values)))
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return _time_reading(scalar)
    return tuple(scalar.as_py()) if pa.types.is_interval(kind) else scalar.as_py()


def _list_reading(kind, items):
    is_numbers = (
        pa.types.is_integer(kind.value_type) or pa.types.is_floating(kind.value_type)
    ) and None not in items
    is_usual = kind.value_type in (pa.int64(), pa.float64()) and not pa.types.is_fixed_size_list(kind)
    return np.array(items, kind.value_type.to_pandas_dtype()) if is_numbers and not is_usual else items


def _time_reading(scalar):
    unit = "D" if pa.types.is_date32(scalar.type) else getattr(scalar.type, "unit", "ms")
    is_instant = pa.types.is_date(scalar.type) or pa.types.is_timestamp(scalar.type)
    exact = (np.datetime64 if is_instant else np.timedelta64)(scalar.value, unit)
    try:
        return exact if unit == "ns" else scalar.as_py()
    except (OverflowError, ValueError):
        return exact


def comparable(value):
    if isinstance(value, dict | list | tuple):
        return type(value), [comparable(item) for item in (value.items() if type(value) is dict else value)]
    if isinstance(value, np.ndarray):
        return value.dtype, repr(value.tolist())
    return (type(value), str(value)) if isinstance(value, float | decimal.Decimal) else fingerprint(value)


def stored(table, format, rows):
    file = io.BytesIO()
    if format == "parquet":
        pq.write_table(table, file, row_group_size=rows)
        return file.getvalue(), pq.ParquetFile(file).read()
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table, rows)
    found = pa.ipc.open_file(file.getvalue()).read_all()
    found.validate(full=True)
    return file.getvalue(), found


def converted(data, format):
    records = read(format, FileObjectSource(io.BytesIO(data)), ForeignOptions(ev.Limits()))
    found = [ev.loads(ev.dumps(record)) for record in records]
    assert len(found) == len(records)
    return found


@pytest.mark.parametrize("format", ["arrow", "parquet"])
@given(st.integers(1, 5).flatmap(arrays), st.integers(1, 5))
def test_a_table_is_read_as_pyarrow_reads_it(format, array, rows):
    try:
        data, table = stored(pa.table({"x": array}), format, rows)
    except (pa.ArrowException, OSError):  # pyarrow cannot write this, or read it back
        assume(False)
    expected = [{"x": reading(scalar)} for scalar in table["x"]]
    assert comparable(converted(data, format)) == comparable(expected)


def read_table(name):
    return pq.ParquetFile(name).read() if name.endswith("parquet") else pa.ipc.open_file(name).read_all()


def cannot_come_back(kind):
    """Whether records lack something that a column of this type has, or we build no such column."""
    if pa.types.is_dictionary(kind):
        return kind.value_type not in (pa.string(), pa.large_string(), pa.int64())
    if pa.types.is_union(kind) or pa.types.is_run_end_encoded(kind) or pa.types.is_interval(kind):
        return True
    inner = [kind.field(at).type for at in range(kind.num_fields)]
    return any(one in (pa.string_view(), pa.binary_view()) or cannot_come_back(one) for one in inner)


@pytest.mark.parametrize("format", ["arrow", "parquet"])
@pytest.mark.filterwarnings("ignore:column")
@given(st.integers(1, 5).flatmap(arrays), st.integers(1, 5), st.sampled_from([1, 1 << 20]))
def test_a_table_comes_back_with_its_types_or_needs_lossy(evalue, format, array, rows, piece_bytes):
    try:
        data, table = stored(pa.table({"x": array}), format, rows)
    except (pa.ArrowException, OSError):
        assume(False)
    Path(f"in.{format}").write_bytes(data)
    ev.convert(f"in.{format}", "between.ev")
    with mock.patch.object(table_pieces, "_PIECE_BYTES", piece_bytes):
        try:
            ev.convert("between.ev", f"back.{format}")
        except LossError:
            assert cannot_come_back(table["x"].type)
            return
    back = read_table(f"back.{format}")
    back.validate(full=True)
    assert back.schema == table.schema
    assert comparable(list(map(reading, back["x"]))) == comparable(list(map(reading, table["x"])))
    assert ev.digest(ev.Reader(f"back.{format}")) == ev.digest(ev.Reader("between.ev"))


ZONES = (
    st.sampled_from([None, datetime.UTC, datetime.timezone(datetime.timedelta(hours=-3))]) | st.timezones()
)
EVERYDAY = [
    st.dates(),
    st.times(),
    st.timedeltas(),
    st.uuids(),
    st.decimals(),
    st.decimals(-99, 99, places=2),
    st.datetimes(timezones=ZONES),
    st.integers() | st.floats(),
    st.builds(np.datetime64, st.integers(-(2**63), 2**63 - 1), st.sampled_from(["s", "us", "ns"])),
    st.builds(np.timedelta64, st.integers(-(2**63), 2**63 - 1), st.sampled_from(["s", "D"])),
    st.sampled_from([np.int32([]), np.int32([1, 2]), np.float16([1]), np.ones((2, 1), bool)]),
]


@pytest.mark.parametrize("name", ["a.arrow", "a.parquet"])
@pytest.mark.filterwarnings("ignore:column")
@given(
    st.sampled_from(EVERYDAY).flatmap(
        lambda one: st.lists(one | st.none() | st.lists(one), min_size=1, max_size=2)
    )
)
def test_records_come_back_from_a_table(evalue, name, values):
    with ev.Writer("in.ev", "w", sync=False) as writer:
        for value in values:
            writer.write({"x": value})
    assert evalue("convert", "in.ev", name).status == 0
    with open(name, "rb") as file:
        assert ev.dumps(converted(file.read(), name[2:])) == ev.dumps(list(ev.Reader("in.ev")))
