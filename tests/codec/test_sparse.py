import io

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse

import evalue_codec as ev
from evalue_codec._format import sparse as parts
from tests.support.helpers import assert_same, saved

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

DENSE = np.array([[0, 1, 0, 0, 0, 2], [0, 0, 0, 0, 0, 0], [3, 0, 4, 0, 0, 0], [0, 0, 5, 0, 0, 0]], np.float32)
LAYOUTS = {"coo": None, "csr": None, "csc": None, "bsr": (2, 3), "bsc": (2, 3)}
FORMS = {
    "matrix": (DENSE, 0),
    "batched": (np.stack([DENSE, 2 * DENSE]), 0),
    "hybrid": (np.stack([DENSE, 2 * DENSE], axis=-1), 1),
    "zeros": (0 * DENSE, 0),
}


@pytest.mark.torch
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_torch_layouts_cross_in_both_directions(codec, layout, form):
    import torch

    dense, dense_dims = FORMS[form]
    options = {
        "layout": getattr(torch, f"sparse_{layout}"),
        "blocksize": LAYOUTS[layout],
        "dense_dim": dense_dims,
    }
    original = torch.from_numpy(dense).to_sparse(**options)
    sparse = codec.loads(codec.dumps(original))
    assert (sparse.layout, sparse.shape, sparse.nnz) == (layout, dense.shape, original._nnz())
    assert sparse == ev.SparseTensor.from_torch(original) == sparse.coalesce()
    assert_same(sparse.to_dense(), dense)
    for back in (sparse.to_torch(), codec.loads(codec.dumps(sparse), framework="torch")):
        assert back.layout == original.layout
        assert torch.equal(back.values(), original.values())
        assert torch.equal(back.to_dense(), original.to_dense())
    if not dense_dims:
        assert ev.SparseTensor.from_dense(dense, layout, block=LAYOUTS[layout]) == sparse
    assert np.array_equal(sparse.to_scipy().toarray(), dense)


@pytest.mark.torch
def test_uncoalesced_entries_stay_as_they_are_and_add_up():
    import torch

    original = torch.sparse_coo_tensor([[2, 0, 2]], [1.0, 2.0, 3.0], (3,))
    loaded = ev.loads(ev.dumps(original), framework="torch")
    assert (loaded.is_coalesced(), loaded._values().tolist()) == (False, [1, 2, 3])
    assert ev.loads(ev.dumps(original)).to_dense().tolist() == [2, 0, 4]


@pytest.mark.parametrize("kind", ["csr", "csc", "bsr", "coo", "dia", "dok", "lil"])
@pytest.mark.parametrize("family", ["array", "matrix"])
def test_scipy_formats(kind, family):
    original = getattr(scipy.sparse, f"{kind}_{family}")(DENSE)
    back = ev.loads(ev.dumps(original)).to_scipy()
    assert back.format == (kind if kind in ("csr", "csc", "bsr") else "coo")
    assert_same(np.ascontiguousarray(back.toarray()), DENSE)


def test_unsorted_rows_from_scipy_are_sorted_for_torch():
    unsorted = scipy.sparse.csr_array(([1.0, 2.0, 3.0], [2, 0, 2], [0, 3]), shape=(1, 3))
    loaded = ev.loads(ev.dumps(unsorted), framework="torch")
    assert (loaded.col_indices().tolist(), loaded.values().tolist()) == ([0, 2], [2, 4])


