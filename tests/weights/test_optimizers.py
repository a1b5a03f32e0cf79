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


def listed(model, order):
    return stepped(model, [parameter for name in order for parameter in model[name].parameters()])


def uneven(order, **options):
    return nn.ModuleDict({name: nn.Linear(2, "ab".index(name) + 2, **options) for name in order})


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("saved_list", ["ab", "ba"])
def test_shapes_tell_whether_a_list_has_changed_with_its_model(path, bias, saved_list):
    saved = listed(uneven("ab", bias=bias), saved_list)
    ev.save(dicts(saved), path)
    target = ev.load_into(stepped(uneven("ba", bias=bias)), path)
    assert moment(target, "a.weight") == moment(saved, "a.weight")


@pytest.mark.parametrize("saved_list", ["ab", "ba"])
def test_equal_shapes_in_another_order_are_refused_with_advice_that_works(path, saved_list):
    saved, target = listed(layers("ab"), saved_list), stepped(layers("ba"))
    ev.save(dicts(saved), path)
    with pytest.raises(ev.ValidationError, match=r"that the saved optimizer had.*in a call of its own"):
        ev.load_into(target, path)
    target = listed(target["model"], saved_list)
    for key, item in target.items():
        ev.load_into(item, path, select=key)
    assert moment(target, "a.weight") == moment(saved, "a.weight")


def test_an_optimizer_without_state_loads_in_any_order(path):
    saved = stepped(layers("ab"), make=functools.partial(torch.optim.SGD, lr=0.5))
    ev.save(dicts(saved), path)
    target = ev.load_into(stepped(layers("ba"), make=torch.optim.SGD), path)
    assert target["optimizer"].param_groups[0]["lr"] == 0.5


def test_moments_follow_parameters_in_a_plain_dict(tmp_path):
    def trained(state):
        return state | {"model": dict(state["model"].named_parameters())}

    saved, target = stepped(layers("ab")), stepped(layers("ba"))
    ev.distributed.save(trained(saved), tmp_path)
    ev.distributed.load(trained(target), tmp_path)
    assert moment(target, "a.weight") == moment(saved, "a.weight")


def test_a_sparse_parameter_is_saved_with_its_optimizer(tmp_path):
    parameter = nn.Parameter(torch.eye(2).to_sparse())
    ev.distributed.save({"table": parameter, "optimizer": torch.optim.SGD([parameter], lr=0.5)}, tmp_path)
    assert ev.load_into({"table": None, "optimizer": None}, tmp_path)["table"].to_dense().sum() == 2


def test_a_subclass_may_keep_state_of_any_shape_beside_its_moments(path):
    class Clipping(torch.optim.Adam):
        pass

    saved, model = stepped(layers("a"), make=Clipping), layers("a")
    saved["optimizer"].state[saved["model"]["a"].weight]["recent_norms"] = torch.rand(5)
    ev.save(dicts(saved), path)
    target = ev.load_into({"model": model, "optimizer": Clipping(model.parameters())}, path)
    assert ev.diff(dicts(target), dicts(saved)) == []


def test_a_list_that_was_written_out_keeps_its_order(path):
    saved, target = listed(layers("ab"), "ab"), listed(layers("ba"), "ab")
    ev.save(dicts(saved), path)
    assert moment(ev.load_into(target, path), "a.weight") == moment(saved, "a.weight")


def test_recorded_paths_decide_whatever_the_order_of_the_lists(tmp_path):
    saved, model = stepped(layers("ab")), layers("ab")
    ev.distributed.save(saved, tmp_path)
    target = ev.distributed.load(stepped(model, list(model.parameters())[::-1]), tmp_path)
    assert moment(target, "a.weight") == moment(saved, "a.weight")


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_parameter_may_be_loaded_from_any_path_at_which_it_was_saved(tmp_path, order):
    saved = stepped(layers("ab"))
    ev.distributed.save({"head": saved["model"]["b"]} | saved, tmp_path)
    target = ev.distributed.load(stepped(layers(order)), tmp_path)
    assert moment(target, "b.weight") == moment(saved, "b.weight")


def test_an_optimizer_with_names_follows_them_without_its_model(tmp_path):
    saved, model = stepped(layers("ab")), layers("ba")
    ev.distributed.save(saved, tmp_path)
    target = stepped(model, model.named_parameters())
    ev.distributed.load({"optimizer": target["optimizer"]}, tmp_path)
    assert moment(target, "a.weight") == moment(saved, "a.weight")


def test_state_for_other_parameters_is_refused(tmp_path):
    saved, target = layers("ab"), layers("ab")
    ev.distributed.save(stepped(saved, saved["a"].parameters()), tmp_path)
    with pytest.raises(ev.ValidationError, match="saved for other parameters"):
        ev.distributed.load(stepped(target, target["b"].parameters()), tmp_path)


def test_moments_follow_a_parameter_that_a_hook_renames(path):
    def model(order, normalize):
        return nn.ModuleDict({name: normalize(layer) for name, layer in uneven(order).items()})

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


@pytest.mark.parametrize("name", ["a.weight", "old"])
def test_hooks_that_rearrange_the_keys_do_not_move_the_moments(path, tmp_path, name):
    def training(order):
        model = layers(order, bias=False)
        model.register_state_dict_post_hook(lambda _, state, *__: state.update({name: state.pop("a.weight")}))
        model.register_load_state_dict_pre_hook(
            lambda _, state, *__: state.update({"a.weight": state.pop(name)})
        )
        return stepped(model)

    saved = training("ab")
    ev.save(dicts(saved), path)
    ev.distributed.save(saved, tmp_path / "named")
    for target in ev.load_into(training("ab"), path), ev.load_into(training("ba"), tmp_path / "named"):
        assert moment(target, "a.weight") == moment(saved, "a.weight")


def save_sorted(state, path):
    ev.save(dicts(state) | {"model": dict(sorted(state["model"].state_dict().items()))}, path)


def test_sorted_keys_do_not_reorder_the_moments_of_an_unchanged_model(path):
    save_sorted(saved := stepped(layers("ba")), path)
    assert moment(ev.load_into(stepped(layers("ba")), path), "a.weight") == moment(saved, "a.weight")
    save_sorted(stepped(layers("ba", bias=False)), path)
    with pytest.raises(ev.ValidationError, match="stored in another order"):
        ev.load_into(stepped(layers("ba", bias=False)), path)


def test_sorted_keys_do_not_give_the_order_of_equal_shapes(path):
    def model(order):
        return stepped(nn.ModuleDict({name: nn.Linear(2, 2 + (name == "a"), bias=False) for name in order}))

    save_sorted(model("acb"), path)
    with pytest.raises(ev.ValidationError, match="stored in another order"):
        ev.load_into(model("cba"), path)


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


def test_state_that_spans_the_parameters_cannot_follow_another_order(tmp_path):
    ev.distributed.save(stepped(layers("ab"), make=torch.optim.LBFGS), tmp_path)
    with pytest.raises(ev.ValidationError, match="on which its state depends"):
        ev.load_into(stepped(layers("ba"), make=torch.optim.LBFGS), tmp_path)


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
