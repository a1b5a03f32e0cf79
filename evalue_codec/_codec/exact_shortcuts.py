"""Tells the core which classes it may write by itself with `exact=True`, and what it must check first."""

import datetime
import enum
from typing import Any

import numpy as np

from .._engine import Guide, Shortcut
from .._format import named
from .._format.errors import EncodeError
from .everyday import marks, times
from .other_state import fields_of
from .registry import Registry
from .restoring import restore_for
from .shortcuts import MOMENTS, small_copy_for

_ZONES = ("builtins.NoneType", "datetime.timezone", "zoneinfo.ZoneInfo")


def is_exact_zone(tzinfo: datetime.tzinfo | None) -> bool:
    """Whether a zone comes back as the class that it is."""
    return marks.class_name(type(tzinfo)) in _ZONES


def exact_shortcut_for(value: Any, registry: Registry) -> Shortcut | None:
    """Make the shortcut for the class of a value that `exact=True` has just accepted."""
    kind = type(value)
    if kind is np.ndarray:
        return Shortcut(kind, "spec", named.TENSOR)
    shortcut = registry._shortcuts.get(kind)
    if shortcut is None:
        return None
    if registry._entry_for(kind):
        assert shortcut.name is not None
        shortcut.guides = None if issubclass(kind, enum.Enum) else _guides_for(value, shortcut.name, registry)
        return shortcut
    if kind in MOMENTS:
        return Shortcut(kind, "spec", MOMENTS[kind], function=_exact_zone_name)
    if marks.class_name(kind) == marks.TORCH_TENSOR:
        return Shortcut(kind, "spec", named.TENSOR, function=small_copy_for(kind))
    return shortcut if shortcut.name else None


def _exact_zone_name(tzinfo: datetime.tzinfo) -> str | None:
    if not is_exact_zone(tzinfo):
        raise EncodeError("the zone would not come back as it is")  # the core asks the hook for the wording
    return times.zone_name(tzinfo)


def _guides_for(value: Any, name: str, registry: Registry) -> tuple[Guide | None, ...]:
    """Give the guide of each field. Loading converts a field that does not fit its guide."""
    from .typed.guides import guide_of
    from .typed.parts import check_inside

    restore = restore_for(registry, name)
    container: Any = tuple(value) if isinstance(value, tuple) else dict.fromkeys(fields_of(type(value)))
    steps = range(len(container)) if isinstance(value, tuple) else container
    checks = [restore and check_inside(restore, container, step) for step in steps]
    return tuple(guide_of(check) if check else None for check in checks)
