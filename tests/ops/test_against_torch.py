import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import evalue_codec as ev

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DTYPES = ["bool", "uint8", "int32", "int64", "float16", "float32", "float64", "complex64"]
shapes = st.lists(st.sampled_from([1, 2, 2, 4, 0]), max_size=3).map(tuple)


def dense(shape, dtype):
    return arrays.arrays(np.int64, shape, elements=st.sampled_from([0, 0, 1, 2, 3])).map(
        lambda a: a.astype(dtype)
    )


def as_sparse(data, array):
    """`array` in any layout that suits its shape."""
    layout = data.draw(
        st.sampled_from(["coo", "hybrid", "twice", *(["csr", "csc", "bsr", "bsc"] * (array.ndim == 2))])
    )
    if layout == "hybrid" and array.ndim:
        rows = np.flatnonzero(array.any(axis=tuple(range(1, array.ndim))))
        return ev.SparseTensor("coo", array.shape, [rows[None]], array[rows])
    if layout in ("coo", "hybrid", "twice"):
        sparse = ev.SparseTensor.from_dense(array)
        values = np.concatenate([np.zeros_like(sparse.values), sparse.values])
        return (
            ev.SparseTensor("coo", array.shape, [np.tile(sparse.indices[0], 2)], values)
            if layout == "twice"
            else sparse
        )
    block = tuple(2 - dim % 2 for dim in array.shape) if layout[0] == "b" else None
    return ev.SparseTensor.from_dense(array, layout, block=block)


def assert_agrees(ours, theirs, is_sparse):
    try:
        expected = theirs().numpy()
    except (RuntimeError, IndexError):
        with pytest.raises((TypeError, ValueError, IndexError)):
            ours()
        return
    result = ours()
    assert type(result) is (ev.SparseTensor if is_sparse else np.ndarray)
    result = ev.loads(ev.dumps(result)).to_dense() if is_sparse else result  # which validates it
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    assert np.array_equal(result, expected)


@given(
    st.sampled_from(["add", "sub", "mul"]), st.sampled_from(DTYPES), st.booleans(), st.booleans(), st.data()
)
@settings(max_examples=1000)
def test_arithmetic(name, dtype, a_sparse, b_sparse, data):
    a, b = (data.draw(dense(shapes, dtype)) for _ in "ab")
    options = {} if name == "mul" else {"alpha": data.draw(st.sampled_from([1, 1, 2, -3, 0, 0.5]))}
    x, y = (as_sparse(data, v) if sparse else v for v, sparse in ((a, a_sparse), (b, b_sparse)))
    assert_agrees(
        lambda: getattr(ev.ops, name)(x, y, **options),
        lambda: getattr(torch, name)(torch.from_numpy(a), torch.from_numpy(b), **options),
        (a_sparse or b_sparse) if name == "mul" else (a_sparse and b_sparse),
    )


@st.composite
def indices_for(draw, shape):
    indices, axis = [], 0
    for _ in range(draw(st.integers(1, len(shape) + 1))):
        kind = draw(st.sampled_from(["ints", "ints", "ints", "mask", "skip", "skip"]))
        if kind == "mask":
            covered = draw(st.sampled_from([shape[axis : axis + 1], shape[axis : axis + 2], (2,)])) or (1,)
            indices.append(draw(dense(covered, draw(st.sampled_from(["bool", "uint8"])))))
            axis += len(covered) - 1
        elif kind == "ints":
            sizes = st.sampled_from([(), (0,), (1,), (2,), (2,), (3, 1)])
            dtypes = st.sampled_from(["int64", "int64", "int32"])
            indices.append(draw(arrays.arrays(draw(dtypes), sizes, elements=st.integers(-2, 2))))
        else:
            indices.append(None)
        axis += 1
    while axis > len(shape) and indices[-1] is None:  # after a mask, ATen overlooks one too many
        indices.pop()
        axis -= 1
    return indices


@given(st.lists(st.integers(2, 4), min_size=1, max_size=4).map(tuple), st.booleans(), st.data())
@settings(max_examples=800)
def test_index(shape, is_sparse, data):
    array, indices = data.draw(dense(shape, "float32")), data.draw(indices_for(shape))
    if all(index is None for index in indices):
        indices[0] = np.array([1, 0])
    source = as_sparse(data, array) if is_sparse else array
    tensors = [None if index is None else torch.from_numpy(index) for index in indices]
    assert_agrees(
        lambda: ev.ops.index(source, *indices),
        lambda: torch.ops.aten.index(torch.from_numpy(array), tensors),
        is_sparse,
    )


CUBE = np.arange(24).reshape(2, 3, 4) % 5


@pytest.mark.parametrize(
    "index", [np.s_[[0, 1], :, [1, 2]], np.s_[..., []], np.s_[1, ::-2], np.s_[:, True, 1:], np.s_[False,], ()]
)
def test_python_indices_follow_numpy(index):
    assert np.array_equal(ev.ops.index(CUBE, *index), CUBE[index])
    assert np.array_equal(ev.ops.index(ev.SparseTensor.from_dense(CUBE), *index).to_dense(), CUBE[index])


def test_a_float_index_is_refused():
    with pytest.raises(IndexError, match="not float64"):
        ev.ops.index(CUBE, np.zeros(1))


def test_operands_may_be_evalues_numbers_and_other_libraries_tensors():
    x = np.float32([[1, 0], [0, 2]])
    assert ev.ops.add(ev.EValue(x), ev.EValue(2)).dtype == np.float32
    assert ev.ops.sub(1, torch.from_numpy(x), alpha=2).tolist() == [[-1, 1], [1, -3]]
    assert ev.ops.index(ev.EValue(x), ev.EValue([1])).tolist() == [[0, 2]]
    csr = ev.SparseTensor.from_dense(x, "csr")
    for other in (csr, csr.to_scipy(), csr.to_torch(), ev.EValue(csr)):
        assert ev.ops.add(other, csr) == ev.SparseTensor.from_dense(2 * x, "csr")
    with pytest.raises(TypeError, match="not str"):
        ev.ops.add(ev.EValue("a"), 1)


def test_out():
    x, sparse = np.array([1.0, 2.0]), ev.SparseTensor.from_dense(np.array([0.0, 1.0]))
    assert ev.ops.add(sparse, x, alpha=2, out=x) is x
    assert x.tolist() == [2, 5]
    assert ev.ops.add(sparse, sparse, out=sparse) is sparse
    assert sparse.values.tolist() == [2]
    for a, out, error in (
        (x, np.zeros((2, 2)), ValueError),
        (x, np.zeros(2, int), TypeError),
        (sparse, x, TypeError),
    ):
        with pytest.raises(error, match="out"):
            ev.ops.add(a, a, out=out)


@pytest.mark.parametrize(
    ("a", "b", "ours", "torchs"),
    [
        (np.int64([1]), np.float32([1]), "float64", "float32"),
        (np.int32([1]), 0.5, "float64", "float32"),
        (np.float32([1]), np.array(1.0), "float64", "float32"),
    ],
)
def test_where_type_promotion_differs(a, b, ours, torchs):
    assert ev.ops.add(a, b).dtype == ours
    assert (
        torch.add(torch.from_numpy(a), torch.from_numpy(b) if hasattr(b, "dtype") else b).numpy().dtype
        == torchs
    )
