"""An output's metadata is true of every record in it."""

import os
from pathlib import Path

import pytest

import evalue_codec as ev
from evalue_codec._sources.metadata import History
from tests.support.helpers import Pipe, written

V3 = written([{"id": 0}, {"id": 1}], metadata={"site": "a", "model": "v3"})
V4 = written([{"id": 2}], metadata={"site": "a", "model": "v4"})


@pytest.fixture(autouse=True)
def logs(evalue):
    os.mkdir("logs")
    Path("logs/a.ev").write_bytes(V3)
    Path("logs/b.ev").write_bytes(V4)
    Path("joined.ev").write_bytes(V3 + V4)
    ev.convert("joined.ev", "joined.evt")


@pytest.mark.parametrize("output", ["out.ev", "out.evt", "out.parquet", "out-*.ev"])
@pytest.mark.parametrize("source", ["logs", "joined.ev", "joined.evt", "pipe"])
@pytest.mark.parametrize(
    ("choice", "model"), [({"where": "id < 2"}, "v3"), ({"record": 1}, "v3"), ({"where": "id == 2"}, "v4")]
)
def test_an_output_says_what_was_said_of_the_chosen_records(source, output, choice, model):
    ev.convert(Pipe(V3 + V4) if source == "pipe" else source, output, **choice)
    assert ev.Reader(output).metadata == {"site": "a", "model": model}


@pytest.mark.parametrize("output", ["out.ev", "out.evt", "out.parquet"])
def test_shards_that_disagree_cannot_become_one_file(evalue, output):
    evalue("convert", "logs", output).assert_fails("model, on which logs/a.ev and logs/b.ev disagree")
    assert not os.path.exists(output)
    assert "lost the metadata's model" in evalue("convert", "logs", output, "--lossy").messages
    assert ev.Reader(output).metadata == {"site": "a"}
    assert evalue("convert", "logs", output, "--no-metadata").status == 0
    assert (ev.Reader(output).metadata, len(ev.Reader(output))) == ({}, 3)


def test_a_key_that_only_some_shards_have_is_a_disagreement(evalue):
    Path("logs/b.ev").write_bytes(written([{"id": 2}]))
    evalue("convert", "logs", "out.ev").assert_fails("disagree")


def test_shards_keep_each_value(evalue):
    assert evalue("convert", "logs", "new/part-*.ev").status == 0
    assert [ev.Reader(path).metadata["model"] for path in sorted(Path("new").iterdir())] == ["v3", "v4"]
    assert evalue("diff", "logs", "new").status == 0
    Path("logs/a.ev").write_bytes(written([{"id": 0}, {"id": 1}], metadata={"site": "a", "model": "v2"}))
    assert "(metadata) model" in evalue("diff", "logs", "new").text


def test_inspect_shows_each_value_with_its_shards(evalue):
    text = evalue("inspect", "logs").text
    assert "'v3'\n  in logs/a.ev\n" in text and "'v4'\n  in logs/b.ev\n" in text
    assert [one["files"] for one in evalue("inspect", "logs", "--json").json["metadata_by_file"]] == [
        ["logs/a.ev"],
        ["logs/b.ev"],
    ]
    assert ev.Reader("logs").metadata == {"site": "a"}


@pytest.mark.parametrize("is_piped", [False, True])
def test_what_an_append_adds_or_corrects_at_the_end_is_of_all_records(is_piped):
    data = V3 + written([{"id": 2}], metadata={"note": 1}) + written([], metadata={"model": "v3.1"})
    Path("a.ev").write_bytes(data)
    ev.convert(Pipe(data) if is_piped else "a.ev", "out.ev", where="id == 0")
    assert ev.Reader("out.ev").metadata == {"site": "a", "model": "v3.1", "note": 1}


def test_a_whole_file_keeps_its_metadata_in_place():
    ev.convert("joined.ev", "joined.ev", compress="zstd")
    assert ev.Reader("joined.ev").metadata["model"] == "v4"
    ev.convert("joined.ev", "first.ev", record=0)
    assert ev.Reader("first.ev").metadata["model"] == "v3"


@pytest.mark.parametrize(("source", "output"), [("many", "out/part-*.ev"), ("appended.ev", "out.ev")])
def test_metadata_is_not_read_again_for_each_section(source, output, monkeypatch):
    files = [written([{"id": number}], metadata={"hour": number}) for number in range(40)]
    os.mkdir("many")
    for number, data in enumerate(files):
        Path(f"many/{number:05}.ev").write_bytes(data)
    Path("appended.ev").write_bytes(b"".join(files))
    added = []
    add = History.add
    monkeypatch.setattr(History, "add", lambda *arguments: added.append(add(*arguments)))
    ev.convert(source, output)
    assert len(added) <= 3 * len(files)
    assert list(ev.Reader(output)) == [{"id": number} for number in range(40)]


def test_a_table_has_no_place_for_metadata_that_changes_within_a_file(evalue):
    evalue("convert", "joined.ev", "out.parquet").assert_fails(
        "model, on which the parts of joined.ev disagree"
    )
    assert evalue("convert", "joined.ev", "out.parquet", "--lossy").status == 0
    assert ev.Reader("out.parquet").metadata == {"site": "a"}
