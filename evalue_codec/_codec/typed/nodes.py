# cython: language_level=3, auto_pickle=False, annotation_typing=False
"""The steps that check a decoded value. With `nodes.pxd`, Cython compiles this very file.

A node never changes the value that it is given, since a union may offer that to another node.
"""

from collections.abc import Callable
from typing import Any

from numpy import ndarray

from evalue_codec._format.engine import Checked
from evalue_codec._format.errors import DecodeError, ValidationError, cause_text, found_text, leave_item
from evalue_codec._format.named import Named
from evalue_codec._format.paths import format_path
from evalue_codec._helpers.interrupts import let_interrupt_pass

ABSENT = object()


class OtherKeys(ValidationError):
    """A dict's keys are not the fields of its class, so that defaults would stand for what was stored."""


class WasSet(list[Any]):
    """A set, as a list for a `__post_init__` that may make a set of it again."""

    original: Any


class State:
    """What one pass remembers."""

    def __init__(self) -> None:
        self.dims: Any = None  # the sizes that names of dims have in the current object
        self.tried: Any = None  # below a union, what records and recursive types made of each value


class Node:
    """Takes any value. `expected` is how errors name it."""

    def __init__(self, expected: str, exact: Any = None, native: Any = None) -> None:
        self.expected = expected
        self.exact = exact  # values of exactly this type pass as they are, with no call
        self.native = native or exact  # in a union, values of this type try this node first

    def check(self, value: Any, state: State) -> Any:
        return value

    def built(self, value: Any, state: State) -> Any:
        """`check`, with no memory of earlier calls. Only nodes that are `remembered` have it."""
        raise NotImplementedError

    def misfit(self, value: Any) -> int:
        """How badly a value fits, at a glance. A union tries its nodes in this order."""
        return 0 if type(value) is self.native else 1

    def mismatch(self, value: Any) -> ValidationError:
        return ValidationError(f"expected {self.expected}, found {found_text(value)}")


def checked(node: Node, value: Any, state: State) -> Any:
    return value if type(value) is node.exact else node.check(value, state)


def checked_at(step: Any, node: Node, value: Any, state: State) -> Any:
    if type(value) is node.exact:
        return value
    try:
        return node.check(value, state)
    except DecodeError as error:
        leave_item(error, step)
        raise


