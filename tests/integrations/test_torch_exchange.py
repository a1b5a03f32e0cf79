"""Small tensors go by DLPack's functions. The schema, which uses none of them to write, is the judge."""

import gc
import sys
import threading

import numpy as np
import pytest
import torch

import evalue_codec as ev
from evalue_codec._integrations import torch as adapter

DTYPES = [torch.bool, torch.uint8, torch.uint32, torch.int16, torch.half, torch.bfloat16, torch.cfloat]


def outcome(dumps, tensor):
    try:
        return dumps(tensor)
    except ev.EncodeError as error:
        return str(error)


def shrunk(size):
    tensor = torch.ones(8)
    tensor.untyped_storage().resize_(size)
    return tensor


def test_this_torch_has_the_functions():
    assert adapter.small_copy_for(torch.Tensor)(torch.ones(2)).tolist() == [1, 1]


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_bytes_are_the_schemas(dtype):
    whole = torch.arange(24).reshape(2, 3, 4).to(dtype)
    views = [whole, whole[1], whole[:, :1], whole.mT, whole[1, 2, 3], whole[:0], whole[0, :1].expand(3, 4)]
    for value in (views, dict(enumerate(views))):
        assert ev.dumps(value) == ev.dumps(value) == ev.reference.dumps(value)
    for view, back in zip(views, ev.loads(ev.dumps(views), framework="torch"), strict=True):
        torch.testing.assert_close(back, view, rtol=0, atol=0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.tensor([1 + 2j]).conj().imag,
        lambda: torch.tensor([1 + 2j]).conj(),
        lambda: torch.nn.Parameter(torch.ones(2)),
        lambda: torch.ones(2, requires_grad=True) * 2,
        lambda: torch.eye(2).to_sparse(),
        lambda: torch.eye(2).to_sparse_csr(),
        lambda: torch.ones(2).to_mkldnn(),
        lambda: torch.ones(2, device="meta"),
        lambda: torch.quantize_per_tensor(torch.ones(2), 0.5, 1, torch.qint8),
        lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]),
        lambda: torch.ones(2).to(torch.float8_e5m2),
        lambda: torch.zeros(2, dtype=torch.uint8).view(torch.uint4),
        lambda: torch.zeros(2, dtype=torch.uint8).view(torch.uint1),
        lambda: torch.zeros(2, dtype=torch.uint8).view(torch.bits8),
        lambda: shrunk(0),
        lambda: shrunk(16),
    ],
)
def test_an_unusual_tensor_is_written_or_refused_as_by_the_schema(make):
    ev.dumps([torch.ones(1), torch.nn.Parameter(torch.ones(1))])  # so that the classes are known
    tensor = make()
    assert outcome(ev.dumps, tensor) == outcome(ev.reference.dumps, tensor)


def test_a_tensor_holds_its_array_until_any_thread_drops_it():
    array = np.ones(3, "f4")
    before = sys.getrefcount(array)
    held = [adapter.wrap(array, 6)[1:]]
    held[0] += 1
    while_held = sys.getrefcount(array)
    thread = threading.Thread(target=held.clear)
    thread.start()
    thread.join()
    gc.collect()
    after = sys.getrefcount(array)
    assert (while_held, after, array.tolist()) == (before + 1, before, [1, 2, 2])


def test_every_dtype_of_torchs_is_written_or_refused_as_by_the_schema():
    """DLPack may give one of them the name of another."""
    ev.dumps(torch.ones(1))
    for dtype in {found for found in vars(torch).values() if isinstance(found, torch.dtype)}:
        if "qint" not in str(dtype) and "quint" not in str(dtype):  # which need a scale
            tensor = torch.ones(32, dtype=torch.uint8).view(dtype)
            assert outcome(ev.dumps, tensor) == outcome(ev.reference.dumps, tensor), dtype
