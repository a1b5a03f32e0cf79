"""What `inspect` says of many records."""

import collections
import datetime
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._describing.schema import Schema
from evalue_codec._format.paths import EACH, format_path
from evalue_codec._query.columns import column_of
from tests.support.helpers import written


def requests(count):
    for number in range(count):
        record = {"id": number, "ids": [1] * (number % 50), "x": np.zeros((1 + number % 40, 4), "f4")}
        record |= {"debug": "on"} if number % 500 == 17 else {}
        yield record | {
            1234: {"x": np.zeros((2, 4))},
            2345: {"x": np.zeros((2, 3), "f4")},
            3456: {"id": "3456"},
        }.get(number, {})


def test_every_deviation_is_shown(evalue):
    Path("a.ev").write_bytes(written(requests(5000)))
    assert "Only 32 of 5000 were sampled" in evalue("inspect", "a.ev").text
    lines = [" ".join(line.split()) for line in evalue("inspect", "a.ev", "--schema").text.splitlines()[2:]]
    assert lines == [
        ". dict 5000",
        "id int 4999",
        "str(4) 1 record 3456",
        "ids list(0..49) 5000",
        "ids[*] int 122500",
        "x float32[1..40,3..4] 4999",
        "dim 1 is 3, not 4 1 record 2345",
        "float64[2,4] 1 record 1234",
        "debug str(2) 10",
        "only in 10 records 17, 517, 1017, …",
    ]
    report = evalue("inspect", "a.ev", "x", "--schema", "--json", "--where", "has(debug)").json
    assert (report["records"], report["chosen"]) == (5000, 10)
    assert report["schema"][0]["kinds"][0]["shape_range"] == [[18, 38], [4, 4]]


def test_names_tuples_and_scalars(evalue):
    ev.save({"day": datetime.date.min, "args": (np.int8(1), None), "s": np.array(["a"])}, "a.ev")
    text = " ".join(evalue("inspect", "a.ev", "--schema").text.split())
    assert "day ev.date: str(10) 1 args tuple(2) 1 args[0] int8 1 args[1] None 1 s str[1] 1" in text


def test_keys_that_are_data_are_counted_together():
    schema = Schema()
    schema.add(column_of([{f"user {number}": number} for number in range(3000)]))
    entries = list(schema.paths(()))
    assert len(entries) < 300
    assert (entries[-1]["path"], sum(entry["count"] for entry in entries[1:])) == ("[*]", 3000)


VALUES = st.recursive(
    st.none() | st.integers(0, 1) | st.text(max_size=1),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=6,
)


@given(st.lists(VALUES, max_size=12), st.integers(1, 12))
def test_the_schema_is_that_of_a_plain_walk_however_it_is_batched(records, size):
    seen = collections.defaultdict(list)
    dicts = collections.defaultdict(list)

    def walk(value, steps, number):
        seen[format_path(steps), type(value).__name__.replace("NoneType", "None")].append(number)
        if isinstance(value, dict):
            dicts[steps].append((number, value))
        inside = (
            value.items()
            if isinstance(value, dict)
            else [(EACH, item) for item in value or ()]
            if isinstance(value, list)
            else ()
        )
        for step, item in inside:
            walk(item, (*steps, step), number)

    for number, record in enumerate(records):
        walk(record, (), number)
    lacking = {
        format_path((*steps, key)): [number for number, one in found if key not in one]
        for steps, found in dicts.items()
        for key in {key for _, one in found for key in one}
    }
    schema = Schema()
    for start in range(0, len(records), size):
        schema.add(column_of(records[start : start + size], start))
    entries = list(schema.paths(()))

    def tally(numbers):
        return {"count": len(numbers), "records": sorted(set(numbers))[:3]}

    kinds = {(entry["path"], kind["type"]): kind for entry in entries for kind in entry["kinds"]}
    assert {key: {"count": kind["count"], "records": kind["records"]} for key, kind in kinds.items()} == {
        key: tally(numbers) for key, numbers in seen.items()
    }
    assert {entry["path"]: entry["missing"] for entry in entries if "missing" in entry} == {
        path: tally(numbers) for path, numbers in lacking.items() if numbers
    }


def test_statistics_are_of_all_chosen_records(evalue):
    records = [
        {"x": np.array([1, 2], "f4"), "loss": 0.5},
        {"x": np.array([np.nan, 9], "f2"), "loss": 1},
        {"x": np.full(9000, 3.0), "loss": 3.0, "other": float("inf")},
    ]
    Path("a.ev").write_bytes(written(records))
    report = evalue("inspect", "a.ev", "--stats", "--json").json
    x, loss = (child["stats"] for child in report["value"]["children"])
    assert (x["min"], x["max"], x["nan"], sum(x["histogram"]), loss["mean"]) == (1, 9, 1, 9003, 1.5)
    assert "NaNs or infinities are in 2 of them" in evalue("inspect", "a.ev", "--stats").text
    assert "NaN 0" in evalue("inspect", "a.ev", "x", "--stats", "-r", "0,2").text


def test_nonfinite_gives_the_index(evalue):
    weight = np.zeros((300, 200), "f4").T
    weight[150, 7] = np.inf
    Path("a.ev").write_bytes(written([{"w": [np.ones(2), weight]}, {"w": []}, {"w": [1.0, float("nan")]}]))
    assert evalue("inspect", "a.ev", "w[*]", "--nonfinite").text.splitlines() == [
        "record 0  w[1]  NaN 0  Inf 1  first at [150, 7]",
        "record 2  w[1]  NaN 1  Inf 0",
    ]
    evalue("inspect", "a.ev", "v", "--nonfinite").assert_fails("no v in the record")


def test_what_a_path_asks_for_is_whole(evalue):
    matrix = np.arange(4_000_000, dtype="i4").reshape(2000, 2000)
    ev.save({"text": "word " * 60, "list": list(range(100, 120)), "w": matrix}, "a.ev")
    assert "word " * 60 in evalue("inspect", "a.ev", "text").text
    assert all(f" {number}," in evalue("inspect", "a.ev", "list").text for number in range(100, 120))
    assert evalue("inspect", "a.ev", "w[3]").text.count("# [") == 250
    assert " 6019," in evalue("inspect", "a.ev", "w[3, 10:20]").text
