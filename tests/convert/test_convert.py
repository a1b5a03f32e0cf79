import os
import pickle
import sys
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import evalue_codec as ev
from tests.support.helpers import assert_same, flipped, saved, written
from tests.support.web import serving

X = np.arange(6, dtype=np.float32).reshape(2, 3)
BF16 = X.astype(ml_dtypes.bfloat16)
WORDS = np.array(["a", "é"], np.dtypes.StringDType())
PLAIN = {"a": [1, 2.5, None, True], "é": {"big": 2**70}}
EVERYTHING = {
    "x": X.T,
    "narrow": X.astype(ml_dtypes.int4),
    "words": WORDS,
    "sparse": ev.SparseTensor.from_dense(X, "csr"),
    1: (b"", b"x", 1j, np.float32(1), float("nan"), 1 << 20_000),
    "n": ev.Named("n", [[1, 2], [3]]),
    "": None,
}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("x.npy", X.T), ("x.npy", WORDS), ("x.npz", {"file": X, "a/b": WORDS, "rank0": np.array(1)})),
        (
            "x.safetensors",
            {"w": BF16, "f8": X.astype(ml_dtypes.float8_e4m3fn)},
        ),
        ("x.pt", {"w": [BF16, X.T], 1: (None, "a", b"b", 2**70), "s": ev.SparseTensor.from_dense(X)}),
        *(("x.pb", BF16), ("x.pb", {"input": X}), ("x.pb", WORDS), ("x.json", PLAIN), ("x.jsonl", PLAIN)),
    ],
)
def test_what_a_format_holds_goes_there_and_back(evalue, name, value):
    ev.save(value, "a.ev")
    assert evalue("convert", "a.ev", name) == evalue("convert", name, "b.ev") == (0, b"", "")
    assert ev.diff(ev.load("b.ev"), value) == []
    assert evalue("diff", "a.ev", name).status == evalue("inspect", name).status == 0


