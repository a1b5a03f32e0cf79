# cython: language_level=3, auto_pickle=False, annotation_typing=False
"""Nodes for classes with named fields."""

from collections.abc import Callable
from typing import Any

from evalue_codec._format.errors import ValidationError, leave_item
from evalue_codec._format.paths import format_path

from .base import ABSENT, Custom, Node, State, is_refusal, unnamed
from .sequences import Field

new_object = object.__new__


class OtherKeys(ValidationError):
    """A dict's keys are not the fields of its class, so that defaults would stand for what was stored."""


class WasSet(list[Any]):
    """A set, as a list for a `__post_init__` that may make a set of it again."""

    original: Any


class SetAsList(Node):
    """A field that takes a list, and so a set if the class's own code turns that list into the same set."""

    def __init__(self, target: Node) -> None:
        Node.__init__(self, target.expected, target.exact)
        self.target = target

    def check(self, value: Any, state: State) -> Any:
        if type(value) is not set:
            return self.target.check(value, state)
        items = WasSet(self.target.check(list(value), state))
        items.original = value
        return items


class KeyRule:
    """Which dicts may stand for a class. Unknown keys are ignored, unless they may be its fields renamed.

    With `written`, the keys that the class itself is stored with, a dict must not both lack one and have an
    unknown key. Without, it must have some known key if it has any.
    """

    def __init__(self, expected: str, known: frozenset[Any], written: frozenset[Any]) -> None:
        self.expected = expected
        self.known = known
        self.written = written

    def require_fit(self, entries: dict[Any, Any]) -> None:
        if self.known.issuperset(entries) or not self.known:
            return
        missing = self.known if self.known.isdisjoint(entries) else self.written.difference(entries)
        if missing:
            unknown = [key for key in entries if key not in self.known]
            raise OtherKeys(
                f"expected {self.expected} with {keys_text(sorted(missing))}, found {keys_text(unknown)} "
                "instead; if a field was renamed, load it with no class and rename the key"
            )

    def misfit(self, entries: dict[Any, Any]) -> int:
        """The class that knows the most of a dict's keys is the one that was meant."""
        count = len(self.known.intersection(entries))
        return 1000 * (len(entries) - count) + len(self.known) - count


def keys_text(keys: list[Any]) -> str:
    return ", ".join([format_path([key])[:40] for key in keys[:5]])


class Record(Node):
    """An object with named fields. `build` makes it of a dict of them; `rebuild` updates a registered one."""

    def __init__(self, expected: str, kind: Any) -> None:
        Node.__init__(self, expected, None, dict)
        self.kind = kind
        self.fields: list[Field] = []
        self.build: Any = None  # without it, the fields are simply set on a new instance
        self.rebuild: Any = None
        self.after: Any = None  # a method to call once they are
        self.is_plain = False  # whether `object.__setattr__` on an empty instance does what `build` would
        self.keywords: tuple[str, ...] = ()  # under which `build` just passes the fields to the class
        self.keeps_instances = False  # whether an instance passes as it is, whatever its fields hold
        self.keys = KeyRule(expected, frozenset(), frozenset())
        self.may_be_sets: list[Field] = []  # whose nodes are `SetAsList`

    def check(self, value: Any, state: State) -> Any:
        return self.built(value, state) if state.tried is None else self.remembered(value, state)

    def built(self, value: Any, state: State) -> Any:
        outer = state.dims
        state.dims = None
        try:
            if type(value) is dict:
                return self.of_dict(value, state)
            return self.of_other(unnamed(value), state)
        finally:
            state.dims = outer

    def of_dict(self, entries: dict[Any, Any], state: State) -> Any:
        self.keys.require_fit(entries)
        if self.build is not None:
            values = self.values_of(entries, state)
            return self.with_its_sets(self.made(self.build, values), values)
        instance = new_object(self.kind)
        for field in self.fields:
            item = field.value_of(entries.get(field.key, ABSENT), state)
            if item is not ABSENT:
                setattr(instance, field.key, item)
        if self.after is not None:
            self.finish(instance)
        return instance

    def finish(self, instance: Any) -> None:
        if not self.may_be_sets:
            self.made(self.after, instance)
            return
        given = {field.key: getattr(instance, field.key, None) for field in self.may_be_sets}
        self.made(self.after, instance)
        self.with_its_sets(instance, given)

    def with_its_sets(self, instance: Any, given: dict[Any, Any]) -> Any:
        for field in self.may_be_sets:
            items = given.get(field.key)
            if type(items) is WasSet and getattr(instance, field.key, None) != items.original:
                error = field.node.mismatch(items.original)
                leave_item(error, field.key)
                raise error
        return instance

    def of_other(self, value: Any, state: State) -> Any:
        if isinstance(value, dict):
            return self.of_dict(dict(value), state)
        if self.rebuild is None or not isinstance(value, self.kind):
            raise self.mismatch(value)
        present = [field for field in self.fields if hasattr(value, field.key)]  # an InitVar is not
        values = {field.key: field.value_of(getattr(value, field.key), state) for field in present}
        return self.rebuild(value, {key: item for key, item in values.items() if type(item) is not WasSet})

    def values_of(self, entries: dict[Any, Any], state: State) -> dict[Any, Any]:
        values = {}
        for field in self.fields:
            item = field.value_of(entries.get(field.key, ABSENT), state)
            if item is not ABSENT:
                values[field.key] = item
        return values

    def misfit(self, value: Any) -> int:
        if type(value) is not dict:
            return 0 if type(value) is self.kind else 1
        return self.keys.misfit(value)


