"""`select=` and `load_into`."""

import io
from argparse import Namespace
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn

import evalue_codec as ev
from tests.support.helpers import Pipe, assert_same, flipped, run_python, saved

BIG = np.arange(300_000, dtype=np.float32).reshape(3, 100, 1000)


@dataclass
class Config:
    lr: float


class Counting(io.BytesIO):
    count = 0

    def readinto(self, buffer):
        self.count += len(buffer)
        return super().readinto(buffer)


@pytest.mark.parametrize("compress", [None, "zstd"])
def test_select_reads_only_that_part(compress):
    value = {
        "model": {"a": (tied := np.arange(999)), "b": tied},
        "other": BIG,
        "args": Namespace(sizes=[1, {2}]),
    }
    file = Counting(saved(value, compress=compress))
    part = ev.load(file, select="model", framework="torch")
    assert part["a"] is part["b"] and part["a"].tolist() == tied.tolist()
    assert file.count < 30_000
    for path, expected in (
        ("args.sizes[1]", {2}),
        (".", value),
        ("other[2, 3]", BIG[2, 3]),
        ("other[0][0][5]", BIG[0, 0, 5]),
    ):
        assert ev.dumps(ev.load(Pipe(file.getvalue(), 99_999), select=path)) == ev.dumps(expected)


def test_select_runs_the_decoders_and_the_type_of_that_part_only(path):
    registry = ev.Registry()
    registry.register(Config)
    registry.register(bytearray, "fails", encode=bytes, decode=lambda _: 1 / 0)
    ev.save({"run": [Config(0.5), BIG], "odd": bytearray()}, path, registry=registry)
    assert_same(ev.load(path, select="run", registry=registry, mmap=True)[1], BIG)
    assert (
        ev.load(path, select="run[0]", registry=registry)
        == ev.load(path, select="run[0]", type=Config)
        == Config(0.5)
    )
    with pytest.raises(ev.ValidationError, match=r"run\[0\].lr: expected str"):
        ev.load(path, select="run[0].lr", type=str)
    with pytest.raises(ev.PathError, match="no model in the record: it has run, odd"):
        ev.load(path, select="model")


def test_select_verifies_what_it_reads():
    data = flipped(saved({"good": BIG + 1, "bad": [BIG]}), -1000)
    assert_same(ev.load(io.BytesIO(data), select="good"), BIG + 1)
    with pytest.raises(ev.ChecksumError, match=r": bad\[0\]: "):
        ev.load(io.BytesIO(data), select="bad")


class Versioned(nn.Module):
    _version = 3

    def __init__(self, note):
        super().__init__()
        self.note = note

    def get_extra_state(self):
        return {"note": self.note}

    def set_extra_state(self, state):
        self.note = state["note"]

    def _load_from_state_dict(self, state, prefix, metadata, *rest):
        self.loaded_version = metadata.get("version")
        super()._load_from_state_dict(state, prefix, metadata, *rest)


def make_model(seed):
    torch.manual_seed(seed)
    model = nn.Sequential(
        nn.Conv2d(64, 300, 3),
        nn.BatchNorm2d(300),
        nn.Linear(70, 70),
        nn.Linear(70, 70).bfloat16(),
        Versioned(seed),
        nn.Linear(70, 70),
    )
    model[5].weight = model[2].weight
    return model


@pytest.mark.parametrize("compress", [None, "zstd"])
@pytest.mark.parametrize("channels_last", ["stored", "target"])
def test_load_into_a_module(path, compress, channels_last):
    stored, target = make_model(1), make_model(2)
    (stored if channels_last == "stored" else target).to(memory_format=torch.channels_last)
    ev.save({"model": stored.state_dict(), "step": 1}, path, compress=compress)
    places = [(parameter.data_ptr(), parameter.stride()) for parameter in target.parameters()]
    assert ev.load_into(target, path, select="model") is target
    assert {found.kind for found in ev.diff(target.state_dict(), stored.state_dict())} == {"layout"}
    assert [(parameter.data_ptr(), parameter.stride()) for parameter in target.parameters()] == places
    assert (target[4].note, target[4].loaded_version) == (1, 3)


def test_load_into_a_tree(path):
    model = nn.Linear(2, 2)
    ev.save({"model": model.state_dict(), "pair": (BIG.T, 5), "steps": [1, 2], "small": [np.int8([3])]}, path)
    strided, small = np.zeros((1000, 200, 3), ">f4")[:, ::2], np.zeros(1, "i1")
    tree = {"model": nn.Linear(2, 2), "pair": (strided, 0), "steps": [], "small": [small]}
    assert ev.load_into(tree, path) is tree
    assert np.array_equal(strided, BIG.T) and torch.equal(tree["model"].weight, model.weight)
    assert (tree["pair"][1], tree["steps"], small.tolist()) == (5, [1, 2], [3])


def test_every_mismatch_is_listed_and_nothing_is_changed(path):
    ev.save(
        dict.fromkeys(["fits", "shape", "dtype", "extra", "frozen", "meta"], np.ones(2)) | {"kind": 1}, path
    )
    tree = {
        "fits": np.zeros(2),
        "shape": torch.zeros(3).double(),
        "dtype": np.zeros(2, "f4"),
        "absent": np.zeros(2),
    }
    tree |= {"frozen": np.frombuffer(bytes(16)), "meta": torch.empty(2, device="meta"), "kind": np.zeros(2)}
    with pytest.raises(ev.ValidationError) as caught:
        ev.load_into(tree, path)
    _, *lines, _, advice = str(caught.value).splitlines()
    assert sorted(line.split(":")[0].strip() for line in lines) == sorted({*tree, "extra"} - {"fits"})
    assert advice.endswith("give cast=True")
    assert "shape: expected float64[3], found float64[2]" in str(caught.value)
    assert not tree["fits"].any()
    with pytest.raises(TypeError, match="module or a tree"):
        ev.load_into(object(), path)


@pytest.mark.parametrize("compress", [None, "zstd"])
def test_a_damaged_file_changes_nothing(compress):
    data, tree = (
        flipped(saved([BIG + 1, BIG], compress=compress), -1000),
        [np.zeros_like(BIG), np.zeros_like(BIG)],
    )
    with pytest.raises(ev.ChecksumError, match=r"\[1\]"):
        ev.load_into(tree, io.BytesIO(data))
    assert not np.any(tree)


@pytest.mark.parametrize("compress", [None, "zstd"])
def test_one_large_tensor_takes_little_extra_memory(path, compress):
    ev.save([np.ones((4096, 4096)).T], path, compress=compress)
    code = """
        import sys, tracemalloc, numpy as np, zstandard, evalue_codec as ev
        load_into, target = ev.load_into, np.zeros((4096, 4096))
        tracemalloc.start()
        load_into([target], sys.argv[1])
        print(tracemalloc.get_traced_memory()[1] / target.nbytes if target.all() else 1)
    """
    assert float(run_python(code, path)) < 0.05
