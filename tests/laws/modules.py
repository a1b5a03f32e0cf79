"""Generated torch modules with hooks, parametrizations, extra state and ties, and the files saved from them.

A blueprint is a plain value, so the same module can be built several times, with other weights.
"""

import collections
import warnings

import torch
from hypothesis import strategies as st
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.nn.utils import parametrizations, parametrize, prune


class Vocabulary(nn.Linear):
    """Has extra state of any length, which it checks only after taking it."""

    def __init__(self):
        super().__init__(3, 3)
        self.words = [torch.randn(2) for _ in range(int(torch.randint(3, ())))]

    def get_extra_state(self):
        return {"words": list(self.words), "count": len(self.words)}

    def set_extra_state(self, state):
        self.words[:] = state["words"]
        if state["count"] != len(self.words):
            raise ValueError("the count is wrong")


class Growing(nn.Module):
    """Takes the size of its buffer from the file, as torch's observers do."""

    def __init__(self, in_place):
        super().__init__()
        self.in_place = in_place
        self.register_buffer("seen", torch.randn(int(torch.randint(4, ()))))

    def _load_from_state_dict(self, state, prefix, *rest):
        if (stored := state.get(prefix + "seen")) is not None:
            if self.in_place:
                self.seen.resize_(stored.shape)
            else:
                self.seen = torch.empty_like(stored)
        super()._load_from_state_dict(state, prefix, *rest)


class Versioned(nn.Linear):
    """Version 1 stored its weight transposed."""

    _version = 2

    def _load_from_state_dict(self, state, prefix, metadata, *rest):
        if metadata.get("version", 1) < 2 and prefix + "weight" in state:
            state[prefix + "weight"] = state[prefix + "weight"].t()
        super()._load_from_state_dict(state, prefix, metadata, *rest)


class Doubled(nn.Module):
    def forward(self, weight):
        return 2 * weight


def buffers():
    module = nn.Module()
    module.register_buffer("large", torch.randn(40, 50).t())
    module.register_buffer("scalar", torch.randn(()))
    module.register_buffer("empty", torch.zeros(0, 2))
    module.register_buffer("temporary", torch.randn(2), persistent=False)
    return module


def batch_norm():
    module = nn.BatchNorm1d(3)
    for _ in range(int(torch.randint(1, 4, ()))):
        module(torch.randn(4, 3))
    return module


def linear():
    return nn.Linear(3, 3)


def lazy():
    module = nn.LazyLinear(3)
    module(torch.randn(2))
    return module


def pruned():
    return prune.l1_unstructured(linear(), "weight", 0.5)


def old_versioned():
    module = Versioned(3, 3)
    module._version = 1
    return module


LAYERS = {
    "linear": linear,
    "wide": lambda: nn.Linear(40, 40),
    "buffers": buffers,
    "batch_norm": batch_norm,
    "weight_norm": lambda: parametrizations.weight_norm(linear()),
    "spectral_norm": lambda: parametrizations.spectral_norm(linear()),
    "old_spectral_norm": lambda: nn.utils.spectral_norm(linear()),
    "parametrized": lambda: parametrize.register_parametrization(linear(), "weight", Doubled()),
    "pruned": pruned,
    "vocabulary": Vocabulary,
    "growing": lambda: Growing(in_place=False),
    "resized": lambda: Growing(in_place=True),
    "versioned": lambda: Versioned(3, 3),
    "lazy": lambda: nn.LazyLinear(3),
}
SAVED_LAYERS = LAYERS | {"lazy": lazy}
OLD_LAYERS = SAVED_LAYERS | {
    "weight_norm": lambda: nn.utils.weight_norm(linear()),
    "versioned": old_versioned,
}


def total(tensors):
    values = [one for one in tensors if isinstance(one, torch.Tensor) and not nn.parameter.is_lazy(one)]
    return sum(float(one.detach().double().contiguous().sum()) for one in values)


def settled(root):
    """The parameters, but for those of lazy layers, whose memory is arbitrary until it is filled."""
    layers = (module for module in root.modules() if not isinstance(module, nn.LazyLinear))
    return [parameter for layer in layers for parameter in layer.parameters(recurse=False)]


