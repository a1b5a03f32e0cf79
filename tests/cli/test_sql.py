"""`evalue sql`."""

import datetime
import decimal
import json
import os
import signal
import subprocess
import sys
import time
import uuid
import zoneinfo
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

import evalue_codec as ev
from evalue_codec._jobs.inputs import InputOptions
from evalue_codec._jobs.sql.answer import SqlJob
from tests.support.helpers import assert_same, flipped, run_python, written
from tests.support.web import serving

PARIS = zoneinfo.ZoneInfo("Europe/Paris")
REQUESTS = [
    {
        "id": number,
        "model": "ab"[number % 2],
        "latency_ms": number / 4,
        "user": {"id": number % 3, "email": "someone@example.org"},
    }
    for number in range(10)
]
TOTALS = "select model, count(*) as n, max(latency_ms) as worst from records group by 1 order by 1"
TOTAL_ROWS = [{"model": "a", "n": 5, "worst": 2.0}, {"model": "b", "n": 5, "worst": 2.25}]


@pytest.fixture
def sql(evalue):
    """Runs a query on log.ev, which has `REQUESTS` unless other records are given."""

    def run(query, *options, records=REQUESTS):
        Path("log.ev").write_bytes(written(records))
        return evalue("sql", "log.ev", query, *options)

    return run


def rows(result):
    assert result.status == 0, result.messages
    return [json.loads(line) for line in result.text.splitlines()]


def test_a_table(sql):
    assert sql(TOTALS).text == "model  n  worst\na      5    2.0\nb      5   2.25\n"
    assert sql("select id, id from records where id < 0").text == "id  id\n"


def test_every_kind_of_source(evalue):
    with ev.datasets.ShardWriter("logs/part-*.ev", max_bytes=600, compress="zstd") as writer:
        for record in REQUESTS:
            writer.write(record)
    for name in ("a.jsonl.gz", "a.parquet", "a.evt"):
        ev.convert("logs/", name)
    data = written(REQUESTS)
    with serving({"/a.ev": data}) as server:
        for source in (
            "logs/",
            "logs/part-*.ev",
            "a.jsonl.gz",
            "a.parquet",
            "a.evt",
            f"{server.url}/a.ev",
            "-",
        ):
            assert rows(evalue("sql", source, TOTALS, "--json", stdin=data)) == TOTAL_ROWS, source


def test_the_options_that_choose_records(sql):
    options = ("--json", "--record", "2:", "--where", "latency_ms < 1")
    assert rows(sql("select sum(id) as s from records", *options)) == [{"s": 5}]
    assert rows(sql("from records", *options, "--fields", "user", "--drop", "user.email")) == [
        {"user": {"id": 2}},
        {"user": {"id": 0}},
    ]
    sql("select id from records", "--where", "id > 99").assert_fails("no record, so only --fields")
    result = sql("select max(id) as last from records", "--json", "--where", "id > 99", "--fields", "id")
    assert rows(result) == [{"last": None}]
    sql("select model from records", "--drop", "model").assert_fails('column "model" not found')


def test_a_join_with_a_file_of_labels(sql):
    Path("labels.csv").write_text("id,label\n1,good\n4,bad\n")
    query = "select label, latency_ms from records join 'labels.csv' using (id) order by id"
    assert rows(sql(query, "--json")) == [
        {"label": "good", "latency_ms": 0.25},
        {"label": "bad", "latency_ms": 1},
    ]


def test_other_kinds_of_query(sql):
    assert rows(sql("pivot (select model, id from records) on model using sum(id);", "--json")) == [
        {"a": 20, "b": 25}
    ]
    assert [row["column_name"] for row in rows(sql("describe records", "--json"))] == list(REQUESTS[0])
    assert rows(sql("select count(*) as n from records", "--json", records=[])) == [{"n": 0}]
    assert rows(sql("select sum(value) as s from records", "--json", records=[1, 2])) == [{"s": 3}]


@pytest.mark.parametrize("first_with_tensor", [0, 1])
def test_tensors_that_the_query_does_not_need_are_not_read(tmp_path, first_with_tensor):
    tensor = {"image": np.zeros(4 << 20, np.uint8)}
    records = [{"id": at, "In": {"n": 1} | (tensor if at >= first_with_tensor else {})} for at in range(12)]
    (tmp_path / "a.ev").write_bytes(written(records))
    job = SqlJob(str(tmp_path / "a.ev"), 'select sum(ID + r."in".n) as total from records r', InputOptions())
    try:
        assert list(job.run().records()) == [{"total": 78}]
        assert job.records.bytes_read < (2 * first_with_tensor + 0.5) * (4 << 20)
    finally:
        job.close()


