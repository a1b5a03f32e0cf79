"""Files as other programs really write them."""

import argparse
import collections
import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import evalue_codec as ev
from tests.support.helpers import assert_same

X = np.arange(6, dtype=np.float32).reshape(2, 3)


class AttributeDict(dict):
    pass


@pytest.mark.torch
def test_safetensors_metadata_stays_out_of_the_weights(evalue):
    import safetensors.torch
    import torch

    model = torch.nn.Linear(2, 3)
    safetensors.torch.save_file(model.state_dict(), "a.safetensors", {"format": "pt"})
    torch.save(model.state_dict(), "b.pt")
    assert evalue("diff", "a.safetensors", "b.pt").status == 0
    assert evalue("convert", "a.safetensors", "a.pt") == (0, b"", "")
    assert not model.load_state_dict(torch.load("a.pt")).unexpected_keys


@pytest.mark.torch
@pytest.mark.parametrize("metadata", [None, {}, {"format": "pt", "é": ""}])
@pytest.mark.parametrize("names", [[], ["b", "a.0", "", "é"]])
@pytest.mark.parametrize("between", ["b.ev", "b.pt"])
def test_any_safetensors_header_converts_back(evalue, metadata, names, between):
    import safetensors.torch

    entries = {
        name: {"dtype": "U8", "shape": [2], "data_offsets": [2 * at, 2 * at + 2]}
        for at, name in enumerate(names)
    }
    header = json.dumps(entries | {"__metadata__": metadata}).encode()
    Path("a.safetensors").write_bytes(
        len(header).to_bytes(8, "little") + header + bytes(range(2 * len(names)))
    )
    assert evalue("convert", "a.safetensors", between).status == 0
    assert evalue("convert", between, "c.safetensors").status == 0
    assert_same(*(sorted(safetensors.torch.load_file(f"{name}.safetensors").items()) for name in "ac"))
    with safetensors.safe_open("c.safetensors", "pt") as file:
        assert (file.metadata() or {}) == ((between == "b.ev" and metadata) or {})


@pytest.mark.torch
def test_safetensors_dtypes_are_the_librarys(evalue):
    import safetensors.torch
    import torch

    names = "bool uint8 int16 uint32 int64 float16 bfloat16 float64 complex64 float8_e4m3fn float8_e5m2"
    tensors = {name: torch.arange(6).to(getattr(torch, name)) for name in names.split()}
    safetensors.torch.save_file(tensors, "a.safetensors")
    assert (
        evalue("convert", "a.safetensors", "a.ev").status
        == evalue("convert", "a.ev", "b.safetensors").status
        == 0
    )
    assert (
        ev.diff(tensors, ev.load("a.ev"))
        == ev.diff(tensors, safetensors.torch.load_file("b.safetensors"))
        == []
    )


@pytest.mark.torch
@pytest.mark.parametrize(
    "change", [lambda data: data[:-1], lambda data: data + b"\0", lambda data: data[:20]]
)
def test_a_safetensors_file_of_the_wrong_size(evalue, change):
    import safetensors.torch
    import torch

    Path("a.safetensors").write_bytes(change(safetensors.torch.save({"w": torch.ones(3)})))
    evalue("inspect", "a.safetensors").assert_fails("not a valid safetensors file")


@pytest.mark.torch
def test_a_pt_file_with_plain_classes(evalue):
    import torch

    value = {"dtype": torch.bfloat16, "args": argparse.Namespace(lr=0.1), "best": np.float32(0.5), "state": X}
    torch.save(value, "a.pt")
    assert evalue("convert", "a.pt", "a.ev").status == 0
    assert_same(ev.load("a.ev"), value)


@pytest.mark.torch
def test_a_pt_file_that_is_not_safe_names_the_cause(evalue):
    import torch

    torch.save({"hparams": AttributeDict(a=1)}, "class.pt")
    torch.save({"x": np.array([collections.Counter()], object)}, "objects.pt")
    torch.save({"x": torch.ones(1)}, "protocol.pt", pickle_protocol=4)
    with pytest.warns(DeprecationWarning):
        torch.jit.script(torch.nn.ReLU()).save("script.pt")
    causes = {
        "class": "AttributeDict",
        "objects": "object",
        "protocol": "protocol 4",
        "script": "TorchScript",
    }
    for name, cause in causes.items():
        (result := evalue("inspect", f"{name}.pt")).assert_fails(cause)
        assert "damaged" not in result.messages
        assert "weights_only" not in result.messages


def test_structured_and_object_npy_files(evalue):
    table = np.array([(1, 2.5, b"ab")], [("id", "<i4"), ("score", "<f8"), ("tag", "S2")])
    np.save("table.npy", table)
    assert evalue("convert", "table.npy", "a.ev").status == evalue("convert", "a.ev", "b.npy").status == 0
    assert ev.load("a.ev") == table == np.load("b.npy")
    np.save("objects.npy", np.array([{}], object))
    np.savez("objects.npz", x=np.array([{}], object))
    for name in ("objects.npy", "objects.npz"):
        evalue("inspect", name).assert_fails("holds pickled objects")


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_a_repeated_json_key(evalue, name):
    Path(name).write_text('{"a": [1], "b": 2, "a": [1]}')
    assert evalue("get", name, ".").json == {"a": [1], "b": 2}
    Path(name).write_text('{"é": 1, "é": true}', "utf-8")
    evalue("get", name, ".").assert_fails('the key "é" is repeated')
    assert evalue("get", name, ".", "--lossy").json == {"é": True}
    assert evalue("convert", name, "a.ev", "--lossy").status == 0


def test_onnx_sequences_and_optionals(evalue):
    helper = onnx.numpy_helper
    protos = {
        "sequence": (helper.from_list([X, X + 1], "x"), {"x": [X, X + 1]}),
        "unnamed": (helper.from_list([X]), [X]),
        "empty": (helper.from_list([], "x", onnx.SequenceProto.TENSOR), {"x": []}),
        "nothing": (helper.from_optional(None, "x"), {"x": None}),
        "something": (helper.from_optional(X, "x"), {"x": [X]}),  # which has the bytes of a sequence of one
    }
    for name, (proto, expected) in protos.items():
        Path(f"{name}.pb").write_bytes(proto.SerializeToString())
        assert evalue("convert", f"{name}.pb", "a.ev").status == 0
        assert_same(ev.load("a.ev"), expected)


@pytest.mark.parametrize("name", ["a.safetensors", "a.PT", "a.json"])
def test_a_writer_refuses_another_formats_name(tmp_path, name):
    (real := tmp_path / name).write_bytes(b"real")
    for writing in (
        lambda: ev.save_async(X, real),
        lambda: ev.Writer(real, "w"),
        lambda: ev.Writer(f"memory://{name}"),
    ):
        with pytest.raises(ValueError, match=r"a\.ev.*ev\.convert"):
            writing()
    assert real.read_bytes() == b"real"
