"""Users' own types, stored under a name."""

from abc import get_cache_token
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._engine import ByIdentity, Guide, Shortcut, forget_options
from .._format.engine import Lowerable
from .._format.named import Named
from .._format.paths import printable
from .._helpers.public import public
from .classes import plain_form, type_name
from .sparse_tensor import SparseTensor

T = TypeVar("T")

Restore = Callable[[Any], Any]
"""Builds an object from its plain value."""

_BUILT_IN = (type(None), bool, int, float, complex, str, bytes, tuple, list, dict, np.ndarray)
_MOST_REMEMBERED = 512


class Entry(NamedTuple):
    """A registered class.

    Without `encode` and `decode`, its plain value is stored, and its annotations rebuild it.
    """

    cls: type
    name: str
    encode: Callable[[Any], Any] | None
    decode: Callable[[Any], Any] | None
    subclasses: bool = False


class Memory(dict[Any, Any]):
    """What has been worked out from a registry. It is bounded, since it keeps classes alive."""

    def remember(self, key: Any, value: T) -> T:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        self[key] = value
        return value


@public
class Registry:
    """A set of registered types of its own, for a library that should not touch those of `ev.register`.

    Pass it as `registry=`. Decoding runs no code but what is registered in it.
    """

    def __init__(self) -> None:
        self.__setstate__({"_by_type": {}, "_by_name": {}})

    def register(
        self,
        cls: type[T],
        name: str | None = None,
        *,
        encode: Callable[[T], Any] | None = None,
        decode: Callable[[Any], T] | None = None,
        subclasses: bool = False,
    ) -> type[T]:
        """Make the instances of a class come back as themselves. It also works as a decorator.

        Args:
            cls: A dataclass, Enum, namedtuple, attrs class, pydantic model or msgspec Struct; or, with
                `encode` and `decode`, any class.
            name: What is stored beside each value; by default, the class's module and name. Registering a
                class again under a new name changes what is written, and the old name stays readable.
            encode: Turns an instance into a value that can be stored.
            decode: Gets that value back, from bytes that may be untrusted, and returns the instance.
            subclasses: Whether subclasses are covered too. Without `decode`, each comes back as itself.

        Raises:
            TypeError: The class needs `encode` and `decode`.
            ValueError: The name is taken, or the class has a fixed form, as `dict` does.

        >>> import fractions
        >>> _ = ev.register(fractions.Fraction, encode=str, decode=fractions.Fraction)
        >>> ev.loads(ev.dumps(fractions.Fraction(1, 3)))
        Fraction(1, 3)
        """
        _check_arguments(cls, name, encode, decode)
        name = type_name(cls) if name is None else name
        if name.startswith("ev."):
            raise ValueError("names that start with 'ev.' belong to the format")
        taken = self._by_name.get(name)
        if taken and type_name(taken.cls) != type_name(cls):  # a notebook may define the same class again
            raise ValueError(f"{name!r} is already registered for {type_name(taken.cls)}")
        self._by_type[cls] = self._by_name[name] = Entry(cls, name, encode, decode, subclasses)
        self._forget()
        return cls

    def __repr__(self) -> str:
        return f"<Registry of {printable(', '.join(self._by_name)) or 'no type'}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"_by_type": self._by_type, "_by_name": self._by_name}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._by_type: dict[type, Entry] = state["_by_type"]
        self._by_name: dict[str, Entry] = state["_by_name"]
        self._handlers: dict[type, Callable[[Any], Any]] = {}
        self._shortcuts: ByIdentity[Shortcut] = ByIdentity()
        self._exact_shortcuts: ByIdentity[Shortcut] = ByIdentity()
        self._unmarked: set[type] = set()  # whose instances need no mark with `exact=True`
        self._guides: dict[str, Guide] = {}  # by the name of a registered class
        self._lowerer: Any = None  # the `lower` hook, which is made on first use
        self._exact_lowerer: Any = None  # the same for `exact=True`
        self._checks = Memory()
        self._abc_token = get_cache_token()

    def _forget(self) -> None:
        """Drop all that was worked out, so that no result depends on earlier calls."""
        self._handlers.clear()
        self._shortcuts.clear()
        self._exact_shortcuts.clear()
        self._unmarked.clear()
        self._guides.clear()
        self._checks.clear()
        self._abc_token = get_cache_token()
        forget_options()

    def _refresh(self) -> None:
        """Forget what is out of date, or has grown too large: it keeps classes alive.

        `Mapping.register(cls)` changes how a class is stored.
        """
        if self._abc_token != get_cache_token() or len(self._handlers) >= _MOST_REMEMBERED:
            self._forget()

    def _entry_for(self, kind: type) -> Entry | None:
        """What covers exactly this class, under the name that it is stored with."""
        for base in kind.__mro__:
            entry = self._by_type.get(base)
            if entry and (base is kind or (entry.subclasses and entry.decode)):
                return entry
            if entry and entry.subclasses:
                return entry._replace(cls=kind, name=f"{entry.name}:{type_name(kind)}")
        return None

    def _decode_function_for(self, name: str) -> Callable[[Any], Any] | None:
        entry = self._by_name.get(name)
        return entry.decode if entry else None

    def _class_for(self, name: str) -> type | None:
        """The class that is rebuilt from its fields. A subclass is found among those that are defined."""
        if entry := self._by_name.get(name):
            return None if entry.decode else entry.cls
        base, _, subclass = name.rpartition(":")
        entry = self._by_name.get(base)
        found = _subclasses(entry.cls) if entry and entry.subclasses and not entry.decode else ()
        kinds = [kind for kind in found if type_name(kind) == subclass]
        return kinds[-1] if kinds else None


def entries_of(registry: Registry) -> list[Entry]:
    """List the entries so that registering them gives the same registry: a class's current name is last."""
    return sorted(registry._by_name.values(), key=lambda entry: registry._by_type.get(entry.cls) is entry)


def _check_arguments(cls: Any, name: Any, encode: Any, decode: Any) -> None:
    is_automatic = encode is None and decode is None
    if not (
        isinstance(cls, type)
        and isinstance(name, str | None)
        and (is_automatic or (callable(encode) and callable(decode)))
    ):
        raise TypeError("register takes a class, a name, and functions for both encode and decode")
    if cls in (*_BUILT_IN, Named, SparseTensor) or issubclass(cls, Lowerable):
        raise ValueError(f"{cls.__name__} has a form of its own, and cannot be registered")
    if is_automatic and plain_form(cls) is None:
        raise TypeError(f"{cls.__name__} is no dataclass, Enum or model, so it needs encode= and decode=")


def _subclasses(cls: type) -> Iterator[type]:
    subclass: type
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


DEFAULT_REGISTRY = Registry()
register = DEFAULT_REGISTRY.register

NO_NAMES = Registry()
"""The registry for tools that examine values.

Only numbers, dicts and tensors are rebuilt, and every other name is checked and stays a `Named`. The marks of
`exact=True` are taken off.
"""

AS_STORED = Registry()
"""The registry for tools that copy values. It is like `NO_NAMES`, but keeps the marks."""