def test_values_come_back_as_they_were(sql):
    record = {
        "big": 2**64 - 1,
        "float": 0.1 + 0.2,
        "text": "é\n🐈",
        "bytes": b"\0\xff",
        "flag": True,
        "day": datetime.date(1, 1, 1),
        "clock": datetime.time(23, 59, 59, 999_999),
        "naive": datetime.datetime(9999, 12, 31),
        "aware": datetime.datetime(2026, 10, 25, 0, 30, tzinfo=datetime.UTC),
        "fine": np.datetime64(1001, "ns"),
        "wait": datetime.timedelta(days=-3, microseconds=1),
        "price": decimal.Decimal("12.50"),
        "uuid": uuid.UUID(int=7),
        "nested": {"lists": [[1, None], []], "empty": {}, "masks": [np.eye(2, dtype=bool)] * 2},
        "vector": np.array([0.1, np.nan], "float32"),
        "matrix": np.arange(24, dtype="int16").reshape(2, 3, 4),
    }
    nulls = dict.fromkeys(record)
    assert sql("from records", "-o", "out.ev", records=[record, nulls, record]).status == 0
    assert_same(list(ev.Reader("out.ev")), [record, nulls, record])


def test_a_column_of_several_kinds_is_shown_as_its_values(sql):
    records = [{"x": 1}, {"x": "1"}, {"x": [2]}]
    with pytest.warns(UserWarning, match="column x has values of several kinds"):
        assert sql("select x from records", records=records).text == 'x\n1\n"1"\n[2]\n'
    assert rows(sql("from records", "--json", records=[{"x": {"ev": b"\1"}}])) == [{"x": {"ev": "AQ=="}}]


MIXED = [{"id": at, "s": s, "all": [s, 1]} for at, s in enumerate([200, "timeout", 1000, 200, None, 0.5])]


@pytest.mark.filterwarnings("ignore:column")
@pytest.mark.parametrize(
    "query",
    [
        "select max(s) from records",
        "select s from records order by all",
        "select id from records where s = 'timeout'",
        "select id from records where s::varchar = '200'",
        "select try_cast(s as int) from records",
        "select to_json(r) from records r",
        "select max(case when id > 0 then s end) from records",
        "select arg_max(id, s) from records",
        "select list(id order by s) from records",
        "select rank() over (order by s) from records",
        'select list_transform("all", lambda x: x::varchar) from records',
        "select a.id from records a join records b on a.s < b.s",
        "select max(s) from records join 'labels.csv' using (id)",
        "select max(s) from records join read_csv('labels.csv') using (id)",
        "summarize records",
        "pivot records on id using max(s)",
    ],
)
def test_no_query_computes_with_the_bytes_of_encoded_values(sql, query):
    Path("labels.csv").write_text("id,label\n1,x\n")
    sql(query, records=MIXED).assert_fails("SQL has no type for the values of")


@pytest.mark.filterwarnings("ignore:column")
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("select s from records order by id desc limit 3", [0.5, None, 200]),
        ("select s from records group by s having count(*) > 1", [200]),
        ("select count(distinct s) from records", [4]),
        ("select sum(case when s is null then 1 else 0 end) from records", [1]),
        ("select arg_max(s, id) from records", [0.5]),
        ("select lag(s) over (order by id) from records order by id limit 3", [None, 200, "timeout"]),
        ('select "all"[1] from records where id = 2', [1000]),
        ("select s from records join 'labels.csv' using (id)", ["timeout"]),
        ("select b.id from records a join records b using (s) where a.id = 0 order by 1", [0, 3]),
    ],
)
def test_encoded_values_can_be_selected_counted_and_grouped(sql, query, expected):
    Path("labels.csv").write_text("id,label\n1,x\n")
    assert [value for row in rows(sql(query, "--json", records=MIXED)) for value in row.values()] == expected


@pytest.mark.filterwarnings("ignore:column")
@pytest.mark.parametrize("equal", [(200, 200.0), (1, True), ({"a": 1, "b": 2}, {"b": 2, "a": 1})])
def test_equal_values_with_different_bytes_are_not_grouped(sql, equal):
    records = [{"in": {"s": [s]}} for s in (*equal, "timeout")]
    for query in (
        "select distinct * from records",
        "from records except (from records limit 1)",
        'select count(distinct "in".s[1]) from records',
        'select count(*) over (partition by "in") from records',
    ):
        sql(query, records=records).assert_fails("group or match")


