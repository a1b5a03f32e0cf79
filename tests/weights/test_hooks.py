"""Modules whose `load_state_dict` does more than copy tensors. tests/laws has the general law."""

import contextlib
import dataclasses
import tracemalloc

import accelerate
import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.nn.utils import parametrizations

import evalue_codec as ev
from evalue_codec._weights import backups
from tests.support.helpers import flipped

pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore:.*weight_norm")]


def convolution(normalize):
    return nn.Sequential(normalize(nn.Conv1d(2, 2, 3)), nn.BatchNorm1d(2)).eval()


def wrapped(model):
    return torch.compile(nn.ModuleDict({"module": model}))


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("saved_as", "wrap"), [("", lambda model: model), ("module.", wrapped), ("", wrapped)]
)
def test_old_names_and_a_missing_count(tmp_path, device, saved_as, wrap):
    old = convolution(nn.utils.weight_norm)
    state = {saved_as + key: item for key, item in old.state_dict().items() if "tracked" not in key}
    safetensors.torch.save_file(state, tmp_path / "a.safetensors")
    with torch.device(device):
        new = convolution(parametrizations.weight_norm)
    ev.load_into(wrap(new), tmp_path / "a.safetensors")
    signal = torch.randn(1, 2, 5)
    assert torch.equal(new(signal), old(signal))
    assert new[1].num_batches_tracked == 0


class Versioned(nn.Linear):
    _version = 3

    def _load_from_state_dict(self, state, prefix, metadata, *rest):
        self.seen = metadata.get("version"), state[prefix + "weight"].clone()
        super()._load_from_state_dict(state, prefix, metadata, *rest)


@pytest.mark.parametrize("saving", [lambda model: model, wrapped])
@pytest.mark.parametrize("loading", [lambda model: model, wrapped, torch.compile])
def test_a_hook_sees_the_stored_version_and_tensors_through_wrappers(path, saving, loading):
    saved, target = Versioned(2, 2), Versioned(2, 2)
    ev.save(saving(saved).state_dict(), path)
    ev.load_into(loading(target), path)
    assert target.seen[0] == 3
    assert torch.equal(target.seen[1], saved.weight)


@dataclasses.dataclass
class Settings:
    scale: float


class Tokenizer(nn.Linear):
    def __init__(self, count, scale=1.0):
        super().__init__(2, 2)
        self.settings, self.table = Settings(scale), np.arange(count)

    def get_extra_state(self):
        return {"settings": self.settings, "table": self.table}

    def set_extra_state(self, state):
        self.settings.scale, self.table = state["settings"].scale, state["table"]
        if self.settings.scale < 0:
            raise ValueError("a negative scale")


def test_extra_state_of_another_length_keeps_its_types(path):
    ev.save(Tokenizer(5, 2.0).state_dict(), path)
    target = ev.load_into(Tokenizer(2), path)
    assert (target.settings, type(target.table), len(target.table)) == (Settings(2.0), np.ndarray, 5)


@pytest.mark.parametrize("in_memory", [1, 1 << 20])
def test_a_hook_that_fails_changes_nothing_in_the_whole_target(path, monkeypatch, in_memory):
    def tree(count, scale):
        model = nn.Sequential(nn.Linear(500, 500), Tokenizer(count, scale))
        return {"other": nn.Linear(2, 2), "model": model, "step": count}

    def contents(target):
        return ev.dumps(target | {key: target[key].state_dict() for key in ("other", "model")})

    monkeypatch.setattr(backups, "_IN_MEMORY", in_memory)
    ev.save(ev.loads(contents(tree(5, -1.0))), path)
    target = tree(2, 1.0)
    before = contents(target)
    with pytest.raises(ev.ValidationError, match="a negative scale") as caught:
        ev.load_into(target, path)
    assert (contents(target), type(caught.value.__cause__)) == (before, ValueError)


def hooked(hook=lambda *_: None):
    model = nn.Sequential(nn.Linear(100, 100), nn.Linear(100, 100))
    model[1].register_load_state_dict_post_hook(hook)
    return model


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("fails", [False, True])
def test_a_hook_sees_the_stored_values_of_another_module(path, device, fails):
    def looks(*_):
        seen.append(torch.cat([target["model"].weight.data, target["model"].bias[None]]).tolist())
        assert not fails

    seen = []
    saved = {"model": nn.Linear(2, 2), "average": nn.Linear(2, 2)}
    target = {"model": nn.Linear(2, 2, device=device), "average": nn.Linear(2, 2)}
    target["average"].register_load_state_dict_post_hook(looks)
    before = repr(target["model"].state_dict())
    ev.save({key: module.state_dict() for key, module in saved.items()}, path)
    with pytest.raises(ev.ValidationError) if fails else contextlib.nullcontext():
        ev.load_into(target, path)
    assert seen == [[*saved["model"].weight.tolist(), saved["model"].bias.tolist()]]
    assert repr(target["model"].state_dict()) == (before if fails else repr(saved["model"].state_dict()))


