import math

import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given

import evalue_codec as ev
from tests import strategies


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


def test_the_measures_of_a_value_difference():
    a, b = torch.tensor([[1.0, 2], [3, 4]]), np.float32([[1, 2.5], [1, 4]])
    (found,) = ev.diff({"x": a}, {"x": b})
    assert (found.max_error, found.index, found.share) == (2, (1, 0), 0.5)
    assert found.cosine == pytest.approx(25 / math.sqrt(30 * 24.25))
    assert str(found) == "x: values: 3.0 vs 1.0 at [1, 0], max error 2, 50% over tolerance, cosine 0.926880"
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
