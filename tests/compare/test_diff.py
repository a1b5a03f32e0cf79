import io
import math

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given

import evalue_codec as ev
from tests.support import strategies
from tests.support.helpers import written


def kinds(a, b, **options):
    return [(found.path, found.kind) for found in ev.diff(a, b, **options)]


@given(strategies.values)
def test_a_value_equals_its_round_trip(value):
    assert ev.diff(value, ev.loads(ev.dumps(value))) == []


@given(strategies.values, strategies.values)
def test_any_two_values_can_be_compared_and_printed(a, b):
    found = ev.diff(a, b)
    assert all(str(difference).isprintable() for difference in found)
    assert bool(found) == bool(ev.diff(b, a))


def test_each_kind():
    x = np.ones((2, 3), np.float32)
    a = {
        "gone": 1,
        "type": [1],
        "dtype": x,
        "shape": x,
        "layout": x,
        "values": x,
        "n": ev.Named("n", ["a", 1]),
    }
    b = {"type": (1,), "dtype": x.astype("f2"), "shape": x.T, "layout": np.asfortranarray(x), "values": x + 1}
    expected = [("gone", "missing"), *((kind, kind) for kind in b), ("n[0]", "values"), ("n[1]", "missing")]
    assert kinds(a, b | {"n": ev.Named("n", ["b"])}) == expected


@pytest.mark.torch
def test_the_measures_of_a_value_difference():
    import torch

    a, b = torch.tensor([[1.0, 2], [3, 4]]), np.float32([[1, 2.5], [1, 4]])
    (found,) = ev.diff({"x": a}, {"x": b})
    assert (found.max_error, found.index, found.share) == (2, (1, 0), 0.5)
    assert found.cosine == pytest.approx(25 / math.sqrt(30 * 24.25))
    assert (
        str(found)
        == "x: values: 3.0 vs 1.0 at [1, 0], max error 2, 50% over tolerance, cosine 0.926880, SNR 8.5 dB"
    )
    assert ev.diff(a, b, atol=1)[0].share == 0.25
    assert ev.diff(a, b, atol=1, rtol=1) == []


def test_the_index_in_a_large_tensor():
    a = np.zeros((700, 900)).T
    b = a.copy(order="K")
    b[800, 5] = 1
    assert ev.diff(a, b)[0].index == (800, 5)


@pytest.mark.parametrize(
    ("a", "b", "error"),
    [
        (np.array([np.nan, np.inf]), np.array([np.nan, np.inf]), None),
        (math.nan, math.nan, None),
        (np.array([np.nan]), np.array([1.0]), math.inf),
        (np.array([1.0]), np.array([np.inf]), math.inf),
        (np.uint8([1]), np.uint8([255]), 254),
        (np.array([2**62]), np.array([2**62 + 1]), 1),
        (np.array([-(2**63)]), np.array([2**63 - 1]), 2**64 - 1),
        (np.uint64([2**62 + 1]), np.array([2**62]), 1),
        (np.array([2**62 + 1]), np.array([2.0**62]), 1),
        (np.array([448], ml_dtypes.float8_e4m3fn), np.array([-448], ml_dtypes.float8_e4m3fn), 896),
        (np.array([True]), np.array([False]), 1),
        (3j, 4.0 + 0j, 5),
        (2**70, 2**70 + 1, 1),
        (1 << 100_000, 1, math.inf),
    ],
    ids=lambda _: "",
)
def test_errors_neither_wrap_nor_round(a, b, error):
    found = [found.max_error for found in ev.diff(a, b, rtol=1e-30) if found.kind == "values"]
    assert found == ([] if error is None else [error])


def test_huge_sparse_and_empty_shapes_are_not_expanded():
    a, b = (ev.SparseTensor("coo", [2**30, 2**30], [[[7], [at]]], np.float32([at])) for at in (1, 5))
    (found,) = ev.diff(a, b)
    assert (found.index, found.max_error, found.share) == ((7, 5), 5, 2 / 2**60)
    assert ev.diff(np.empty((2**50, 0)), np.empty((2**50, 0))) == []
    assert kinds(np.eye(2), ev.SparseTensor.from_dense(np.eye(2), "csr")) == [(".", "layout")]


def test_what_is_ignored_leaves_the_numbers():
    matrix = np.arange(6.0).reshape(2, 3)
    named = {"logits": matrix, "nothing": None, "more": (np.ones(2), 3)}
    flat = [np.asfortranarray(matrix, "f4"), np.ones(2), np.array(3.0)]
    assert ev.diff(named, flat, ignore=("dtype", "layout", "containers")) == []
    assert [found.kind for found in ev.diff(flat[:1], matrix, ignore="containers")] == ["dtype", "layout"]
    flat[1][1] = 1.1
    (found, lacking) = ev.diff(flat[:2], named, ignore=("dtype", "layout", "containers"))
    assert (found.path, round(found.snr, 1), lacking.path, lacking.kind) == (
        "more[0]",
        23.4,
        "more[1]",
        "missing",
    )
    assert ev.diff([{"a": 1, "b": [2]}], ({"b": (2,), "a": 1},), ignore="containers") == []
    assert ev.diff(matrix, matrix.tolist(), ignore="containers") == []
    assert [found.kind for found in ev.diff(matrix, matrix.astype("T"), ignore="dtype")] == ["dtype"]
    with pytest.raises(ValueError, match="cannot ignore 'shape'"):
        ev.diff(1, 1, ignore="shape")


def test_readers_are_compared_record_by_record():
    first, second = (ev.Reader(io.BytesIO(written(records))) for records in ([1, 2, 3], [1, 5]))
    assert [(found.record, found.kind) for found in ev.diff(first, second)] == [(1, "values"), (2, "missing")]
    assert ev.diff(second, [1, 5]) == []


def test_assert_close_allows_the_dtypes_rounding_and_fails_with_a_table():
    ev.assert_close(np.float16([1]), np.float32([1.0005]), ignore="dtype")
    with pytest.raises(AssertionError) as failure:
        ev.assert_close({"x": np.float32([1, 2]), "steps": 1}, {"x": np.float32([1, 2.001]), "steps": 2})
    heading, first, second = str(failure.value).splitlines()
    assert (heading, second) == ("2 differences:", "  steps  values   1 vs 2, max error 1")
    assert (
        first.startswith("  x      values   2.0 vs 2.001 at [1], max error 0.001, 50% over")
        and "SNR 67.0 dB" in first
    )
