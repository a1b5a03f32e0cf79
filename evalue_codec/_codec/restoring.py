"""Registered types, rebuilt from what was stored for them: by their own decoders, or by their annotations."""

from collections.abc import Callable
from typing import Any

from .registry import DEFAULT_REGISTRY, Registry

Restore = Callable[[Any], Any]
"""Builds an object from its plain value."""


def decoder_for(registry: Registry, name: str) -> Restore | None:
    """What rebuilds the value that is stored under a name, if anything is registered for that."""
    return registry._own_decoder_for(name) or restore_for(registry, name)


def restore_for(registry: Registry | None, name: str) -> Restore | None:
    """The same, but only for a class that is rebuilt from its fields."""
    registry = DEFAULT_REGISTRY if registry is None else registry
    kind = registry._class_for(name)
    return None if kind is None else _check_for(registry, kind)


def restored(registry: Registry | None, kind: type, plain: Any) -> Any:
    """An instance of any class with fields, as loading would build it if the class were registered."""
    return _check_for(DEFAULT_REGISTRY if registry is None else registry, kind)(plain)


def _check_for(registry: Registry, kind: type) -> Restore:
    from .typed import check_for  # which is slow to import, and which most programs never need

    return check_for(kind, registry, restoring=True)[0]
