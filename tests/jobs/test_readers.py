"""`digest`, `diff`, `assert_close` and `describe` of Readers, with the command as the judge."""

import collections
import dataclasses
import datetime
import io
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import written

RECORDS = [{"id": n, "x": np.float32([n, np.nan if n == 2 else 0]), "text": "a" * n} for n in range(4)]
QUERIES = [
    {},
    {"where": "id > 1"},
    {"where": "id == 2"},
    {"where": "id > 9"},
    {"fields": "x"},
    {"drop": "text"},
]


class Pipe(io.RawIOBase):
    def __init__(self, data):
        self.readinto = io.BytesIO(data).readinto

    def readable(self):
        return True


@dataclasses.dataclass
class Point:
    x: int


def write(name, records, **options):
    with ev.Writer(name, **options) as writer:
        for record in records:
            writer.write(record)


@pytest.mark.parametrize("source", ["a.ev", "shards/", "a.evt", "a.parquet", "pipe"])
def test_digests_and_descriptions_are_the_commands(evalue, source):
    write("a.ev", RECORDS)
    Path("shards").mkdir()
    write("shards/0.ev", RECORDS[:1])
    write("shards/1.ev", RECORDS[1:])
    if source in ("a.evt", "a.parquet"):
        ev.convert("a.ev", source)
    data = Path("a.ev").read_bytes()
    for query in QUERIES:

        def reader(query=query):
            return ev.Reader(Pipe(data) if source == "pipe" else source, **query)

        def run(command, *arguments, query=query):
            options = [word for name, value in query.items() for word in (f"--{name}", value)]
            name = "a.ev" if source == "pipe" else source
            return evalue(command, name, *options, *arguments, "--json").json

        assert ev.digest(reader()) == run("hash")["digest"]
        assert ev.describe(reader(), nonfinite=True).data == run("inspect", "--nonfinite")
        schema = run("inspect", "--schema") | ({"file": "the file"} if source == "pipe" else {})
        assert ev.describe(reader(), schema=True).data == schema


@pytest.mark.parametrize("name", ["a.ev", "a.evt"])
@pytest.mark.parametrize("query", [{}, {"drop": "time"}])
def test_the_marks_of_exact_do_not_count(evalue, name, query):
    value = {"counts": collections.OrderedDict(a=1), "s": np.array(["a"]), "time": datetime.date(2020, 1, 1)}
    ev.save(value, name, exact=True)
    ev.save(value, "plain.ev")
    options = ["--drop", "time"] * bool(query)
    assert ev.digest(ev.Reader(name, **query)) == evalue("hash", name, *options, "--json").json["digest"]
    assert ev.diff(ev.Reader(name, **query), ev.Reader("plain.ev", **query)) == []
    assert ev.describe(ev.Reader(name, **query), schema=True).data == (
        evalue("inspect", name, "--schema", *options, "--json").json
    )


def test_a_large_record_is_never_in_memory(evalue):
    ev.save({"x": np.zeros(96 << 20, np.uint8)}, "a.ev", sync=False)
    ev.digest(1)
    tracemalloc.start()
    try:
        with ev.Reader("a.ev") as reader, open("a.ev", "rb") as file:
            pipe = Pipe(b"")
            pipe.readinto = file.readinto
            assert ev.digest(reader) == ev.digest(ev.Reader(pipe))
        assert tracemalloc.get_traced_memory()[1] < 48 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("job", [ev.digest, lambda reader: ev.describe(reader, schema=True)])
def test_part_of_a_stream_does_not_pass_for_all_of_it(evalue, job):
    for start in (job, lambda reader: next(iter(reader))):
        reader = ev.Reader(Pipe(written(RECORDS)))
        start(reader)
        with pytest.raises(ValueError, match="only once"):
            job(reader)
    with pytest.raises(ev.TruncatedError):
        job(ev.Reader(Pipe(written(RECORDS)[:-64])))
    write("a.ev", RECORDS)
    with ev.Reader("a.ev", follow=True) as live, pytest.raises(ValueError, match="no last record"):
        job(live)


