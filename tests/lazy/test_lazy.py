import io

import ml_dtypes
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import evalue_codec as ev
from tests.support.frame_bytes import build_frame, finished
from tests.support.helpers import Pipe, assert_same, flipped, saved

BIG = np.arange(6 * 700 * 9, dtype=np.int32).reshape(6, 700, 9)


class Counting(io.BytesIO):
    count = 0

    def readinto(self, buffer):
        self.count += len(buffer)
        return super().readinto(buffer)


def lazy(data, **options):
    return ev.Reader(io.BytesIO(data), **options).lazy(0)


def test_every_dense_tensor_is_a_reference():
    sparse = ev.SparseTensor.from_dense(BIG)
    value = {
        "big": BIG.T,
        "small": [np.ones(2, ml_dtypes.bfloat16)],
        "rest": (np.float32(1), 2**70),
        "s": sparse,
    }
    record = lazy(saved(value))
    ref = record["big"]
    assert isinstance(ref, ev.TensorRef)
    assert (ref.dtype, ref.shape, ref.nbytes, len(ref)) == (BIG.dtype, (9, 700, 6), BIG.nbytes, 9)
    assert_same(
        [ref.read(), record["small"][0].read(), record["rest"]], [BIG.T, value["small"][0], value["rest"]]
    )
    assert record["s"] == sparse
    assert ev.dumps(record) == ev.dumps(value)


@given(st.permutations(range(3)), st.sampled_from([None, "zstd"]), st.data())
def test_a_slice_equals_numpys(axes, compress, data):
    array = BIG.transpose(axes)
    index = data.draw(basic_indices(array.shape, allow_newaxis=True))
    part = lazy(saved(array, compress=compress))[index]
    assert np.array_equal(part, array[index])


def test_other_indices():
    ref = lazy(saved(BIG))
    assert np.array_equal(ref[[1, 4], :2], BIG[[1, 4], :2])
    for index in (6, (0, 0, 0, 0), (..., ...)):
        with pytest.raises(IndexError):
            ref[index]


@pytest.mark.parametrize("index", [np.s_[3], np.s_[0, 10:20], np.s_[:, 5], np.s_[::50, ::-1]])
def test_a_slice_reads_only_what_it_needs(index):
    array = np.arange(100 * 5000).reshape(100, 5000)
    file = Counting(saved(array))
    ref = ev.Reader(file).lazy(0)
    assert file.count < 500
    file.count = 0
    assert np.array_equal(ref[index], array[index])
    pieces = np.unique(array[index] * array.itemsize // (64 << 10))  # each element is its own number
    assert array[index].nbytes <= file.count <= len(pieces) * ((64 << 10) + 4)


@pytest.mark.torch
def test_references_give_the_readers_framework():
    import torch

    tensor = torch.rand(80, 70).bfloat16()
    big, small = lazy(saved([tensor, tensor[0]]), framework="torch")
    assert torch.equal(big.read(), tensor)
    assert torch.equal(big[2:4, 1], tensor[2:4, 1])
    assert torch.equal(small[3], tensor[0, 3])


def test_damage_in_one_tensor_is_named_and_spares_the_other():
    data = saved({"a": BIG, "b": [BIG + 1]})
    record = lazy(flipped(data, len(data) - 500))
    assert np.array_equal(record["a"].read(), BIG)
    with pytest.raises(ev.ChecksumError, match=r"record 0: byte \d+: b\[0\]") as caught:
        record["b"][0].read()
    assert caught.value.offset == data.rindex((BIG + 1).tobytes()) + (128 << 10)  # its last piece


def test_compression_is_kept_only_where_it_is_smaller(path):
    noise = np.random.default_rng(0).integers(0, 256, 50_000, np.uint8)
    value = [np.zeros((1000, 1000)).T, noise]
    ev.save(value, path, compress="zstd")
    assert path.stat().st_size < 52_000
    assert noise.tobytes() in path.read_bytes()
    for loaded in (ev.load(path), ev.load(path, mmap=True), ev.load(Pipe(path.read_bytes(), 999))):
        assert_same(loaded, value)
        assert loaded[0].flags.writeable
    with pytest.raises(ev.LimitError, match="compressed blobs claim 8000000"):
        ev.load(path, limits=ev.Limits(max_record_bytes=1 << 20))


def pack(size, **options):
    return zstandard.ZstdCompressor(**options).compress(bytes(size))


def load_compressed(stored):
    frame = build_frame(b"\1\0\2\1\x64\0", [stored], [(1, len(stored), 100)], version=1)
    return ev.load(io.BytesIO(finished(frame)))


@pytest.mark.parametrize("options", [{}, {"write_content_size": False}, {"write_checksum": True}])
def test_a_blob_of_version_1_is_exactly_one_zstd_frame_of_the_raw_size(options):
    whole = pack(100, **options)
    assert load_compressed(whole).tolist() == [0] * 100
    skippable = b"\x50\x2a\x4d\x18" + bytes(4)
    wrong_sizes = [pack(size, **options) for size in (99, 101, 10**7)]
    cuts = [whole[:size] for size in range(1, len(whole))]
    for stored in (*wrong_sizes, *cuts, whole + b"\0", whole + pack(0), skippable + whole):
        with pytest.raises(ev.DecodeError, match="not valid zstd"):
            load_compressed(stored)