@pytest.mark.torch
def test_other_libraries_read_what_is_written_and_the_reverse(evalue):
    import safetensors.torch
    import torch

    tensors = {"w": torch.from_numpy(X).bfloat16(), "e8": torch.ones(2).to(torch.float8_e8m0fnu)}
    tensors["f4"] = torch.arange(4, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    safetensors.torch.save_file(tensors, "a.safetensors")
    assert (
        evalue("convert", "a.safetensors", "a.pt").status
        == evalue("convert", "a.pt", "b.safetensors").status
        == 0
    )
    assert (
        ev.diff(torch.load("a.pt"), tensors)
        == ev.diff(safetensors.torch.load_file("b.safetensors"), tensors)
        == []
    )
    np.savez_compressed("a.npz", x=X.astype(">f4"))
    evalue("convert", "a.npz", "a.pb")
    assert_same(onnx.numpy_helper.to_array(onnx.load_tensor("a.pb")), X)
    np.save("a.npy", X)
    assert evalue("diff", "a.pb", "a.npy").status == 0
    assert evalue("convert", "a.npy", "-", "--to", "executorch").data == ev.executorch.dumps(X)


@pytest.mark.parametrize(
    ("name", "value", "loss"),
    [
        ("x.npy", BF16, "the dtype of the value (bfloat16 becomes float32)"),
        ("x.safetensors", {"x": X.T}, "the layout of x (order(1,0) becomes C)"),
        ("x.npz", {"a": {"b": X}}, "a (renamed or left out)"),
        ("x.npz", {"n": 1}, "the type of n (int becomes int64[])"),
        ("x.json", {"x": X}, "the type of x (float32[2,3] becomes list)"),
        ("x.json", [float("inf")], "the type of [0] (float becomes str)"),
        ("x.bin", {"x": X, "text": "a"}, "text (no tensor)"),
        *((name, EVERYTHING, "") for name in ("x.npz", "x.safetensors", "x.pt", "x.json")),
    ],
)
def test_a_loss_is_named_and_needs_lossy(evalue, name, value, loss):
    ev.save(value, "a.ev")
    evalue("convert", "a.ev", name).assert_fails(f"would lose {loss}")
    assert os.listdir() == ["a.ev"]
    status, _, messages = evalue("convert", "a.ev", name, "--lossy")
    assert (status, f"lost {loss}" in messages, Path(name).exists()) == (0, True, True)


def test_records_and_json_lines(evalue):
    Path("a.ev").write_bytes(written([1, "a\u2028b"]))
    assert evalue("convert", "a.ev", "-", "--to", "jsonl").data == b'1\n"a\\u2028b"\n'
    evalue("convert", "a.ev", "x.json").assert_fails("pick one with --record")
    assert evalue("convert", "-", "b.ev", "--format", "jsonl", stdin='1\n"a\u2028b"'.encode()).status == 0
    assert list(ev.Reader("b.ev")) == [1, "a\u2028b"]


def test_compressing_a_file_in_place(evalue):
    ev.save(np.zeros(100_000), "a.ev")
    assert evalue("convert", "--compress", "a.ev", "a.ev").status == 0
    assert (os.path.getsize("a.ev") < 1000, ev.load("a.ev").shape) == (True, (100_000,))
    evalue("--max-record-bytes", 1000, "get", "a.ev", ".").assert_fails("--max-record-bytes is 1000")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_json_as_people_save_it(evalue, encoding, newline):
    Path("a.json").write_text('\n{"é":\n [1]}\n\n', encoding, newline=newline)
    Path("a.jsonl").write_text('\n{"é": [1]}\n \n2\n\n', encoding, newline=newline)
    assert evalue("get", "a.json", ".").json == evalue("get", "a.jsonl", ".", "-r", 0).json == {"é": [1]}
    assert evalue("get", "a.jsonl", ".", "-r", -1).json == 2


def test_raw_files_for_a_device_and_back(evalue):
    value = {"../../escape": X.T, "ids": [np.arange(3)]}
    ev.save(value, "a.ev")
    evalue("convert", "a.ev", "x.bin", "--layout", "C").assert_fails("give a folder")
    assert (
        "float32[3,2], little-endian, layout order(1,0)"
        in evalue("convert", "a.ev", "raw/", "--layout", "stored").messages
    )
    assert sorted(os.listdir("raw")) == ["000-_.._escape.bin", "001-ids.0.bin"]
    assert evalue("diff", "a.ev", "raw", "--like", "a.ev", "--layout", "stored").status == 0
    np.save("like.npy", np.zeros(3, np.int64))
    assert evalue("get", "raw/001-ids.0.bin", ".", "--like", "like.npy").json == [0, 1, 2]
    np.save("like.npy", np.zeros(4, np.int64))
    evalue("inspect", "raw/001-ids.0.bin", "--like", "like.npy").assert_fails("24 bytes are not the 32")
    evalue("inspect", "raw/001-ids.0.bin").assert_fails("--like")


def test_no_key_leads_out_of_an_unzipped_archive(evalue):
    ev.save({"../x": X, "/y": X}, "a.ev")
    evalue("convert", "a.ev", "a.npz", "--lossy")
    assert zipfile.ZipFile("a.npz").namelist() == ["_x.npy", "_y.npy"]


def test_a_file_without_magic(evalue):
    for data, expected in ((ev.dumps([1]), [1]), (ev.executorch.dumps("é"), "é"), (ev.dumps(True), True)):
        assert evalue("get", "-", ".", stdin=data).json == expected
    evalue("get", "-", ".", stdin=ev.dumps(1)).assert_fails("give --format value or executorch")
    assert evalue("get", "-", ".", "--format", "executorch", stdin=ev.dumps(1)).json == 2**56


def test_a_url(evalue):
    with serving({"/a.ev": saved(PLAIN), "/a.json": b"[1]"}) as server:
        assert evalue("get", f"{server.url}/a.ev", "a[1]").json == 2.5
        assert evalue("convert", f"{server.url}/a.json", "memory://converted.ev").status == 0
        evalue("inspect", f"{server.url}/b.ev").assert_fails("not found")
    assert ev.load("memory://converted.ev") == [1]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.json", b'{"a": 1,}', "line 1 column"),
        ("a.json", b'{"a": 1, "a": 2}', '"a" is repeated'),
        ("a.json", b"[1e999]", "too large"),
        ("a.json", b'"caf\xe9"', "utf-8"),
        ("a.json", b'["\\ud800"]', "[0]: cannot encode text with a lone surrogate"),
        ("a.json", b"[" * 100_000, "deeper than 64"),
        ("a.jsonl", b"1\n\n{", "line 3"),
        ("a.pt", pickle.dumps(Trap(), 2), "safe to load"),
        *((f"a.{suffix}", b"\xff" * 40, f"not a valid {suffix}") for suffix in ("npy", "npz", "safetensors")),
        ("a.pb", b"\x08\x01", "no data type"),
        ("a.json", b"", "empty"),
        ("a.jsonl.gz", b"", "empty"),
        ("a.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.ev", b"", "empty"),
        ("a.ev", b"hello", "not a .ev file"),
        ("a", b"hello", "not a .ev file; give --format"),
        ("a.ev", flipped(written([1, 2]), 98), "record 1"),
        ("a", b"\2org.pytorch.executorch.EValue@1", "the writer lost the text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_and_leaves_the_output_alone(evalue, name, data, cause):
    Path(name).write_bytes(data), Path("out.ev").write_text("old")
    evalue("convert", name, "out.ev").assert_fails(cause)
    assert (sorted(os.listdir()), Path("out.ev").read_text()) == ([name, "out.ev"], "old")


def test_a_missing_extra_is_named(evalue, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    ev.save(X, "a.ev")
    evalue("convert", "a.ev", "a.pb").assert_fails("needs the 'onnx' extra")
    evalue("convert", "a.ev", "a.xyz").assert_fails("give --to")
    evalue("convert", "a.ev").assert_fails("Missing argument")
