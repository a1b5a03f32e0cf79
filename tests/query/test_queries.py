"""--where, --fields, --drop and lists in --record."""

import datetime
import decimal
import io
import json
import operator
import os
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._frames.round_trip import as_loaded
from evalue_codec._query.columns import column_of, joined
from evalue_codec._query.query import Query
from evalue_codec._sources.file import EvFile
from evalue_codec._sources.stored import StoredDecoder
from evalue_codec._storage.sources import FileObjectSource
from tests.support import strategies
from tests.support.helpers import assert_same, written

UTC = datetime.UTC
RECORDS = [
    {
        "id": 0,
        "ms": 10.5,
        "user": {"id": 7, "email": "ann@example.org"},
        "x": np.ones(3, "f2"),
        "tags": {"a"},
    },
    {"id": 1, "ms": 250, "user": {"id": 9, "email": "bob@example.org"}, "x": np.array([1, np.nan], "f2")},
    {"id": 2, "ms": None, "user": None, "turns": [{"role": "user", "n": 1}, {"role": "tool", "n": 5}]},
    {"id": 3, "ms": np.float32(300), "user": {"id": 8}, "a.b": 2**70, "x": np.arange(6).reshape(2, 3)},
    {
        "id": 4,
        "at": datetime.datetime(2026, 3, 1, 9, tzinfo=UTC),
        "price": decimal.Decimal("0.10"),
        "ok": True,
    },
]


@pytest.fixture
def log(evalue):
    Path("a.ev").write_bytes(written(RECORDS))


def ids(result):
    assert (result.status, result.messages) == (0, "")
    return list(map(int, result.text.split()))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("ms > 200 and user.id in (7, 9)", [1]),
        (".ms > 200 or .id == 0", [0, 1, 3]),
        ("ms != 250", [0, 2, 3]),
        ("not ms == 250", [0, 2, 3, 4]),
        ("user.id not in [7]", [1, 3]),
        ("10 < ms <= 250", [0, 1]),
        ("ms is None", [2]),
        ("ms > user.id", [0, 1, 3]),
        ("has(turns) or ok", [2, 4]),
        ("nonfinite(x)", [1]),
        ("nonfinite(.)", [1]),
        ('"bob" in user.email', [1]),
        ('"a" in tags', [0]),
        ("5 in x", [3]),
        ('turns[*].role == "tool"', [2]),
        ("1 < turns[*].n < 5", []),
        ('turns[-1].role == "user"', []),
        ("len(turns[1:]) == 1", [2]),
        ('["a.b"] > 1e21', [3]),
        ("shape(x) == (2, 3)", [3]),
        ("shape(x)[1] == 3 or len(x) == 2", [1, 3]),
        ('dtype(x) == "float16"', [0, 1]),
        ("max(x) >= 1", [0, 3]),
        ("mean(x[1]) == 4 and min(x[*][1:]) == 1", [3]),
        ("x[1, 2] == 5", [3]),
        ("x == [1, 1, 1]", [0]),
        ('at > "2026-03-01T10:00+02:00"', [4]),
        ("price == 0.1", [4]),
    ],
)
def test_conditions(evalue, log, condition, expected):
    assert ids(evalue("get", "a.ev", "id", "--where", condition)) == expected


SCALARS = (
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from([0.5, float("nan"), 2**53 + 1, 2.0**53])
)
OPERATORS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}


