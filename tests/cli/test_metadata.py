"""What the commands make of a file's metadata."""

import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors
import safetensors.numpy

import evalue_codec as ev
from tests.compatibility.test_released_files import V1_1
from tests.support.helpers import assert_same

WEIGHTS = {"w": np.arange(4.0)}
FACTS = {
    "format": "pt",
    "step": 7,
    "shape": (1, 2),
    "raw": b"\xff",
    "mean": np.float32([1]),
    "ev.values": "mine",
}


def metadata_of(name):
    return dict(sorted(ev.Reader(name).metadata.items()))


@pytest.mark.parametrize("suffix", ["ev", "safetensors", "parquet", "arrow"])
def test_it_goes_there_and_back_exactly(evalue, suffix):
    ev.save(WEIGHTS, "a.ev", metadata=FACTS)
    assert evalue("convert", "a.ev", f"b.{suffix}").status == 0
    assert evalue("convert", f"b.{suffix}", "c-*.ev").status == 0
    assert_same(metadata_of("c-00000.ev"), metadata_of("a.ev"))
    assert_same(ev.load("c-00000.ev"), WEIGHTS)
    assert evalue("diff", "a.ev", f"b.{suffix}").status == 0
    assert evalue("convert", "a.ev", f"bare.{suffix}", "--no-metadata").status == 0
    assert evalue("diff", "a.ev", f"bare.{suffix}").status == 1


def test_the_libraries_are_the_judges(evalue):
    safetensors.numpy.save_file(WEIGHTS, "a.safetensors", {"format": "pt"})
    pq.write_table(pa.table({"w": [1]}, metadata={"origin": "ü", "sum": b"\xff"}), "a.parquet")
    for name, expected in (
        ("a.safetensors", {"format": "pt"}),
        ("a.parquet", {"origin": "ü", "sum": b"\xff"}),
    ):
        assert evalue("convert", name, "b.ev").status == 0
        assert metadata_of("b.ev") == expected and list(ev.load("b.ev")) == ["w"]
    assert evalue("convert", "b.ev", "b.parquet").status == 0
    assert pq.read_schema("b.parquet").metadata == pq.read_schema("a.parquet").metadata
    ev.save(WEIGHTS, "c.ev", metadata={"format": "pt", "step": 7})
    assert evalue("convert", "c.ev", "c.safetensors").status == 0
    with safetensors.safe_open("c.safetensors", "numpy") as file:
        texts = file.metadata()
    assert (texts["format"], texts["step"]) == ("pt", "7")
    safetensors.numpy.save_file(WEIGHTS, "edited.safetensors", texts | {"step": "8"})
    assert evalue("convert", "edited.safetensors", "d.ev").status == 0
    assert metadata_of("d.ev") == {"format": "pt", "step": "8"}


def test_a_format_with_no_place_for_it_loses_nothing(evalue):
    ev.save(WEIGHTS, "a.ev", metadata=FACTS)
    assert evalue("convert", "a.ev", "b.npz").status == evalue("diff", "a.ev", "b.npz").status == 0


def test_diff_reports_it(evalue):
    ev.save(WEIGHTS, "a.ev", metadata={"step": 1})
    ev.save(WEIGHTS, "b.ev", metadata={"step": 2})
    result = evalue("diff", "a.ev", "b.ev", "--atol", "5")
    assert result.status == 1 and "(metadata) step" in result.text and "--no-metadata" in result.messages
    assert evalue("diff", "a.ev", "b.ev", "--no-metadata").status == 0


def test_inspect_and_dump_show_it(evalue):
    ev.save(WEIGHTS, "a.ev", metadata={"model": "v3\x1b[31m"})
    lines = evalue("inspect", "a.ev").text.splitlines()
    assert lines[1:3] == ["metadata(1)", "└─ model  str(7)  'v3\\x1b[31m'"]
    assert evalue("inspect", "a.ev", "--json").json["metadata"]["children"][0]["path"] == "model"
    assert "metadata(1)" in repr(ev.describe(ev.Reader("a.ev")))
    assert "kind  metadata" in evalue("dump", "a.ev").text


def test_metadata_that_release_1_1_put_among_the_weights(evalue):
    ev.save({"__metadata__": {"format": "pt"}} | WEIGHTS, "old.ev")
    assert evalue("convert", "old.ev", "a.safetensors").status == 0
    with safetensors.safe_open("a.safetensors", "numpy") as file:
        assert (file.metadata(), file.keys()) == ({"format": "pt"}, ["w"])
    assert evalue("diff", "old.ev", "a.safetensors").status == 0


def test_a_capture_is_known_by_what_it_says(evalue):
    shutil.copy(V1_1 / "layers.ev", "old.ev")
    assert evalue("convert", "old.ev", "new.ev").status == 0
    assert evalue("convert", "old.ev", "plain.ev", "--no-metadata").status == 0
    shows_layers = {
        name: "The layers of" in evalue("inspect", f"{name}.ev").text for name in ("old", "new", "plain")
    }
    assert shows_layers == {"old": True, "new": True, "plain": False}
    assert evalue("diff", "old.ev", "new.ev").status == 0
