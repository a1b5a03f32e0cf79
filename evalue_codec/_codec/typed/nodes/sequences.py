# cython: language_level=3, auto_pickle=False, annotation_typing=False
"""Nodes for lists, sets, mappings and tuples."""

from collections.abc import Callable
from typing import Any

from evalue_codec._format.engine import Checked
from evalue_codec._format.errors import ValidationError, leave_item

from .base import ABSENT, Node, State, unnamed


class Items(Node):
    """A container of any length. `opened(value)` gives its items and what to make of them, or None."""

    def __init__(self, expected: str, native: Any, item: Node, opened: Callable[[Any], Any]) -> None:
        Node.__init__(self, expected, None, native)
        self.item = item
        self.opened = opened

    def check(self, value: Any, state: State) -> Any:
        if type(value) is list and self.native is list:
            return self.each(value, state)
        found = self.opened(value)
        if found is None:
            raise self.mismatch(value)
        return self.made(found[1], self.each(list(found[0]), state))

    def each(self, items: list[Any], state: State) -> list[Any]:
        result = items
        for index in range(len(items)):
            if type(items[index]) is not self.item.exact:
                result = items[:] if result is items else result
                result[index] = self.item.checked_at(index, items[index], state)
        return result


class Entries(Node):
    """A mapping. `opened(value)` gives its pairs and what to make of a dict of them, or None."""

    def __init__(
        self, expected: str, native: Any, key: Node, item: Node, opened: Callable[[Any], Any]
    ) -> None:
        Node.__init__(self, expected, None, native)
        self.key = key
        self.item = item
        self.opened = opened

    def check(self, value: Any, state: State) -> Any:
        is_plain = type(value) is dict and self.native is dict
        found: Any = (value.items(), None) if is_plain else self.opened(value)
        if found is None:
            raise self.mismatch(value)
        pairs = [
            (self.key.checked_at(key, key, state), self.item.checked_at(key, item, state))
            for key, item in found[0]
        ]
        entries = self.made(dict, pairs)
        return entries if is_plain else found[1](entries)


class Field:
    """`key` is a name or a position.

    `default` is a function, which may give ABSENT; None makes it required.
    """

    def __init__(self, key: Any, node: Node, default: Callable[[], Any] | None = None) -> None:
        self.key = key
        self.node = node
        self.default = default

    def value_of(self, item: Any, state: State) -> Any:
        if type(item) is Checked:
            return item.value
        if item is not ABSENT:
            return self.node.checked_at(self.key, item, state)
        if self.default is None:
            error = ValidationError(f"expected {self.node.expected}, found nothing: it is missing")
            leave_item(error, self.key)
            raise error
        return self.default()


class Row(Node):
    """A tuple with a type for each position. A NamedTuple is an object, and ignores later items."""

    def __init__(self, expected: str, fields: list[Field], kind: Any = tuple) -> None:
        Node.__init__(self, expected, None, tuple)
        self.fields = fields
        self.kind = kind

    def check(self, value: Any, state: State) -> Any:
        value = unnamed(value)
        if not isinstance(value, tuple | list):
            raise self.mismatch(value)
        if self.kind is tuple and len(value) != len(self.fields):
            raise ValidationError(f"expected {self.expected}, found {len(value)} item(s)")
        outer = state.dims
        items = []
        if self.kind is not tuple:
            state.dims = None
        try:
            for field in self.fields:
                item = value[field.key] if field.key < len(value) else ABSENT
                items.append(field.value_of(item, state))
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
        items = []
        for index, node in enumerate(nodes):
            items.append(node.checked_at(index, value[index], state))
        return tuple(items)