@given(
    st.lists(st.dictionaries(st.sampled_from("ab"), SCALARS), max_size=8),
    st.lists(
        st.tuples(st.sampled_from("ab"), st.sampled_from(list(OPERATORS)), st.sampled_from([0, 0.5, 2**53])),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from([("and", all), ("or", any)]),
)
def test_a_batch_agrees_with_python_on_each_record(records, tests, joining):
    def holds(record, key, sign, number):
        is_comparable = key in record and (record[key] is not None or sign in ("==", "!="))
        return is_comparable and OPERATORS[sign](record[key], number)

    query = Query([f" {joining[0]} ".join(" ".join(map(str, test)) for test in tests)])
    expected = [at for at, record in enumerate(records) if joining[1](holds(record, *test) for test in tests)]
    assert query.chosen(column_of(records)).owners.tolist() == expected


FIELDS = SCALARS | st.sampled_from(["", "x", "é", np.float32(1), ev.Named("n", 1), {"b": 1}, {"b": "x"}])
TESTS = ["a > 0", "0.5 >= a", "a != 1", "a == 'é'", "a in (1, 'x')", "a.b == 1", "has(a.b)", "a", "not a"]
TESTS += [f"a == {2**53}", f"a > {2**53}", f"a < {2**53 + 1}", "a is None", ". == 1"]


@given(
    st.lists(
        st.fixed_dictionaries({"before": strategies.values}, optional={"a": FIELDS}) | SCALARS, max_size=6
    ),
    st.lists(st.sampled_from(TESTS), min_size=1, max_size=2),
    st.sampled_from([" and ", " or "]),
    st.sampled_from([None, "zstd"]),
)
def test_a_look_at_the_bytes_rules_out_no_record_that_matches(records, tests, joining, compress):
    query = Query([joining.join(tests)])
    records.append({"blob": bytes(5000), "w": np.zeros(999), "a": 1})
    try:
        expected = query.chosen(column_of(list(map(as_loaded, records))))
    except ValueError:
        return
    source = FileObjectSource(io.BytesIO(written(records, compress=compress)))
    found = joined(EvFile("a.ev", source, StoredDecoder()).matching(None, query))
    assert (found.owners.tolist(), ev.dumps(found.values)) == (
        expected.owners.tolist(),
        ev.dumps(expected.values),
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--where", "__import__('os').system('touch ran')"], "cannot stand here"),
        (["--where", "id + 1 > 2"], "is no number"),
        (["--where", "id = 1"], "is no condition"),
        (["--where", "(" * 9999], "is no condition"),
        (["--where", "not " * 9999 + "id"], "is no condition"),
        (["--where", "1 < 2"], "has no path"),
        (["--where", "id is 1"], "only with None"),
        (["--where", "id > 9 and latency > 1"], "--where: no record has latency; the first one has id, ms"),
        (["--where", "user.email == ann"], "Text needs quotes"),
        (
            ["--where", "user.email > 1"],
            "suits `user.email > 1`; it compares str 'ann@example.org' with int 1",
        ),
        (["--where", "x > 1"], "cannot compare all of float16[3]; give an index"),
        (["--where", 'at > "2026-03-01"'], "compares a time with a zone with a time without a zone"),
        (["--drop", "user.mail"], "--drop: no record has user.mail"),
        (["--drop", "x[0]"], "cannot remove a part of a tensor"),
        (["--drop", "."], "the whole record"),
        (["--fields", "id,"], "lacks a path"),
        (["--fields", "id,nope"], "--fields: no record has nope"),
    ],
)
def test_refusals_leave_no_output(evalue, log, options, cause):
    evalue("convert", "a.ev", "b.ev", *options).assert_fails(cause)
    assert os.listdir() == ["a.ev"]


