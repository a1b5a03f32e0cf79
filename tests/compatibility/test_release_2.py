"""What release 2.0 stored, in each form that was new then. The files in v2/ never change."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import evalue_codec as ev
from evalue_codec._codec.registry import AS_STORED
from tests.compatibility import stored_by_2 as stored
from tests.support.helpers import assert_same
from tools.vectors.forms import neutral

V2 = Path(__file__).with_name("v2")
FACTS = json.loads((V2 / "facts.json").read_text())


@pytest.mark.parametrize(
    ("name", "make", "earlier_metadata"),
    [
        ("plain", stored.large, {"kept": True}),
        ("compressed", stored.compressible, {}),
        ("rows", stored.rows, {}),
    ],
)
def test_files_open_with_their_metadata(evalue, name, make, earlier_metadata):
    with ev.Reader(V2 / f"{name}.ev") as reader:
        assert ev.diff(list(reader), make()) == ev.diff(reader[:], make()) == []
        assert reader.metadata == earlier_metadata | stored.METADATA
    assert evalue("verify", V2 / f"{name}.ev").status == 0


def test_pieces_are_read_alone():
    assert_same(ev.Reader(V2 / "plain.ev").lazy(0)[69_990:], stored.large()[0][69_990:])
    assert_same(ev.Reader(V2 / "compressed.ev").lazy(1)[299_990:], stored.compressible()[1][299_990:])


def test_a_value_with_checksums_opens():
    assert ev.diff(ev.loads((V2 / "checksummed.value").read_bytes()), stored.rows()[1]) == []


@pytest.mark.parametrize("name", ["everyday", "layers", "weights"])
def test_named_values_are_as_they_were_stored(name):
    with ev.Reader(V2 / f"{name}.ev", registry=AS_STORED) as reader:
        assert neutral(list(reader)) == json.loads((V2 / f"{name}.json").read_text())


@pytest.mark.torch
def test_everyday_values_are_rebuilt():
    assert [value for value in ev.load(V2 / "everyday.ev") if type(value) is ev.Named] == []


@pytest.mark.torch
def test_exact_values_have_their_types():
    found = ev.load(V2 / "exact.ev")
    assert list(map(type, found)) == list(map(type, stored.exact()))
    assert ev.dumps(found, exact=True) == ev.dumps(stored.exact(), exact=True)


def test_generators_go_on_as_in_torch_numpy_and_python():
    import torch

    python, *modern, legacy, bits, of_torch = ev.load(V2 / "generators.ev")
    kinds = (np.random.PCG64, np.random.PCG64DXSM, np.random.SFC64, np.random.Philox, np.random.MT19937)
    assert python.random() == random.Random(1).random()
    assert [one.random() for one in modern] == [np.random.Generator(kind(1)).random() for kind in kinds]
    assert legacy.rand() == np.random.RandomState(1).rand()
    assert bits.random_raw() == np.random.PCG64(1).random_raw()
    assert torch.rand(1, generator=of_torch) == torch.rand(1, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize("name", ["everyday.evt", "rows.parquet", "rows.arrow", "weights.safetensors"])
def test_other_formats_give_their_records_and_metadata(evalue, name):
    assert evalue("convert", V2 / name, "copy.ev").status == 0
    assert evalue("diff", "copy.ev", (V2 / name).with_suffix(".ev")).status == 0
    assert ev.Reader("copy.ev").metadata == stored.METADATA


# This file has a state_dict, whose versions no longer count. 2.0 gives this digest for its plain dict.
WITHOUT_VERSIONS = {"everyday.ev": "1918c68d60e047e4d6923bc8b060aaec31cee0febc14890079362e0f510ff7e5"}


@pytest.mark.parametrize(("name", "digest"), (FACTS["digests"] | WITHOUT_VERSIONS).items())
def test_digests_stay_the_same(evalue, name, digest):
    assert evalue("hash", V2 / name).text.split()[0] == digest


def test_a_capture_finds_a_fault_in_torch():
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU(), torch.nn.Linear(4, 2))
    ev.load_into(model, V2 / "weights.ev")
    assert ev.replay(model, V2 / "layers.ev", atol=1e-6) == []
    model[1] = torch.nn.Tanh()
    assert ev.compare_layers(model, V2 / "layers.ev").suspect == "1"


@pytest.mark.torch
def test_an_epoch_resumes():
    dataset = ev.datasets.StreamingDataset(V2 / "rows.ev", shuffle=True, seed=3, buffer_size=4)
    dataset.load_state_dict(FACTS["loader"]["state"])
    assert [record["id"] for record in dataset] == FACTS["loader"]["remaining"]


def test_a_checkpoint_of_two_ranks_loads_in_torch(evalue):
    import torch

    state = ev.distributed.load({"weight": torch.zeros(70, 40), "step": 0}, V2 / "checkpoint")
    assert_same(state["weight"].numpy(), stored.matrix())
    assert state["step"] == 7
    assert evalue("get", V2 / "checkpoint", "loader.done").json == [10, 11]