@pytest.mark.filterwarnings("ignore:column")
def test_where_makes_a_column_of_one_kind(sql):
    result = sql("select max(s) as s from records", "--json", "--where", "s != 'timeout'", records=MIXED)
    assert rows(result) == [{"s": 1000}]
    sql("select max(s) from records", records=[{"s": 2**70}, {"s": 255}]).assert_fails("no type")


@pytest.mark.filterwarnings("ignore:column")
def test_a_dict_that_looks_like_an_encoded_value(sql):
    records = [{"s": s, "w": {"sort_key": b"x", "ev": b"x"}} for s in (1, "a")]
    sql("from records", records=records).assert_fails("cannot tell encoded values from dicts")
    assert rows(sql("select s from records", "--json", records=records)) == [{"s": 1}, {"s": "a"}]


def test_a_name_that_is_no_key_of_a_dict_does_not_make_it_read_other_keys(sql):
    records = [{"id": 1, "user": {"name": "Ada"}, "unreadable": {"x": 1, "X": 2}}]
    sql("select user.nmae from records", records=records).assert_fails('"name"')
    assert rows(sql("select user.id from records user", "--json", records=records)) == [{"id": 1}]


def test_a_query_may_start_with_a_comment(sql):
    assert rows(sql(f"-- the totals\n{TOTALS}", "--json")) == TOTAL_ROWS
    assert rows(sql("--n\nselect count(*) as n from records", "--json", "--where=id < 2\n")) == [{"n": 2}]


def test_an_error_does_not_list_every_overload(sql):
    result = sql("select sum(model) from records")
    result.assert_fails("sum(VARCHAR)")
    assert "HUGEINT" not in str(result.messages)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(1::hugeint << 126) + 1", 2**126 + 1),
        ("[-1::hugeint]", [-1]),
        (f"'{2**128 - 1}'::uhugeint", 2**128 - 1),
        ("0.1::float", float(np.float32(0.1))),
        ("'b'::enum('a', 'b')", "b"),
        ("map {'k': sum(1)}", {"k": 1}),
        ("map {1.5::double: 2}", [(1.5, 2)]),
        ("[union_value(n := 1::hugeint)::union(t text, n hugeint), 'x'::text]", [1, "x"]),
        ("'[1]'::json", "[1]"),
        ("[1, null]::int[2]", [1, None]),
        ("interval '2 days 3 seconds'", datetime.timedelta(2, 3)),
        ("date '12000-01-01'", np.datetime64("12000-01-01")),
    ],
)
def test_the_types_that_only_duckdb_has(sql, expression, expected):
    result = sql(f"select {expression} as x", "-o", "out.ev")
    assert result.status == 0, result.messages
    assert_same(ev.load("out.ev"), {"x": expected})


@pytest.mark.parametrize(
    "expression",
    [
        "interval 1 month",
        "to_seconds(1e11)",
        "['infinity'::timestamp]",
        "'-infinity'::date",
        "{'a': '10'::bit}",
        "'01:00:00+02'::timetz",
    ],
)
def test_a_value_that_would_change_is_refused(sql, expression):
    sql(f"select {expression} as x").assert_fails("cast it to VARCHAR")
    assert sql(f"select ({expression})::varchar as x").status == 0


def test_records_that_duckdb_would_misread_are_refused(sql):
    twins = [{"id": 1, "user": {"name": "a"}}, {"id": 2, "user": {"Name": "b"}}]
    sql('select user."Name" from records', records=twins).assert_fails("cannot tell user.name from user.Name")
    assert (
        sql('select user."Name" from records', "--drop", "user.name", records=twins).text == "Name\nNULL\nb\n"
    )
    assert sql("select sum(id) as s from records", records=twins).text == "s\n3\n"
    sql("from records", records=[{"": 1}]).assert_fails('no name for the key [""]')
    sql("from records", records=[{"t": [np.timedelta64(1, "ns")]}]).assert_fails("t[*] has nanoseconds")


