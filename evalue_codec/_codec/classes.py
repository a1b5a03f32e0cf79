"""Classes whose instances are a set of fields: dataclasses, and those of attrs, pydantic and msgspec."""

import enum
import inspect
import sys
import types
import typing
from collections.abc import Callable
from typing import Any

from .._helpers.interrupts import suppress_except_interrupts

_VERSIONS = "_metadata"


def is_subclass(kind: type, module: str, name: str) -> bool:
    """Nothing is imported to find out: an instance exists only if its library is already loaded."""
    base = getattr(sys.modules.get(module), name, None)
    return base is not None and issubclass(kind, base)


def is_torch_tensor(value: Any) -> bool:
    return is_subclass(type(value), "torch", "Tensor")


def is_jax_array(value: Any) -> bool:
    return is_subclass(type(value), "jax", "Array")


def type_name(cls: type) -> str:
    # multiprocessing runs the main script under another name in a spawned child.
    module = "__main__" if cls.__module__ == "__mp_main__" else cls.__module__
    return f"{module}.{cls.__qualname__}".removeprefix("builtins.")


def field_names(kind: Any) -> tuple[str, ...] | None:
    """The fields of a dataclass or an attrs class, or None for any other class."""
    if hasattr(kind, "__dataclass_fields__"):
        import dataclasses

        return tuple(sys.intern(field.name) for field in dataclasses.fields(kind))
    return tuple(field.name for field in kind.__attrs_attrs__) if hasattr(kind, "__attrs_attrs__") else None


def field_annotations(kind: Any) -> dict[str, object]:
    """Return the annotation of each field, by its attribute. One that cannot be resolved is `Any`."""
    if is_pydantic_class(kind):
        return {name: field.annotation for name, field in kind.__pydantic_fields__.items()}
    names = getattr(kind, "_fields", None) or getattr(kind, "__struct_fields__", None) or field_names(kind)
    names = inspect.get_annotations(kind) if hasattr(kind, "__required_keys__") else names  # of a TypedDict
    fallbacks = {field.name: field.type for field in getattr(kind, "__attrs_attrs__", ())}
    return {name: _annotation_of(kind, name) or fallbacks.get(name) or Any for name in names or ()}


def _annotation_of(kind: type, name: str) -> object:
    with suppress_except_interrupts(NameError, AttributeError, SyntaxError, TypeError, StopIteration):
        owner = next(base for base in kind.__mro__ if name in inspect.get_annotations(base))
        holder = types.SimpleNamespace(__annotations__={name: inspect.get_annotations(owner)[name]})
        module = getattr(sys.modules.get(owner.__module__), "__dict__", {})
        nested = {key: item for key, item in vars(owner).items() if isinstance(item, type)}
        return typing.get_type_hints(holder, module, nested | {owner.__name__: owner})[name]
    return None


def has_descriptors(kind: type, names: tuple[str, ...]) -> bool:
    """Whether setting one of these attributes runs code of the class's. Slots do not count."""
    found = (type(vars(base).get(name)) for base in kind.__mro__ for name in names)
    return any(hasattr(one, "__set__") and one is not types.MemberDescriptorType for one in found)


def slots_of(kind: type) -> dict[str, types.MemberDescriptorType]:
    """The slots that the class and its bases declare, by name."""
    with_slots = (base for base in kind.__mro__ if "__slots__" in vars(base))
    members = (item for base in with_slots for item in vars(base).items())
    return {name: member for name, member in members if type(member) is types.MemberDescriptorType}


def keeps_fields_in_dict(kind: Any, names: tuple[str, ...]) -> bool:
    """Whether an instance's `__dict__` gives what `getattr` would, for the fields that it has."""
    is_ordinary = kind.__getattribute__ is object.__getattribute__ and not has_descriptors(kind, names)
    return bool(kind.__dictoffset__) and is_ordinary and not slots_of(kind)


def is_config(kind: type) -> bool:
    """Whether it is a model's configuration in transformers."""
    return is_subclass(kind, "transformers.configuration_utils", "PretrainedConfig")


def is_pydantic_model(kind: type) -> bool:
    return is_subclass(kind, "pydantic.main", "BaseModel")


def is_pydantic_class(kind: type) -> bool:
    """Whether it is a model or a dataclass of pydantic's."""
    return is_pydantic_model(kind) or (
        hasattr(kind, "__pydantic_fields__") and hasattr(kind, "__dataclass_fields__")
    )


SERIALIZER = "__pydantic_serializer__"
"""The attribute of a pydantic class that is replaced whenever the class is rebuilt."""


def is_struct(kind: type) -> bool:
    return is_subclass(kind, "msgspec", "Struct")


def plain_form(kind: type) -> Callable[[Any], Any] | None:
    """Return the function that gives what an instance holds, as a plain value. No serializer is run.

    The result is None unless `kind` is a class with fields, an Enum or a namedtuple.
    """
    if issubclass(kind, enum.Enum):
        return lambda member: member._value_
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return tuple
    if is_config(kind):
        from .._integrations.transformers import lower_config

        return lower_config
    if is_pydantic_class(kind):
        from .._integrations.pydantic import real_fields

        return real_fields
    if (names := field_names(kind)) is not None:
        return lambda value: {name: getattr(value, name) for name in names}
    if is_struct(kind):
        from .._integrations.msgspec import lower_struct

        return lower_struct
    return None


def versions_of(state_dict: Any) -> Any:
    """The versions of its modules that torch keeps in a `state_dict`, or None."""
    return getattr(state_dict, _VERSIONS, None)


def set_versions(state_dict: Any, versions: Any) -> None:
    setattr(state_dict, _VERSIONS, versions)
