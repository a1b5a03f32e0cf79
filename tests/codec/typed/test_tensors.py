from dataclasses import dataclass
from typing import Any, Literal

import jaxtyping
import ml_dtypes
import numpy as np
import numpy.typing as npt
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from jaxtyping import Float, Int64, Shaped

import evalue_codec as ev

Ids, Scores = Int64[torch.Tensor, "batch tokens"], Float[np.ndarray, "batch"]


@dataclass
class Batch:
    ids: Ids
    scores: Scores | None = None


def through(value, annotation, **options):
    return ev.loads(ev.dumps(value), type=annotation, **options)


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_each_field_has_its_own_framework(framework):
    half = np.arange(6).astype(ml_dtypes.bfloat16).reshape(2, 3).T
    array, tensor = through([half, half], tuple[np.ndarray, torch.Tensor], framework=framework)
    assert (array.dtype, array.strides, array.flags.writeable) == (half.dtype, half.strides, True)
    assert (tensor.dtype, tensor.tolist()) == (torch.bfloat16, half.tolist())
    assert through(torch.eye(2).to_sparse(), torch.Tensor, framework=framework).is_sparse


def test_names_are_bound_across_one_object_and_no_further():
    batches = [Batch(torch.ones(n, 3, dtype=torch.int64), np.ones(n)) for n in (1, 2)]
    assert ev.diff(through(batches, list[Batch]), batches) == []
    with pytest.raises(ev.ValidationError) as caught:
        through([Batch(batches[1].ids, np.ones(3))], list[Batch])
    assert caught.value.path == "[0].scores"
    assert "batch=2" in str(caught.value) and "found float64[3]" in str(caught.value)


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (npt.NDArray[np.float32], np.ones(1, "f4"), np.ones(1)),
        (npt.NDArray[np.floating[Any]], np.ones(1), np.ones(1, int)),
        (npt.NDArray[np.int8 | np.bool_], np.ones(1, bool), np.ones(1, "u1")),
        (npt.NDArray[np.str_], np.array(["a"]), np.array([b"a"])),
        (npt.NDArray[np.datetime64], np.zeros(1, "M8[s]"), np.zeros(1, "m8[s]")),
        (np.ndarray[tuple[int, Literal[3]], Any], np.ones((1, 3)), np.ones((3, 1))),
        (npt.NDArray, np.ones(()), [1.0]),
        (torch.Tensor, np.ones(1), np.array(["a"])),
        (Ids, np.ones((1, 1), int), np.ones((1, 1), "i4")),
        (Float[torch.Tensor, "3"], torch.ones(3, dtype=torch.bfloat16), np.ones(3, int)),
        (Float[Any, "n n"], np.ones((2, 2)), np.ones((2, 3))),
        (jaxtyping.Bool[np.ndarray, ""], np.ones((), bool), np.ones(1, bool)),
        (list[Scores], [np.ones(2)] * 2, [np.ones(2), np.ones(3)]),
    ],
    ids=lambda part: "",
)
def test_dtypes_and_shapes(annotation, good, bad):
    assert ev.dumps(through(good, annotation)) == ev.dumps(good)
    with pytest.raises(ev.ValidationError, match=r"expected .*, found"):
        through(bad, annotation)


SHAPES = ["a b", "a 2", "... a", "a *rest", "*rest 1", "#a b", "_ b", "rows=a _c", "", "a a+1"]


@given(
    st.lists(
        st.tuples(st.sampled_from(SHAPES), st.lists(st.integers(1, 2), max_size=3)), min_size=1, max_size=3
    )
)
def test_shapes_mean_what_they_mean_to_jaxtyping(pairs):
    annotations = tuple(Shaped[np.ndarray, text] for text, _ in pairs)
    arrays = [np.ones(shape) for _, shape in pairs]
    with jaxtyping.jaxtyped("context"):
        is_valid = all(map(isinstance, arrays, annotations))
    if is_valid:
        assert ev.diff(through(arrays, tuple[annotations]), tuple(arrays)) == []
    else:
        with pytest.raises(ev.ValidationError):
            through(arrays, tuple[annotations])


@pytest.mark.parametrize(
    "annotation", [Float[np.ndarray, "n+1"], Float[np.ndarray, "{size}"], npt.NDArray[float]]
)
def test_a_shape_or_dtype_that_cannot_be_checked(annotation):
    with pytest.raises(TypeError, match="cannot check"):
        through(None, annotation)
