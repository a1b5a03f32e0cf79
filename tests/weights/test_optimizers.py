"""An optimizer's state goes to the right parameters, or is refused. tests/laws has the general law."""

import functools

import pytest
import torch
from torch import nn

import evalue_codec as ev

pytestmark = pytest.mark.torch


def layers(order, **options):
    return nn.ModuleDict({name: nn.Linear(2, 2, **options) for name in order})


def stepped(model, parameters=None, make=torch.optim.Adam):
    optimizer = make(parameters or model.parameters())
    optimizer.step(functools.partial(backward, model))
    return {"model": model, "optimizer": optimizer}


def backward(model):
    loss = sum((parameter * torch.randn_like(parameter)).sum() for parameter in model.parameters())
    loss.backward()
    return loss


def dicts(state):
    return {key: item.state_dict() for key, item in state.items()}


def moment(state, name):
    return state["optimizer"].state[state["model"].get_parameter(name)]["exp_avg"].tolist()


@pytest.mark.parametrize("bias", [True, False])
def test_moments_follow_modules_that_are_declared_in_another_order(path, bias):
    saved = stepped(layers("ab", bias=bias))
    ev.save(dicts(saved), path)
    assert moment(ev.load_into(stepped(layers("ba", bias=bias)), path), "a.weight") == moment(
        saved, "a.weight"
    )


def test_a_list_that_was_written_out_keeps_its_order(path):
    saved, target = (
        stepped(model, [*model["a"].parameters(), *model["b"].parameters()])
        for model in map(layers, ["ab", "ba"])
    )
    ev.save(dicts(saved), path)
    assert moment(ev.load_into(target, path), "a.weight") == moment(saved, "a.weight")


def test_recorded_paths_decide_whatever_the_order_of_the_lists(tmp_path):
    saved, model = stepped(layers("ab")), layers("ab")
    ev.distributed.save(saved, tmp_path)
    target = ev.distributed.load(stepped(model, list(model.parameters())[::-1]), tmp_path)
    assert moment(target, "a.weight") == moment(saved, "a.weight")


def test_state_for_other_parameters_is_refused(tmp_path):
    saved, target = layers("ab"), layers("ab")
    ev.distributed.save(stepped(saved, saved["a"].parameters()), tmp_path)
    with pytest.raises(ev.ValidationError, match="saved for other parameters"):
        ev.distributed.load(stepped(target, target["b"].parameters()), tmp_path)


def test_moments_follow_a_parameter_that_a_hook_renames(path):
    def model(order, normalize):
        return nn.ModuleDict({name: normalize(nn.Linear(2, 2)) for name in order})

    with pytest.warns(FutureWarning):
        saved = stepped(model("ab", nn.utils.weight_norm))
    ev.save(dicts(saved), path)
    target = ev.load_into(stepped(model("ba", nn.utils.parametrizations.weight_norm)), path)
    assert moment(target, "a.parametrizations.weight.original1") == moment(saved, "a.weight_v")


@pytest.mark.parametrize("has_hook", [False, True])
def test_an_unchanged_model_whose_tied_weight_is_stored_under_its_last_name(path, has_hook):
    def tied():
        model = layers("abc", bias=False)
        model["c"].weight = model["a"].weight
        if has_hook:
            model.register_load_state_dict_post_hook(lambda *_: None)
        return stepped(model)

    saved = tied()
    state = dicts(saved)
    del state["model"]["a.weight"]
    ev.save(state, path)
    assert moment(ev.load_into(tied(), path), "a.weight") == moment(saved, "a.weight")


def test_an_order_that_cannot_be_known_is_refused(path):
    state = dicts(stepped(layers("ba")))
    ev.save(state | {"model": dict(sorted(state["model"].items()))}, path)
    with pytest.raises(ev.ValidationError, match="stored in another order"):
        ev.load_into(stepped(layers("ba")), path)


def test_a_state_dict_as_the_target_is_refused_if_the_order_has_changed(path):
    ev.save(dicts(stepped(layers("ab"))), path)
    ev.load_into(dicts(stepped(layers("ab"))), path)
    with pytest.raises(ev.ValidationError, match="pass the optimizer itself"):
        ev.load_into(dicts(stepped(layers("ba"))), path)


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_moment_of_another_shape_is_refused(path, device):
    state = dicts(stepped(layers("a")))
    state["optimizer"]["state"][0]["exp_avg"] = torch.zeros(4, 3)
    ev.save(state, path)
    model = layers("a", device=device)
    with pytest.raises(ev.ValidationError, match=r"exp_avg: it is float32\[4,3\], .* shape \[2, 2\]"):
        ev.load_into({"model": model, "optimizer": torch.optim.Adam(model.parameters())}, path)
    assert model["a"].weight.device.type == device


def test_state_that_spans_the_parameters_cannot_follow_another_order(path):
    ev.save(dicts(stepped(layers("ab"), make=torch.optim.LBFGS)), path)
    with pytest.raises(ev.ValidationError, match="on which its state depends"):
        ev.load_into(stepped(layers("ba"), make=torch.optim.LBFGS), path)


OPTIMIZERS = [
    kind
    for kind in map(vars(torch.optim).get, torch.optim.__all__)
    if isinstance(kind, type) and kind not in (torch.optim.Optimizer, torch.optim.SparseAdam)
]


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_each_of_torchs_optimizers_takes_its_own_state(path, kind):
    saved, model = stepped(layers("ab", bias=False), make=kind), layers("ab", bias=False)
    ev.save(dicts(saved), path)
    target = ev.load_into({"model": model, "optimizer": kind(model.parameters())}, path)
    assert ev.diff(dicts(target), dicts(saved)) == []
