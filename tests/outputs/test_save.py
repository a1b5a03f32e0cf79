"""`save` under the name of another format, and what any output's name promises."""

import gzip
import io
import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import evalue_codec as ev
from tests.support.helpers import assert_same

X = np.arange(6, dtype=np.float32).reshape(2, 3)
WITH_METADATA = ["a.evt", "a.evt.gz", "a.safetensors", "a.parquet", "a.arrow"]
WITH_TENSORS = [*WITH_METADATA, "a.npz", "a.pb"]
DTYPES = st.sampled_from(["?", "u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("a.json", {"a": (1, 2)}),
        ("a.json.gz", {1: 2}),
        ("a.jsonl.zst", {"a": X}),
        ("a.npy", {"a": X}),
        ("a.npz", {"a": {"b": X}}),
        ("a.npz", {"a": X.astype(ml_dtypes.bfloat16)}),
        ("a.safetensors", {"a": X, "step": 1}),
        ("a.safetensors", {"a": X.T}),
        ("a.pb", {"a": X, "b": "text"}),
        ("a.pt", {"a": X.astype(ml_dtypes.int4)}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_loss_is_refused_as_convert_refuses_it(name, value):
    ev.save(value, "in.ev")
    Path(name).write_bytes(b"old")
    with pytest.raises(ev.EncodeError, match="lossy=True") as saving:
        ev.save(value, name)
    with pytest.raises(ev.EncodeError) as converting:
        ev.convert("in.ev", name)
    assert str(saving.value) == str(converting.value)
    assert (sorted(os.listdir()), Path(name).read_bytes()) == ([name, "in.ev"], b"old")
    ev.save(value, name, lossy=True)
    ev.convert("in.ev", f"b{name}", lossy=True)
    format = "pt" if name == "a.pt" else None
    assert_same(ev.load(name, format=format), ev.load(f"b{name}", format=format))


@pytest.mark.parametrize("name", [*WITH_TENSORS, "a.json", "a.jsonl.gz", "a.npy"])
def test_a_failure_leaves_the_old_file(name):
    Path(name).write_bytes(b"old")
    with pytest.raises(ev.EncodeError):
        ev.save({"w": object()}, name)
    with pytest.raises(ValueError, match=r"compress= is for \.ev files"):
        ev.save({"w": X}, name, compress="zstd")
    assert (os.listdir(), Path(name).read_bytes()) == ([name], b"old")


@pytest.mark.parametrize("name", WITH_METADATA)
def test_metadata_is_kept(name):
    metadata = {"by": "me", "step": 7, "shape": (1, 2)}
    ev.save({"w": X}, name, metadata=metadata)
    with ev.Reader(name) as reader:
        assert_same([reader.metadata, reader[0]], [metadata, {"w": X}])


@pytest.mark.parametrize(("name", "value"), [("a.npz", {"w": X}), ("a.json", 1), ("a.npy", X)], ids=range(3))
def test_metadata_and_exact_are_never_left_out_silently(name, value):
    with pytest.raises(ev.EncodeError, match="would lose the metadata"):
        ev.save(value, name, metadata={"by": "me"})
    with pytest.raises(ValueError, match="exact=True cannot be kept"):
        ev.save(value, name, exact=True)
    assert os.listdir() == []
    ev.save(value, name, metadata={"by": "me"}, lossy=True)
    assert_same(ev.load(name), value)


@pytest.mark.parametrize(("name", "format"), [("a.evt", None), ("a.evt.gz", None), ("a.bin", "value")])
def test_exact_keeps_torch_tensors(name, format):
    import torch

    ev.save({"t": torch.ones(2), "n": X}, name, format=format, exact=True)
    assert list(map(type, ev.load(name, format=format).values())) == [torch.Tensor, np.ndarray]


@pytest.mark.parametrize("name", WITH_TENSORS)
def test_a_url_and_a_file_object(name):
    ev.save({"w": X}, f"memory://saved/{name}")
    assert_same(ev.load(f"memory://saved/{name}"), {"w": X})
    if "." not in (suffix := name.removeprefix("a.")):
        ev.save({"w": X}, file := io.BytesIO(), format=suffix.replace("pb", "onnx"))
        Path(name).write_bytes(file.getvalue())
        assert_same(ev.load(name), {"w": X})


@pytest.mark.parametrize("name", [*WITH_TENSORS, "a.pt"])
def test_torch_tensors(name):
    import torch

    weight = torch.nn.Parameter(torch.arange(6.0).reshape(2, 3))
    ev.save({"w": weight}, name)
    assert torch.equal(ev.load(name, framework="torch", format="pt" if name == "a.pt" else None)["w"], weight)


@given(
    st.dictionaries(
        st.text(min_size=1, max_size=5),
        arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0, max_side=3)),
        max_size=4,
    ),
    st.dictionaries(st.text(max_size=3), st.text(max_size=3), max_size=2),
)
def test_safetensors_reads_what_save_writes(tensors, metadata):
    ev.save(tensors, "a.safetensors", metadata=metadata)
    assert_same(
        dict(sorted(safetensors.numpy.load_file("a.safetensors").items())), dict(sorted(tensors.items()))
    )
    with safetensors.safe_open("a.safetensors", "numpy") as file:
        assert metadata.items() <= (file.metadata() or {}).items()


def test_safetensors_and_torch_read_a_saved_state_dict():
    import safetensors.torch
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(300, 300), torch.nn.BatchNorm1d(300)).to(torch.bfloat16)
    ev.save(model.state_dict(), "a.safetensors")
    ev.save(model.state_dict(), "a.pt")
    for found in (safetensors.torch.load_file("a.safetensors"), torch.load("a.pt", weights_only=True)):
        torch.testing.assert_close(dict(found), dict(model.state_dict()), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "format", "cause"),
    [
        ("x.ev.gz", "ev", "give compress="),
        ("x.ev.zst", "ev", "give compress="),
        ("x.gz", "ev", "a gzip file"),
        ("x.npy.gz", "npy", "compress the file afterwards"),
        ("x.jsonl.bz2", "jsonl", r"end the name in \.gz or \.zst"),
        ("x.jsonl.xz", "jsonl", r"end the name in \.gz or \.zst"),
        ("x.json.zip", "json", "a zip archive"),
        ("x.csv", "jsonl", "a CSV or TSV table, which cannot be written"),
        ("x.h5", "ev", "an HDF5 file, which cannot be written"),
        ("x.npy", "json", r"would be read as \.npy"),
        ("x.json", "ev", r"would be read as \.json"),
        ("x.evt.gz", "jsonl", r"would be read as \.evt"),
        ("x.ev", "npy", r"would be read as \.ev"),
    ],
)
def test_no_output_holds_other_bytes_than_its_name_promises(evalue, name, format, cause):
    ev.save(X, "a.ev")
    with pytest.raises(ValueError, match=cause):
        ev.save(X, name, format=format, lossy=True)
    with pytest.raises(ValueError, match=cause):
        ev.convert("a.ev", name, to=format, lossy=True)
    commands = [("convert", "a.ev", name, "--to", format), ("get", "a.ev", ".", "-o", name, "--to", format)]
    commands += [("view", "a.ev", "-o", name)] + [("recover", "a.ev", name)] * (name != "x.ev")
    for command in commands:
        evalue(*command).assert_fails(name)
    for writer in (ev.Writer, lambda name: ev.save_async(X, name)) if name != "x.ev" else ():
        with pytest.raises(ValueError, match=name):
            writer(name)
    if "read as" not in cause:
        with pytest.raises(ValueError, match=name):
            ev.save(X, name)
    assert os.listdir() == ["a.ev"]


def test_raw_bytes_are_written_as_they_are(evalue):
    ev.save(data := gzip.compress(b"hello"), "a.ev")
    assert evalue("get", "a.ev", ".", "--raw", "-o", "a.txt.gz").status == 0
    assert Path("a.txt.gz").read_bytes() == data


def test_get_compresses_its_output(evalue):
    ev.save({"w": np.zeros(100_000)}, "a.ev")
    assert evalue("get", "a.ev", "w", "-o", "w.ev", "--compress").status == 0
    assert os.path.getsize("w.ev") < 1000
    assert_same(ev.load("w.ev"), np.zeros(100_000))
    evalue("get", "a.ev", "w", "-o", "w.npy", "--compress").assert_fails("--compress is for .ev output")