@pytest.mark.parametrize(
    ("fields", "drop", "expected"),
    [
        ("b,a.y", "", {"b": [{"k": 1, "l": 2}, {"k": 3}, (4, 5)], "a": {"y": 2}}),
        ("b[*].k", "", {"b": [{"k": 1}, {"k": 3}, ()]}),
        ("b[2][0],b[0].l", "", {"b": [{"l": 2}, (4,)]}),
        ("b[1:][0]", "", {"b": [{"k": 3}]}),
        ("w[1, 1:]", "", {"w": np.array([4, 5], "i1")}),
        ("a,n.q", "a.x", {"a": {"y": 2}, "n": {"q": 2}}),
        ("", "b[0],b[1],b[2][-1],w,a[*]", {"a": {}, "b": [(4,)], "n": ev.Named("my.Type", {"p": 1, "q": 2})}),
        ("", "a,b[*].k,b[2:],w,n.p", {"b": [{"l": 2}, {}], "n": {"q": 2}}),
    ],
)
def test_fields_and_drop(fields, drop, expected):
    record = {
        "a": {"x": 1, "y": 2},
        "b": [{"k": 1, "l": 2}, {"k": 3}, (4, 5)],
        "w": np.arange(6, dtype="i1").reshape(2, 3),
        "n": ev.Named("my.Type", {"p": 1, "q": 2}),
    }
    before = ev.dumps(record)
    assert_same(Query([], [fields] if fields else None, [drop] * bool(drop)).trimmed(record), expected)
    assert ev.dumps(record) == before


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ('at < "9999-01-01"', [0, 1]),
        ('at > "1500-01"', [0, 1]),
        ('at > "2026-03-01T09:00:00.000000001"', [1]),
        ('at != "2026-03-01T09:00"', [1, 2]),
        ("at == sent", [0]),
        ("took < limit", [0]),
        ("1j in roots", [0]),
    ],
)
def test_numpys_times_compare_exactly_across_units(evalue, condition, expected):
    first = {
        "at": np.datetime64("2026-03-01T09:00", "ns"),
        "sent": datetime.datetime(2026, 3, 1, 9),
        "took": np.timedelta64(5, "ns"),
        "limit": np.timedelta64(200_000, "D"),
        "roots": np.array([1, 1j]),
    }
    records = [first, {"at": np.datetime64("3000")}, {"at": np.datetime64("NaT", "ns")}]
    Path("a.ev").write_bytes(written([record | {"id": number} for number, record in enumerate(records)]))
    assert ids(evalue("get", "a.ev", "id", "--where", condition)) == expected
    refused = evalue("get", "a.ev", "id", "--where", 'at < "9999-01-01T00:00:00.000000001"')
    assert refused.status == 2 and "more digits than its year allows" in refused.messages


def test_a_key_is_dropped_from_a_dict_of_unusual_keys_too():
    record = as_loaded({"user": {datetime.date.min: 1, "email": "ann"}})
    assert ev.loads(ev.dumps(Query(drop=["user.email"]).trimmed(record))) == {"user": {datetime.date.min: 1}}


@pytest.mark.parametrize("name", ["b.ev", "b.evt", "b.parquet", "b-*.ev"])
def test_what_is_dropped_is_nowhere_and_the_rest_is_as_it_was(evalue, name):
    def record(number):
        large = np.full((3, 100, 100), number, "f2").transpose(1, 2, 0)
        return {"id": number, "x": large, "image": PIL.Image.new("RGB", (99, 99)), "user": {"id": np.int8(1)}}

    secrets = {"email": "ann@example.org", "photo": b"SECRET" * 9999}
    Path("a.ev").write_bytes(written(record(at) | {"user": {"id": np.int8(1), **secrets}} for at in range(4)))
    Path("expected.ev").write_bytes(written(map(record, [1, 3])))
    assert (
        evalue(
            "convert", "a.ev", name, "-w", "id in (1, 3)", "--drop", "user.email", "--drop", "user.photo"
        ).status
        == 0
    )
    data = next(Path().glob(name)).read_bytes()
    assert not any(secret in data for secret in (b"ann@", b"SECRET"))
    assert evalue("diff", name, "expected.ev").status == 0


def test_a_tensor_is_read_only_if_it_is_needed(evalue):
    marked = np.frombuffer(b"MARK" * 20_000, "f4")
    data = written(
        {"id": number, "x": marked if number else np.ones(20_000), "y": marked} for number in range(3)
    )
    Path("a.ev").write_bytes(data.replace(b"MARKMARK", b"markMARK"))
    assert ids(evalue("get", "a.ev", "id", "--where", "shape(y) == [20000]")) == [0, 1, 2]
    assert ids(evalue("get", "a.ev", "id", "--where", "id == 0 and max(x) == 1")) == [0]
    assert evalue("convert", "a.ev", "b.ev", "--where", "id == 0", "--drop", "y").status == 0
    assert evalue("inspect", "a.ev", "--schema").status == 0
    evalue("get", "a.ev", "id", "--where", "max(x) == 1").assert_fails("record 1: byte")


def test_lists_of_records(evalue, log):
    assert ids(evalue("get", "a.ev", "id", "-r", 3, "-r", 1)) == [3, 1]
    assert ids(evalue("get", "a.ev", "id", "-r", "0,2:4,-1", "--where", "id != 2", "--where", "id != 3")) == [
        0,
        4,
    ]
    assert evalue("verify", "a.ev", "-r", "0,2", "--json").json[0]["intact_records"] == 2
    evalue("get", "a.ev", "id", "-r", "1,9").assert_fails("has no record 9")


