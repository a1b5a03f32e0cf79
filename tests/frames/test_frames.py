"""Holds the run-time framing to the frame schema."""

import io
from unittest import mock

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._codec.decoding import decoding_for
from evalue_codec._engine import decode_record
from evalue_codec._frames import decoder, encoder, small_frames
from evalue_codec._frames.frame import Frame
from evalue_codec._frames.index import index_frame
from evalue_codec._frames.large_frame import LargeFrame
from evalue_codec._frames.position import Position
from evalue_codec._frames.splitter import Splitter
from evalue_codec._frames.whole_zstd import Decompressing, decompressed
from evalue_codec.schema import value as schema
from evalue_codec.schema.frame import parse_frame
from tests.support import strategies
from tests.support.frame_bytes import build_frame, finished
from tests.support.helpers import Pipe, assert_same, flipped, outcome, saved

blob_sizes = st.lists(st.integers(4090, 4165) | st.just(300_000), max_size=3)


def feed(splitter, data, step):
    values, total = [], 0
    while isinstance(wanted := splitter.next_step(total), Frame) or total < len(data):
        if isinstance(wanted, Frame):
            values.append(decoder.RecordDecoder().decode(wanted))
            splitter.drop(wanted)
        else:
            count = min(step, len(data) - total, len(wanted))
            wanted[:count], total = data[total : total + count], total + count
    splitter.end(total)
    return values


def record(value):
    data = saved(value)
    return data[: parse_frame(data).frame_size]


@given(strategies.values, blob_sizes)
def test_the_schema_builds_the_same_frame(value, sizes):
    value = (value, [np.arange(size, dtype=np.uint8) for size in sizes])
    with mock.patch.object(small_frames, "encode", schema.encode):
        data, tensors = encoder.RecordEncoder().split(value)
    expected = build_frame(data, [b"".join(tensor.pieces()) for tensor in tensors])
    assert record(value) == b"".join(LargeFrame(data, tensors, None).pieces(1000)) == expected
    assert_same(ev.load(io.BytesIO(saved(value))), value)
    assert_same(feed(Splitter(ev.Limits(), Position()), expected * 2, 1000), [value, value])


@given(st.lists(st.integers(1, 2**40).map(lambda count: 64 * count), min_size=1, max_size=200))
def test_the_schema_builds_the_same_index(sizes):
    assert index_frame(sizes, 77, 640) == build_frame(ev.dumps(sizes), kind=1, binding=77, offset=640)


def test_the_schema_sees_a_flipped_bit_in_every_byte():
    data = build_frame(b"\0", [b"abc", b"defg"])
    assert [bytes(blob.blob_data) for blob in parse_frame(data).blobs] == [b"abc", b"defg"]
    for at in range(len(data)):
        with pytest.raises(ev.DecodeError):
            parse_frame(flipped(data, at))


@pytest.mark.parametrize("step", [1, 63, 1 << 30])
def test_the_splitter_takes_any_pieces(step):
    values = [None, {"x": np.arange(5000.0 if step == 1 else 50_000.0)}, "y" * 100]
    splitter = Splitter(ev.Limits(), Position())
    assert_same(feed(splitter, b"".join(map(record, values)), step), values)


def test_a_claim_over_the_limit_is_refused_from_the_header_alone():
    with pytest.raises(ev.LimitError, match="max_record_bytes"):
        feed(Splitter(ev.Limits(max_record_bytes=1000), Position()), record(bytes(1000))[:32], 32)


@given(strategies.values, blob_sizes)
def test_two_threads_write_the_same_frame(value, sizes):
    def write(data, offset):
        written[offset : offset + len(data)] = data

    value = (value, [np.arange(2 * size, dtype=np.uint8)[::2] for size in sizes])
    frame = LargeFrame(*encoder.RecordEncoder().split(value), None)
    written = bytearray(b"\xff" * len(frame))
    with mock.patch("evalue_codec._frames.large_frame._THREAD_PIECE", 64 << 10):
        ending = frame.write_at(write)
    assert written[: -len(ending)] + ending == record(value)


def test_tied_tensors_share_a_blob_in_the_core_and_without_it():
    base = np.arange(4096.0).reshape(64, 64)
    value = [base, base.T, base[:], base[::2], base.view(">f8"), base[::2], base.view(np.int64), base.T]
    data, tensors = encoder.RecordEncoder().split(value)
    assert len(tensors) == 5
    assert record(value) == b"".join(LargeFrame(data, tensors, None).pieces())


@pytest.mark.core(reason="it tests the core's shortcut")
@pytest.mark.parametrize("blobs", [[], [b"abc"], [b"a" * 60, b"defg"]])
def test_the_core_takes_an_intact_frame_and_nothing_else(blobs):
    value = bytes([10, len(blobs)]) + b"".join(bytes([0, 2, 1, len(b), n]) for n, b in enumerate(blobs))
    data, decoding = build_frame(value, blobs), decoding_for()
    tensors, size = decode_record(data + b"z", decoding, True)
    assert ([bytes(tensor) for tensor in tensors], size) == (blobs, len(data))
    for at in range(len(data)):
        assert (
            decode_record(data[:at], decoding, True)
            is decode_record(flipped(data, at), decoding, True)
            is None
        )


@given(st.lists(st.tuples(st.sampled_from([0, 1]), st.integers(2, 3), st.integers(0, 2)), max_size=4))
def test_references_to_blobs_obey_the_same_rules_in_the_core_and_without_it(references):
    value = bytes([10, len(references)]) + b"".join(
        bytes([code, 2, 1, n, blob]) for code, n, blob in references
    )
    data = finished(build_frame(value, [b"ab", b"cde"]))
    with mock.patch.object(decoder, "decode_record", lambda *_: None):
        expected = outcome(ev.load, io.BytesIO(data))
    assert outcome(ev.load, io.BytesIO(data)) == expected


@pytest.mark.parametrize("at_most", [18, 19, 20, 1000])
@pytest.mark.parametrize(
    "change", [None, lambda data: data[:-1], lambda data: data + b"\0", lambda data: data + data]
)
def test_zstd_in_pieces_has_the_rules_of_zstd_whole(at_most, change):
    compressor = zstandard.ZstdCompressor(write_checksum=True).compressobj()
    blocks = [
        compressor.compress(bytes(range(size))) + compressor.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        for size in range(1, 60)
    ]
    stored, size = (change or bytes)(b"".join(blocks) + compressor.flush()), sum(range(60))

    def in_pieces():
        reader, raw = Decompressing(Pipe(stored, at_most), size, 0), np.empty(size, np.uint8)
        reader.readinto(raw.data)
        reader.finish()
        return raw

    whole, pieces = outcome(decompressed, np.frombuffer(stored, np.uint8), size, 0), outcome(in_pieces)
    assert whole[0] is pieces[0] is (ev.DecodeError if change else np.ndarray)
    assert change or whole == pieces