@pytest.mark.filterwarnings("ignore:column d has decimals that need more than 38 digits")
def test_a_decimal_that_duckdb_cannot_hold_can_be_selected_but_not_compared(sql):
    records = [{"d": decimal.Decimal(10**40)}]
    assert sql("from records", records=records).text == f"d\n{10**40}\n"
    assert sql("from records where d > 1", records=records).status == 2


def test_text_stays_text(sql):
    texts = [
        "\x1b[2Jplain",
        "[bold]a",
        "NULL",
        None,
        "",
        "a\nb",
        "a\\nb",
        " a",
        "a  b",
        "cut…",
        '"a"',
        "\u202e",
    ]
    lines = sql('select t as "\x1b" from records', records=[{"t": text} for text in texts]).text.splitlines()
    assert all(line.isprintable() for line in lines)
    assert len(set(lines[1:])) == len(texts)
    assert [
        json.loads(line) if line[0] == '"' else None if line == "NULL" else line for line in lines[1:]
    ] == texts
    assert "\x1b" not in sql("select t::int from records", records=[{"t": texts[0]}]).messages


def test_only_a_terminal_gets_abridged_values(sql, monkeypatch):
    assert sql("select repeat('a', 99) as x").text == f"x\n{'a' * 99}\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    result = sql("select repeat('a', 99) as x")
    assert f"{'a' * 59}…\n" in result.text
    assert "abridged" in result.messages


def test_times_depend_on_no_other_package_and_not_on_the_machine(tmp_path):
    autumn = datetime.datetime(2026, 10, 25, 2, 30, tzinfo=PARIS)
    (tmp_path / "a.ev").write_bytes(written([{"t": autumn}, {"t": autumn.replace(fold=1)}]))
    code = """
        import sys
        class Absent:
            def find_spec(name, *rest):
                if name in ("pytz", "pandas", "tzdata", "dateutil"):
                    raise ModuleNotFoundError(name)
        sys.meta_path.insert(0, Absent)
        from evalue_codec.__main__ import main
        main()
    """
    query = "select t, hour(t) as hour, t at time zone 'Europe/Paris' as paris from records"
    output = run_python(
        code, "sql", tmp_path / "a.ev", query, "--json", env=os.environ | {"TZ": "Asia/Tokyo"}
    )
    assert [json.loads(line) for line in output.splitlines()] == [
        {"t": f"2026-10-25T0{hour}:30:00+00:00", "hour": hour, "paris": "2026-10-25T02:30:00"}
        for hour in (0, 1)
    ]


@pytest.mark.parametrize("name", ["a.ev", "a.evt", "a.jsonl", "a.jsonl.gz", "a.parquet", "a.arrow", "s-*.ev"])
def test_outputs_of_many_records(sql, name):
    assert sql(TOTALS, "-o", name).status == 0
    assert list(ev.Reader(name)) == TOTAL_ROWS


def test_outputs_of_one_value(sql):
    assert sql("select id from records", "-o", "ids.npy").status == 0
    sql("select id from records limit 0", "-o", "ids.npy").assert_fails("has no row")
    assert np.load("ids.npy").tolist() == list(range(10))
    assert sql("select [1, 2]::int[2] as w", "-o", "w.safetensors").status == 0
    assert_same(ev.load("w.safetensors"), {"w": np.array([1, 2], "int32")})
    assert sql(TOTALS + " limit 1", "-o", "a.json").status == 0
    sql(TOTALS, "-o", "a.json").assert_fails("can hold one row, and the result has more")
    sql(TOTALS + " limit 0", "-o", "a.json").assert_fails("has none")
    assert ev.load("a.json") == TOTAL_ROWS[0]
    assert sql(TOTALS, "--to", "json-array").json == TOTAL_ROWS


@pytest.mark.parametrize("count", [0, 5000])
def test_a_table_keeps_the_types_of_its_columns(sql, count):
    query = (
        f"select 1 as i, null::text as t, true as b, sum(1) over () as s, random() as r from range({count})"
    )
    assert sql(query, "-o", "a.parquet").status == 0
    table = pyarrow.parquet.read_table("a.parquet")
    assert (len(table), list(map(str, table.schema.types))) == (
        count,
        ["int32", "string", "bool", "int64", "double"],
    )


def test_a_loss_needs_lossy(sql):
    sql("select 'a'::blob as x", "-o", "a.jsonl").assert_fails("--lossy")
    assert not os.path.exists("a.jsonl")
    assert "warning: lost" in sql("select 'a'::blob as x", "-o", "a.jsonl", "--lossy").messages


