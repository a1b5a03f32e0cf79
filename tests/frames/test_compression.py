import io
import random
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

import evalue_codec as ev
from evalue_codec._engine import join_planes, split_planes
from evalue_codec._frames.checksums import PieceCrcs, piece_crcs
from evalue_codec._frames.encoder import RecordEncoder
from tests.lazy.test_lazy import Counting
from tests.support import strategies
from tests.support.helpers import Pipe, assert_same, saved, written
from tests.support.interrupts import at_every_moment

NOISE = np.random.default_rng(0).standard_normal(700_001)


@given(strategies.values)
def test_any_value_comes_back(value):
    value = [value, "a" * 200]
    data = saved(value, compress="zstd")
    assert len(data) < len(saved(value))
    assert_same(ev.load(io.BytesIO(data)), value)
    assert_same(ev.load(Pipe(data, 100)), value)
    assert_same(ev.load(io.BytesIO(data), select="[0]"), value[0])


def test_small_records_shrink_and_threads_may_share_the_writer(path):
    draw = random.Random(0)
    records = [{"id": number, "ids": np.array(draw.choices(range(30_000), k=128))} for number in range(400)]
    with ev.Writer(path, compress="zstd") as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(writer.write, records))
    assert path.stat().st_size < 0.5 * len(written(records))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(ev.Reader(path).__getitem__, range(400)))
    assert_same(sorted(found, key=lambda record: record["id"]), records)
    assert sorted(record["id"] for record in ev.Reader(path, fields=["id"])) == list(range(400))


@pytest.mark.parametrize(
    "tensor",
    [
        NOISE.astype(ml_dtypes.bfloat16),
        NOISE.astype(np.float32)[::-1],
        NOISE.astype(np.complex128),
        np.tile(NOISE[:30_001].astype(np.float32), 20),
        (NOISE * 1000).astype(np.int64),
        np.round(NOISE, 1).astype(np.float32),
        np.maximum(NOISE, 0).astype(np.float16),
        (NOISE * 10).astype(np.int8),
        np.zeros(1 << 19, np.float32),
    ],
    ids=["bfloat16", "strided", "complex", "tiled", "ints", "few values", "half zeros", "int8", "zeros"],
)
def test_planes_are_used_only_where_they_pay(tensor):
    data = saved(tensor, compress="zstd")
    raw = tensor.tobytes()
    plain = sum(len(zstandard.compress(raw[at : at + (1 << 20)])) for at in range(0, len(raw), 1 << 20))
    assert len(data) <= 1.01 * plain + 500
    assert tensor.dtype != ml_dtypes.bfloat16 or len(data) < 0.9 * plain
    assert_same(ev.load(io.BytesIO(data)), np.ascontiguousarray(tensor))


@pytest.mark.parametrize("index", [np.s_[5], np.s_[255:257, ::3], np.s_[-1, -1]])
def test_a_slice_reads_only_its_pieces(index):
    array = np.random.default_rng(0).standard_normal((2048, 1024), np.float32)
    file = Counting(saved(array, compress="zstd"))
    reference = ev.Reader(file).lazy(0)
    assert np.array_equal(reference[index], array[index])
    assert file.count < 2 << 20
    assert np.array_equal(reference[::7, 3], array[::7, 3])


def test_a_value_counts_towards_the_limit():
    data = saved("a" * 100_000, compress="zstd")
    with pytest.raises(ev.LimitError, match="a compressed value claims 100004 bytes"):
        ev.load(io.BytesIO(data), limits=ev.Limits(max_record_bytes=99_000))


def test_a_value_that_would_shrink_too_far_is_stored_as_it_is():
    value = "a" * (17 << 20)
    assert ev.load(io.BytesIO(saved(value, compress="zstd"))) == value


@given(st.integers(1, 17), st.integers(1, 100))
def test_numpy_agrees_on_the_planes(width, count):
    elements = np.random.default_rng(count).integers(0, 256, width * count, np.uint8)
    planes, again = np.empty_like(elements), np.empty_like(elements)
    split_planes(elements, planes, width)
    join_planes(planes, again, width)
    assert (
        planes.tobytes() == elements.reshape(count, width).T.tobytes()
        and again.tobytes() == elements.tobytes()
    )


@given(st.lists(st.sampled_from([0, 1, 1000, 65_535, 65_536, 140_000]), max_size=6))
def test_checksums_do_not_depend_on_the_chunks(sizes):
    chunks = [random.Random(size).randbytes(size) for size in sizes]
    crcs = PieceCrcs()
    for chunk in chunks:
        crcs.add(chunk)
    assert crcs.fields() == piece_crcs(b"".join(chunks))


def test_a_signal_handler_may_compress_in_the_middle_of_it():
    encoder = RecordEncoder(compress="zstd")
    first, second = (NOISE[start : start + 2000].astype(np.float32) for start in (0, 2000))
    frames = []
    for error in at_every_moment(
        lambda: frames.append(encoder.encode(first)), handler=lambda: encoder.encode(second)
    ):
        assert error is None
        assert_same(ev.loads(frames.pop()), first)


def test_the_schema_reads_every_blobs_pieces(evalue):
    data = saved([NOISE[:1000], bytes(5000), NOISE[:300_000], np.arange(3), "a" * 500], compress="zstd")
    blobs = ev.reference.parse_frame(data).blobs
    assert [[piece.planes for piece in blob.pieces] for blob in blobs] == [[8], [1], [8, 8, 8]]
    shown = evalue("dump", "-", stdin=data)
    assert shown.status == 0 and shown.text.count("piece_size") == 5 and "compressed_value" in shown.text
