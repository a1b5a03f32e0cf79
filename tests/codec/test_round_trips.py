import array
import itertools
import mmap
import pickle
import struct

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings

import evalue_codec as ev
from evalue_codec._format.dtypes import DTYPES, numpy_dtype
from tests.support import strategies
from tests.support.helpers import assert_same, outcome


@given(strategies.values)
@settings(max_examples=400)
def test_both_engines_write_the_same_bytes_and_read_back_the_value(value):
    data = ev.dumps(value)
    assert data == ev.reference.dumps(value)
    for codec, view in itertools.product((ev, ev.reference), (False, True)):
        assert_same(codec.loads(data, view=view), value)


@given(strategies.views())
@settings(max_examples=300)
def test_any_view_keeps_its_elements(view):
    data = ev.dumps(view)
    assert data == ev.reference.dumps(view)
    assert_same(ev.loads(data).copy(order="C"), view.copy(order="C"))


@given(strategies.mutations(strategies.values.map(ev.dumps)))
@settings(max_examples=800)
def test_mutated_bytes_have_the_same_outcome_on_both_engines(data):
    assert outcome(ev.loads, data) == outcome(ev.reference.loads, data)


@pytest.mark.parametrize("code", DTYPES)
def test_every_dtype_keeps_its_code_and_bits(codec, code):
    tensor = (np.arange(6 * DTYPES[code].size, dtype=np.uint8) % 2).view(numpy_dtype(code)).reshape(2, 3)
    data = codec.dumps(tensor)
    assert data[1] == code
    assert_same(codec.loads(data), tensor)


@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 1, 3, 1), (1, 2, 1, 2), (1, 1, 5)])
def test_the_smallest_dim_order_is_written(codec, shape):
    for axes in itertools.permutations(range(len(shape))):
        tensor = np.zeros(shape, np.uint8).transpose(axes)
        orders = itertools.permutations(range(tensor.ndim))
        smallest = next(order for order in orders if tensor.transpose(order).flags.c_contiguous)
        data = codec.dumps(tensor)
        written = tuple(data[4 + tensor.ndim :][: tensor.ndim]) if data[2] else tuple(range(tensor.ndim))
        assert written == smallest


@pytest.mark.parametrize(
    "value",
    [
        *("é" * 9, "😀", "x" * 70_000, "a\0b", 2**64, -(2**63) - 1, 2**63, -(2**63)),
        *([1, 2**64], [1, True], [1, 1.0], [1.0, 1], [True, None], {(1, 2): 1, None: 2}, {True: 1}),
        *(np.float32(0.1), np.bool_(True), np.float64(1), ml_dtypes.bfloat16(3), [np.float64(1), 1.0]),
        *(np.array(7.0), np.zeros((0, 3)), np.zeros((0, 2**60), np.uint8), np.zeros((1,) * 64)),
        np.arange(6).reshape(2, 3).T,
        np.arange(24, dtype=np.float32).reshape(1, 2, 4, 3).transpose(0, 3, 1, 2),
        np.arange(600_000.0).reshape(3, -1).T,
        list(range(-5, 100_000, 7)),
        [str(number) for number in range(1000)],
        struct.unpack("<d", bytes.fromhex("0100000000f0ff7f"))[0],
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_that_other_formats_change(codec, value):
    assert_same(codec.loads(codec.dumps(value)), value)


@pytest.mark.parametrize("dtype", [">i4", ">f8", ">c8", np.dtype(ml_dtypes.bfloat16).newbyteorder()])
def test_big_endian_arrays_come_back_native(codec, dtype):
    loaded = codec.loads(codec.dumps(np.array([1, 256]).astype(dtype)))
    assert loaded.dtype.isnative
    assert loaded.tolist() == [1, 256]


def test_large_views_keep_their_elements(codec):
    base = np.arange(2_000_000, dtype=">i4").reshape(2, 1000, 1000)
    for view in (base[:, ::-1, ::2], np.broadcast_to(base[0, 0], (700, 1000)), base.reshape(2, -1)[:, 1:]):
        assert np.array_equal(codec.loads(codec.dumps(view)), view)


def test_unused_bits_of_narrow_integers_are_cleared(codec):
    assert codec.dumps(np.array([0xFF], np.uint8).view(ml_dtypes.int4))[-1] == 0x0F


@pytest.mark.parametrize(
    ("numbers", "dtype"),
    [
        *(([0, 255], "uint8"), ([-128, 127], "int8"), ([256], "uint16"), ([-1, 128], "int16")),
        *(([65536], "uint32"), ([-1, 32768], "int32"), ([2**32], "int64"), ([-1, 2**31], "int64")),
    ],
)
def test_an_int_list_takes_the_first_dtype_that_fits(codec, numbers, dtype):
    assert DTYPES[codec.dumps(numbers)[2]].name == dtype


def test_decoded_arrays_are_writable_copies(codec):
    data = bytearray(codec.dumps(np.arange(3)))
    before = bytes(data)
    loaded = codec.loads(data)
    loaded[0] += 1
    assert loaded.tolist() == [1, 1, 2]
    assert data == before


def test_a_view_shares_the_buffer_and_keeps_it_in_place(codec):
    data = bytearray(codec.dumps(np.arange(3)))
    loaded = codec.loads(data, view=True)
    loaded[0] = 9
    assert codec.loads(data).tolist() == [9, 1, 2]
    with pytest.raises(BufferError):
        data.clear()
    assert not codec.loads(bytes(data), view=True).flags.writeable


def test_an_unaligned_view_is_copied(codec):
    shifted = np.frombuffer(b"\0" + codec.dumps(np.arange(3)), np.uint8)[1:]
    loaded = codec.loads(shifted, view=True)
    assert loaded.flags.aligned
    assert not np.shares_memory(loaded, shifted)


def test_any_buffer_can_be_decoded(codec):
    data = codec.dumps("abcdef")
    mapped = mmap.mmap(-1, len(data))
    mapped.write(data)
    strided = np.frombuffer(data, np.uint8).repeat(2)[::2]
    for buffer in (memoryview(data), array.array("I", data), mapped, strided):
        assert codec.loads(buffer) == "abcdef"
    with pytest.raises(TypeError):
        codec.loads("text")


def test_similar_keys_stay_apart_in_the_key_cache():
    value = {f"head{number:05}tail": number for number in range(5000)}
    assert ev.loads(ev.dumps([value, value])) == [value, value]


def test_dumps_and_loads_are_ordinary_functions():
    assert pickle.loads(pickle.dumps(ev.loads)) is ev.loads
    assert "bare value" in ev.dumps.__doc__