@pytest.mark.parametrize(
    ("layout", "shape", "indices", "values", "cause"),
    [
        ("dia", [2], [[[0]]], [1], "layout must be"),
        ("coo", [2], [[[2]]], [1], "index 2 is out of range for size 2"),
        ("coo", [2], [[[-1]]], [1], "index -1"),
        ("coo", [2], [[[0.0]]], [1], "dtype float64"),
        ("coo", [2], [[[0]]], [1, 2], "values must have shape"),
        ("coo", [2], [[[0], [0]]], [1], "coo indices"),
        ("coo", [-2], [[[0]]], [1], "the shape must"),
        ("coo", [2**62, 4], [[[0], [0]]], [1], "the shape must"),
        ("csr", [1, 2], [[0, 1]], [1], "2 index tensor"),
        ("csr", [2], [[0, 1], [0]], [1], "rows and columns"),
        ("csr", [2, 2], [[0, 1], [0]], [1], "3 entries"),
        ("csr", [2, 2], [[0, 2, 1], [0]], [1], "rise from 0 to 1"),
        ("csr", [1, 2], [[1, 1], [0]], [1], "rise from 0"),
        ("csc", [1, 2], [[0, 1, 1], [1]], [1], "out of range for size 1"),
        ("csr", [2, 1, 2], [[[0, 1]], [[0]]], [[1]], "batch dims"),
        ("bsr", [3, 2], [[0, 1], [0]], [[[1], [1]]], "do not tile"),
    ],
)
def test_the_rules_hold_when_building_and_when_decoding(codec, layout, shape, indices, values, cause):
    with pytest.raises(ValueError, match=cause):
        ev.SparseTensor(layout, shape, indices, values)
    fields = {
        "layout": layout,
        "shape": shape,
        "indices": list(map(np.array, indices)),
        "values": np.array(values),
    }
    with pytest.raises(ev.DecodeError, match=f"malformed ev.sparse: .*{cause}"):
        codec.loads(
            b"\x0f\x09ev.sparse".join(ev.dumps(ev.Named("xx.sparse", fields)).split(b"\x0f\x09xx.sparse"))
        )


@pytest.mark.torch
def test_invalid_indices_are_never_written_or_handed_to_torch():
    import torch

    sparse = ev.SparseTensor.from_dense(DENSE)
    sparse.indices[0][0, 0] = 99
    with pytest.raises(ValueError, match="out of range"):
        sparse.to_torch()
    for value in (sparse, torch.sparse_coo_tensor([[99]], [1.0], (3,), check_invariants=False)):
        with pytest.raises(ev.EncodeError, match="out of range"):
            ev.dumps(value)


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_a_shared_index_blob_is_scanned_once(monkeypatch, framework):
    indices, scans = np.arange(1000)[None], []
    data = saved([ev.SparseTensor("coo", [1000 + n], [indices], np.ones(1000)) for n in range(5)])
    bounds = parts._bounds
    monkeypatch.setattr(parts, "_bounds", lambda index: scans.append(1) or bounds(index))
    assert len(ev.load(io.BytesIO(data), framework=framework)) == 5
    assert len(scans) == 1


def test_a_huge_shape_is_never_expanded():
    sparse = ev.SparseTensor("coo", [2**30, 2**30], [[[5], [2**29]]], np.float32([2]))
    loaded = ev.loads(ev.dumps(sparse))
    assert repr(loaded) == "SparseTensor(coo float32[1073741824,1073741824], nnz=1)"
    assert loaded == sparse
    assert ev.ops.mul(ev.ops.add(loaded, sparse), ev.ops.mul(sparse, 3)).values.tolist() == [24]
    assert ev.ops.index(loaded, [5, 6]).indices[0].tolist() == [[0], [2**29]]


@pytest.mark.parametrize(
    "dtype", [">f4", "int8", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4]
)
def test_duplicates_add_up_in_any_dtype(dtype):
    sparse = ev.SparseTensor("coo", [2], [[[1, 1]]], np.array([1, 2]).astype(dtype))
    assert sparse.to_dense().astype(float).tolist() == [0, 3]
    assert ev.ops.mul(ev.ops.add(sparse, sparse), np.ones(2, dtype)).to_dense().astype(float).tolist() == [
        0,
        6,
    ]


def test_coo_indices_need_no_list_around_them():
    assert ev.SparseTensor("coo", (2, 2), np.array([[0], [1]]), [5]).to_dense().tolist() == [[0, 5], [0, 0]]
