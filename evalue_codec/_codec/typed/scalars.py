"""Nodes for values that have no parts to check."""

import enum
import sys
import types
import typing
from typing import Any

import numpy as np

from ..._format.named import Named
from ..._format.tags import is_int64
from ..classes import is_subclass
from ..registry import Registry
from ..sparse_tensor import SparseTensor
from .annotations import Purpose
from .nodes import ABSENT, Choice, Custom, Node, unnamed

_EXACT = (
    type(None),
    bool,
    int,
    float,
    complex,
    str,
    bytes,
    range,
    slice,
    types.SimpleNamespace,
    Named,
    SparseTensor,
)
_EXACT_BY_NAME = {
    *(f"datetime.{name}" for name in ("date", "time", "datetime", "timedelta")),
    *("uuid.UUID", "decimal.Decimal", "argparse.Namespace", "torch.dtype", "torch.device", "PIL.Image.Image"),
    *(f"transformers.cache_utils.{name}" for name in ("DynamicCache", "EncoderDecoderCache")),
}
_GENERATORS = [
    ("random", "Random"),
    ("torch", "Generator"),
    *(("numpy.random", name) for name in ("Generator", "RandomState", "BitGenerator")),
]
_NUMPY_KINDS = {bool: "b", int: "iu", float: "iuf", complex: "iufc"}


def node_for(kind: type, registry: Registry, purpose: Purpose) -> Node | None:
    name = "None" if kind is type(None) else kind.__name__
    if issubclass(kind, enum.Enum) and purpose is Purpose.FOR_MSGSPEC:
        return Custom(name, lambda value: _value_of_member(kind, unnamed(value)))
    if issubclass(kind, enum.Enum):
        values = [member.value for member in kind]
        taken = [
            value for value in values if type(value) in (str, int) and _member(kind, value) is not ABSENT
        ]
        return Choice(_choices(name, values), lambda value: _member(kind, value), taken, kind)
    if kind in _NUMPY_KINDS and purpose is Purpose.CHECK:
        return Custom(name, lambda value: _number(kind, value), kind)
    if kind is bytearray:
        return Custom(name, lambda value: bytearray(value) if type(value) is bytes else ABSENT)
    if kind in _EXACT or f"{kind.__module__}.{kind.__qualname__}" in _EXACT_BY_NAME:
        is_open = registry._entry_for(kind) is not None  # its decoder may give a subclass
        return Custom(name, lambda value: value if is_open and isinstance(value, kind) else ABSENT, kind)
    is_path = is_subclass(kind, "pathlib", "PurePath") and kind.__module__.startswith("pathlib")
    is_cache = f"{kind.__module__}.{kind.__name__}" == "transformers.cache_utils.Cache"
    if kind is getattr(sys.modules.get("torch"), "Size", None):
        return Custom(name, lambda value: kind(value) if _are_dims(value) else ABSENT, kind, tuple)
    if (
        is_path
        or is_cache
        or _is_generator(kind)
        or issubclass(kind, np.generic | np.dtype)
        or _is_registered(kind, registry)
    ):
        return Custom(name, lambda value: value if isinstance(value, kind) else ABSENT, kind)
    return None


def literal(choices: tuple[Any, ...]) -> Node:
    """Make the node of a `Literal`.

    True is not 1 here, and a member of an Enum arrives as itself or as its value.
    """
    by_value = {(type(choice), choice): choice for choice in choices}
    members = (choice for choice in choices if isinstance(choice, enum.Enum))
    by_value = {(type(member.value), member.value): member for member in members} | by_value

    def convert(value: Any) -> Any:
        value = unnamed(value)
        try:
            return by_value.get((type(value), value), ABSENT)
        except TypeError:  # it cannot be hashed
            return ABSENT

    return Choice(" or ".join(map(repr, choices)), convert, [value for _, value in by_value])


def _are_dims(value: Any) -> bool:
    return type(value) in (tuple, list) and all(is_int64(dim) for dim in value)


def _is_generator(kind: type) -> bool:
    """Whether it is a random generator of Python, numpy or torch. A user's subclass would not come back."""
    is_librarys_own = kind.__module__.partition(".")[0] in ("random", "numpy", "torch")
    return is_librarys_own and any(is_subclass(kind, *base) for base in _GENERATORS)


def _is_registered(kind: type, registry: Registry) -> bool:
    """Whether a class is registered, or is a base of one that is. `isinstance` cannot tell a Protocol."""
    return typing.Protocol not in kind.__bases__ and (
        registry._entry_for(kind) is not None or any(kind in cls.__mro__ for cls in registry._by_type)
    )


def _number(kind: Any, value: Any) -> Any:
    """A narrower number, if it is one exactly. A bool is no int here."""
    if isinstance(value, np.generic) and value.dtype.kind in _NUMPY_KINDS[kind]:
        value = value.item()
    if type(value) is kind:
        return value
    if type(value) is float and kind is complex:
        return complex(value)
    is_whole = type(value) is int and kind in (float, complex) and value.bit_length() < 1000
    return kind(value) if is_whole and kind(value) == value else ABSENT


def _member(kind: Any, value: Any) -> Any:
    if isinstance(value := unnamed(value), kind):
        return value
    try:
        member = kind(value)
    except (ValueError, TypeError, AttributeError, LookupError):  # also from the class's own `_missing_`
        return ABSENT
    return member if isinstance(member.value, bool) == isinstance(value, bool) else ABSENT


def _value_of_member(kind: Any, value: Any) -> Any:
    """msgspec finds a member by its value, and refuses the member itself unless that is an int or a str."""
    value = value.value if isinstance(value, kind) else value
    return value if type(value) in (int, str) else ABSENT


def _choices(name: str, values: list[Any]) -> str:
    shown = ", ".join(map(repr, values[:8]))
    return f"{name} ({shown}, …)" if values[8:] else f"{name} ({shown})"
