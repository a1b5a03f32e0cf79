"""`ev.sql`: the guarded query of the command, in Python."""

import datetime
import decimal
import io
import uuid
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pytest

import evalue_codec as ev
from evalue_codec._sources import table_pieces
from tests.support.helpers import Pipe, written

NOON = datetime.datetime(2026, 7, 1, 12, tzinfo=datetime.UTC)
REQUESTS = [{"id": n, "model": "ab"[n % 2], "user": {"age": n, "name": "Ada"}} for n in range(5000)]
TOTALS = "select model, sum(id) as total from records where id < 4 group by 1 order by 1"

pytestmark = pytest.mark.filterwarnings("ignore:column")


@pytest.fixture(autouse=True)
def in_own_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("a.ev").write_bytes(written(REQUESTS))


def answer(records, query, **options):
    return ev.sql(io.BytesIO(written(records)), query, **options)


@pytest.mark.parametrize("as_reader", [False, True])
@pytest.mark.parametrize("name", ["a.ev", ".", "a.parquet", "a.jsonl", "pipe"])
@pytest.mark.parametrize(("where", "totals"), [(None, [2, 4]), ("id > 1", [2, 3])])
def test_any_source(name, as_reader, where, totals):
    if name.endswith(("parquet", "jsonl")):
        ev.convert("a.ev", name)
    source = Pipe(written(REQUESTS)) if name == "pipe" else name
    found = (
        ev.sql(ev.Reader(source, where=where), TOTALS) if as_reader else ev.sql(source, TOTALS, where=where)
    )
    assert found.equals(pa.table({"model": ["a", "b"], "total": totals}))


@pytest.mark.parametrize("options", [{}, {"where": "id < 3"}])
def test_a_reader_stays_as_it_was(options):
    with ev.Reader("a.ev", where="id > 0", drop="user.name") as reader:
        before = list(reader)
        assert ev.sql(reader, "select min(user.age) as n from records", **options).to_pylist() == [{"n": 1}]
        with pytest.raises(ValueError, match="name"):
            ev.sql(reader, "select user.name from records", **options)
        assert list(reader) == reader.to_arrow().to_pylist() == before
    with pytest.raises(ValueError, match="closed"):
        ev.sql(reader, TOTALS)


@pytest.mark.core(reason="the general way decodes each record")
def test_the_core_reads_a_reader_that_has_a_query(monkeypatch):
    monkeypatch.delattr(table_pieces, "pieces_of")
    assert ev.sql(ev.Reader("a.ev", fields="model,id"), TOTALS)["total"].to_pylist() == [2, 4]


def test_the_result_is_the_table_that_the_command_writes(evalue):
    record = {
        "time": NOON,
        "day": NOON.date(),
        "fine": np.datetime64(1, "ns"),
        "span": datetime.timedelta(days=2, microseconds=1),
        "ok": True,
        "key": uuid.UUID(int=7),
        "price": decimal.Decimal("1.50"),
        "raw": b"\0",
        "user": {"tags": ["a"], "ok": False},
        "matrix": np.eye(2, dtype="f4"),
        "mixed": 1,
    }
    Path("b.ev").write_bytes(written([record, dict.fromkeys(record), record | {"mixed": "a"}] * 1000))
    query = "select *, sum(price) over () as total from records"
    assert evalue("sql", "b.ev", query, "-o", "b.arrow").status == 0
    assert ev.sql("b.ev", query).equals(pyarrow.feather.read_table("b.arrow"))


def test_an_int_that_arrow_lacks_is_encoded():
    with pytest.warns(UserWarning, match="column huge "):
        (row,) = ev.sql("a.ev", "select 1::hugeint << 100 as huge").to_pylist()
    assert ev.loads(row["huge"]["ev"]) == 1 << 100


def test_no_row():
    found = ev.sql("a.ev", "select model, sum(id) as n, now() as at from records where id < 0 group by 1")
    assert (len(found), found.schema.types) == (0, [pa.string(), pa.int64(), pa.timestamp("us", "UTC")])


def test_times_in_nanoseconds_keep_the_types_that_their_table_gave_them():
    at = pa.array([int(NOON.timestamp()) * 10**9 + 1, None], pa.timestamp("ns", "Asia/Tokyo"))
    nested = pa.LargeListArray.from_arrays([0, 1, 2], pa.StructArray.from_arrays([at], ["at"]))
    columns = {"t": at, "nested": nested, "clock": pa.array([1500, None], pa.time64("ns"))}
    pyarrow.feather.write_feather(pa.table(columns), "1.arrow")
    query = """select hour(t::timestamptz at time zone 'Europe/Paris') as hour, t::varchar as t,
        nested[1].at::varchar as inner, typeof(clock) as kind, clock from records"""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute("set TimeZone = 'UTC'")
        connection.register("records", pa.table(columns))
        assert ev.sql("1.arrow", query).equals(pa.table(connection.sql(query)))
    assert ev.sql("1.arrow", query)["hour"].to_pylist() == [14, None]
    pyarrow.feather.write_feather(pa.table({"t": at.cast(pa.timestamp("ns"))}), "2.arrow")
    with pytest.raises(ValueError, match="disagree on the type of t"):
        ev.sql("*.arrow", "select t from records")
    assert ev.sql("*.arrow", "select count(clock) as n from records").to_pylist() == [{"n": 1}]


