"""`load_into` leaves a module as torch's `load_state_dict` would, or raises and changes nothing."""

import copy
import re

import pytest
import torch
from hypothesis import event, given, settings
from hypothesis import strategies as st
from torch import nn

import evalue_codec as ev
from tests.laws import modules

pytestmark = pytest.mark.torch

more_examples = settings(max_examples=3 * settings.default.max_examples)

WRITERS = {
    "a.ev": lambda state, path: ev.save(state, path, sync=False),
    "exact.ev": lambda state, path: ev.save(state, path, sync=False, exact=True, compress="zstd"),
    "a.pt": torch.save,
    "checkpoint": lambda state, path: ev.distributed.save({"model": state}, path, sync=False),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("load_into")


def refusal_by_torch(module, state):
    try:
        module.load_state_dict(copy.deepcopy(state))
    except (RuntimeError, ValueError) as error:
        return str(error)
    return None


def lacks_only_tied_weights(module, refusal):
    """torch wants each name of a tied weight, and `load_into` only one."""
    lines = refusal.splitlines()[1:]
    if len(lines) != 1 or "Missing key" not in lines[0]:
        return False
    state = {key: item for key, item in module.state_dict().items() if isinstance(item, torch.Tensor)}
    missing = {key.replace("_checkpoint_wrapped_module.", "") for key in re.findall('"(.*?)"', lines[0])}
    present = [item for key, item in state.items() if key not in missing and item.numel()]
    return all(key in state and any(map(state[key].is_set_to, present)) for key in missing)


@more_examples
@given(modules.BLUEPRINTS, st.booleans(), modules.EDITS, st.sampled_from(list(WRITERS)), st.booleans())
def test_it_matches_load_state_dict_or_changes_nothing(folder, blueprint, is_old, edits, name, cast):
    state = modules.build(blueprint, 1, modules.OLD_LAYERS if is_old else modules.SAVED_LAYERS).state_dict()
    for edit in edits:
        state = modules.edited(state, *edit)
    WRITERS[name](state, folder / name)
    judged, target = modules.build(blueprint, 2), modules.build(blueprint, 2)
    before = modules.anatomy(target)
    refusal = refusal_by_torch(judged, state)
    try:
        ev.load_into(target, folder / name, select="model" if name == "checkpoint" else None, cast=cast)
    except ev.ValidationError as error:
        event("refused")
        assert modules.anatomy(target) == before
        # Only a silent cast, or two values for one tied weight, is refused though torch allows it.
        assert refusal or "cast=True" in str(error) or "ties it to" in str(error)
    else:
        event("loaded")
        assert refusal is None or lacks_only_tied_weights(judged, refusal)
        assert modules.anatomy(target) == modules.anatomy(judged)


GROUPINGS = {
    "all": lambda named: [named],
    "decay": lambda named: [[one for one in named if one[0].endswith(end)] for end in ("weight", "bias")],
    "frozen": lambda named: [[one for one in named if not one[0].startswith("a.")]],
    "by hand": lambda named: [sorted(named, key=lambda one: one[0][0])],
    "layers": lambda named: [named[at : at + 2] for at in range(0, len(named), 2)],
}


def training(order, widths, grouping, is_named):
    model = nn.ModuleDict({name: nn.Linear(2, widths["abcd".index(name)]) for name in order})
    groups = GROUPINGS[grouping](list(model.named_parameters()))
    lists = [group if is_named else [parameter for _, parameter in group] for group in groups]
    return {"model": model, "optimizer": torch.optim.Adam([{"params": one} for one in lists])}


def moments(state):
    kept = state["optimizer"].state
    return {name: dict(kept.get(parameter, {})) for name, parameter in state["model"].named_parameters()}


@given(
    st.tuples(st.permutations("abcd"), st.permutations("abcd")),
    st.lists(st.integers(1, 2), min_size=4, max_size=4),
    st.sampled_from(list(GROUPINGS)),
    st.tuples(st.booleans(), st.booleans()),
    st.booleans(),
)
def test_moments_follow_their_parameters(folder, orders, widths, grouping, are_named, as_objects):
    saved, target = (
        training(order, widths, grouping, named) for order, named in zip(orders, are_named, strict=True)
    )
    for parameter in saved["model"].parameters():
        parameter.grad = torch.randn_like(parameter)
    saved["optimizer"].step()
    path = folder / ("objects" if as_objects else "dicts.ev")
    if as_objects:
        ev.distributed.save(saved, path, sync=False)
    else:
        ev.save({key: item.state_dict() for key, item in saved.items()}, path, sync=False)
    before = modules.anatomy(target["model"])
    try:
        ev.load_into(target, path)
    except ev.ValidationError:
        assert orders[0] != orders[1]
        assert grouping == "layers" or not (as_objects or are_named[0])  # no group's settings can follow
        assert (modules.anatomy(target["model"]), target["optimizer"].state) == (before, {})
    else:
        assert ev.diff(moments(target), moments(saved)) == []
        names = {id(parameter): name for name, parameter in target["model"].named_parameters()}
        for group in target["optimizer"].param_groups:
            own = [names[id(parameter)] for parameter in group["params"]]
            assert group.get("param_names", own) == own