def test_damage_and_interrupts_change_nothing(path):
    def interrupts(*_):
        raise KeyboardInterrupt

    ev.save(hooked().state_dict(), path)
    (path.parent / "bad.ev").write_bytes(flipped(path.read_bytes(), -2000))
    for model, file, error in (
        (hooked(interrupts), path, KeyboardInterrupt),
        (hooked(), "bad.ev", ev.ChecksumError),
    ):
        before = ev.digest(model.state_dict())
        with pytest.raises(error):
            ev.load_into(model, path.parent / file)
        assert ev.digest(model.state_dict()) == before


def test_a_meta_tensor_that_a_hook_excuses_is_refused_and_stays_there(path):
    ev.save({key: item for key, item in hooked().state_dict().items() if key != "1.bias"}, path)
    with torch.device("meta"):
        model = hooked(lambda module, keys: keys.missing_keys.clear())
    with pytest.raises(ev.ValidationError, match='1.bias"]: it is on the meta device'):
        ev.load_into(model, path)
    assert all(parameter.is_meta for parameter in model.parameters())


def test_the_options_apply_to_a_module_with_hooks(path):
    saved = hooked().double()
    state = {f"net.{key}": item for key, item in saved.state_dict().items() if key != "0.bias"}
    ev.save(state | {"net.unused": 1}, path)
    model = ev.load_into(hooked(), path, rename={"net.": ""}, cast=True, optional="0.bias", ignore="*unused")
    assert torch.equal(model[1].weight, saved[1].weight.float())
    saved[1].bias.data[0] = 1e300
    ev.save(saved.state_dict(), path)
    with pytest.raises(ev.ValidationError, match="float32 cannot hold"):
        ev.load_into(model, path, cast=True)


def test_torchs_way_of_loading_by_swapping(path):
    saved = hooked()
    ev.save(saved.state_dict(), path)
    torch.__future__.set_swap_module_params_on_conversion(True)
    try:
        assert ev.diff(ev.load_into(hooked(), path).state_dict(), saved.state_dict()) == []
    finally:
        torch.__future__.set_swap_module_params_on_conversion(False)


def test_a_hook_on_one_layer_does_not_bring_the_others_into_memory(path, monkeypatch):
    monkeypatch.setattr(backups, "_IN_MEMORY", 1)
    model = nn.Sequential(nn.Linear(2000, 2000), Versioned(2, 2))
    ev.save(model.state_dict(), path)
    ev.load_into(model, path)
    tracemalloc.start()
    ev.load_into(model, path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < model[0].weight.nbytes / 8


def lora(model):
    import peft

    return peft.get_peft_model(model, peft.LoraConfig(target_modules=["0"], init_lora_weights=False))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "convert",
    [
        torch.jit.script,
        lambda model: torch.jit.trace(model, torch.ones(2, 2)),
        torch.fx.symbolic_trace,
        lambda model: torch.export.export(model, (torch.ones(2, 2),)).module(),
        nn.DataParallel,
        torch.optim.swa_utils.AveragedModel,
        lora,
    ],
)
@pytest.mark.parametrize("has_hook", [False, True])
def test_other_kinds_of_module(path, convert, has_hook):
    saved, target = (convert(nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2)).eval()) for _ in range(2))
    if has_hook:
        nn.Module.register_load_state_dict_post_hook(target, lambda *_: None)
    ev.save(saved.state_dict(), path)
    assert ev.diff(ev.load_into(target, path).state_dict(), saved.state_dict()) == []


def test_a_scalar_that_is_stored_as_a_vector(path):
    ev.save({"scale": torch.ones(1)}, path)
    assert ev.load_into(nn.ParameterDict({"scale": torch.zeros(())}), path)["scale"].tolist() == 1


def test_sparse_buffers_and_quantized_layers(path):
    def model():
        layers = nn.Sequential(torch.ao.nn.quantized.dynamic.Linear(2, 2))
        layers[0].set_weight_bias(torch.quantize_per_tensor(torch.randn(2, 2), 0.1, 0, torch.qint8), None)
        layers.register_buffer("graph", torch.randn(2, 2).to_sparse())
        return layers

    saved = model()
    ev.save(saved.state_dict(), path)
    loaded = ev.load_into(model(), path)
    assert torch.equal(loaded[0].weight().dequantize(), saved[0].weight().dequantize())
    assert torch.equal(loaded.graph.to_dense(), saved.graph.to_dense())


def test_layers_that_accelerate_has_offloaded_are_refused(path, tmp_path):
    ev.save(nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2)).state_dict(), path)
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    accelerate.dispatch_model(model, {"0": "cpu", "1": "disk"}, offload_dir=tmp_path / "offload")
    before = model(torch.ones(2))
    for target in (model, accelerate.cpu_offload(nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2)), "cpu")):
        with pytest.raises(ev.ValidationError, match="accelerate has offloaded its weights"):
            ev.load_into(target, path)
    assert torch.equal(model(torch.ones(2)), before)
