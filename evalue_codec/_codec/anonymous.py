"""Objects that are stored without their classes.

An instance of an unregistered dataclass, model, namedtuple or Enum is *anonymous*: only its plain value is
stored. Inside a registered object, the annotation of its field may name its class, and so bring it back.
"""

import collections
import sys
from collections.abc import Mapping
from typing import Any

from .._format import named
from .._format.engine import Lower
from .._format.named import Named
from .classes import is_config, plain_form
from .registry import Registry
from .sameness import ATOMS
from .stored_forms import stored_form


def is_anonymous(kind: type, registry: Registry) -> bool:
    """Whether a class has a plain form and is stored without its name. Any mapping or config is a dict."""
    if kind in ATOMS or registry._entry_for(kind) or issubclass(kind, Mapping) or is_config(kind):
        return False
    return plain_form(kind) is not None


def is_pytree_node(value: object) -> bool:
    """Whether it is an object of the user's that is stored as the children that it gives to jax."""
    if "jax" not in sys.modules or isinstance(value, Mapping | list | tuple):
        return False
    from .._integrations import jax

    return jax.is_node(value)


class Anonymous:
    """Replaces the anonymous objects in values, and lists those that it has met."""

    def __init__(self, registry: Registry, lower: Lower) -> None:
        self._registry = registry
        self._lower = lower
        self.met: list[object] = []

    def plain(self, value: Any) -> Any:
        """Return a value with each anonymous object in it replaced by what is stored for that."""
        kind = type(value)
        count = len(self.met)
        if kind in ATOMS:
            return value
        if kind is list or kind is tuple:
            return kind(map(self.plain, value))
        if kind is collections.deque:
            return kind(map(self.plain, value), value.maxlen)
        if kind is set or kind is frozenset:  # whose plain items may have no hash
            items = list(map(self.plain, value))
            name = named.SET if kind is set else named.FROZENSET
            return Named(name, items) if self.met[count:] else value
        if kind is dict:
            keys = list(map(self.plain, value))
            are_kept = len(self.met) == count
            pairs = list(zip(keys, map(self.plain, value.values()), strict=True))
            return dict(pairs) if are_kept else Named(named.DICT, pairs)
        if not (is_anonymous(kind, self._registry) and (form := stored_form(kind, self._lower))):
            return value
        self._lower(value)  # which refuses one that would not be stored whole
        self.met.append(value)
        return self.plain(form(value))
