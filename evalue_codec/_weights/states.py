"""Objects that take their state themselves, as an optimizer does. A rank needs only its own part."""

import sys
from collections.abc import Iterator
from typing import Any

from .._codec.classes import is_subclass
from .._format.dtypes import DTYPES
from .._format.errors import ValidationError, cause_text
from .._format.named import Named
from .._format.paths import Steps
from .._helpers.interrupts import let_interrupt_pass
from .._lazy.references import TensorRef, spec_of
from .._values.tree import MISSING, attributes, branches, content, leaves, unnamed
from .targets import is_sharded

_GENERATORS = (
    ("random", "Random"),
    ("numpy.random", "Generator"),
    ("numpy.random", "BitGenerator"),
    ("numpy.random", "RandomState"),
    ("torch", "Generator"),
)


def is_generator(value: Any) -> bool:
    return any(is_subclass(type(value), *base) for base in _GENERATORS)


def has_state(value: Any) -> bool:
    return hasattr(value, "load_state_dict") or is_generator(value)


def load_state(target: Any, state: Any, steps: Steps) -> None:
    from .._codec.everyday.generators import copy_state

    try:
        if is_generator(target):
            copy_state(state, target)
        else:
            target.load_state_dict(state)
    except (LookupError, TypeError, ValueError, RuntimeError) as cause:
        let_interrupt_pass(cause)
        error = ValidationError(f"{type(target).__name__} refused the stored state: {cause_text(cause)}")
        error.steps = steps
        raise error from cause


def sharded_tensors(target: Any, stored: Any) -> dict[Steps, Any]:
    """For each stored tensor that the object keeps sharded, a DTensor to read this rank's part into."""
    if "torch.distributed.tensor" not in sys.modules or not sys.modules["torch.distributed"].is_initialized():
        return {}
    tensors = {steps: leaf for steps, leaf in leaves(stored) if isinstance(leaf, TensorRef)}
    if not tensors or not hasattr(target, "state_dict"):
        return {}
    present = {
        steps: leaf for steps, leaf in leaves(target.state_dict()) if is_sharded(leaf) and steps in tensors
    }
    is_optimizer = is_subclass(type(target), "torch.optim", "Optimizer")
    return present | dict(_like_parameters(target, tensors, present) if is_optimizer else ())


def with_leaves(stored: Any, replacements: dict[Steps, Any], steps: Steps = ()) -> Any:
    """A copy with other leaves at some paths."""
    if (leaf := replacements.get(steps, MISSING)) is not MISSING:
        return leaf
    if isinstance(stored, Named):
        inner = with_leaves(content(stored), replacements, steps)
        return Named(stored.name, inner if content(stored) is stored.value else (inner, attributes(stored)))
    if (inside := branches(stored)) is None:
        return stored
    items = {key: with_leaves(item, replacements, (*steps, key)) for key, item in inside.items()}
    return items if isinstance(unnamed(stored), dict) else type(stored)(items.values())


def _like_parameters(
    optimizer: Any, tensors: dict[Steps, TensorRef], present: dict[Steps, Any]
) -> Iterator[tuple[Steps, Any]]:
    """A new optimizer has no state yet. What has a parameter's shape is sharded as that is."""
    import torch

    parameters = dict(
        enumerate(parameter for group in optimizer.param_groups for parameter in group["params"])
    )
    for steps, stored in tensors.items():
        parameter = parameters.get(steps[1]) if len(steps) > 2 and steps[0] == "state" else None
        if steps in present or parameter is None or not is_sharded(parameter) or not stored.ndim:
            continue
        if stored.shape != tuple(parameter.shape):
            error = ValidationError(
                f"it is {spec_of(stored)}, unlike its parameter, so its sharding is unknown"
            )
            error.steps = steps
            raise error
        dtype = getattr(torch, DTYPES[spec_of(stored).code].name)
        yield steps, torch.empty_like(parameter, dtype=dtype, device=parameter.device_mesh.device_type)


def is_only_its_tensors(module: Any, state: dict[str, Any]) -> bool:
    """Whether a module's `load_state_dict` would only copy each of these tensors onto itself."""
    import torch

    for inner in module.modules():
        if inner._load_state_dict_pre_hooks or inner._load_state_dict_post_hooks:
            return False
        for name in ("load_state_dict", "_load_from_state_dict", "set_extra_state"):
            if getattr(getattr(inner, name), "__func__", None) is not getattr(torch.nn.Module, name):
                return False
    own = dict(module.named_parameters(remove_duplicate=False))
    own.update(module.named_buffers(remove_duplicate=False))
    return all(own.get(name) is tensor for name, tensor in state.items())
