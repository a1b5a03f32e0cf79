import json
import os
from pathlib import Path

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import assert_same, flipped, written

RECORDS = [{"id": number, "x": np.full(3, number, "f4"), "text": "é" * number} for number in range(30)]


@pytest.fixture(params=["all.ev", "data", "data/", "data/part-*.ev"])
def name(request, evalue):
    Path("all.ev").write_bytes(written(RECORDS))
    os.mkdir("data")
    for number, part in enumerate([RECORDS[:7], [], RECORDS[7:8], RECORDS[8:]]):
        Path(f"data/part-{number}.ev").write_bytes(written(part))
    return request.param


def lines(result):
    return [json.loads(line) for line in result.text.splitlines()]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("5:25", range(5, 25)),
        (":2", [0, 1]),
        ("-2:", [28, 29]),
        ("::10", [0, 10, 20]),
        ("28:99", [28, 29]),
        ("-1", [29]),
        ("7", [7]),
    ],
)
def test_a_range(evalue, name, choice, expected):
    assert lines(evalue("get", name, "id", "--record", choice)) == list(expected)
    assert evalue("convert", name, "part.ev", "-r", choice).status == 0
    assert_same(list(ev.Reader("part.ev")), [RECORDS[number] for number in expected])
    assert evalue("diff", name, "part.ev", "-r", choice).status == 0
    assert sum(
        report["intact_records"] for report in evalue("verify", name, "-r", choice, "--json").json
    ) == len(expected)
    assert evalue("dump", name, "-r", choice).text.count("magic") == len(expected)
    (text,) = (node for node in evalue("inspect", name, "-r", choice, "--json").json["value"]["children"][2:])
    assert text.get("length_range", [text["length"]] * 2) == [expected[0], expected[-1]]


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ("30", "no record 30"),
        ("40:50", "holds 30 records"),
        ("5:5", "no record"),
        ("a:b", "such as 7, 5:25"),
        ("::0", "such as"),
        ("::-1", "such as"),
    ],
)
def test_a_bad_range(evalue, name, choice, cause):
    evalue("get", name, "id", "-r", choice).assert_fails(cause)


def test_all_records(evalue, name):
    assert evalue("diff", name, "all.ev").status == evalue("verify", name).status == 0
    assert "30 records" in evalue("inspect", name).text
    assert lines(evalue("get", name, "x[0]")) == list(range(30))
    for output in ("x.npy", "x.ev", "x.jsonl", "x.parquet", "x/"):
        assert evalue("get", name, "x", "-o", output).status == 0
    expected = [record["x"] for record in RECORDS]
    assert_same(np.load("x.npy"), np.stack(expected))
    assert_same(list(ev.Reader("x.ev")), expected)
    assert (
        evalue("diff", "x.ev", "x.parquet").status
        == evalue("diff", "x.ev", "x/", "--like", "x.ev", "-r", ":").status
        == 0
    )
    assert len(Path("x.jsonl").read_text().splitlines()) == 30
    evalue("get", name, "x", "-o", "x.png").assert_fails("pick one with --record")


def test_a_column_of_numbers_and_rows_that_differ(evalue):
    Path("a.ev").write_bytes(written({"id": number, "x": np.zeros(number)} for number in range(3)))
    assert evalue("get", "a.ev", "id", "-o", "id.npy").status == 0
    assert np.load("id.npy").tolist() == [0, 1, 2]
    evalue("get", "a.ev", "x", "-o", "x.npy").assert_fails("float64[0] and float64[1]")
    assert not os.path.exists("x.npy")


def test_a_glob_of_other_formats(evalue):
    Path("a.jsonl").write_text("1\n2\n")
    Path("b.jsonl").write_text("3\n")
    assert lines(evalue("get", "*.jsonl", ".")) == [1, 2, 3]
    assert evalue("inspect", "*.jsonl").text.startswith("*.jsonl: jsonl, 2 files, 3 records")
    evalue("inspect", "*.ev").assert_fails("no file matches")
    evalue("inspect", ".").assert_fails("has no .ev file")


@pytest.mark.parametrize("damage", [lambda data: flipped(data, 100), lambda data: data[:200]])
def test_damage_names_its_shard(evalue, damage):
    os.mkdir("data")
    Path("data/a.ev").write_bytes(written(RECORDS))
    Path("data/b.ev").write_bytes(damage(written(RECORDS)))
    result = evalue("convert", "data", "out.ev")
    assert (result.status, os.path.exists("out.ev")) == (2, False)
    assert "error: data/b.ev: " in result.messages
    assert [report["whole"] for report in evalue("verify", "data", "--json").json] == [True, False]


@pytest.mark.parametrize("choice", [":", "1:"])
def test_a_record_that_expands_greatly_among_small_ones(evalue, choice):
    records = [{"x": np.zeros(size, "u1")} for size in (1, 2, 20 << 20, 3)]
    Path("a.ev").write_bytes(written(records, compress="zstd"))
    assert (
        evalue("convert", "a.ev", "b.ev", "-r", choice).status
        == evalue("convert", "a.ev", "c.ev").status
        == 0
    )
    assert_same([list(ev.Reader("b.ev"))[-3:], list(ev.Reader("c.ev"))], [records[1:], records])
    evalue("--max-record-bytes", 1000, "convert", "a.ev", "b.ev", "-r", choice).assert_fails(
        "--max-record-bytes"
    )


def test_a_folder_behind_a_url(evalue):
    with ev.datasets.ShardWriter("memory://cli-shards/part-*.ev", max_bytes=1000) as writer:
        for record in RECORDS:
            writer.write(record)
    for url in ("memory://cli-shards", "memory://cli-shards/", "memory://cli-shards/*.ev"):
        assert lines(evalue("get", url, "id")) == list(range(30))
