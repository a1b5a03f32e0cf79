"""What each release stored. The files in v1/ and v1.1/ never change."""

import json
from pathlib import Path

import pytest

import evalue_codec as ev
from evalue_codec._codec.decoding import NO_NAMES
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
