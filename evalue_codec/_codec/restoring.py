"""Rebuilds registered types from what was stored for them: by their `decode`, or by their annotations."""

import functools
from collections.abc import Callable
from typing import Any

from .._engine import Guide
from .lowering import lowerer
from .registry import DEFAULT_REGISTRY, Registry, Restore


def rebuilder_for(registry: Registry, name: str) -> Restore | None:
    """Return the function that rebuilds a value stored under `name`, or None if nothing is registered."""
    return registry._decode_function_for(name) or restore_for(registry, name)


def restore_for(registry: Registry | None, name: str) -> Restore | None:
    """Like `rebuilder_for`, but only for a class that is rebuilt from its fields."""
    registry = DEFAULT_REGISTRY if registry is None else registry
    kind = registry._class_for(name)
    return None if kind is None else lowerer(registry).restore_for(kind)


def offer_guide(registry: Registry, name: str, call: Callable[[Restore, Any], Any]) -> None:
    """Let the core rebuild a registered name by itself from now on. `call` runs a step, and words its errors.

    The name of a subclass is left out, since it stands for whichever class of that name was defined last.
    """
    if name in registry._guides or name not in registry._by_name:
        return
    if decode := registry._decode_function_for(name):
        registry._guides[name] = Guide(functools.partial(call, decode))
        return
    from .typed.guides import guide_of

    registry._guides[name] = guide_of(restore_for(registry, name), call)


def restored(registry: Registry | None, kind: type, plain: object) -> Any:
    """Build an instance of any class with fields, as loading would if the class were registered."""
    return lowerer(registry).restore_for(kind)(plain)
