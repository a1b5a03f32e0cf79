"""What `load_into` needs to know about a torch module: its tensors, and the code that its loading runs."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._codec.classes import is_subclass, is_torch_tensor

_CHECKPOINT_WRAPPER = "_checkpoint_wrapped_module."  # which is in a module's name, but not in its keys

# Some of torch's own hooks are known, by the modules that define them, not to need the stored tensors.
_UPGRADING = (
    "torch.nn.modules.batchnorm",
    "torch.nn.modules.instancenorm",
    "torch.nn.utils.parametrizations",
)
_BOOKKEEPING = ("torch.distributed.fsdp._fully_shard.", "torch.distributed.algorithms._checkpoint.")


class LoadCode(NamedTuple):
    """What a module's `load_state_dict` runs besides copying tensors. Submodules are given by key prefix."""

    readers: tuple[str, ...]  # submodules that are handed the stored entries under their prefix
    upgraders: tuple[str, ...]  # readers of torch's own, which only supply entries that an old file lacks
    is_custom: bool  # whether some of the code is unknown, and so may do anything
    keeps_books: bool  # whether FSDP2 must be told that the tensors have changed


def is_module(value: object) -> bool:
    return is_subclass(type(value), "torch.nn", "Module")


def key_prefix(name: str) -> str:
    """The start of the keys that the submodule of that name has in a state dict."""
    return f"{name}.".replace(_CHECKPOINT_WRAPPER, "") if name else ""


def load_code_of(module: Any) -> LoadCode:
    """Find the hooks and overridden methods of a module and all its submodules."""
    custom_readers = [""] if overrides(module, "load_state_dict") else []
    upgraders = []
    has_other_code = keeps_books = False
    for name, inner in module.named_modules(remove_duplicate=False):
        for home in _homes_of_readers(inner):
            if home in _UPGRADING:
                upgraders.append(key_prefix(name))
            elif not home.startswith(_BOOKKEEPING):
                custom_readers.append(key_prefix(name))
        for home in map(_home_of, inner._load_state_dict_post_hooks.values()):
            keeps_books |= home.startswith(_BOOKKEEPING)
            has_other_code |= not home.startswith(_BOOKKEEPING)
        has_other_code |= overrides(inner, "set_extra_state")
    is_custom = has_other_code or bool(custom_readers)
    return LoadCode((*custom_readers, *upgraders), tuple(upgraders), is_custom, keeps_books)


def overrides(module: Any, method: str) -> bool:
    """Whether a module has its own version of one of `torch.nn.Module`'s methods."""
    function = getattr(getattr(module, method), "__func__", None)
    return function is not getattr(sys.modules["torch.nn"].Module, method)


def registered_tensors(module: Any) -> dict[str, Any]:
    """A module's parameters and buffers, under each key that they would have in its state dict."""
    found = {}
    for name, inner in module.named_modules(remove_duplicate=False):
        prefix = key_prefix(name)
        for key, tensor in (*inner._parameters.items(), *inner._buffers.items()):
            if tensor is not None:
                found[prefix + key] = tensor
    return found


def holds_own_tensors(module: Any, state: Mapping[str, Any]) -> bool:
    """Whether each entry of a module's state dict is the parameter or buffer of that name."""
    own = registered_tensors(module)
    return all(key in own and own[key] is item for key, item in state.items())


def tensors_of(module: Any) -> Iterator[tuple[str, Any]]:
    """A module's parameters and buffers, and the tensors that are its plain attributes."""
    for name, inner in module.named_modules():
        for attributes in (inner._parameters, inner._buffers, vars(inner)):
            tensors = ((key, item) for key, item in attributes.items() if is_torch_tensor(item))
            yield from ((key_prefix(name) + key, item) for key, item in tensors)


def offloaded_by_accelerate(module: Any) -> Iterator[str]:
    """The names of the submodules whose weights accelerate keeps elsewhere, and copies in for each call."""
    if "accelerate.hooks" not in sys.modules:
        return
    for name, inner in module.named_modules():
        hooks = [vars(inner).get("_hf_hook")]
        while hooks:
            hook = hooks.pop()
            hooks += getattr(hook, "hooks", ())
            if getattr(hook, "offload", False):
                yield name
                break


def offloaded_by_fsdp(module: Any) -> Iterator[Any]:
    """The parameters that FSDP2's `CPUOffloadPolicy` keeps on the CPU, whatever the device of their mesh."""
    for inner in module.modules():
        if is_subclass(type(inner), "torch.distributed.fsdp", "FSDPModule"):
            state = inner._get_fsdp_state()
            # An older torch has one group, or None.
            groups = vars(state).get("_fsdp_param_groups") or [state._fsdp_param_group]
            for group in filter(None, groups):
                yield from (one.sharded_param for one in group.fsdp_params if one.offload_to_cpu)


def _homes_of_readers(module: Any) -> Iterator[str]:
    yield from map(_home_of, module._load_state_dict_pre_hooks.values())
    if overrides(module, "_load_from_state_dict"):
        yield _home_of(module._load_from_state_dict)


def _home_of(hook: object) -> str:
    """The name of the Python module that defines a hook. torch wraps some hooks in an object of its own."""
    return getattr(getattr(hook, "hook", hook), "__module__", None) or ""
