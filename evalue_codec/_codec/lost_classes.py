"""Finds the objects inside a registered one that would come back as another class than their own."""

import collections
import enum
import itertools
import types
import typing
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from .._format.engine import Lower
from .._format.errors import EncodeError, leave_item
from .anonymous import Anonymous, is_anonymous
from .classes import field_annotations, plain_form, type_name
from .registry import Entry, Registry, Restore
from .sameness import ATOMS, copied

_MISTAKABLE = (dict, list, tuple, int, float, str)


class Ambiguity(NamedTuple):
    """Where an anonymous object in a registered class may come back as another class."""

    fields: tuple[str, ...] = ()  # whose annotations name an anonymous class, but allow another in its place
    final_classes: tuple[type, ...] = ()  # `fields` is complete only while these have no subclass


def ambiguity_of(kind: type, registry: Registry) -> Ambiguity:
    final_classes: set[type] = set()

    def is_ambiguous(annotation: Any, seen: set[tuple[int, bool]], has_rivals: bool = False) -> bool:
        origin = typing.get_origin(annotation) or annotation
        arguments = typing.get_args(annotation)
        if origin in (typing.Union, types.UnionType):
            has_rivals = has_rivals or len(arguments) - (type(None) in arguments) > 1
        if any(is_ambiguous(argument, seen, has_rivals) for argument in arguments):
            return True
        is_anonymous_class = isinstance(origin, type) and is_anonymous(origin, registry)
        if is_anonymous_class and (has_rivals or type.__subclasses__(origin)):
            return True
        if (id(origin), has_rivals) in seen:
            return False
        seen.add((id(origin), has_rivals))
        if is_anonymous_class and not issubclass(origin, enum.Enum):
            final_classes.add(origin)
            return any(is_ambiguous(inner, seen) for inner in field_annotations(origin).values())
        return any(is_ambiguous(inner, seen, has_rivals) for inner in _stood_for(origin))

    annotations = field_annotations(kind)
    fields = tuple(name for name in annotations if is_ambiguous(annotations[name], set()))
    return Ambiguity(fields, tuple(final_classes))


def _stood_for(annotation: Any) -> list[object]:
    """List the annotations behind an alias, a `NewType` or a `TypedDict`."""
    if isinstance(annotation, typing.NewType):
        return [annotation.__supertype__]
    if type(annotation).__name__ == "TypeAliasType":
        return [annotation.__value__]
    return list(field_annotations(annotation).values()) if hasattr(annotation, "__required_keys__") else []


def require_own_class(value: object, entry: Entry, encoded: object) -> None:
    """Raise if `value` is of a subclass, and the `decode` of its registered base would not give that."""
    if entry.decode is None or type(value) is entry.cls:
        return
    refusal = EncodeError(
        f"{type_name(type(value))} is stored as its base {type_name(entry.cls)}, whose decode= does not give "
        "the subclass back; register the subclass too"
    )
    try:
        is_own = type(entry.decode(copied(encoded))) is type(value)
    except Exception as error:
        raise refusal from error
    if not is_own:
        raise refusal