def test_a_readers_type_and_registry(evalue):
    registry = ev.Registry()
    registry.register(Point, "point")
    write("a.ev", [Point(1), Point(2)], registry=registry)
    expected = evalue("hash", "a.ev", "--json").json["digest"]
    for options in ({}, {"registry": registry}, {"registry": registry, "type": Point}):
        reader = ev.Reader("a.ev", **options)
        assert ev.digest(reader) == expected
        ev.assert_close(reader, ev.Reader("a.ev"), metadata=True)
        (found,) = ev.diff(reader, [Point(1), Point(3)], registry=None if options else registry)
        assert (found.record, found.path) == (1, "x")


@pytest.mark.torch
def test_a_readers_framework_changes_nothing(evalue):
    write("a.ev", RECORDS)
    reader = ev.Reader("a.ev", framework="torch")
    assert ev.digest(reader) == ev.digest(ev.Reader("a.ev"))
    assert ev.diff(reader, ev.Reader("a.ev")) == ev.diff(reader, RECORDS) == []


@pytest.mark.parametrize("job", [ev.digest, ev.describe, lambda value: ev.diff(value, value)])
def test_a_reader_inside_a_value_is_refused(job):
    with pytest.raises(ev.EncodeError, match=r"^logs: .*Reader"):
        job({"logs": ev.Reader(io.BytesIO(written(RECORDS)))})


def test_differences_are_the_commands(evalue):
    write("a.ev", RECORDS, metadata={"model": "v1"})
    write("b.ev", [*RECORDS[:3], RECORDS[3] | {"text": "b"}], metadata={"model": "v2"})
    expected = evalue("diff", "a.ev", "b.ev", "--json").json["differences"]
    expected = [(one["path"], one["record"]) for one in expected]
    assert expected == [("(metadata) model", None), ("text", 3)]
    for second in (lambda: "b.ev", lambda: Pipe(Path("b.ev").read_bytes())):
        for metadata in (True, False):
            found = ev.diff(ev.Reader("a.ev"), ev.Reader(second()), metadata=metadata)
            assert [(one.path, one.record) for one in found] == expected[not metadata :]
    (found,) = ev.diff(ev.Reader("a.ev", where="id > 1"), ev.Reader("b.ev", where="id > 1"))
    assert found.record == 3
    with pytest.raises(AssertionError, match=r"\(metadata\) model"):
        ev.assert_close(ev.Reader("a.ev", drop="text"), ev.Reader("b.ev", drop="text"), metadata=True)
    with pytest.raises(TypeError, match="two Readers"):
        ev.diff(ev.Reader("a.ev"), RECORDS, metadata=True)


def test_a_value_is_described_as_its_file_is(evalue):
    value = {"rows": [{"x": np.array([np.inf])}, {"x": 1}]}
    ev.save(value, "a.ev")
    lines = evalue("inspect", "a.ev", "rows", "--schema").text.splitlines()
    assert str(ev.describe(value, "rows", schema=True)).splitlines() == lines[2:]
    assert str(ev.describe(value, nonfinite=True)).startswith(evalue("inspect", "a.ev", "--nonfinite").text)
    ev.save(RECORDS[1], "a.ev")
    report = evalue("inspect", "a.ev", "--json").json
    assert ev.describe(ev.Reader("a.ev")).data == report
    assert ev.describe(RECORDS[1]).data == {"value": report["value"]}


def test_advice_is_spelled_for_python(evalue):
    write("a.ev", [{"x": np.array([np.nan]), "list": [{}] * 99} | {str(n): 1} for n in range(99)])
    text = str(ev.describe(ev.Reader("a.ev"), stats=True))
    assert all(word in text for word in ("record=3", "schema=True", "nonfinite=True", "everything=True"))
    assert "--" not in text
    assert ev.describe(ev.Reader("a.ev", where="has(x)"), record=slice(3, 6), schema=True).data["chosen"] == 3
    with pytest.raises(IndexError):
        ev.describe(ev.Reader("a.ev"), record=99)
    with pytest.raises(ValueError, match="reports of their own"):
        ev.describe(1, schema=True, stats=True)
