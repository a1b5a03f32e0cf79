"""Holds the run-time framing to the frame schema."""

import functools
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._codec.decoding import decoding_for
from evalue_codec._codec.lowering import lowerer
from evalue_codec._records.encoder import BlobTable, split
from evalue_codec._records.header import make_header
from evalue_codec._records.index import index_frame
from evalue_codec._records.small_frames import PythonPlainFrames, plain_frame, plain_values
from evalue_codec._records.splitter import Splitter
from evalue_codec.schema import value as schema
from evalue_codec.schema.frame import parse_frame
from tests import strategies
from tests.frames import build_frame
from tests.helpers import assert_same, flipped, saved

blob_sizes = st.lists(st.integers(4090, 4165) | st.just(40_000), max_size=3)


def feed(splitter, data, step):
    frames = []
    while data:
        count = min(step, len(data), len(splitter.buffer))
        splitter.buffer[:count], data = data[:count], data[count:]
        frames.append(splitter.advance(count))
    return [frame.decode(decoding_for("numpy", None, None)) for frame in frames if frame]


def record(value):
    data = saved(value)
    return data[: parse_frame(data).frame_size]


@given(strategies.values, blob_sizes)
def test_the_schema_builds_the_same_frame(value, sizes):
    value = (value, [np.arange(size, dtype=np.uint8) for size in sizes])
    table = BlobTable()
    data = schema.encode(value, lowerer(None), table.add)
    assert data == split(value, lowerer(None))[0]
    expected = build_frame(data, [b"".join(tensor.pieces()) for tensor in table.tensors()])
    assert record(value) == expected
    assert_same(ev.load(io.BytesIO(saved(value))), value)
    assert_same(feed(Splitter(ev.Limits()), expected * 2, 1000), [value, value])


@given(st.lists(st.integers(1, 2**40).map(lambda count: 64 * count), min_size=1, max_size=200))
def test_the_schema_builds_the_same_index(sizes):
    assert index_frame(sizes, 640) == build_frame(ev.dumps(sizes), kind=1, offset=640)


def test_the_schema_sees_a_flipped_bit_in_every_byte():
    data = build_frame(b"\0", [b"abc", b"defg"])
    assert [bytes(blob.blob_data) for blob in parse_frame(data).blobs] == [b"abc", b"defg"]
    for at in range(len(data)):
        with pytest.raises(ev.DecodeError):
            parse_frame(flipped(data, at))


@pytest.mark.parametrize("step", [1, 63, 1 << 30])
def test_the_splitter_takes_any_pieces(step):
    values = [None, {"x": np.arange(5000.0)}, "y" * 100]
    splitter = Splitter(ev.Limits())
    assert_same(feed(splitter, b"".join(map(record, values)), step), values)
    splitter.end()


def test_a_failed_splitter_stays_failed():
    splitter = Splitter(ev.Limits())
    for data in (flipped(record(1), 9), record(1)):
        with pytest.raises(ev.ChecksumError):
            feed(splitter, data, 64)


def test_a_claim_over_the_limit_is_refused_from_the_header_alone():
    with pytest.raises(ev.LimitError, match="max_record_bytes"):
        feed(Splitter(ev.Limits(max_record_bytes=1000)), record(bytes(1000))[:32], 32)


@given(st.lists(st.binary(max_size=200), max_size=4), st.integers(0, 1000), st.integers(0, 1000))
def test_plain_frames_are_the_same_in_the_core_and_without_it(values, cut, damage):
    python = PythonPlainFrames(functools.partial(make_header, 0))
    frames = [build_frame(value) for value in values]
    assert list(map(plain_frame, values)) == list(map(python.frame, values)) == frames
    block = b"".join(frames)
    assert plain_values(b"ab" + block, 2) == (values, list(map(len, frames)))
    for changed in (block, block[:cut], flipped(block + b"\0", damage % (len(block) + 1))):
        assert plain_values(changed, 0) == python.values(changed, 0)