class ClassTrial:
    """Rebuilds a registered object as loading would, to see what its anonymous objects become."""

    def __init__(self, registry: Registry, lower: Lower, find_restore: Callable[[], Restore]) -> None:
        self._registry = registry
        self._anonymous = Anonymous(registry, lower)
        self._find_restore = find_restore  # called only if needed, since it imports and compiles much

    def lost(
        self, value: object, stored: Any, names: Collection[str]
    ) -> Iterator[tuple[str, object, object]]:
        """Yield the field, the object and what it becomes, for each one that loses its class.

        `stored` is the plain value of `value`, and only the fields in `names` are tried.
        """
        rebuilt = None
        for name in names:
            count = len(self._anonymous.met)
            item = getattr(value, name, None)
            plain = self._anonymous.plain(item)
            if len(self._anonymous.met) == count:
                continue
            # Most fields are settled by their annotations, without the class's own code.
            check = self._check_of(name, value, stored)
            if check and not any(self._lost_in(item, check(copied(plain)))):
                continue
            rebuilt = self._rebuilt(value, stored) if rebuilt is None else rebuilt
            yield from ((name, *pair) for pair in self._lost_in(item, getattr(rebuilt, name, None)))

    def gained(
        self, value: object, stored: Any, names: Collection[str]
    ) -> Iterator[tuple[str, object, object]]:
        """Like `lost`, for each built-in value that loading would mistake for an anonymous object."""
        for name in names:
            item = getattr(value, name, None)
            if type(item) in _MISTAKABLE and (check := self._check_of(name, value, stored)):
                back = check(copied(self._anonymous.plain(item)))
                yield from ((name, *pair) for pair in self._gained_in(item, back))

    def _gained_in(self, value: object, back: object) -> Iterator[tuple[object, object]]:
        if type(value) not in _MISTAKABLE:
            return
        # A member of a StrEnum is still text, and a namedtuple is still a tuple.
        if not isinstance(back, type(value)) and is_anonymous(type(back), self._registry):
            yield value, back
        for item, other in _counterparts(value, back):
            yield from self._gained_in(item, other)

    def _check_of(self, name: str, value: object, stored: object) -> Restore | None:
        from .typed.parts import check_inside

        if type(stored) is tuple:
            return check_inside(
                self._find_restore(), stored, list(field_annotations(type(value))).index(name)
            )
        return check_inside(self._find_restore(), stored, name) if type(stored) is dict else None

    def _rebuilt(self, value: object, stored: object) -> object:
        try:
            return self._find_restore()(copied(self._anonymous.plain(stored)))
        except Exception as error:
            raise EncodeError(
                f"{type_name(type(value))} cannot be rebuilt from its fields: {error}"
            ) from error

    def _lost_in(self, value: Any, back: Any) -> Iterator[tuple[object, object]]:
        kind = type(value)
        if kind in ATOMS:
            return
        if is_anonymous(kind, self._registry) and (form := plain_form(kind)):
            if type(back) is not kind:
                yield value, back
            elif not issubclass(kind, enum.Enum):
                yield from self._lost_in(form(value), form(back))
        for item, other in _counterparts(value, back):
            yield from self._lost_in(item, other)


def _counterparts(value: Any, back: Any) -> Iterator[tuple[object, object]]:
    """Pair what a container holds with what has come back in its place, or else with None."""
    kind = type(value)
    if kind is set or kind is frozenset:
        equals = {item: item for item in back} if isinstance(back, set | frozenset) else {}
        return ((item, equals.get(item)) for item in value)
    if kind is dict:
        value, back = list(value.items()), list(back.items()) if isinstance(back, dict) else []
    elif kind not in (list, tuple, collections.deque):
        return iter(())
    others = back if isinstance(back, list | tuple | collections.deque) else ()
    return zip(value, itertools.chain(others, itertools.repeat(None)), strict=False)


def require_classes_kept(trial: ClassTrial, value: object, stored: object, names: Collection[str]) -> None:
    """Raise if an object in one of these fields would come back as another class.

    A member of an Enum of text or of integers may come back as its value, which it is equal to.
    """
    for name, item, back in trial.lost(value, stored, names):
        if not (type(back) in (str, int) and item == back):
            raise _change_of_class(value, name, item, back, unregistered=item)
    for name, item, back in trial.gained(value, stored, names):
        raise _change_of_class(value, name, item, back, unregistered=back)


def _change_of_class(
    owner: object, field: str, item: object, back: object, unregistered: object
) -> EncodeError:
    error = EncodeError(
        f"{type_name(type(item))} would come back as {type_name(type(back))}, because "
        f"{type_name(type(owner))} does not annotate that field with this class alone; "
        f"register {type_name(type(unregistered))}"
    )
    leave_item(error, field)
    return error
