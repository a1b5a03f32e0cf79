import numpy as np

import evalue_codec as ev

from .forms import invalid
from .names import named
from .values import MATRIX, written

BLOCK = [[[1, 2]]]


def sparse(layout, shape, *indices, values=(1,), **more):
    fields = {"layout": layout, "shape": shape, "indices": list(map(np.array, indices))}
    return named("ev.sparse", fields | {"values": np.uint8(values)} | more)


def valid_tensors():
    for layout, block in (("coo", None), ("csr", None), ("csc", None), ("bsr", (1, 3)), ("bsc", (2, 1))):
        yield written("N8 N9", layout, ev.SparseTensor.from_dense(MATRIX, layout, block=block))
    batched = [[0, 1], [0, 1]], [[2], [0]]
    for name, layout, shape, indices, values in (
        ("coo with a dense dim", "coo", (3, 2), [[[2]]], [[1, 2]]),
        ("coo with entries out of order, and one twice", "coo", (3,), [[[2, 0, 2]]], [1, 2, 3]),
        ("csr with a batch dim", "csr", (2, 1, 3), batched, [[1], [2]]),
        ("csc with a dense dim", "csc", (3, 1, 2), [[0, 1], [2]], [[1, 2]]),
        ("bsr with a batch dim and a dense one", "bsr", (2, 1, 6, 2), batched, np.ones((2, 1, 1, 2, 2))),
    ):
        yield written(
            "N9", name, ev.SparseTensor(layout, shape, list(map(np.int32, indices)), np.uint8(values))
        )


def invalid_tensors():
    for name, data in {
        "an unknown layout": sparse("dia", [1], [[0]]),
        "a layout that is no String": sparse(None, [1], [[0]]),
        "a key too few": named("ev.sparse", {"layout": "coo", "shape": [1], "values": np.ones(1)}),
        "indices that are no tensors": named(
            "ev.sparse", {"layout": "coo", "shape": [1], "indices": [0], "values": np.ones(1)}
        ),
        "a negative dim": sparse("coo", [-1], [[0]]),
        "65 dims": sparse("coo", [1] * 65, [[0]] * 65),
        "a shape of 2^63 bytes": sparse("coo", [2**62, 2], [[0], [0]]),
        "coo with two index tensors": sparse("coo", [1], [[0]], [[0]]),
        "csr with one index tensor": sparse("csr", [1, 1], [0, 1]),
    }.items():
        yield invalid("N8", name, data)
    for name, data in {
        "indices of float64": sparse("coo", [1], [[0.0]]),
        "indices of uint64": sparse("coo", [1], np.uint64([[0]])),
        "an index out of range": sparse("coo", [1], [[1]]),
        "a negative index": sparse("coo", [1], [[-1]]),
        "a plain index out of range": sparse("csr", [1, 2], [0, 1], [2]),
        "a negative plain index": sparse("csc", [2, 1], [0, 1], [-1]),
        "a block's index out of range": sparse("bsr", [1, 4], [0, 1], [2], values=BLOCK),
        "coo indices of rank 1": sparse("coo", [1], [0]),
        "more sparse dims than dims": sparse("coo", [1], [[0], [0]]),
        "coo with a value too many": sparse("coo", [1], [[0]], values=[1, 2]),
        "csr without its dense dim": sparse("csr", [1, 1, 2], [0, 1], [0]),
        "compressed indices of rank 0": sparse("csr", [1, 1], 0, [0]),
        "csr with one dim": sparse("csr", [1], [0, 1], [0]),
        "batch dims that differ": sparse("csr", [2, 1, 1], [[0, 1]], [[0]], values=[[1]]),
        "blocks that do not tile": sparse("bsr", [1, 3], [0, 1], [0], values=BLOCK),
        "blocks of no size": sparse("bsr", [1, 1], [0, 1], [0], values=[[[]]]),
        "a compressed index too many": sparse("csr", [1, 1], [0, 1, 1], [0]),
        "compressed indices that fall": sparse("csr", [2, 1], [0, 2, 1], [0]),
        "compressed indices that start at 1": sparse("csr", [1, 1], [1, 1], [0]),
        "compressed indices that end below nnz": sparse("csr", [1, 1], [0, 0], [0]),
    }.items():
        yield invalid("N9", name, data)
