"""A comparison that says "agrees" has compared every recorded tensor."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import evalue_codec as ev

FORMS = {
    "tensor": lambda y, more: y,
    "tuple": lambda y, more: (y, more),
    "twice": lambda y, more: (y, y),
    "dict": lambda y, more: {"hidden": y, "more": more},
    "ints": lambda y, more: [y, None, (more * 9).long()],
    "object": lambda y, more: (y, {"loss": float(more.sum()), "array": more.numpy()}),
}


class Node(nn.Module):
    """It calls each child, and goes on with the first tensor that the child gives."""

    def __init__(self, form, children):
        super().__init__()
        self.form = form
        self.linear = nn.Linear(5, 5)
        self.parts = nn.ModuleList(children)

    def forward(self, x):
        for part in self.parts:
            found = part(x)
            x = (
                found
                if torch.is_tensor(found)
                else next(iter(found.values() if type(found) is dict else found))
            )
            x = x if x.shape == (4, 5) else x.T
        return FORMS[self.form](self.linear(x).tanh(), x + 1)


def changed(output, place, change):
    """The output with one of its tensors spoiled, which may also be moved, renamed or dropped."""
    items = (
        {0: output}
        if torch.is_tensor(output)
        else dict(output if type(output) is dict else enumerate(output))
    )
    keys = [key for key, item in items.items() if torch.is_tensor(item)]
    key = keys[place % len(keys)]
    spoiled = items[key].clone()
    spoiled[1, 2] += 3
    items[key] = spoiled.T if change == "transposed" else spoiled
    if change == "dropped" and key != keys[0]:
        del items[key]
    if change == "renamed" and type(key) is str:
        items = {name + "_" * (name == key): item for name, item in items.items()}
    return items[0] if torch.is_tensor(output) else items if type(output) is dict else tuple(items.values())


def trees():
    forms = st.sampled_from(list(FORMS))
    return st.recursive(
        st.tuples(forms, st.just([])),
        lambda inner: st.tuples(forms, st.lists(inner, max_size=2)),
        max_leaves=4,
    )


def built(tree):
    return Node(tree[0], list(map(built, tree[1])))


def captured(model, name, x, calls_first):
    with ev.capture(model, name, layers=True):
        if calls_first:
            model.linear(x)
        model(x)


@given(trees(), st.booleans(), st.sampled_from(["spoiled", "transposed", "renamed", "dropped"]), st.data())
@torch.no_grad()
def test_no_fault_in_any_layer_passes(evalue, tree, calls_first, change, data):
    torch.manual_seed(0)
    model = built(tree)
    x = torch.randn(4, 5)
    captured(model, "ref.ev", x, calls_first)
    assert ev.compare_layers(model, "ref.ev").suspect is None
    assert evalue("diff", "ref.ev", "ref.ev").status == 0

    name = data.draw(
        st.sampled_from([name for name, one in model.named_modules() if type(one) is not nn.ModuleList])
    )
    place = data.draw(st.integers(0, 1))
    change = "spoiled" if name.endswith("linear") else change
    model.get_submodule(name).register_forward_hook(lambda _, args, output: changed(output, place, change))
    report = ev.compare_layers(model, "ref.ev")
    assert report.suspect is not None
    assert change != "spoiled" or report.suspect == name
    captured(model, "bad.ev", x, calls_first)
    result = evalue("diff", "ref.ev", "bad.ev", "--json", "--atol", 100)
    assert (result.status, result.json["verdict"] != "agrees") == (1, True)