def test_no_input_is_replaced(sql):
    sql(TOTALS, "-o", "log.ev").assert_fails("is an input")
    labels = Path("labels.jsonl")
    labels.write_text('{"id": 1, "label": "good"}\n')
    for table in ("'labels.jsonl'", "'lab*.jsonl'", "read_json('./labels' || '.jsonl')"):
        sql(f"select id from records join {table} using (id)", "-o", labels).assert_fails("is an input")
    assert list(ev.Reader(labels)) == [{"id": 1, "label": "good"}]
    assert sql(TOTALS, "-o", labels).status == 0


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("selec 1", 'syntax error at or near "selec"'),
        ("select latency from records", '"latency_ms"'),
        ("select user.mail from records", '"email"'),
        ("from 'absent.csv'", "absent.csv"),
        ("from connection", "does not exist"),
        ("select model::int from records", "Could not convert string"),
        ("select id, id from records", 'columns are named "id"'),
        ("select '\udcff'", "not valid UTF-8"),
        ("", "one query"),
        ("select 1; select 2", "one query"),
        ("copy records to 'log.ev'", "one query"),
        ("copy (pivot records on model) to 'log.ev'", "one query"),
        ("with x as (copy records to 'log.ev') select 1", ""),
        ("set autoinstall_known_extensions = true", "one query"),
    ],
)
def test_errors(sql, query, cause):
    sql(query, "--json").assert_fails(cause)
    assert os.listdir() == ["log.ev"]
    assert list(ev.Reader("log.ev")) == REQUESTS


def test_an_error_after_many_rows_leaves_no_output(sql):
    query = "select if(i < 20000, 1, error('too far')) as x from range(30000) t(i)"
    sql(query, "-o", "a.ev").assert_fails("too far")
    assert os.listdir() == ["log.ev"]


def test_options_with_no_effect_are_refused(sql):
    sql(TOTALS, "--compress").assert_fails("--compress is for .ev")
    sql(TOTALS, "--json", "-o", "a.ev").assert_fails("give one of them")
    sql(TOTALS, "--layout", "C").assert_fails("--layout is for")


def test_damage_is_named_even_in_a_key_that_is_not_needed(evalue):
    data = written(REQUESTS)
    Path("a.ev").write_bytes(flipped(data, data.rindex(b"someone")))
    evalue("sql", "a.ev", TOTALS).assert_fails("a.ev: record 9")


def test_a_second_pass_over_the_records(sql, monkeypatch):
    monkeypatch.setattr("evalue_codec._convert.tables.table.MOST_KEPT_BYTES", 0)
    records = [*REQUESTS, REQUESTS[0] | {"late": {1: 2}}]
    query = "select count(*) as n from records a join records b on a.user.id = b.id"
    assert rows(sql(query, "--json", records=records)) == [{"n": 16}]


@pytest.mark.parametrize("package", ["duckdb", "pyarrow"])
def test_a_missing_extra(sql, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    sql(TOTALS).assert_fails(f"needs the '{package}' extra")


def test_an_old_duckdb(sql, monkeypatch):
    monkeypatch.setattr("duckdb.__version__", "1.4.0")
    sql(TOTALS).assert_fails("needs duckdb 2 or later")


def test_it_loads_no_extension_and_fetches_no_url(sql):
    query = "select value from duckdb_settings() where name like 'auto%_known_extensions'"
    assert rows(sql(query, "--json")) == [{"value": "false"}] * 2
    with serving({"/labels.csv": b"id\n1\n"}) as server:
        sql(f"from '{server.url}/labels.csv'").assert_fails("can read only local files")
        assert not server.requests


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("query", ["select sum(hash(i))", "select i"], ids=["before any row", "between rows"])
def test_a_signal_stops_a_long_query_and_leaves_no_file(tmp_path, number, query):
    ev.save(1, tmp_path / "a.ev")
    endless = f"{query} from range(1000000000000000) t(i) where i < 3000 or hash(i) = 1"
    command = [sys.executable, "-m", "evalue_codec", "sql", "a.ev", endless, "-o", "out.ev"]
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path)}, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **options) as process:
        try:
            while not list(tmp_path.glob("evalue-sql-*")):
                assert process.poll() is None
                time.sleep(0.05)
            time.sleep(1)
            process.send_signal(number)
            assert (process.wait(30), process.stderr.read()) == (128 + number, b"")
        finally:
            process.kill()
    assert os.listdir(tmp_path) == ["a.ev"]
