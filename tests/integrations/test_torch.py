import io

import numpy as np
import pytest
import torch
from torch.masked import masked_tensor

import evalue_codec as ev
from evalue_codec._format.dtypes import CODES, DTYPES, numpy_dtype
from evalue_codec._format.tensor_bytes import StoredTensor
from evalue_codec._integrations.torch import HostCopy
from tests.support.helpers import assert_same, saved

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SHARED_CODES = [code for code, dtype in DTYPES.items() if hasattr(torch, dtype.name)]


@pytest.mark.parametrize("code", SHARED_CODES)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3), (70, 80)])
def test_every_dtype_crosses_between_numpy_and_torch(codec, code, shape):
    size = int(np.prod(shape)) * DTYPES[code].size
    array = (np.arange(size) % 2).astype(np.uint8).view(numpy_dtype(code)).reshape(shape).T
    from_file = ev.load(io.BytesIO(saved(array)), framework="torch")
    for tensor in (codec.loads(codec.dumps(array), framework="torch"), from_file):
        assert type(tensor) is torch.Tensor
        assert tensor.dtype == getattr(torch, DTYPES[code].name)
        assert_same(codec.loads(codec.dumps(tensor)), array)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e5m2fnuz", "complex32"])
def test_both_libraries_read_the_same_numbers(codec, name):
    tensor = torch.tensor([-1.5, 0.25, 12]).to(getattr(torch, name))
    assert codec.loads(codec.dumps(tensor)).astype(np.complex64).tolist() == [-1.5, 0.25, 12]


@pytest.mark.parametrize(
    ("tensor", "expected"),
    [
        (torch.tensor([1 + 2j]).conj(), [1 - 2j]),
        (torch.tensor([1 + 2j]).conj().imag, [-2]),
        (torch.arange(4).reshape(1, 4)[:, 2], [2]),
        (torch.arange(6)[1::2], [1, 3, 5]),
        (torch.arange(2).expand(2, 2), [[0, 1], [0, 1]]),
        (torch.zeros(0, 3), []),
        (torch.ones(2, requires_grad=True) * 2, [2, 2]),
        (torch.nn.Parameter(torch.ones(1)), [1]),
        (torch.ones(2).to_mkldnn(), [1, 1]),
    ],
)
def test_views_and_flags_keep_their_values(codec, tensor, expected):
    loaded = codec.loads(codec.dumps(tensor), framework="torch")
    assert (type(loaded), loaded.shape, loaded.tolist()) == (torch.Tensor, tensor.shape, expected)


def test_channels_last_comes_back(codec):
    image = torch.rand(2, 3, 20, 20).contiguous(memory_format=torch.channels_last)
    for loaded in (
        codec.loads(codec.dumps(image), framework="torch"),
        ev.load(io.BytesIO(saved(image)), framework="torch"),
    ):
        assert loaded.stride() == image.stride()
        assert torch.equal(loaded, image)


def test_the_callers_storage_stays_resizable(codec):
    tensor = torch.ones(4)
    codec.dumps(tensor)
    assert tensor.resize_(1000).shape == (1000,)


def test_torch_never_gets_a_view_of_read_only_memory(codec):
    data = codec.dumps(np.zeros(4))
    codec.loads(data, framework="torch", view=True).add_(1)
    assert not codec.loads(data).any()
    writable = bytearray(data)
    codec.loads(writable, framework="torch", view=True).add_(1)
    assert codec.loads(writable).all()


def test_numpy_scalars_and_strings_stay_numpy(codec):
    value = {None: [np.float32(1), np.array(["a"], np.dtypes.StringDType())], 1: np.ones(1)}
    loaded = codec.loads(codec.dumps(value), framework="torch")
    assert_same(loaded[None], value[None])
    assert type(loaded[1]) is torch.Tensor


def test_a_dtype_that_torch_lacks_is_unsupported(codec):
    with pytest.raises(ev.UnsupportedError, match="byte 5: x: torch has no float6_e2m3fn"):
        codec.loads(codec.dumps({"x": np.zeros(1, numpy_dtype(CODES["float6_e2m3fn"]))}), framework="torch")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: torch.empty(2, device="meta"), "meta device"),
        (lambda: torch.quantize_per_tensor(torch.ones(2), 1, 0, torch.quint4x2), "int_repr"),
        (lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]), "nested"),
        (lambda: masked_tensor(torch.ones(2), torch.tensor([True, False])), "not in its storage"),
        (lambda: torch.ones((1,) * 65), "64 dims"),
    ],
)
def test_tensors_without_plain_data_are_refused(codec, make, cause):
    with pytest.raises(ev.EncodeError, match=cause):
        codec.dumps(make())


def test_tied_weights_are_stored_once_and_come_back_tied():
    model = torch.nn.Sequential(torch.nn.Embedding(100, 64), torch.nn.Linear(64, 100, bias=False))
    model[1].weight = model[0].weight
    data = saved(model.state_dict())
    loaded = ev.load(io.BytesIO(data), framework="torch")
    assert len(data) < 1.1 * model[0].weight.nbytes
    assert loaded["0.weight"] is loaded["1.weight"]
    model.load_state_dict(loaded)


def test_a_conjugate_is_not_tied_to_its_original():
    z = torch.full((1000,), 1 + 2j)
    loaded = ev.load(io.BytesIO(saved([z, z.conj(), z.conj().imag, z.imag])))
    assert [array[0] for array in loaded] == [1 + 2j, 1 - 2j, -2, 2]


def test_host_copies_of_one_tensor_stay_tied():
    class OnDevice(torch.Tensor):
        def cpu(self):
            return self.as_subclass(torch.Tensor).clone()

    tensor = torch.rand(3, 4).as_subclass(OnDevice)
    first, second, other = (
        StoredTensor(HostCopy(t, CODES["float32"])) for t in (tensor, tensor[:], tensor + 1)
    )
    assert first.identity() == second.identity() != other.identity()
    assert b"".join(first.pieces()) == tensor.numpy().tobytes()


def test_training_resumes_from_state_dicts():
    def step(model, optimizer):
        optimizer.zero_grad()
        model(torch.ones(2, 3)).square().sum().backward()
        optimizer.step()
        return model.weight.tolist()

    models = [torch.nn.Linear(3, 2) for _ in range(2)]
    optimizers = [torch.optim.AdamW(model.parameters()) for model in models]
    step(models[0], optimizers[0])
    data = saved([models[0].state_dict(), optimizers[0].state_dict(), torch.Size([2, 3])])
    weights, state, size = ev.load(io.BytesIO(data), framework="torch")
    models[1].load_state_dict(weights), optimizers[1].load_state_dict(state)
    assert step(models[0], optimizers[0]) == step(models[1], optimizers[1])
    assert size == (2, 3)