def test_every_command_takes_a_condition(evalue, log):
    where = ["--where", "user.id == 9"]
    assert (
        evalue("inspect", "a.ev", *where, "--fields", "id", "--json").json["value"]["children"][0]["preview"]
        == 1
    )
    assert "No record is chosen" in evalue("inspect", "a.ev", "--where", "id > 9").text
    assert "bob@" not in evalue("view", "a.ev", *where, "--drop", "user.email", "-o", "-").text
    assert evalue("dump", "a.ev", *where).text == evalue("dump", "a.ev", "-r", 1).text
    assert evalue("verify", "a.ev", *where, "--json").json[0]["intact_records"] == 1
    assert evalue("text", "a.ev", *where).text.count('\n  "id"') == 1
    assert evalue("get", "a.ev", "x", *where, "-o", "x.npy").status == 0
    assert np.load("x.npy").shape == (2,)


def test_diff(evalue, log):
    Path("b.ev").write_bytes(written([RECORDS[0], RECORDS[1] | {"ms": 1}, *RECORDS[2:]]))
    assert evalue("diff", "a.ev", "b.ev", "--drop", "ms").status == 0
    found = evalue("diff", "a.ev", "b.ev", "--where", "ms > 200", "--json").json["differences"]
    assert [(one["record"], one["path"]) for one in found] == [(1, "ms")]
    options = ["--where", "ms > 200", "--drop", "user.email"]
    evalue("convert", "a.ev", "extract.ev", *options)
    assert evalue("diff", "a.ev", "extract.ev", *options).status == 0


def test_a_query_never_replaces_its_input(evalue, log):
    evalue("convert", "a.ev", "a.ev", "--drop", "user").assert_fails("is an input")
    evalue("convert", "a.ev", "a.ev", "-r", "0,0,1,2,3").assert_fails("is an input")


def test_wildcards_and_slices_in_a_commands_path(evalue, log):
    assert evalue("get", "a.ev", "turns[*].role", "-r", 2).json == ["user", "tool"]
    assert evalue("get", "a.ev", "x[1, 1:]", "-r", 3).json == [4, 5]
    children = evalue("inspect", "a.ev", "turns[*].n", "-r", 2, "--json").json["value"]["children"]
    assert [child["path"] for child in children] == ["turns[0].n", "turns[1].n"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("get a.ev id -o a.json -o b.json", "--output is given 2 times"),
        ("diff a.ev a.ev --atol 1 --atol=2", "--atol is given 2 times"),
        ("convert in.json b.ev --like in.json", "--like is for raw input"),
        ("inspect a.ev --layout C", "--layout is for raw input"),
        ("convert a.ev b.ev --tensor-lists", "is for Parquet and Arrow"),
        ("diff a.ev a.ev --format npy", "--format is npy"),
        ("get a.ev id --json -o b.ev", "give one of them"),
        ("inspect a.ev --stats --nonfinite", "reports of their own"),
        ("inspect a.ev --follow", "is for --nonfinite"),
        ("dump a.ev --format value -r 0", "are for .ev files"),
    ],
)
def test_no_option_is_ignored(evalue, log, arguments, cause):
    Path("in.json").write_text(json.dumps([1, 2]))
    evalue(*arguments.split()).assert_fails(cause)


def test_raw_bytes_and_text(evalue):
    jpeg = b"\xff\xd8\xff" + bytes(range(256)) * 99
    Path("a.ev").write_bytes(written([{"image": jpeg, "text": 'say "é"'}] * 2))
    assert evalue("get", "a.ev", "image", "--raw", "-r", 1).data == jpeg
    assert evalue("get", "a.ev", "image", "--raw", "-r", 1, "-o", "a.jpg").status == 0
    assert Path("a.jpg").read_bytes() == jpeg
    assert evalue("get", "a.ev", "text", "--raw").text == 'say "é"\n' * 2
    evalue("get", "a.ev", "image", "--raw", "-o", "b.jpg").assert_fails("the bytes of one record")
    evalue("get", "a.ev", ".", "--raw").assert_fails("is for bytes and text, not for dict")