def add_hook(module, kind, root):
    """Each hook leaves a trace of what it saw."""
    module.trace = []

    def renames(module, state, prefix, *_):
        for key in [key for key in state if key.startswith(prefix) and key.endswith("gamma")]:
            state[key.removesuffix("gamma") + "weight"] = state.pop(key)

    def scales(module, state, prefix, *_):
        for key in state:
            if key.startswith(prefix) and key.endswith("bias"):
                state[key] = state[key] * 2

    def looks(module, state, prefix, *_):
        module.trace.append((total(state[key] for key in sorted(state)), total(settled(root))))

    def drops(module, state, prefix, *_):
        state.pop(prefix + "stray", None)

    def caches(module, keys):
        module.trace.append(total(settled(root)))

    def forgives(module, keys):
        keys.missing_keys[:] = [key for key in keys.missing_keys if not key.endswith("bias")]

    def clamps(module, keys):
        for parameter in module.parameters():
            if not nn.parameter.is_lazy(parameter):
                parameter.data.clamp_(min=0)

    def objects(module, keys):
        module.trace.append("checked")
        if total(module.parameters()) > 1:
            raise ValueError("the weights are too large")

    before = {hook.__name__: hook for hook in (renames, scales, looks, drops)}
    after = {hook.__name__: hook for hook in (caches, forgives, clamps, objects)}
    if kind in before:
        module.register_load_state_dict_pre_hook(before[kind])
    else:
        module.register_load_state_dict_post_hook(after[kind])


HOOK = st.sampled_from(["renames", "scales", "looks", "drops", "caches", "forgives", "clamps", "objects"])
HOOKS = st.just([]) | st.just(()) | st.lists(HOOK, min_size=1, max_size=2)
WRAPPED = st.sampled_from([False] * 5 + [True])
NODES = st.recursive(
    st.tuples(st.sampled_from(["linear", "linear", "linear", *LAYERS]), HOOKS, WRAPPED),
    lambda nodes: st.tuples(st.lists(nodes, min_size=1, max_size=3), HOOKS, WRAPPED),
    max_leaves=5,
)
BLUEPRINTS = st.fixed_dictionaries({"root": NODES, "tie": st.sampled_from([None, "object", "memory", "row"])})


def build(blueprint, seed, layers=LAYERS):
    torch.manual_seed(seed)
    hooks = []

    def node(content, kinds, is_wrapped):
        is_layer = isinstance(content, str)
        module = layers[content]() if is_layer else nn.Sequential(*(node(*one) for one in content))
        hooks.extend((module, kind) for kind in kinds)
        return checkpoint_wrapper(module) if is_wrapped else module

    with warnings.catch_warnings(action="ignore"):
        root = node(*blueprint["root"])
    for module, kind in hooks:
        add_hook(module, kind, root)
    tie(root, blueprint["tie"])
    return root


def tie(root, how):
    plain = [one for one in root.modules() if type(one) is nn.Linear and one.weight.shape == (3, 3)]
    plain = [one for one in plain if isinstance(one.weight, nn.Parameter)]
    if len(plain) > 1 and how == "object":
        plain[-1].weight = plain[0].weight
    elif len(plain) > 1 and how == "memory":
        plain[-1].weight = nn.Parameter(plain[0].weight.data)
    elif len(plain) > 1 and how == "row":
        plain[-1].bias = nn.Parameter(plain[0].weight.data[1])


def edited(state, edit, number):
    """A state dict as it might be found in an older or a wrong file."""
    keys = list(state)
    key = keys[number % len(keys)] if keys else None
    item = state.get(key)
    if edit == "no versions":
        return collections.OrderedDict(state)
    if edit == "no counts":
        return {key: item for key, item in state.items() if not key.endswith("num_batches_tracked")}
    if edit == "stray":
        state[(key or "").rpartition(".")[0].join(["", "."]).lstrip(".") + "stray"] = torch.ones(1)
    elif edit == "gamma" and key and key.endswith("weight"):
        state[key.removesuffix("weight") + "gamma"] = state.pop(key)
    elif edit == "missing" and key:
        del state[key]
    elif edit == "shape" and isinstance(item, torch.Tensor):
        state[key] = item[None]
    elif edit == "dtype" and isinstance(item, torch.Tensor) and item.is_floating_point():
        state[key] = item.double()
    elif edit == "values" and isinstance(item, torch.Tensor):
        state[key] = item + 1
    elif edit == "values" and isinstance(item, dict):
        state[key] = item | {"count": 9}
    return state


EDIT = st.sampled_from(["no versions", "no counts", "stray", "gamma", "missing", "shape", "dtype", "values"])
EDITS = st.lists(st.tuples(EDIT, st.integers(0, 30)), max_size=2)


def anatomy(root):
    """Everything about a module that loading could change."""

    def described(value):
        if nn.parameter.is_lazy(value):
            return "lazy"
        if isinstance(value, torch.Tensor):
            return type(value), value.dtype, value.shape, value.requires_grad, repr(value.tolist())
        return list(map(described, value)) if isinstance(value, list) else repr(value)

    found = {}
    for name, module in root.named_modules(remove_duplicate=False):
        tensors = (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False))
        attributes = [(key, vars(module)[key]) for key in ("trace", "words") if key in vars(module)]
        found |= {(name, key): described(value) for key, value in (*tensors, *attributes)}
    return found
