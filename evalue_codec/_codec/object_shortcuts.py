"""Tells the core how to write a class whose instances are just their fields."""

from collections.abc import Mapping
from typing import Any

from .._engine import Shortcut
from .classes import (
    SERIALIZER,
    field_names,
    is_pydantic_class,
    is_pydantic_model,
    is_struct,
    keeps_fields_in_dict,
    slots_of,
)
from .other_state import fields_of, has_content, is_closed
from .shortcuts import shortcut_for_tuple
from .stored_forms import withholds_fields


def shortcut_for_object(kind: type, name: str | None, final_classes: tuple[type, ...]) -> Shortcut | None:
    """Make the shortcut for a class with a plain form, unless its instances need the hook's checks."""
    if has_content(kind) or issubclass(kind, Mapping) or withholds_fields(kind):
        return None
    if issubclass(kind, tuple):
        return shortcut_for_tuple(kind, name, final_classes)
    if is_pydantic_model(kind):
        places = _places_in_model(kind)
    else:
        places = _places_in_struct(kind) if field_names(kind) is None else _places_in_dataclass(kind)
    if places is None:
        return None
    attributes = fields_of(kind)
    places.setdefault("keys", attributes)
    if is_pydantic_class(kind):
        places["class_attribute"] = SERIALIZER, getattr(kind, SERIALIZER)
    return Shortcut(kind, "attributes", name, attributes=attributes, final_classes=final_classes, **places)


def _places_in_dataclass(kind: Any) -> dict[str, Any] | None:
    fields = fields_of(kind)
    if keeps_fields_in_dict(kind, fields):
        return {"in_dict": True}
    if not is_closed(kind):
        return None
    slots = slots_of(kind)
    are_slots = all(name in slots and getattr(kind, name) is slots[name] for name in fields)
    is_ordinary = kind.__getattribute__ is object.__getattribute__
    return {"slots": [slots[name] for name in fields]} if are_slots and is_ordinary else {}


def _places_in_model(kind: Any) -> dict[str, Any] | None:
    """An instance with extra items or private attributes is left to the hook."""
    slots = slots_of(kind)
    other_state = [slots["__pydantic_extra__"], slots["__pydantic_private__"]]
    places = {"in_dict": True, "needs_all": True, "empty_slots": other_state}
    return None if kind.__pydantic_root_model__ else places


def _places_in_struct(kind: Any) -> dict[str, Any] | None:
    if not (is_struct(kind) and is_closed(kind)) or kind.__struct_config__.array_like:
        return None
    import msgspec

    config = kind.__struct_config__
    slots = slots_of(kind)
    return {
        "keys": kind.__struct_encode_fields__,
        "slots": [slots[name] for name in kind.__struct_fields__],
        "tag": None if config.tag_field is None else (config.tag_field, config.tag),
        "unset": msgspec.UNSET,
    }
