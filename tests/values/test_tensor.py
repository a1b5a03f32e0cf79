import array
import ctypes
import sys

import numpy as np
import pytest

import evalue_codec as ev
from evalue_codec._format.dtypes import DTYPES, numpy_dtype
from tests.support.helpers import assert_same, run_python


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (([1, 2, 3, 4], (2, 2), "int32"), np.array([[1, 2], [3, 4]], np.int32)),
        (([[[1.5]], [[2]]],), np.array([[[1.5]], [[2]]])),
        (([(True,), (False,)],), np.array([[True], [False]])),
        ((range(4), (-1, 2)), np.arange(4).reshape(2, 2)),
        ((7,), np.array(7)),
        (([], (0, 3), "float16"), np.zeros((0, 3), np.float16)),
        ((array.array("f", [1, 2]),), np.array([1, 2], np.float32)),
        ((array.array("B", [1, 2]), None, "float64"), np.array([1.0, 2.0])),
        (((ctypes.c_int16 * 2)(1, 2),), np.array([1, 2], np.int16)),
        ((memoryview(np.array([1, 2], ">i2")),), np.array([1, 2], np.int16)),
        ((b"\1\0\2\0", (2, 1), np.int16), np.array([[1], [2]], np.int16)),
        ((bytearray(b"ab"),), np.array([97, 98], np.uint8)),
        ((np.arange(4).reshape(2, 2).T,), np.array([[0, 2], [1, 3]])),
        (([2**64 - 1, 0.0], None, "uint64"), np.array([2**64 - 1, 0], np.uint64)),
        (([2**53 + 1, 1.0], None, "int64"), np.array([2**53 + 1, 1])),
        (([2**70, 1e300, np.inf],), np.array([2.0**70, 1e300, np.inf])),
        (
            ([0.1, np.inf, np.nan, 3.4028235e38], None, "float32"),
            np.float32([0.1, np.inf, np.nan, 3.4028235e38]),
        ),
        (([2 + 0j], None, "uint8"), np.array([2], np.uint8)),
    ],
)
def test_sources(arguments, expected):
    result = ev.tensor(*arguments)
    assert_same(result, expected)
    assert result.flags.writeable


@pytest.mark.parametrize("code", DTYPES)
def test_every_dtype(code):
    expected = np.ones((2, 1), numpy_dtype(code))
    assert_same(ev.tensor([[1], [1]], dtype=DTYPES[code].name), expected)
    builder = ev.TensorBuilder((2, 1), DTYPES[code].name)
    builder[0, 0], builder[1] = 1, [1.0]
    assert_same(builder.build(), expected)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[1, 2], [3]],), "ragged"),
        (([1, [2]],), "ragged"),
        (([1, 2, 3], (2, 2)), r"3 elements do not fit shape \(2, 2\)"),
        (([1], (-1, -1)), "do not fit"),
        ((b"abc", None, "int16"), "3 bytes"),
        (([[0, 300]], None, "uint8"), r"uint8 cannot hold 300, at \[0, 1\]"),
        (([2**63, -1],), "int64 cannot hold 9223372036854775808"),
        (([10**5000], None, "float64"), "an int of 16610 bits"),
    ],
)
def test_bad_data_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        ev.tensor(*arguments)


@pytest.mark.parametrize("data", [["1"], [None], "ab", {1, 2}, np.ma.array([1], mask=[1])])
def test_only_numbers_are_taken(data):
    with pytest.raises(TypeError):
        ev.tensor(data, dtype="float32")


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        *((300, "uint8"), (-1, "uint64"), (1.5, "int32"), (np.nan, "int32"), (2.0**63, "int64"), (2, "bool")),
        *((8, "int4"), (1e39, "float32"), (70_000, "float16"), (1j, "float64"), (1e39j, "complex64")),
        *((7, "float4_e2m1fn"), (np.nan, "float4_e2m1fn"), (np.inf, "float8_e4m3fn"), (-1, "float8_e8m0fnu")),
        *(
            (np.int64(-129), "int8"),
            (np.float32(0.5), "int8"),
            (256, "float4_e2m1fn_x2"),
            (False, "float8_e8m0fnu"),
        ),
    ],
)
def test_a_value_that_the_dtype_cannot_hold(value, dtype):
    with pytest.raises(ValueError, match=f"{dtype} cannot hold"):
        ev.tensor([value], dtype=dtype)
    with pytest.raises(ValueError, match=f"{dtype} cannot hold"):
        ev.TensorBuilder(1, dtype)[0] = value


def test_no_exception_is_raised_on_the_normal_path():
    def build():
        for data in ([[1.0, 2]], b"abcd", array.array("i", [1]), np.ones(1), [2**60, 1.0]):
            ev.tensor(data, -1, "float32")

    def trace(frame, event, argument):
        if event == "exception" and argument[0] not in (StopIteration, GeneratorExit):
            raised.append(argument[0])
        return trace

    build()
    raised, before = [], sys.gettrace()
    sys.settrace(trace)
    try:
        build()
    finally:
        sys.settrace(before)
    assert not raised


def test_a_builder_sets_elements_slices_and_everything():
    builder = ev.TensorBuilder((2, 3), "int16").fill(range(6))
    builder[-1, -1], builder[0, :2], builder[np.int64(1), 0] = 9, [7, 8], np.float32(4)
    assert builder[1, 2] == 9
    assert builder.build().tolist() == [[7, 8, 2], [4, 4, 9]]
    assert ev.TensorBuilder(2).fill(0.5).build().tolist() == [0.5, 0.5]


@pytest.mark.parametrize("index", [(2, 0), (0, -4), (0, 0, 0), (0, 2**64), (0, 1.0)])
def test_a_builder_checks_its_index(index):
    with pytest.raises(IndexError):
        ev.TensorBuilder((2, 3))[index] = 1.0


def test_a_builder_cannot_change_what_it_built():
    builder = ev.TensorBuilder(2)
    part, memory = builder[:], builder._array
    built = builder.build()
    part[0] = 1
    for use in (lambda: builder.__setitem__(0, 1.0), lambda: builder.fill(1), builder.build):
        with pytest.raises(RuntimeError, match="handed its tensor over"):
            use()
    assert built is memory
    assert built.tolist() == [0, 0]


def test_a_builder_works_without_the_core():
    code = """
        import sys
        sys.modules["evalue_codec._core"] = None
        import evalue_codec as ev
        builder = ev.TensorBuilder(2, "int8")
        builder[1] = 5
        print(builder.build())
    """
    assert run_python(code) == "[0 5]\n"


@pytest.mark.torch
def test_a_torch_tensor_and_dtype():
    import torch

    found = ev.tensor(torch.tensor([1.0, 2.0]).bfloat16(), None, torch.int8)
    assert (found.dtype, found.tolist()) == (np.int8, [1, 2])
