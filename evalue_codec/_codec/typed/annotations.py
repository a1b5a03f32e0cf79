"""Reading annotations as the typing specification defines them, on every Python that is supported."""

import contextlib
import enum
import inspect
import sys
import typing
from typing import Any, get_args, get_origin

from ..classes import type_name

NO_DEFAULT = object()


class Purpose(enum.Enum):
    """What an annotation is compiled for."""

    CHECK = enum.auto()
    """The user's `type=`. What does not fit is refused, and what cannot be checked is a TypeError."""

    RESTORE = enum.auto()
    """A registered class. A field that does not fit its annotation is kept as it was stored."""

    FOR_PYDANTIC = enum.auto()
    FOR_MSGSPEC = enum.auto()
    """The input of that library, which is the judge. Only what it cannot convert itself is converted."""


class Unhashable:
    """Stands for such an object in a key. It keeps the object alive, so that no other gets its `id`."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __hash__(self) -> int:
        return id(self._value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unhashable) and other._value is self._value


def key_of(annotation: Any) -> object:
    """What to remember an annotation by. To Python, `A | B` equals `B | A`, but they are tried in order."""
    if type(annotation) is type:
        return annotation
    with contextlib.suppress(TypeError):
        hash(annotation)
        return annotation, type(annotation), *map(key_of, get_args(annotation))
    return Unhashable(annotation)


def name_of(annotation: Any) -> str:
    return type_name(annotation).rpartition(".")[2] if isinstance(annotation, type) else repr(annotation)


def own_annotations(kind: type) -> dict[str, Any]:
    """Give the annotations of the class itself.

    Python 3.14 evaluates them late, so they may name what is not there.
    """
    if sys.version_info >= (3, 14):
        import annotationlib

        return annotationlib.get_annotations(kind, format=annotationlib.Format.FORWARDREF)
    return inspect.get_annotations(kind)


def is_self(annotation: Any) -> bool:
    return annotation is typing.Self


def parameters_of(generic: Any) -> tuple[Any, ...]:
    return tuple(getattr(generic, "__type_params__", ()) or getattr(generic, "__parameters__", ()))


def default_of(variable: Any) -> Any:
    """A type variable's default, or NO_DEFAULT."""
    has_default = getattr(variable, "has_default", None)
    return variable.__default__ if has_default and has_default() else NO_DEFAULT


def unpacked(annotation: Any) -> Any:
    """The `X` of `*X` or `Unpack[X]`, and None for any other annotation."""
    if getattr(annotation, "__unpacked__", False) is True:
        return tuple[get_args(annotation)]  # type: ignore[misc]
    is_unpack = getattr(get_origin(annotation), "__name__", None) == "Unpack"
    return get_args(annotation)[0] if is_unpack else None
