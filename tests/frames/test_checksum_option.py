"""`dumps(checksum=True)`."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from tests.support import strategies
from tests.support.helpers import assert_same, flipped, outcome, saved


@given(strategies.values, st.sampled_from([0, 5000, 70_000, 300_000]))
def test_it_is_a_files_record(value, size):
    value = [value, np.arange(size, dtype=np.uint8), bytes(size)]
    data = ev.dumps(value, checksum=True)
    assert data == ev.reference.dumps(value, checksum=True) == saved(value)[: len(data)]
    strided = memoryview(np.repeat(np.frombuffer(data, np.uint8), 2)[::2])
    for buffer in (data, bytearray(data), np.frombuffer(data, np.uint64), strided):
        assert_same(ev.loads(buffer), value)
    assert_same(ev.loads(data, view=True), value)
    assert_same(ev.reference.loads(data), value)


def test_every_flipped_bit_and_every_cut_is_refused():
    data = ev.dumps({"id": 7, "x": np.arange(3.0)}, checksum=True)
    flips = [flipped(data, at, bit) for at in range(len(data)) for bit in range(8)]
    for damaged in (*flips, *(data[:size] for size in range(len(data))), data + b"\0"):
        found = outcome(ev.loads, damaged)
        assert issubclass(found[0], ev.DecodeError) and found == outcome(ev.reference.loads, damaged)


def test_the_options_of_loads_apply(codec):
    @dataclasses.dataclass
    class Point:
        x: int

    registry = ev.Registry()
    registry.register(Point, name="test.Point")
    assert codec.loads(codec.dumps(Point(1), checksum=True), type=Point) == Point(1)
    assert codec.loads(codec.dumps(Point(1), checksum=True, registry=registry), registry=registry) == Point(1)
    with pytest.raises(ev.LimitError):
        codec.loads(codec.dumps([[None]], checksum=True), limits=ev.Limits(max_depth=1))
