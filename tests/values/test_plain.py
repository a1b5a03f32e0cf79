"""The shortcuts for plain values, with the general way as the judge."""

import collections
import copy
import datetime as dt
import io
import itertools
from decimal import Decimal
from pathlib import PurePosixPath, PureWindowsPath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._convert import json
from evalue_codec._convert.losses import Losses, write_checked
from evalue_codec._frames.round_trip import as_loaded
from evalue_codec._values.plain import Outlines, are_identical, is_plain, is_plain_or_named, outline
from tests.support.everyday import PARIS
from tests.support.helpers import assert_same, written
from tests.support.stored import stored_records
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
    for first in found:
        for second in copy.deepcopy(found):
            assert not are_identical(first, second) or ev.digest(sorted_keys(first)) == ev.digest(
                sorted_keys(second)
            )
            assert outline(first) != outline(second) or kinds_in(first) == kinds_in(second)


def kinds_in(value):
    if isinstance(value, dict):
        return tuple((key, kinds_in(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return type(value), frozenset(map(kinds_in, value))
    return (value.dtype, value.shape) if isinstance(value, np.ndarray) else type(value)


def sorted_keys(value):
    if isinstance(value, dict):
        return {key: sorted_keys(value[key]) for key in sorted(value)}
    return type(value)(map(sorted_keys, value)) if isinstance(value, list | tuple) else value


def test_what_is_not_plain():
    cycle = []
    cycle.append(cycle)
    for value in (cycle, "\ud800", np.ones((2, 2)).T, np.ones(2, ">f4"), {1}, np.timedelta64(1, "s")):
        assert not (is_plain_or_named(value) or are_identical(value, value) or outline(value, True))
        assert all(map(Outlines(with_names=True).is_new, [value, value]))
    for value in ({1: 2}, 2**63, np.float32(1), 1j, ev.Named("my.Color", "red")):
        assert not (is_plain(value) or outline(value))


@pytest.mark.core(reason="only the core finds values identical")
def test_names_are_identical_only_to_their_like():
    numbers = [
        1,
        1.0,
        True,
        0.0,
        -0.0,
        2**70,
        1j,
        complex(0, -0.0),
        0j,
        np.float32(1),
        np.float64(1),
        np.int8(1),
        np.ones(()),
    ]
    keyed = [{key: 0} for key in (1, 1.0, True, (1,), (1.0,), "1")]
    named = [ev.Named(name, inner) for name in ("a", "b") for inner in (1, 1.0, [1])]
    distinct = numbers + keyed + named
    for at, first in enumerate(distinct):
        assert [are_identical(first, one) for one in copy.deepcopy(distinct)] == [
            other == at for other in range(len(distinct))
        ]


@given(st.lists(stored_records, min_size=4, max_size=4))
def test_stored_values_that_are_identical_have_one_digest(found):
    for first, second in itertools.product(found, map(as_loaded, found)):
        assert not are_identical(first, second) or ev.digest(first) == ev.digest(second)


def lost_in_json(value):
    losses = Losses("jsonl", are_allowed=True)
    write_checked([value], io.BytesIO(), losses, {})
    return str(losses)


_NAMED_LEAVES = [
    *(dt.datetime(2026, 1, day, tzinfo=zone) for day in (1, 2) for zone in (None, dt.UTC, PARIS)),
    *(kind(number) for kind in (np.float32, np.float16, complex) for number in (1, 2, np.nan, np.inf)),
    *(ev.Named(name, inner) for name in ("a", "b") for inner in ("x", "y", 1, np.nan, [1], {"k": 1})),
    *(kind(text) for kind in (Decimal, PurePosixPath, PureWindowsPath, set) for text in ("1", "2.5")),
]


@pytest.mark.core(reason="only the core finds outlines")
def test_json_loses_the_same_of_named_values_with_one_outline():
    lost = collections.defaultdict(set)
    for leaf in _NAMED_LEAVES:
        record = as_loaded({"x": leaf})
        lost[outline(record, True)].add(lost_in_json(record))
    assert None not in lost and len(lost) < len(_NAMED_LEAVES)
    assert all(len(messages) == 1 for messages in lost.values())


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