class Check:
    """A whole pass."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def __call__(self, value: Any) -> Any:
        return checked(self.node, value, State())


class Custom(Node):
    """Leaves all but its exact type to `convert`, which gives ABSENT for a value that it does not take."""

    def __init__(
        self, expected: str, convert: Callable[[Any], Any], exact: Any = None, native: Any = None
    ) -> None:
        Node.__init__(self, expected, exact, native)
        self.convert = convert

    def check(self, value: Any, state: State) -> Any:
        result = made(self, self.convert, value)
        if result is ABSENT:
            raise self.mismatch(value)
        return result


class Items(Node):
    """A container of any length. `opened(value)` gives its items and what to make of them, or None."""

    def __init__(self, expected: str, native: Any, item: Node, opened: Callable[[Any], Any]) -> None:
        Node.__init__(self, expected, None, native)
        self.item, self.opened = item, opened

    def check(self, value: Any, state: State) -> Any:
        if type(value) is list and self.native is list:
            return self.each(value, state)
        found = self.opened(value)
        if found is None:
            raise self.mismatch(value)
        return made(self, found[1], self.each(list(found[0]), state))

    def each(self, items: list[Any], state: State) -> list[Any]:
        result = items
        for index in range(len(items)):
            if type(items[index]) is not self.item.exact:
                result = items[:] if result is items else result
                result[index] = checked_at(index, self.item, items[index], state)
        return result


class Entries(Node):
    """A mapping. `opened(value)` gives its pairs and what to make of a dict of them, or None."""

    def __init__(
        self, expected: str, native: Any, key: Node, item: Node, opened: Callable[[Any], Any]
    ) -> None:
        Node.__init__(self, expected, None, native)
        self.key, self.item, self.opened = key, item, opened

    def check(self, value: Any, state: State) -> Any:
        is_plain = type(value) is dict and self.native is dict
        found: Any = (value.items(), None) if is_plain else self.opened(value)
        if found is None:
            raise self.mismatch(value)
        pairs = [
            (checked_at(key, self.key, key, state), checked_at(key, self.item, item, state))
            for key, item in found[0]
        ]
        entries = made(self, dict, pairs)
        return entries if is_plain else found[1](entries)


class Field:
    """`key` is a name or a position.

    `default` is a function, which may give ABSENT; None makes it required.
    """

    def __init__(self, key: Any, node: Node, default: Callable[[], Any] | None = None) -> None:
        self.key, self.node, self.default = key, node, default


class Row(Node):
    """A tuple with a type for each position. A NamedTuple is an object, and ignores later items."""

    def __init__(self, expected: str, fields: list[Field], kind: Any = tuple) -> None:
        Node.__init__(self, expected, None, tuple)
        self.fields, self.kind = fields, kind

    def check(self, value: Any, state: State) -> Any:
        value = unnamed(value)
        if not isinstance(value, tuple | list):
            raise self.mismatch(value)
        if self.kind is tuple and len(value) != len(self.fields):
            raise ValidationError(f"expected {self.expected}, found {len(value)} item(s)")
        outer, items = state.dims, []
        if self.kind is not tuple:
            state.dims = None
        try:
            for field in self.fields:
                items.append(
                    field_value(field, value[field.key] if field.key < len(value) else ABSENT, state)
                )
        finally:
            state.dims = state.dims if self.kind is tuple else outer
        return tuple.__new__(self.kind, items)


class VariadicRow(Node):
    """A tuple with a type for each position, of which the one at `repeated` takes any number of items."""

    def __init__(self, expected: str, nodes: list[Node], repeated: int) -> None:
        Node.__init__(self, expected, None, tuple)
        self.nodes = nodes
        self.repeated = repeated

    def check(self, value: Any, state: State) -> Any:
        if not isinstance(value, tuple | list):
            raise self.mismatch(value)
        count = len(value) - len(self.nodes) + 1
        if count < 0:
            raise ValidationError(f"expected {self.expected}, found {len(value)} item(s)")
        at = self.repeated
        nodes = self.nodes[:at] + [self.nodes[at]] * count + self.nodes[at + 1 :]
        return tuple([checked_at(index, nodes[index], value[index], state) for index in range(len(value))])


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
        self.keys = KeyRule(expected, frozenset(), frozenset())
        self.may_be_sets: list[Field] = []  # whose nodes are `SetAsList`

    def check(self, value: Any, state: State) -> Any:
        return self.built(value, state) if state.tried is None else remembered(self, value, state)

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
            return self.with_its_sets(made(self, self.build, values), values)
        instance = new_object(self.kind)
        for field in self.fields:
            item = field_value(field, entries.get(field.key, ABSENT), state)
            if item is not ABSENT:
                setattr(instance, field.key, item)
        if self.after is not None:
            self.finish(instance)
        return instance

    def finish(self, instance: Any) -> None:
        if not self.may_be_sets:
            made(self, self.after, instance)
            return
        given = {field.key: getattr(instance, field.key, None) for field in self.may_be_sets}
        made(self, self.after, instance)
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
        values = {field.key: field_value(field, getattr(value, field.key), state) for field in present}
        return self.rebuild(value, {key: item for key, item in values.items() if type(item) is not WasSet})

    def values_of(self, entries: dict[Any, Any], state: State) -> dict[Any, Any]:
        values = {}
        for field in self.fields:
            item = field_value(field, entries.get(field.key, ABSENT), state)
            if item is not ABSENT:
                values[field.key] = item
        return values

    def misfit(self, value: Any) -> int:
        if type(value) is not dict:
            return 0 if type(value) is self.kind else 1
        return self.keys.misfit(value)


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


class Model(Custom):
    """A class that another library validates. `keys` says how well a dict fits it."""

    def __init__(self, expected: str, convert: Callable[[Any], Any], kind: Any, keys: KeyRule) -> None:
        Custom.__init__(self, expected, convert, kind, dict)
        self.keys = keys

    def check(self, value: Any, state: State) -> Any:
        return self.built(value, state) if state.tried is None else remembered(self, value, state)

    def built(self, value: Any, state: State) -> Any:
        return made(self, self.convert, value)

    def misfit(self, value: Any) -> int:
        return self.keys.misfit(value) if type(value) is dict else 1


class Outline(Node):
    """A class inside a model, whose library builds it. It stays a dict, with its known fields converted."""

    def __init__(self, expected: str, kind: Any, fields: list[Field], keys: KeyRule) -> None:
        Node.__init__(self, expected, kind, dict)
        self.fields = fields
        self.keys = keys

    def check(self, value: Any, state: State) -> Any:
        return self.built(value, state) if state.tried is None else remembered(self, value, state)

    def built(self, value: Any, state: State) -> Any:
        value = unnamed(value)
        if type(value) is not dict:
            raise self.mismatch(value)
        self.keys.require_fit(value)
        result = dict(value)
        for field in self.fields:
            if field.key in value:
                result[field.key] = checked_at(field.key, field.node, value[field.key], state)
        return result

    def misfit(self, value: Any) -> int:
        return self.keys.misfit(value) if type(value) is dict else 1


new_object = object.__new__


def field_value(field: Field, item: Any, state: State) -> Any:
    if type(item) is Checked:
        return item.value
    if item is not ABSENT:
        return checked_at(field.key, field.node, item, state)
    if field.default is None:
        error = ValidationError(f"expected {field.node.expected}, found nothing: it is missing")
        leave_item(error, field.key)
        raise error
    return field.default()


def made(node: Node, make: Any, parts: Any) -> Any:
    """The class's own code has the last word, and whatever that raises is a refusal."""
    try:
        return make(parts)
    except (DecodeError, MemoryError):
        raise
    except Exception as error:
        let_interrupt_pass(error)
        raise ValidationError(f"{node.expected} refused it: {cause_text(error)}") from error


def unnamed(value: Any) -> Any:
    """The writer may have registered the class, and the reader not."""
    return value.value if type(value) is Named and not value.name.startswith("ev.") else value