class Model(Custom):
    """A class that another library validates. `keys` says how well a dict fits it."""

    def __init__(self, expected: str, convert: Callable[[Any], Any], kind: Any, keys: KeyRule) -> None:
        Custom.__init__(self, expected, convert, kind, dict)
        self.keys = keys
        self.current_keys: Any = None  # gives `keys` anew, for a class whose fields can change
        # For the core. With pydantic, `convert` is `validate` of what `outline` makes of a dict.
        self.outline: Node | None = None
        self.validate: Any = None
        self.reword: Any = None  # raises the error for an exception of `validate`, unless that words its own
        self.is_compiled = False  # whether `validate` runs no Python code for what `outline` leaves as it is
        self.class_attribute: Any = None  # a name and a value that the class has while `validate` is current
        # With msgspec, this lists the fields if they say all that it checks. Equal keys mean equal lists.
        self.fields_for_core: Any = None
        self.key: Any = None

    def check(self, value: Any, state: State) -> Any:
        return self.built(value, state) if state.tried is None else self.remembered(value, state)

    def built(self, value: Any, state: State) -> Any:
        return self.made(self.convert, value)

    def misfit(self, value: Any) -> int:
        if type(value) is not dict:
            return 1
        keys = self.keys if self.current_keys is None else self.current_keys()
        return keys.misfit(value)


class Outline(Node):
    """A class inside a model, whose library builds it. It stays a dict, with its known fields converted."""

    def __init__(self, expected: str, kind: Any, fields: list[Field], keys: KeyRule) -> None:
        Node.__init__(self, expected, kind, dict)
        self.fields = fields
        self.keys = keys

    def check(self, value: Any, state: State) -> Any:
        return self.built(value, state) if state.tried is None else self.remembered(value, state)

    def built(self, value: Any, state: State) -> Any:
        value = unnamed(value)
        if type(value) is not dict:
            raise self.mismatch(value)
        self.keys.require_fit(value)
        result = dict(value)
        for field in self.fields:
            if field.key in value:
                result[field.key] = field.value_of(value[field.key], state)
        return result

    def misfit(self, value: Any) -> int:
        return self.keys.misfit(value) if type(value) is dict else 1


class Lenient(Node):
    """Keeps a value that its annotation does not describe. With `guards_keys`, `OtherKeys` still passes."""

    def __init__(self, target: Node, guards_keys: bool) -> None:
        Node.__init__(self, target.expected, target.exact)
        self.target = target
        self.guards_keys = guards_keys

    def check(self, value: Any, state: State) -> Any:
        try:
            return self.target.check(value, state)
        except ValidationError as error:
            if not is_refusal(error) or (self.guards_keys and type(error) is OtherKeys):
                raise
            return value
