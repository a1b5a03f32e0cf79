"""`type=`: one pass over a decoded value, compiled once from the annotation. Imported on first use."""

from collections.abc import Callable
from typing import Any

from ..._format.engine import Guide
from ..registry import Registry
from .annotations import Purpose, key_of
from .compiler import Compiler
from .guides import guide_for
from .nodes import Check


def check_for(
    annotation: Any, registry: Registry, *, restoring: bool = False
) -> tuple[Callable[[Any], Any], Guide | None]:
    """A function that returns a value as that type, or raises `ValidationError`; and a guide for the core.

    `restoring` is for a registered class, whose instances must come back even against their annotations.
    """
    key = key_of(annotation), restoring
    found = registry._checks.get(key)
    if found is None:
        node = Compiler(registry, Purpose.RESTORE if restoring else Purpose.CHECK).compile(annotation)
        found = registry._checks.remember(key, (Check(node), None if restoring else guide_for(node)))
    return found
