"""What an object holds outside its fields. Only fields are stored, so loading must build the rest again."""

import collections
import contextlib
import functools
import types
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._format.engine import Lower
from .._format.errors import EncodeError
from .._integrations import scipy
from .classes import (
    field_names,
    is_pydantic_class,
    is_pydantic_model,
    is_struct,
    is_subclass,
    slots_of,
    type_name,
)
from .registry import Restore
from .sameness import copied, is_same

_CONTENT = "its content"  # of an object that is also a list, a number or the like
_HAVE_CONTENT = (
    list,
    tuple,
    set,
    frozenset,
    collections.deque,
    str,
    bytes,
    bytearray,
    int,
    float,
    np.ndarray,
)
_BOOKKEEPING = frozenset({"__orig_class__", "_attrs_cached_hash"})
_MISSING = object()


def fields_of(kind: Any) -> tuple[str, ...]:
    """The attributes that hold the fields of any class that has a plain form."""
    if is_pydantic_model(kind):
        return tuple(kind.model_fields)
    return tuple(kind.__struct_fields__) if is_struct(kind) else field_names(kind) or ()


def has_content(kind: type) -> bool:
    """Whether a class with fields is also a container or a scalar. A namedtuple's content is its fields."""
    return issubclass(kind, _HAVE_CONTENT) and not hasattr(kind, "_fields")


def is_closed(kind: type) -> bool:
    """Whether an instance has no room for anything but its fields."""
    has_other_slots = bool(slots_of(kind).keys() - fields_of(kind))
    return not (kind.__dictoffset__ or has_other_slots or has_content(kind))


class StateCheck:
    """Refuses the instances of one class that would not come back whole."""

    def __init__(self, kind: type, restore: Restore, lower: Lower) -> None:
        self._lower = lower
        self._kind = kind
        self._restore = restore
        self._names = fields_of(kind)
        cached = (name for base in kind.__mro__ for name, item in vars(base).items() if _is_cached(item))
        self._harmless = _BOOKKEEPING.union(self._names, cached)
        self._slots = {} if is_pydantic_model(kind) else slots_of(kind)
        self._has_content = has_content(kind)

    def require_whole(self, value: Any, plain: Any) -> None:
        """Raise unless an object that is built from `plain` has all the other state that `value` has."""
        state = self._other_state(value)
        if not state:
            return
        if is_subclass(self._kind, "torch.nn", "Module"):
            raise self._refusal("its weights", "store its state_dict()")
        try:
            rebuilt = self._restore(copied(self._with_excluded_fields(value, plain)))
        except Exception as error:  # if it cannot be built, all is lost
            raise self._loss_of(list(state)) from error
        if lost := [
            name for name in state if not is_same(state[name], _state_called(name, rebuilt), self._lower)
        ]:
            raise self._loss_of(lost)

    def _other_state(self, value: Any) -> dict[str, Any]:
        state = dict(getattr(value, "__dict__", ()))
        state.update(getattr(value, "__pydantic_private__", None) or ())
        for name, slot in self._slots.items():
            with contextlib.suppress(AttributeError):  # it is not set
                state[name] = slot.__get__(value)
        if self._has_content:
            state[_CONTENT] = _content(value)
        return {name: item for name, item in state.items() if name not in self._harmless}

    def _with_excluded_fields(self, value: Any, plain: Any) -> Any:
        """A pydantic model may keep a field out on purpose, and the other state may be made of that."""
        if not is_pydantic_class(self._kind) or type(plain) is not dict or "root" in self._names:
            return plain
        return {name: getattr(value, name) for name in self._names} | plain

    def _loss_of(self, names: list[str]) -> EncodeError:
        return self._refusal(", ".join(names[:5]), "keep that in a field, or register the type with encode=")

    def _refusal(self, lost: str, advice: str) -> EncodeError:
        return EncodeError(
            f"cannot encode {type_name(self._kind)}: only its fields are stored, "
            f"so {lost} would be lost; {advice}"
        )


def require_only_items(mapping: Mapping[Any, Any], lower: Lower) -> None:
    """A mapping is stored as its items. One that has fields too, as a `ModelOutput` has, must mirror them."""
    attributes = dict(getattr(mapping, "__dict__", ()))
    attributes.update((name, getattr(mapping, name, None)) for name in field_names(type(mapping)) or ())
    items = dict(mapping.items())
    for name, attribute in attributes.items():
        is_mirrored = attribute is items.get(name) or (
            isinstance(attribute, dict) and is_same(attribute, items, lower)
        )
        if attribute is not None and not is_mirrored and name not in _BOOKKEEPING:
            raise EncodeError(
                f"cannot encode {type_name(type(mapping))}: a mapping is stored as its items, "
                f"so {name} would be lost; register the type with encode="
            )


def refusing_attributes(kind: type, lower: Callable[[Any], Any]) -> Callable[[Any], Any] | None:
    """Add a check to `lower` for a subclass of a built-in type. Return None if it can have no attributes.

    Such an object is stored as its base type, so the check refuses a public attribute that its items lack.
    Private attributes are the class's own bookkeeping.
    """
    slots = [name for name in slots_of(kind) if not name.startswith("_")]
    if getattr(kind, "n_fields", 0) > getattr(kind, "n_sequence_fields", 0):  # as in `time.struct_time`
        members = (name for name, member in vars(kind).items() if type(member) is types.MemberDescriptorType)
        slots += [name for name in members if name not in getattr(kind, "__match_args__", ())]
    if not (kind.__dictoffset__ or slots):
        return None

    def lower_checked(value: Any) -> Any:
        for name in (*slots, *getattr(value, "__dict__", ())):
            if type(name) is str and name[:1] != "_" and _is_data(value, name):
                raise EncodeError(
                    f"cannot encode {type_name(kind)}: it is stored as its base type, so {name} would be "
                    "lost; convert it, or register the type with encode="
                )
        return lower(value)

    return lower_checked


def _is_data(owner: object, name: str) -> bool:
    """Whether an attribute holds data that the owner's items lack."""
    if (item := getattr(owner, name, None)) is None or callable(item):
        return False
    is_an_item = name in owner if isinstance(owner, dict) else name in getattr(owner, "_fields", ())
    return not (is_an_item or scipy.is_alias(owner, name) or _is_cached(getattr(type(owner), name, None)))


def _is_cached(class_attribute: Any) -> bool:
    return isinstance(class_attribute, functools.cached_property)


def _state_called(name: str, value: Any) -> Any:
    return _content(value) if name == _CONTENT else getattr(value, name, _MISSING)


def _content(value: Any) -> Any:
    base: Any = next(base for base in _HAVE_CONTENT if isinstance(value, base))
    if base is np.ndarray:
        return np.asarray(value)
    return str.__str__(value) if base is str else base(value)
