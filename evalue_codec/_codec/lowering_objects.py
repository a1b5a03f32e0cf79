"""Lowers the classes that have a plain form: dataclasses, models, namedtuples and Enums."""

import enum
from collections.abc import Callable, Mapping
from typing import Any

from .._format.engine import Lower, Shortcut
from .classes import field_names, is_config, keeps_fields_in_dict
from .lost_classes import Ambiguity, ClassTrial, ambiguity_of, require_classes_kept
from .other_state import StateCheck, has_content, is_closed
from .registry import Registry, Restore
from .stored_forms import stored_form, withholds_fields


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
    if not ambiguous and (shortcut := _shortcut_for(kind, name, final_classes)):
        registry._shortcuts.remember(kind, shortcut)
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


def _shortcut_for(kind: type, name: str | None, final_classes: tuple[type, ...]) -> Shortcut | None:
    """Tell the core how to write the class by itself, if an instance is just its fields."""
    fields = field_names(kind)
    if fields is None or has_content(kind) or issubclass(kind, Mapping) or withholds_fields(kind):
        return None
    is_in_dict = keeps_fields_in_dict(kind, fields)
    return Shortcut(name, fields, is_in_dict, final_classes) if is_in_dict or is_closed(kind) else None
