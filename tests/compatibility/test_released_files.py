"""What release 1 stored. The files in v1/ never change."""

import json
import pickle
from fractions import Fraction
from pathlib import Path

import pytest
import torch
import transformers

import evalue_codec as ev
from tools.vectors.forms import neutral

V1 = Path(__file__).with_name("v1")


@pytest.mark.parametrize("name", ["everything", "compressed", "appended", "unfinished", "caches"])
@pytest.mark.filterwarnings("ignore::evalue_codec.UnfinishedWarning")
def test_version_1_files_open(name):
    reader = ev.Reader(V1 / f"{name}.ev")
    assert neutral(list(reader)) == neutral(reader[:]) == json.loads((V1 / f"{name}.json").read_text())


def test_version_1_caches_are_rebuilt():
    pair = ev.load(V1 / "caches.ev", framework="torch")
    assert type(pair) is transformers.EncoderDecoderCache
    assert pair.self_attention_cache.layers[0].cumulative_length == 5
    assert torch.equal(pair.cross_attention_cache.layers[0].keys, torch.ones(1, 1, 5, 2))


def test_objects_that_release_1_pickled_load():
    found = pickle.loads((V1.with_name("pickles") / "release-1.pickle").read_bytes())
    assert (found["named"], found["limits"]) == (ev.Named("n", [1]), ev.Limits(max_depth=3))
    assert (found["tag"], found["evalue"]) == (ev.Tag.LIST, ev.EValue({"a": [1, 2]}))
    assert (type(found["error"]), found["error"].path) == (ev.TruncatedError, "a[1][1]")
    assert found["sparse"].to_dense().tolist() == [[1, 0], [0, 1]]
    assert found["difference"] == ev.diff(1, 2)[0]
    assert found["functions"] == [ev.dumps, ev.loads, ev.save, ev.load]
    data = ev.dumps(Fraction(1, 3), registry=found["registry"])
    assert ev.loads(data, registry=found["registry"]) == Fraction(1, 3)
