"""Users' own types, stored under a name."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._format.engine import Lowerable
from .._format.named import Named
from .._helpers.public import public
from .sparse_tensor import SparseTensor

T = TypeVar("T")

_BUILT_IN = (type(None), bool, int, float, complex, str, bytes, tuple, list, dict, np.ndarray)


class Entry(NamedTuple):
    cls: type
    name: str
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


@public
class Registry:
    """Types with the names and functions that store them. Decoding runs no code but what is registered."""

    def __init__(self) -> None:
        self._by_type: dict[type, Entry] = {}
        self._by_name: dict[str, Entry] = {}

    def register(
        self, cls: type[T], name: str, *, encode: Callable[[T], Any], decode: Callable[[Any], T]
    ) -> None:
        """Store exactly `cls`, not its subclasses, as `Named(name, encode(obj))`.

        `decode` gets that value back, from bytes that may be untrusted. Registering a class again under
        a new name changes what is written, and the old name stays readable.
        """
        if (
            not isinstance(cls, type)
            or not isinstance(name, str)
            or not callable(encode)
            or not callable(decode)
        ):
            raise TypeError("register takes a class, a name, and functions for encode and decode")
        if cls in (*_BUILT_IN, Named, SparseTensor) or issubclass(cls, Lowerable):
            raise ValueError(f"{cls.__name__} has a form of its own, and cannot be registered")
        if name.startswith("ev."):
            raise ValueError("names that start with 'ev.' belong to the format")
        taken = self._by_name.get(name)
        if taken and type_name(taken.cls) != type_name(cls):  # a notebook may define the same class again
            raise ValueError(f"{name!r} is already registered for {type_name(taken.cls)}")
        self._by_type[cls] = self._by_name[name] = Entry(cls, name, encode, decode)


def type_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}".removeprefix("builtins.")


DEFAULT_REGISTRY = Registry()
register = DEFAULT_REGISTRY.register
