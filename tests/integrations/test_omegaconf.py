"""An interpolation is stored as its text, since resolving it may give a secret away."""

import dataclasses
import io

import numpy as np
import pytest
from omegaconf import OmegaConf

import evalue_codec as ev
from tests.support.helpers import saved

PLAIN = {
    "token": "${oc.env:TOKEN}",
    "inner": {"copy": "${token}", "items": ["${oc.env:TOKEN}", 1]},
    "lr": "???",
}


@pytest.fixture
def config(monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    return OmegaConf.create(PLAIN)


@dataclasses.dataclass
class Run:
    config: object


def test_a_config_and_each_part_of_it(codec, config):
    value = [config, config.inner, config.inner["items"], Run(config)]
    expected = [PLAIN, PLAIN["inner"], PLAIN["inner"]["items"], {"config": PLAIN}]
    assert codec.loads(codec.dumps(value)) == expected
    assert OmegaConf.create(codec.loads(codec.dumps(config))).inner.get("copy") == "secret"


def test_as_metadata(config):
    for metadata, expected in ((config, PLAIN), ({"config": config}, {"config": PLAIN})):
        assert ev.Reader(io.BytesIO(saved(1, metadata=metadata))).metadata == expected


def test_the_digest_of_a_self_contained_config_is_that_of_its_text():
    plain = {"host": "a", "port": 1, "urls": ["${host}:${port}"], "part": {"x": 1}}
    config = OmegaConf.create(plain)
    assert ev.digest([config, config.part]) == ev.digest([plain, plain["part"]])


def test_digest_refuses_a_config_whose_values_come_from_outside(config):
    run = OmegaConf.create({"lr": 1, "optimizer": {"lr": "${lr}"}, "rates": ["${lr}"]})
    for value in (config, run.optimizer, [OmegaConf.create([1]), run.rates]):
        with pytest.raises(ev.EncodeError, match="outside this config"):
            ev.digest(value)


def test_as_metadata_of_another_format(config, tmp_path):
    ev.save({"w": np.ones(1)}, tmp_path / "a.safetensors", metadata=config)
    assert ev.Reader(tmp_path / "a.safetensors").metadata == PLAIN


def test_in_a_checkpoint_of_torch_ranks(config, tmp_path):
    ev.distributed.save({"config": config}, tmp_path / "checkpoint")
    assert ev.load(tmp_path / "checkpoint") == {"config": PLAIN}
