"""executorch-vectors.jsonl holds bytes recorded from ExecuTorch's own Java classes."""

import json
from pathlib import Path

import numpy as np
import pytest

import evalue_codec as ev
from tests.support.helpers import assert_same

VECTORS = [
    json.loads(line) for line in Path(__file__).with_name("executorch-vectors.jsonl").read_text().splitlines()
]


def value_of(vector):
    if vector["kind"] == "tensor":
        numbers = [float(item) if isinstance(item, str) else item for item in vector["value"]]
        return np.array(numbers, vector["dtype"]).reshape(vector["shape"])
    return float(vector["value"]) if vector["kind"] == "double" else vector["value"]


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: f"{vector['release']}-{vector['kind']}")
def test_recorded_bytes_match_in_both_directions(vector):
    data = bytes.fromhex(vector["hex"])
    if vector["kind"] == "lost-string":
        with pytest.raises(ev.DecodeError, match="the writer lost the text"):
            ev.executorch.loads(data)
        return
    assert_same(ev.executorch.loads(data), value_of(vector))
    if vector.get("dtype") in ("int8", "uint8"):  # which Android writes, but misreads
        with pytest.raises(ev.EncodeError, match=r"astype\('int32'\)"):
            ev.executorch.dumps(value_of(vector))
        return
    assert ev.executorch.dumps(value_of(vector)) == ev.executorch.dumps(ev.EValue(value_of(vector))) == data
    for size in range(len(data)):
        with pytest.raises(ev.TruncatedError):
            ev.executorch.loads(data[:size])
    with pytest.raises(ev.DecodeError, match="left over"):
        ev.executorch.loads(data + b"\0")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("027fffffff", "text needs 2147483647 bytes"),
        ("0200000001ff", "UTF-8"),
        ("010001ffffffff", "negative size"),
        ("010703" + "7fffffff" * 3, "2\\^63"),
        ("010f00", "no dtype 15"),
        ("010041", "rank 65"),
        ("06", "no tag 6"),
    ],
)
def test_bad_bytes_are_named(data, cause):
    with pytest.raises(ev.DecodeError, match=cause):
        ev.executorch.loads(bytes.fromhex(data))


def test_any_byte_but_zero_is_true():
    assert ev.executorch.loads(b"\5\7") is True


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([1], "not IntList"),
        ({}, "not DictStringKey"),
        (b"", "not Bytes"),
        (2**64, "not ev.bigint"),
        (np.zeros(1, np.int16), "not int16"),
        (np.zeros((2**32 + 1, 0), np.int32), "not 4294967297"),
        ("\ud800", "surrogate"),
    ],
)
def test_what_the_dialect_cannot_hold_is_refused(value, cause):
    with pytest.raises(ev.EncodeError, match=cause):
        ev.executorch.dumps(value)


@pytest.mark.torch
def test_any_layout_is_written_in_c_order():
    import torch

    image = torch.rand(1, 3, 300, 300).contiguous(memory_format=torch.channels_last)
    data = ev.executorch.dumps(image)
    assert data[19:] == image.numpy().astype(">f4").tobytes()
    loaded = ev.executorch.loads(data, framework="torch")
    assert torch.equal(loaded, image)
    assert loaded.is_contiguous()
