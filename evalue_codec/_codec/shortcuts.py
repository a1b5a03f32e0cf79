"""Tells the core how to write everyday values and the members of Enums, with no call of the hook."""

import datetime
import enum
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._engine import Shortcut
from .._format import named
from .._format.dtypes import DTYPES, code_of
from .._format.engine import SmallCopy
from .._format.named import Named
from .classes import is_subclass, slots_of
from .registry import Registry

Handler = Callable[[Any], Any]

_NAMES: dict[type, str] = {
    int: named.BIGINT,
    complex: named.COMPLEX,
    set: named.SET,
    frozenset: named.FROZENSET,
    datetime.date: named.DATE,
    datetime.timedelta: named.TIMEDELTA,
}
MOMENTS: dict[type, str] = {datetime.datetime: named.DATETIME, datetime.time: named.TIME}
_SCALARS = (type(None), bool, int, float, str)


def with_shortcut(kind: type, handler: Handler, registry: Registry) -> Handler:
    """Give the core its shortcut for a class, if it has one. Return the handler to use from now on."""
    entry = registry._entry_for(kind)
    if issubclass(kind, enum.Enum) and not (entry and entry.encode):
        return _remembering(kind, entry and entry.name, handler, registry)
    if entry:
        return handler
    if name := _name_of_constants(kind):
        return _remembering(kind, name, handler, registry)
    if shortcut := shortcut_for_tuple(kind, None) if handler is tuple else _shortcut_for(kind):
        registry._shortcuts.add(kind, shortcut)
    return handler


def _name_of_constants(kind: type) -> str | None:
    """Return the name for a class whose usual instances are few, and never change."""
    if kind is type:
        return named.SCALAR_TYPE
    if kind is _loaded("torch", "dtype"):
        return named.TORCH_DTYPE
    is_of_numbers = issubclass(kind, np.dtype) and issubclass(
        getattr(kind, "type", object), np.number | np.bool_
    )
    return named.DTYPE if is_of_numbers else None


def _shortcut_for(kind: Any) -> Shortcut | None:
    if kind in _NAMES:
        return Shortcut(kind, "spec", _NAMES[kind])
    if kind is Named:
        return Shortcut(kind, "any name")
    if kind is bytearray:
        return Shortcut(kind, "copy", function=bytes)
    if kind in MOMENTS:
        from .everyday.times import zone_name

        return Shortcut(kind, "spec", MOMENTS[kind], function=zone_name)
    if kind is _loaded("uuid", "UUID"):
        return Shortcut(kind, "spec", named.UUID, slots=[slots_of(kind)["int"]])
    if kind is _loaded("decimal", "Decimal"):
        return Shortcut(kind, "spec", named.DECIMAL)
    if issubclass(kind, np.number | np.bool_) and kind.__module__ == "numpy":
        code = code_of(np.dtype(kind))
        is_known = code is not None and DTYPES[code].in_numpy
        return Shortcut(kind, "spec", named.SCALAR, code=code or 0) if is_known else None
    small_copy = small_copy_for(kind)
    return Shortcut(kind, "copy", function=small_copy) if small_copy else None


def _loaded(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


def shortcut_for_tuple(kind: Any, name: str | None, final_classes: tuple[type, ...] = ()) -> Shortcut | None:
    """Make the shortcut for a subclass of `tuple`, if it has its usual items and no room for more."""
    is_plain = kind.__iter__ is tuple.__iter__ and not kind.__dictoffset__
    return Shortcut(kind, "items", name, final_classes=final_classes) if is_plain else None


def small_copy_for(kind: type) -> SmallCopy | None:
    if not is_subclass(kind, "torch", "Tensor"):
        return None
    from .._integrations import torch

    return torch.small_copy_for(kind)


def _remembering(kind: type, name: str | None, handler: Handler, registry: Registry) -> Handler:
    """Wrap a handler, so that it tells the core each instance that it stores as a scalar under `name`."""
    shortcut = Shortcut(kind, "members", name)
    registry._shortcuts.add(kind, shortcut)

    def lower_member(member: object) -> Any:
        lowered = handler(member)
        stored = lowered if name is None else lowered.payload[1]
        if type(stored) in _SCALARS and shortcut.known.get(member) is None:
            shortcut.known.add(member, stored)
        return lowered

    return lower_member