class Union(Node):
    def __init__(self, expected: str, options: list[Node]) -> None:
        Node.__init__(self, expected)
        self.exacts = {option.exact for option in options if option.exact is not None}
        self.options = [option for option in options if option.exact is not type(None)]

    def check(self, value: Any, state: State) -> Any:
        if type(value) in self.exacts:
            return value
        if len(self.options) == 1:
            return self.first_fit(self.options, value, state)
        ranked = sorted([(option.misfit(value), at, option) for at, option in enumerate(self.options)])
        outer = state.tried
        state.tried = {} if outer is None else outer
        try:
            return self.first_fit([entry[2] for entry in ranked], value, state)
        finally:
            state.tried = outer

    def first_fit(self, options: list[Node], value: Any, state: State) -> Any:
        errors = []
        for option in options:
            dims = state.dims and state.dims.copy()
            try:
                return option.check(value, state)
            except ValidationError as error:
                state.dims = dims
                if error.steps or not error.reason.startswith(f"expected {option.expected}, "):
                    errors.append(error)
        # An option that got further knows more than that the value is none of them.
        raise max(errors, key=_depth) if errors else self.mismatch(value)


def _depth(error: ValidationError) -> int:
    return len(error.steps)


class Recursion(Node):
    """Stands for a type that contains it."""

    def __init__(self, expected: str) -> None:
        Node.__init__(self, expected)
        self.target: Node = self

    def check(self, value: Any, state: State) -> Any:
        return self.built(value, state) if state.tried is None else remembered(self, value, state)

    def built(self, value: Any, state: State) -> Any:
        return checked(self.target, value, state)

    def misfit(self, value: Any) -> int:
        return self.target.misfit(value)


def remembered(node: Node, value: Any, state: State) -> Any:
    """What `node` makes of a value that several options of a union may offer it.

    So a class's own code runs once for each object, and unions of recursive types take no exponential time.
    """
    if (
        type(value) is not dict
        and type(value) is not list
        and type(value) is not Named
        and not _is_row(value)
    ):
        return node.built(value, state)
    key = id(node), id(value)
    if key not in state.tried:
        try:
            state.tried[key] = node.built(value, state), None, value
        except ValidationError as error:
            state.tried[key] = None, (error, error.steps), value
    result, failure, _ = state.tried[key]
    if failure is not None:
        again = type(failure[0])(failure[0].reason)  # of its own, since each caller adds to the path
        again.steps = failure[1]
        raise again from failure[0].__cause__
    return result


def _is_row(value: Any) -> bool:
    """Python has one empty tuple, as it has one of each small number, so those do not stand for one place."""
    return isinstance(value, tuple) and len(value) > 0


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
            if self.guards_keys and type(error) is OtherKeys:
                raise
            return value


class Tensor(Node):
    """A dim is an int, a name, None for any size, or a function of the size and the sizes of the names.

    The one at `variadic` is such a function of any number of dims.
    """

    def __init__(
        self, expected: str, native: Any, convert: Any, accepts: Any, dims: Any, variadic: int
    ) -> None:
        Node.__init__(self, expected, None, native)
        self.convert, self.accepts, self.dims, self.variadic = convert, accepts, dims, variadic
        self.last_dtype: Any = None
        self.shares_memory = native.__module__ == "torch"

    def check(self, value: Any, state: State) -> Any:
        tensor = value if type(value) is self.native else made(self, self.convert, value)
        if tensor is ABSENT:
            raise self.mismatch(value)
        # An array tells its dtype and shape several times faster than the torch tensor made of it.
        subject = value if type(value) is ndarray and self.shares_memory else tensor
        if self.accepts is not None and subject.dtype is not self.last_dtype:
            if not self.accepts(subject.dtype):
                raise self.mismatch(subject)
            self.last_dtype = subject.dtype
        if self.dims is not None:
            state.dims = {} if state.dims is None else state.dims
            count = len(state.dims)
            if not self.has_shape(tuple(subject.shape), state.dims):
                raise self.wrong_shape(subject, list(state.dims.items())[:count])
        return tensor

    def has_shape(self, shape: tuple[Any, ...], sizes: dict[Any, Any]) -> bool:
        if self.variadic >= 0 and len(shape) >= len(self.dims) - 1:
            end = self.variadic + len(shape) - len(self.dims) + 1
            shape = shape[: self.variadic] + (shape[self.variadic : end],) + shape[end:]
        if len(shape) != len(self.dims):
            return False
        for axis in range(len(shape)):
            dim, size = self.dims[axis], shape[axis]
            if type(dim) is str:
                dim = sizes.setdefault(dim, size)
            elif type(dim) is not int:
                dim = size if dim is None or dim(size, sizes) else -1
            if dim != size:
                return False
        return True

    def wrong_shape(self, tensor: Any, bound: list[Any]) -> ValidationError:
        known = ", ".join([f"{name}={size}" for name, size in bound if name in self.expected])
        return ValidationError(
            f"expected {self.expected}{known and ' with '}{known}, found {found_text(tensor)}"
        )
