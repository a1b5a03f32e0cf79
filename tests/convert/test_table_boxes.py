"""Other programs sort encoded values as Python does, and do not take their bytes for text."""

import datetime
import decimal
import io
import pathlib

import duckdb
import ml_dtypes
import numpy as np
import polars as pl
import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._convert.tables.boxes import sort_key
from tests.support.helpers import written

ZONES = st.integers(-720, 720).map(lambda minutes: datetime.timezone(datetime.timedelta(minutes=minutes)))
NUMBERS = st.one_of(
    st.integers(),
    st.integers(-3, 3).map(lambda factor: factor * 3**20_000 + 1),
    st.booleans(),
    st.floats(allow_nan=False),
    st.decimals(allow_nan=False),
    st.decimals(-2, 2, places=2),
)
UNITS = st.sampled_from(["D", "h", "s", "ms", "ns"])
COMPARABLE = [
    NUMBERS,
    st.text(),
    st.binary(),
    st.uuids(),
    st.dates(),
    st.datetimes(),
    st.datetimes(timezones=ZONES),
    st.times(timezones=ZONES),
    st.timedeltas(),
    st.builds(np.datetime64, st.integers(-200, 200), UNITS | st.sampled_from(["Y", "M"])),
    st.builds(np.timedelta64, st.integers(-200, 200), UNITS),
]

pytestmark = pytest.mark.filterwarnings("ignore:column")


def key_of(value):
    data = io.BytesIO(written([{"x": value}, {"x": 1j}]))
    return ev.Reader(data).to_arrow()["x"][0]["sort_key"].as_py()


@given(st.one_of([st.tuples(values, values) for values in COMPARABLE]))
@example((-1, -1.01))
@example((-10, decimal.Decimal("-1.0E+1")))
@example((0.1, decimal.Decimal("0.1")))
@example((2**53 + 1, 2.0**53))
@example((3**20_000, decimal.Decimal(3**20_000)))
@example((-(3**20_000), decimal.Decimal(-(3**20_000))))
@example((np.float32(0.5), 0.5))
@example((np.timedelta64(1, "s"), datetime.timedelta(seconds=1)))
def test_keys_are_in_the_order_of_their_values(pair):
    first, second = map(key_of, pair)
    assert (first < second, first == second) == (pair[0] < pair[1], pair[0] == pair[1])


def test_values_that_have_no_usual_order():
    assert key_of(ml_dtypes.bfloat16(1.5)) == key_of(1.5)
    assert key_of(float("inf")) < key_of(float("nan")) == key_of(decimal.Decimal("sNaN")) < key_of("")
    for value in ([1], {"a": 1}, np.ones(2), np.datetime64("NaT", "s"), pathlib.PurePosixPath("a")):
        assert key_of(value) is None
    assert sort_key(ev.Named("app.Thing", 1)) is None


@pytest.mark.parametrize("through", [None, "parquet", "arrow"])
def test_duckdb_and_polars_on_a_key_of_several_kinds(tmp_path, through):
    values = [200, "timeout", 2**70, 500, -1.5, "error", 1000]
    data = io.BytesIO(written([{"s": value} for value in values] + [{"s": None}, {}]))
    logs = ev.Reader(data)
    if through:
        ev.convert(logs, path := tmp_path / f"a.{through}")
        assert list(ev.Reader(path)) == list(logs)
        logs = (pyarrow.parquet if through == "parquet" else pyarrow.feather).read_table(path)
    in_order = [-1.5, 200, 500, 1000, 2**70, "error", "timeout"]
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.register("logs", logs)
        rows = connection.sql("select s.ev from logs where s is not null order by s").fetchall()
        assert [ev.loads(data) for (data,) in rows] == in_order
        assert ev.loads(connection.sql("select min(s).ev from logs").fetchall()[0][0]) == -1.5
        with pytest.raises(duckdb.Error):
            connection.sql("select * from logs where s = 'timeout'").fetchall()
    assert [ev.loads(box["ev"]) for box in pl.DataFrame(logs)["s"].drop_nulls().sort()] == in_order
