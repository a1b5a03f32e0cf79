"""Values that differ in ways which their column's type hides have that type, and still come back."""

import datetime
import warnings
import zoneinfo
from decimal import Decimal
from pathlib import Path
from unittest import mock

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._convert.tables import table as tables
from evalue_codec._sources import table_pieces
from tests.support.helpers import written

pytestmark = pytest.mark.filterwarnings("error:column")

HOUR = datetime.timedelta(hours=1)
NOON = datetime.datetime(2026, 7, 1, 12, tzinfo=datetime.UTC)
ZONES = [
    datetime.UTC,
    datetime.timezone(-3.5 * HOUR),
    datetime.timezone(HOUR, "Mid Europe"),
    zoneinfo.ZoneInfo("Europe/Berlin"),
]


@pytest.fixture(autouse=True)
def in_own_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def converted(records, name="a.parquet", **options):
    Path("in.ev").write_bytes(written(records))
    ev.convert("in.ev", name, **options)
    return name


def test_json_lines_as_people_have_them_can_be_queried():
    Path("a.jsonl").write_text('{"ms": 1, "error": null}\n{"ms": 2.0}\n{"ms": 0.5, "error": "late"}\n')
    ev.convert("a.jsonl", "a.parquet")
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    query = "select sum(ms), count(error), count(*) filter (error = 'late') from 'a.parquet'"
    assert connection.sql(query).fetchall() == [(3.5, 1, 1)]
    assert repr(list(ev.Reader("a.parquet"))) == repr(list(ev.Reader("a.jsonl")))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, 0.5, 2.0, -0.0, 0], pa.float64()),
        ([Decimal("1.5"), Decimal("12.50"), Decimal("1E+3")], pa.decimal128(6, 2)),
        ([NOON.astimezone(zone) for zone in ZONES], pa.timestamp("us", "UTC")),
        ([{"a": {"b": 1}}, {"a": None}, {}], pa.struct([("a", pa.struct([("b", pa.int64())]))])),
    ],
)
def test_the_column_has_its_usual_type_and_lossy_leaves_the_hints_out(values, kind):
    records = [{"x": value} for value in values]
    table = pq.read_table(converted(records))
    assert (table.column_names, table["x"].type) == (["x", "ev.hints"], kind)
    assert ev.dumps(list(ev.Reader("a.parquet"))) == ev.dumps(records)
    assert pq.read_table(converted(records, lossy=True)).equals(table.select(["x"]))


def test_hints_follow_their_rows_and_change_no_value_that_was_edited():
    table = pq.read_table(converted([{"x": 1, "y": None}, {"x": 2.0}, {"x": 3}, {"x": 4, "y": "a"}]))
    table = table.set_column(0, table.field(0), [[1.0, 2.0, 3.5, 4.0]])
    table = table.set_column(1, table.field(1), [[None, None, "new", "a"]])
    pq.write_table(table.take([2, 1, 0]), "a.parquet")
    assert repr(list(ev.Reader("a.parquet"))) == repr(
        [{"x": 3.5, "y": "new"}, {"x": 2.0}, {"x": 1, "y": None}]
    )


def test_a_key_may_have_the_name_of_the_hints():
    records = [{"ev.hints": 1}, {"ev.hints": 2.0}]
    assert repr(list(ev.Reader(converted(records)))) == repr(records)


LEAVES = [
    st.sampled_from([0, 1, -7, 0.5, 1.0, -0.0, float("inf")]),
    st.sampled_from(["0", "0.00", "1.5", "-1.50", "1E+3", "0E+2", "1E-9"]).map(Decimal),
    st.builds(
        lambda hours, zone: (NOON + hours * HOUR).astimezone(zone),
        st.integers(0, 5000),
        st.sampled_from(ZONES),
    ),
    st.just("text"),
]
SHAPES = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.one_of(
        inner.map(lambda one: one | st.none()),
        inner.map(lambda one: st.lists(one, max_size=3)),
        inner.map(lambda one: st.lists(one, max_size=3).map(tuple)),
        inner.map(lambda one: one | st.just(b"of another kind")),
        inner.map(lambda one: one.map(lambda value: ev.Named("app.Thing", {"a": value}))),
        st.builds(st.tuples, inner, inner),
        inner.map(lambda one: st.fixed_dictionaries({}, optional={"a": one | st.none(), "b": one})),
    ),
    max_leaves=4,
)


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
@given(SHAPES.flatmap(lambda one: st.lists(one, min_size=2, max_size=6)), st.sampled_from([1, 1 << 20]))
def test_hints_at_any_depth_give_the_records_back(name, records, size):
    with (
        mock.patch.object(table_pieces, "_PIECE_BYTES", size),
        mock.patch.object(tables, "MOST_KEPT_BYTES", size),
        warnings.catch_warnings(action="ignore"),  # of the values that are encoded
    ):
        converted(records, name)
    assert list(map(ev.digest, ev.Reader(name))) == list(map(ev.digest, ev.Reader("in.ev")))
