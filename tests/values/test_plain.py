"""The shortcuts for plain values, with the general way as the judge."""

import copy
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._convert import json
from evalue_codec._convert.tables.plans import Planner
from evalue_codec._values.plain import Outlines, are_identical, is_plain, outline
from tests.support.helpers import assert_same, written
from tests.support.strategies import values

# Few enough that two of them are often nearly the same
leaves = st.sampled_from(
    [None, True, 1, 2, 1.0, np.nan, "a", b"a", np.ones(2), np.zeros(2), np.ones(2, "i8"), np.ones((2, 1))]
)
trees = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=3) | st.tuples(inner) | st.dictionaries(st.sampled_from("ab"), inner)
    ),
    max_leaves=3,
)


@given(values | trees)
def test_a_plain_value_is_what_loading_gives(value):
    assert is_plain(value) == (outline(value) is not None)
    if is_plain(value):
        assert_same(ev.loads(ev.dumps(value)), value)
        json.write(value, file := io.BytesIO())
        assert file.getvalue().decode() == json.to_json(value) + "\n"


@pytest.mark.core(reason="only the core finds outlines")
@given(st.lists(trees, min_size=20, max_size=20))
def test_values_that_are_identical_or_of_one_outline(found):
    plan_of = Planner(None, tensor_lists=False).plan_of
    for first in found:
        for second in copy.deepcopy(found):
            assert not are_identical(first, second) or ev.digest(sorted_keys(first)) == ev.digest(
                sorted_keys(second)
            )
            assert outline(first) != outline(second) or plan_of(first) == plan_of(second)


def sorted_keys(value):
    if isinstance(value, dict):
        return {key: sorted_keys(value[key]) for key in sorted(value)}
    return type(value)(map(sorted_keys, value)) if isinstance(value, list | tuple) else value


def test_what_is_not_plain():
    cycle = []
    cycle.append(cycle)
    for value in (cycle, {1: 2}, 2**63, "\ud800", np.ones((2, 2)).T, np.ones(2, ">f4"), np.float32(1), {1}):
        assert not (is_plain(value) or are_identical(value, value) or outline(value))
        assert all(map(Outlines().is_new, [value, value]))


@pytest.mark.core(reason="only the core finds outlines")
def test_an_outline_is_new_once():
    rows = [{"a": [1]}, {"a": [2, 3]}, {"a": [2, 3.0]}, {"a": [np.inf]}, {"a": [0.5]}, {"b": [1]}]
    assert list(map(Outlines().is_new, rows)) == [True, False, True, True, True, True]


@pytest.mark.parametrize("late", [{"x": np.nan}, {"x": (1.0,)}, {"x": np.ones(1)}, {"x": b""}, {1: 0.5}])
def test_json_finds_a_loss_in_a_late_record(evalue, path, late):
    path.write_bytes(written([{"x": 0.5}, {"x": [1.0]}] * 50 + [late]))
    assert "would lose" in evalue("convert", path, "out.jsonl")[2]


@pytest.mark.parametrize(
    ("target", "late"),
    [
        ("out.npz", {"../up": np.ones(2)}),
        ("out.npz", {"t1.npy": np.zeros(2)}),
        ("out.safetensors", {"__metadata__": np.ones(2)}),
        ("out.safetensors", {"z": np.ones(2, "c16")}),
        ("out.safetensors", {"z": np.ones((2, 3)).T}),
    ],
)
def test_a_loss_is_found_among_many_tensors(evalue, path, target, late):
    tensors = {f"t{n}": np.full(2, n, "f8") for n in range(300)}
    ev.save(tensors, path)
    assert evalue("convert", path, target).status == evalue("diff", path, target).status == 0
    ev.save(late | tensors, path)
    assert "would lose" in evalue("convert", path, target)[2]
