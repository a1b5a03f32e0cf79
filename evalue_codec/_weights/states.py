"""Objects that load their own state, such as optimizers, schedulers and random generators."""

import sys
from collections.abc import Callable
from typing import Any

from .._codec.classes import is_subclass
from .._format.errors import found_text
from .._format.named import Named
from .._format.paths import Steps
from .._paths.selecting import Part
from .._values.tree import MISSING, attributes, branches, content, leaves, unnamed
from .context import Context
from .fillings import Fillings
from .mismatches import refusals_of
from .optimizers import OptimizerState, is_optimizer, stored_tensors
from .shards import is_sharded

_GENERATORS = (
    ("random", "Random"),
    ("numpy.random", "Generator"),
    ("numpy.random", "BitGenerator"),
    ("numpy.random", "RandomState"),
    ("torch", "Generator"),
)


def is_generator(value: object) -> bool:
    return any(is_subclass(type(value), *base) for base in _GENERATORS)


def has_state(value: object) -> bool:
    return hasattr(value, "load_state_dict") or is_generator(value)


def planned_load(target: Any, part: Part, context: Context, fillings: Fillings) -> Callable[[], None]:
    """Read and check an object's state, and return a function that loads it.

    The tensors that the object keeps sharded go into `fillings`, so that a rank reads only its own parts.
    """
    optimizer = OptimizerState(target, part, context) if is_optimizer(target) else None
    is_known = optimizer and optimizer.is_paired and optimizer.is_usual
    stand_ins = ({} if is_known else _sharded_in(target, part)) | (optimizer.stand_ins() if optimizer else {})
    for steps, tensor in stand_ins.items():
        if tensor is not None:
            inner = context.stored.inside(part, steps)
            fillings.add(inner.steps, tensor, context.stored.tensor_at(inner))
    state = context.stored.read(
        part._replace(stored=_replaced(part.stored, stand_ins)) if stand_ins else part
    )
    if is_generator(target) and type(state) is not type(target):
        context.mismatches.expected(part.steps, found_text(target), part.stored)

    def load() -> None:
        fillings.fill()
        with refusals_of(target, part.steps):
            if optimizer:
                optimizer.load(state)
            else:
                _load_state(target, state)

    return load


def _load_state(target: Any, state: Any) -> None:
    from .._codec.everyday.generators import copy_state

    if is_generator(target):
        copy_state(state, target)
    else:
        target.load_state_dict(state)


def _sharded_in(target: Any, part: Part) -> dict[Steps, Any]:
    """The DTensors in an object's present state for which the file has a tensor, by their paths."""
    if "torch.distributed.tensor" not in sys.modules or not sys.modules["torch.distributed"].is_initialized():
        return {}
    if not hasattr(target, "state_dict") or not (tensors := stored_tensors(part.stored)):
        return {}
    with refusals_of(target, part.steps):
        state = target.state_dict()
    return {steps: leaf for steps, leaf in leaves(state) if is_sharded(leaf) and steps in tensors}


def _replaced(stored: Any, replacements: dict[Steps, Any], steps: Steps = ()) -> Any:
    """A copy of a stored value, with other values at some paths."""
    if (leaf := replacements.get(steps, MISSING)) is not MISSING:
        return leaf
    if isinstance(stored, Named):
        inner = _replaced(content(stored), replacements, steps)
        return Named(stored.name, inner if content(stored) is stored.value else (inner, attributes(stored)))
    if (inside := branches(stored)) is None:
        return stored
    items = {key: _replaced(item, replacements, (*steps, key)) for key, item in inside.items()}
    return items if isinstance(unnamed(stored), dict) else type(stored)(items.values())
