"""An array that another format holds as numpy's keeps its class and its dtype through a .ev file."""

import numpy as np
import pytest

import evalue_codec as ev


@pytest.mark.parametrize("has_sparse", [False, True], ids=["lazily", "whole"])
def test_numpy_arrays_beside_torch_tensors(evalue, has_sparse):
    import torch

    arrays = {
        "small": np.arange(6).reshape(2, 3).T,
        "large": np.ones(20_000, ">f4"),
        "labels": np.array(["cat", "dog"], "U5"),
    }
    tensor = torch.ones(2).to_sparse() if has_sparse else torch.ones(20_000)
    torch.save(arrays | {"tensor": tensor}, "a.pt")
    for source, target in (("a.pt", "a.ev"), ("a.ev", "b.pt"), ("b.pt", "c.pt")):
        assert evalue("convert", source, target).status == 0
    assert len({line[:64] for line in evalue("hash", "a.pt", "a.ev", "c.pt").text.splitlines()}) == 1
    for found in (
        torch.load("c.pt", weights_only=False),
        ev.load("a.ev", framework="torch"),
        ev.load("a.pt", format="pt", framework="torch"),
    ):
        assert type(found.pop("tensor")) is torch.Tensor
        for name, array in arrays.items():
            assert type(found[name]) is np.ndarray
            assert (found[name].dtype.name, found[name].tolist()) == (array.dtype.name, array.tolist())


def test_text_from_a_npy_file(evalue):
    np.save("a.npy", np.array(["cat", "dog"]))
    assert evalue("convert", "a.npy", "a.ev").status == 0
    assert ev.load("a.ev").dtype == ev.load("a.npy").dtype == np.dtype("U3")
