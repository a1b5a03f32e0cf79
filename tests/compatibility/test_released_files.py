"""What each release stored. The files in v1/ and v1.1/ never change."""

import json
from pathlib import Path

import numpy as np
import pytest

import evalue_codec as ev
from evalue_codec._codec.registry import NO_NAMES
from tests.lazy.test_lazy import Counting
from tests.support.frame_bytes import build_frame, finished
from tests.support.helpers import flipped
from tools.vectors.forms import neutral

V1, V1_1 = Path(__file__).with_name("v1"), Path(__file__).with_name("v1.1")


@pytest.mark.parametrize("name", ["everything", "compressed", "appended", "unfinished", "caches"])
def test_version_1_files_open(name):
    reader = ev.Reader(V1 / f"{name}.ev", unfinished=name == "unfinished")
    assert neutral(list(reader)) == neutral(reader[:]) == json.loads((V1 / f"{name}.json").read_text())


def test_recover_finishes_a_version_1_file(evalue):
    assert evalue("recover", V1 / "unfinished.ev", "whole.ev").status == 0
    assert neutral(list(ev.Reader("whole.ev"))) == json.loads((V1 / "unfinished.json").read_text())


@pytest.mark.torch
def test_version_1_caches_are_rebuilt():
    import torch
    import transformers

    pair = ev.load(V1 / "caches.ev", framework="torch")
    assert type(pair) is transformers.EncoderDecoderCache
    assert pair.self_attention_cache.layers[0].cumulative_length == 5
    assert torch.equal(pair.cross_attention_cache.layers[0].keys, torch.ones(1, 1, 5, 2))


@pytest.mark.parametrize("name", ["everyday", "layers", "rows"])
def test_release_1_1_files_open(name):
    with ev.Reader(V1_1 / f"{name}.ev", registry=NO_NAMES) as reader:
        assert neutral(list(reader)) == json.loads((V1_1 / f"{name}.json").read_text())


@pytest.mark.torch
def test_release_1_1_values_are_rebuilt():
    values = ev.load(V1_1 / "everyday.ev")
    assert [value for value in values if type(value) is ev.Named] == []
    assert ev.diff(values, ev.load(V1_1 / "everyday.ev", registry=NO_NAMES)) == []


@pytest.mark.parametrize("table", ["rows.parquet", "rows.arrow"])
def test_release_1_1_tables_give_their_records(evalue, table):
    assert evalue("diff", V1_1 / table, V1_1 / "rows.ev").status == 0


def test_a_release_1_1_capture_finds_a_fault_in_torch():
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU(), torch.nn.Linear(4, 2))
    ev.load_into(model, V1_1 / "weights.ev")
    assert ev.replay(model, V1_1 / "layers.ev", atol=1e-6) == []
    model[1] = torch.nn.Tanh()
    assert ev.compare_layers(model, V1_1 / "layers.ev").suspect == "1"


@pytest.mark.torch
def test_a_release_1_1_epoch_resumes():
    progress = json.loads((V1_1 / "progress.json").read_text())
    dataset = ev.datasets.StreamingDataset(V1_1 / "rows.ev", shuffle=True, seed=3, buffer_size=4)
    dataset.load_state_dict(progress["state"])
    assert [record["id"] for record in dataset] == progress["remaining"]


@pytest.mark.parametrize("name", ["everything", "compressed", "appended", "caches"])
def test_version_1_files_verify_grow_and_are_upgraded(evalue, name):
    old = (V1 / f"{name}.ev").read_bytes()
    Path("file.ev").write_bytes(old)
    assert evalue("verify", "file.ev").status == evalue("convert", "file.ev", "new.ev").status == 0
    assert Path("new.ev").read_bytes()[4] == 2 and evalue("diff", "file.ev", "new.ev").status == 0
    with ev.Writer("file.ev", "a", metadata={"a": 1}) as writer:
        writer.write("more")
    assert Path("file.ev").read_bytes().startswith(old) and evalue("verify", "file.ev").status == 0
    assert neutral(list(ev.Reader("file.ev"))) == neutral([*ev.Reader("new.ev"), "more"])


def test_a_blob_of_version_1_is_verified_whole_before_any_of_it_is_given(evalue, path):
    array = np.ones(2 << 20, np.uint8)
    data = finished(build_frame(b"\1\0\2\1\x80\x80\x80\1\0", [array.tobytes()], version=1), version=1)
    file = Counting(data)
    reader = ev.Reader(file)
    assert reader.lazy(0)[3] == reader.lazy(0)[-1] == 1 and array.size < file.count < 1.1 * array.size
    path.write_bytes(flipped(data, 1 << 20))
    with pytest.raises(ev.ChecksumError):
        ev.Reader(path).lazy(0)[0]
    shown = evalue("inspect", path)
    assert shown.status == 0 and "1 1" not in shown.text and "--stats reads them, and convert" in shown.text
    assert evalue("inspect", path, "--stats").status == 2
