"""A query on a capture with layers, whose records refer to one another."""

from pathlib import Path

import pytest
import torch

import evalue_codec as ev
from tests.support.helpers import Pipe

SECRET = 0x5EC12E7


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(7, 4)
        self.layers = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh(), torch.nn.Linear(4, 4))

    def forward(self, input_ids, poison=0.0):
        return self.layers(self.embed(input_ids % 7) + poison)


@pytest.fixture
def model(evalue):
    model = Model()
    with ev.capture(model, "a.ev", layers=True):
        model(input_ids=torch.tensor([[SECRET, 1]]))
        model(input_ids=torch.tensor([[2, 3]]), poison=torch.nan)
    return model


def source(kind):
    return Pipe(Path("a.ev").read_bytes(), 999) if kind == "pipe" else kind


@pytest.mark.parametrize("kind", ["a.ev", "*.ev", "pipe"])
def test_a_condition_follows_back_references(model, kind):
    found = list(iter(ev.Reader(source(kind), where="nonfinite(inputs)")))
    assert [record["layer"] for record in found] == ["layers", "layers.0", "layers.1", "layers.2"]
    assert all(record["inputs"]["0"].shape == (1, 2, 4) for record in found)


@pytest.mark.parametrize("kind", ["a.ev", "pipe"])
def test_an_unchanged_model_agrees_with_a_cut(model, kind):
    ev.convert(source(kind), "cut.ev", where="call == 0 and (not has(layer) or layer != 'layers.1')")
    assert ev.compare_layers(model, "cut.ev").verdict == "agrees"


@pytest.mark.parametrize("kind", ["a.ev", "pipe"])
def test_a_chosen_record_has_its_own_tensors(model, kind):
    records = ev.Reader("a.ev")[:]
    number = next(at for at, one in enumerate(records) if one.get("layer") == "layers.1")
    assert type(records[number]["inputs"]["0"]) is tuple
    ev.convert(source(kind), "one.ev", record=number)
    assert (ev.load("one.ev")["inputs"]["0"] == records[number - 1]["outputs"]["0"]).all()


@pytest.mark.parametrize("kind", ["a.ev", "pipe"])
@pytest.mark.parametrize(
    "drop", ["kwargs.input_ids", "kwargs", "[*].input_ids", '["kw*"].input_ids', "kwargs,layer"]
)
def test_dropped_inputs_are_gone_or_it_is_refused(model, kind, drop):
    secret = SECRET.to_bytes(8, "little")
    assert secret in Path("a.ev").read_bytes()
    with pytest.raises(ValueError, match="the layers' records hold the same tensors"):
        ev.convert(source(kind), "out.ev", drop=drop)
    assert not Path("out.ev").exists()
    ev.convert(source(kind), "out.ev", drop=drop, where="not has(layer)")
    assert len(ev.Reader("out.ev")) == 2 and secret not in Path("out.ev").read_bytes()


def test_fields_do_not_hide_that_a_record_is_a_layers(model):
    with pytest.raises(ValueError, match="the same tensors"):
        ev.convert("a.ev", "out.ev", drop="kwargs.input_ids", fields="inputs,output")


@pytest.mark.parametrize("kind", ["[0a].ev*", "joined"])
def test_layers_that_follow_a_capture_without_any(model, kind):
    with ev.capture(model, "0.ev"):
        model(input_ids=torch.tensor([[2, 3]]))
    Path("joined").write_bytes(Path("0.ev").read_bytes() + Path("a.ev").read_bytes())
    assert len(ev.Reader(kind, where="nonfinite(inputs)")) == 4
    number = ev.Reader(kind, where="layer == 'layers.1'").numbers[0]
    for more in ({}, {"fields": "inputs"}):
        ev.convert(kind, "one.ev", record=number, **more)
        assert ev.load("one.ev")["inputs"]["0"].shape == (1, 2, 4)


def test_every_way_of_reading_refuses_such_a_drop(model):
    for read in (lambda reader: reader[0], lambda reader: reader.lazy(0), list):
        with pytest.raises(ValueError, match="the same tensors"):
            read(ev.Reader("a.ev", drop="kwargs.input_ids"))
    with pytest.raises(ValueError, match="the same tensors"):
        ev.datasets.RecordDataset("a.ev", drop="kwargs.input_ids")[0]
