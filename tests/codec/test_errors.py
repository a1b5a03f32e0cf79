import collections
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import evalue_codec as ev
from tests.support.helpers import outcome, saved


def nested(depth, wrap):
    value = None
    for _ in range(depth):
        value = wrap(value)
    return value


WRAPS = [lambda v: [v], lambda v: (v,), lambda v: {"k": v}, lambda v: {1: v}, lambda v: ev.Named("n", v)]


@pytest.mark.parametrize("wrap", WRAPS)
def test_64_levels_pass_and_65_fail(codec, wrap):
    data = codec.dumps(nested(64, wrap))
    assert codec.loads(data) == nested(64, wrap)
    with pytest.raises(ev.EncodeError, match="nested more than 64"):
        codec.dumps(nested(65, wrap))
    with pytest.raises(ev.LimitError, match="nested more than 64"):
        codec.loads(codec.dumps(wrap(None))[:-1] + data)
    with pytest.raises(ev.LimitError, match="nested more than 3"):
        codec.loads(data, limits=ev.Limits(max_depth=3))


def test_a_cycle_is_refused(codec):
    cycle = []
    cycle += [cycle, cycle]
    with pytest.raises(ev.EncodeError, match="contains itself"):
        codec.dumps(cycle)


@pytest.mark.parametrize(
    ("value", "path", "cause"),
    [
        ({"kwargs": {"mask": [1, 2, iter([])]}}, "kwargs.mask[2]", "list_iterator; convert it to a list"),
        ([None, "\ud800"], "[1]", "surrogate"),
        ({"\ud800": 1}, r'["\ud800"]', "surrogate"),
        ({"a": {object(): 1}}, "a", "cannot encode object"),
        ({"q": collections.deque([1, object()])}, "q[1]", "cannot encode object"),
        ({None: 1, (1, "x"): {"b": object()}}, '[(1, "x")].b', "cannot encode object"),
        ({"m": np.ma.array([1, 2], mask=[0, 1])}, "m", "the mask would be lost"),
        (pd.DataFrame({"a": [1]}), ".", "labels"),
        (pd.Series([1]), ".", "labels"),
        (np.zeros(2, "V3"), ".", "astype"),
        (np.zeros(2, [("a", "O")]), "a", "all are str"),
        (pa.array([2**60 + 1, None]), ".", "nulls would be lost"),
        (pa.chunked_array([[1.0, None]]), ".", "nulls would be lost"),
        (pa.array([1], pa.timestamp("s", "UTC")), ".", "time zone would be lost"),
        (type("Metres", (np.ndarray,), {"units": "m"})(1), ".", "units would be lost"),
        (np.array(["a", b"b"], object), ".", "all are str or all are bytes"),
        ({"s": np.array(["\ud800"], object)}, "s", "surrogate"),
        (memoryview(np.zeros(2)), ".", "plain bytes"),
        (ev.Named("ev.bigint", b"\1"), ".", "malformed ev.bigint"),
        (ev.Named(3, None), ".", "must be a str"),
    ],
)
def test_an_encode_error_gives_path_and_cause(codec, value, path, cause):
    with pytest.raises(ev.EncodeError, match=cause) as caught:
        codec.dumps(value)
    assert caught.value.path == path


def test_a_decode_error_gives_offset_path_and_cause(codec):
    data = codec.dumps({"x": [None, np.zeros((2, 3), np.float32)]})
    with pytest.raises(ev.TruncatedError) as caught:
        codec.loads(data[:-4])
    assert str(caught.value) == "byte 16: x[1]: float32[2,3] needs 24 bytes, 20 remain"
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.offset, copy.path, str(copy)) == (
        ev.TruncatedError,
        16,
        "x[1]",
        str(caught.value),
    )


def test_a_path_through_a_map_gives_the_key(codec):
    with pytest.raises(ev.TruncatedError) as caught:
        codec.loads(codec.dumps({None: 0, 1.5: ["abc"]})[:-1])
    assert caught.value.path == "[1.5][0]"
    assert pickle.loads(pickle.dumps(caught.value)).steps == (1.5, 0)


SAMPLE = ev.dumps(
    {
        "lists": ([True], [300], [0.5], [np.ones((2, 2), np.int16).T], [None, "é", b"x"]),
        "names": {1: [2**64, 1j, np.float32(1), {None: 1}, np.array(["a"])]},
        "sparse": ev.SparseTensor.from_dense(np.eye(2, dtype=np.int8), "csr"),
    }
)


def test_every_cut_is_truncated(codec):
    for size in range(len(SAMPLE)):
        with pytest.raises(ev.TruncatedError):
            codec.loads(SAMPLE[:size])


def test_every_changed_byte_has_the_same_outcome_on_both_engines():
    for at in range(len(SAMPLE)):
        for byte in (0, 1, 2, 11, 0x80, 0xFF):
            data = SAMPLE[:at] + bytes([byte]) + SAMPLE[at + 1 :]
            assert outcome(ev.loads, data) == outcome(ev.reference.loads, data)


def test_the_bytes_of_a_file_point_to_load(codec):
    with pytest.raises(ev.DecodeError, match="read files with load"):
        codec.loads(saved(1))


@pytest.mark.parametrize("value", [{1: 1, 2: 2, 3: 3}, {1: 1, "2": 2, None: 3}])
def test_keys_that_are_not_text_are_limited(codec, value):
    assert codec.loads(codec.dumps(value), limits=ev.Limits(max_keys=3)) == value
    with pytest.raises(ev.LimitError, match="max_keys"):
        codec.loads(codec.dumps(value), limits=ev.Limits(max_keys=2))


def test_bad_options_are_named(codec):
    with pytest.raises(ValueError, match="framework"):
        codec.loads(b"\0", framework="tensorflow")
    with pytest.raises(ValueError, match="max_depth"):
        ev.Limits(max_depth=65)
