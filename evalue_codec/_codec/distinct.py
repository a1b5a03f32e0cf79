"""Refuses the values whose stored form does not tell them from others, so that no two share a digest."""

import enum
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._engine import ByIdentity, Shortcut
from .._format.errors import EncodeError, leave_item
from .._format.named import Named
from .._format.text import brief
from .._integrations import omegaconf
from .anonymous import Anonymous, is_anonymous, is_pytree_node
from .classes import field_annotations, is_config, type_name
from .lost_classes import ClassTrial, require_own_class
from .lowering import lowerer
from .registry import DEFAULT_REGISTRY, Entry, Registry
from .sameness import ATOMS
from .stored_forms import require_unmasked

_SHARED = "two such objects could share a digest"


class ShortcutRefusal(EncodeError):
    """A refusal that may be wrong, since the object may lie in a registered one that the core has written."""


class DistinctValues:
    """Call it with each value that an engine does not know. It returns what to lower in its place.

    `shortcuts` gains the classes whose further instances the core may write without that call. With
    `trusts_classes`, those include each registered class whose first instance holds no anonymous object.
    If a later one does, the error is a `ShortcutRefusal`, and the caller starts again without that option.
    """

    def __init__(self, registry: Registry | None, *, trusts_classes: bool = False) -> None:
        self.shortcuts: ByIdentity[Shortcut] = ByIdentity()
        self._registry = DEFAULT_REGISTRY if registry is None else registry
        self._lower = lowerer(registry)
        self._harmless: set[type] = set()
        self._trusts_classes = trusts_classes
        self._has_trusted = False

    def __call__(self, value: Any) -> Any:
        kind = type(value)
        if kind in self._harmless:
            self._share_shortcut(kind)
            return value
        if entry := self._registry._entry_for(kind):
            return self._registered(value, entry)
        if is_anonymous(kind, self._registry) or is_pytree_node(value):
            raise self._refusal_of(value)
        if omegaconf.is_container(kind):
            _require_self_contained(value)
        if isinstance(value, Mapping):
            require_unmasked(value, self._lower, _SHARED)
            self._require_distinct_keys(value)
        elif isinstance(value, np.ndarray):
            self._require_distinct_keys(value.flat if value.dtype.kind == "O" else ())
        elif not omegaconf.is_container(kind):
            self._harmless.add(kind)
        return value

    def _require_distinct_keys(self, keys: Iterable[object]) -> None:
        """Check keys, or the items of an array, which are made plain before an engine sees them."""
        for key in keys:
            if type(key) is tuple:
                self._require_distinct_keys(key)
            elif type(key) not in ATOMS and isinstance(key, (enum.Enum, tuple, *ATOMS)):
                entry = self._registry._entry_for(type(key))
                if is_anonymous(type(key), self._registry) or (entry and entry.encode):
                    raise self._refusal_of(key)

    def _registered(self, value: object, entry: Entry) -> object:
        """Make plain the anonymous objects whose classes follow from the registered class."""
        name, stored = self._lower(value).payload
        if entry.encode:
            require_own_class(value, entry, stored)
            return Named(name, stored)
        trial = ClassTrial(self._registry, self._lower, lambda: self._lower.restore_for(type(value)))
        anonymous = Anonymous(self._registry, self._lower)
        plain = anonymous.plain(stored)
        for model in (value, *anonymous.met):
            require_unmasked(model, self._lower, _SHARED)
        fields = (
            {} if isinstance(value, enum.Enum) or is_config(type(value)) else field_annotations(type(value))
        )
        for field, item, _ in trial.lost(value, stored, fields):
            error = _refusal(item)
            leave_item(error, field)
            raise error
        if self._trusts_classes and not anonymous.met:
            self._has_trusted |= self._share_shortcut(type(value))
        return Named(name, plain)

    def _share_shortcut(self, kind: type) -> bool:
        """Take over the usual hook's shortcut for a class, and say whether there is one."""
        shortcut = self._lower.shortcuts.get(kind)
        if shortcut and not self.shortcuts.get(kind):
            self.shortcuts.add(kind, shortcut)
        return shortcut is not None

    def _refusal_of(self, value: object) -> EncodeError:
        return ShortcutRefusal("the value must be checked in full") if self._has_trusted else _refusal(value)


def _require_self_contained(config: object) -> None:
    if text := omegaconf.outside_interpolation(config):
        raise EncodeError(
            f"the interpolation {brief(text)} may depend on something outside this config, so {_SHARED}; "
            "pass OmegaConf.to_container(config, resolve=True)"
        )


def _refusal(value: object) -> EncodeError:
    return EncodeError(
        f"the class of a {type_name(type(value))} is not stored, so an object of another class could have "
        "the same digest; register the class with ev.register"
    )
