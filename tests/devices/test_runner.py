import subprocess

import numpy as np
import pytest
import torch

import evalue_codec as ev
from tests.devices.models import Mixed, mixed_call
from tests.support.helpers import built, written

pytestmark = pytest.mark.cpp
IMAGE = np.random.default_rng(0).random((2, 3, 4, 5), "f4")


@pytest.fixture
def run(models, tmp_path):
    def run(model, *records):
        (tmp_path / "in.ev").write_bytes(written(records))
        command = [built("executorch/runner"), models / f"{model}.pte", "in.ev", "out.ev"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (result.returncode, len(list(tmp_path.iterdir()))) in [(0, 2), (2, 1)], result.stderr
        return result.stderr if result.returncode else list(ev.Reader(tmp_path / "out.ev"))

    return run


def test_captured_calls_are_matched_by_name_and_reordered(run):
    calls = [{"args": args, "kwargs": kwargs} for args, kwargs in map(mixed_call, range(3))]
    outputs = run("mixed", *calls)
    assert isinstance(outputs, list), outputs
    for call, (scaled, *more) in zip(calls, outputs, strict=True):
        expected = Mixed()(*call["args"], **call["kwargs"])
        assert np.allclose(scaled, expected["scaled"]) and all(map(np.allclose, more, expected["more"]))


def test_every_dim_order_and_way_of_giving_one_input(run):
    orders = [(0, 2, 3, 1), (3, 2, 1, 0), (0, 1, 2, 3)]
    images = [IMAGE.transpose(order).copy().transpose(np.argsort(order)) for order in orders]
    outputs = run("plain", images[0], (images[1],), {"x": images[2]}, [IMAGE[:1]])
    for (output,), image in zip(outputs, [*images, IMAGE[:1]], strict=True):
        assert np.allclose(output, torch.from_numpy(image).softmax(1))


def test_what_does_not_fit_is_named_and_nothing_is_written(run):
    (image, count), named = mixed_call(0)
    for args, changes, cause in [
        ((image.double(), count), {}, "input 0 must be Float[2,3,4,5], not Double[2,3,4,5]"),
        ((image[0], count), {}, "not Float[3,4,5]"),
        ((image[:1], count), {}, "input 0 has a shape that the model was not exported for"),
        ((image, 3), {}, "input 1 has a value"),
        ((image, count), {"mask": None}, "input mask must be of type Tensor"),
        ((image, count), {"flag": True}, "the model takes 5 input(s)"),
        ((image, count), {"extra": image}, "the model takes 5 input(s): 0, 1, mask, größe, scale"),
    ]:
        assert cause in run("mixed", {"args": args, "kwargs": named | changes})
    assert "record 1: " in run("plain", IMAGE, "text")
    assert "no names" in run("pair", {"b": np.ones(2, "f4"), "a": np.zeros(2, "f4")})
    assert "No such file" in run("missing", IMAGE)