def test_a_tensor_keeps_its_shape():
    records = [{"m": np.arange(6).reshape(2, 3), "v": np.arange(3)}]
    assert answer(records, "select m[2] as row from records")["row"].to_pylist() == [[3, 4, 5]]
    reader = ev.Reader(io.BytesIO(written(records)), tensor_lists=True)
    assert pa.types.is_list(ev.sql(reader, "select v from records")["v"].type)


@pytest.mark.parametrize(
    ("records", "query", "cause"),
    [
        ([{"x": 1, "X": 2}], 'select "X" from records', "ignores case; leave one out with drop"),
        ([{"x": np.timedelta64(1500, "ns")}], "select x from records", "has nanoseconds"),
        ([{"x": 200}, {"x": "timeout"}], "select x::varchar from records", "one kind with where"),
        ([{"x": {"sort_key": "a"}}, {"x": "b"}], "select x.sort_key from records", "look into them"),
        ([{"x": {"n": 1}}, {"x": "b"}], "select x.n from records", "look into them"),
        ([{"x": [{"ev": 1}, "b"]}], "select x[1]['ev'] from records", "look into them"),
        ([{"x": 1}], "select time '24:00:00'", "24:00:00"),
        ([{"x": 1}], "select map {'a': '12:00:00.000000001'::time_ns}", "cannot keep its type"),
        ([{"x": 1}], "select x, x from records", "2 columns are named"),
        ([{"x": 1}], "select 'infinity'::timestamp", "an infinite time"),
        ([{"x": 1}], "select interval 1 month", "an interval of months"),
        ([{"x": 1}], "copy records to 'out.csv'", "must be one query"),
    ],
)
def test_what_would_be_wrong_is_refused(records, query, cause):
    with pytest.raises(ValueError, match=cause):
        answer(records, query)


def test_a_live_reader_and_a_damaged_file_are_refused():
    with ev.Reader("a.ev", follow=True) as live, pytest.raises(ValueError, match="no last record"):
        ev.sql(live, TOTALS)
    data = bytearray(written(REQUESTS))
    data[len(data) // 2] ^= 1
    with pytest.raises(ev.DecodeError):
        ev.sql(io.BytesIO(data), TOTALS)


def test_a_query_must_be_text():
    with pytest.raises(TypeError, match="must be a str, not bytes"):
        ev.sql("a.ev", b"select 1")


def zoned_log():
    kind = pa.struct([("t", pa.timestamp("ns", "UTC")), ("ok", pa.bool_())])
    table = pa.table({"u": pa.array([{"t": int(NOON.timestamp()) * 10**9 + 1, "ok": True}], kind)})
    pyarrow.feather.write_feather(table, "zoned.arrow")
    ev.convert("zoned.arrow", "zoned.ev")
    return table


@pytest.mark.parametrize("outer", [{}, {"where": "u.ok"}])
@pytest.mark.parametrize("inner", [{}, {"fields": ["u", "absent?"]}])
def test_a_reader_of_a_pipe_gives_the_same_table_as_one_of_a_file(inner, outer):
    table = zoned_log()
    of_file = ev.sql(ev.Reader("zoned.ev", **inner), "from records", **outer)
    assert of_file.select(["u"]).equals(table)
    assert of_file.column_names == (["u", "absent"] if inner else ["u"])
    of_pipe = ev.sql(ev.Reader(Pipe(Path("zoned.ev").read_bytes()), **inner), "from records", **outer)
    assert of_pipe["u"].equals(of_file["u"])
    assert outer or of_pipe.equals(of_file)


def test_times_of_a_log_do_not_take_the_zone_of_a_table_beside_it():
    zoned_log()
    ev.save({"u": {"t": np.datetime64(1, "ns")}}, "local.ev")
    with pytest.raises(ValueError, match=r"disagree on the type of u\.t"):
        ev.sql(["local.ev", "zoned.ev"], "select u.t from records")


def test_nested_types_do_not_depend_on_the_rows():
    query = "select [true] as flags, {'ok': true, 'n': 1::tinyint} as inner from records limit "
    types = [pa.list_(pa.bool_()), pa.struct([("ok", pa.bool_()), ("n", pa.int8())])]
    assert ev.sql("a.ev", query + "0").schema.types == ev.sql("a.ev", query + "1").schema.types == types


def test_encoded_values_in_a_joined_file_are_guarded_too():
    values = [200, 200.0, "timeout"]
    ev.convert(io.BytesIO(written([{"id": at, "s": s} for at, s in enumerate(values)])), "m.parquet")
    joined = "from records join 'm.parquet' using (id)"
    for query in (
        f"select count(distinct s) {joined}",
        f"select id {joined} where s::varchar = 'timeout'",
        "select max(s) from read_parquet(['m.parquet'])",
    ):
        with pytest.raises(ValueError, match='no type for the values of "s" in "m.parquet"'):
            ev.sql("a.ev", query)
    found = ev.sql("a.ev", f"select s {joined} where id < 2 order by id")
    assert found["s"].to_pylist() == values[:2]
