"""Lowers the classes that have a plain form: dataclasses, models, namedtuples and Enums."""

import enum
from collections.abc import Callable
from typing import Any

from .._format.engine import Lower
from .classes import is_config
from .lost_classes import Ambiguity, ClassTrial, ambiguity_of, require_classes_kept
from .object_shortcuts import shortcut_for_object
from .other_state import StateCheck
from .registry import Registry, Restore
from .stored_forms import stored_form


def object_handler(
    kind: type, name: str | None, registry: Registry, lower: Lower, find_restore: Callable[[], Restore]
) -> Callable[[Any], Any]:
    """Return the function that gives an instance's plain value, or refuses one that is more than that.

    `name` is what the caller will store the value under, if the class is registered.
    """
    form = stored_form(kind, lower)
    assert form
    if issubclass(kind, enum.Enum) or is_config(kind):
        return form
    ambiguous, final_classes = Ambiguity() if name is None else ambiguity_of(kind, registry)
    if not ambiguous and (shortcut := shortcut_for_object(kind, name, final_classes)):
        registry._shortcuts.add(kind, shortcut)
    check = StateCheck(kind, lambda plain: find_restore()(plain), lower)

    def lower_object(value: object) -> Any:
        if final_classes and any(map(type.__subclasses__, final_classes)):
            registry._forget()
            return object_handler(kind, name, registry, lower, find_restore)(value)
        plain = form(value)
        check.require_whole(value, plain)
        if ambiguous:
            require_classes_kept(ClassTrial(registry, lower, find_restore), value, plain, ambiguous)
        return plain

    return lower_object
