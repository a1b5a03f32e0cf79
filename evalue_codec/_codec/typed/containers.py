"""Nodes for lists, tuples, sets and mappings."""

import collections
import functools
from collections import abc
from typing import Any, get_args

from ..._format import named
from ..._format.named import Named
from ..classes import set_versions, versions_of
from .compiler import Compiler
from .nodes import ABSENT, Custom, Entries, Field, Items, Node, Row, VariadicRow

_SETS = (set, frozenset)
_SEQUENCES = (list, tuple, collections.deque)

# For each annotation: what it takes, and what it makes of that; None keeps the value's own type.
_ITEMS: dict[type, tuple[tuple[type, ...], type | None]] = {
    **{kind: (_SEQUENCES, kind) for kind in _SEQUENCES},
    **{kind: (_SETS, kind) for kind in _SETS},
    abc.Sequence: (_SEQUENCES, None),
    abc.MutableSequence: (_SEQUENCES, list),
    abc.Set: (_SETS, None),
    abc.MutableSet: (_SETS, set),
    abc.Collection: (_SEQUENCES + _SETS, None),
    abc.Iterable: (_SEQUENCES + _SETS, None),
}
_MAPPINGS = (
    dict,
    abc.Mapping,
    abc.MutableMapping,
    collections.OrderedDict,
    collections.Counter,
    collections.defaultdict,
)


def node_for(kind: type, annotation: Any, compiler: Compiler) -> Node | None:
    arguments = get_args(annotation)
    if kind is tuple and hasattr(annotation, "__args__") and arguments[1:] != (...,):
        return _tuple(arguments, compiler)
    if kind in _ITEMS:
        item = compiler.compile(arguments[0] if arguments else Any)
        (taken, made) = _ITEMS[kind]
        taken = (made,) if compiler.restoring and made else taken
        if compiler.prepares and taken == _SETS:
            return Items(kind.__name__, set, item, _set_items)
        return Items(
            _name(kind, arguments, item), made or taken[0], item, functools.partial(_items, taken, made)
        )
    if kind in _MAPPINGS:
        key, item = map(compiler.compile, (*arguments, Any, Any)[:2])
        native = dict if kind.__module__ == "collections.abc" else kind
        return Entries(
            _name(kind, arguments, key, item), native, key, item, functools.partial(_entries, native)
        )
    if issubclass(kind, dict | collections.UserDict) and not arguments:
        return Custom(kind.__name__, functools.partial(_own_mapping, kind), kind, dict)
    return None


def _tuple(arguments: tuple[Any, ...], compiler: Compiler) -> Node:
    """A tuple with a type for each position. One of them may stand for any number of items."""
    nodes: list[Node] = []
    repeated = None  # the position of that one
    for argument in arguments:
        spread = compiler.spread(argument)
        if spread is None:
            nodes.append(compiler.compile(argument))
        elif isinstance(spread, Row):
            nodes += [field.node for field in spread.fields]
        elif isinstance(spread, Items) and repeated is None:
            repeated = len(nodes)
            nodes.append(spread.item)
        else:
            raise TypeError("cannot check a tuple that unpacks more than one of any length")
    names = [
        f"*tuple[{node.expected}, ...]" if at == repeated else node.expected for at, node in enumerate(nodes)
    ]
    expected = f"tuple[{', '.join(names)}]"
    if repeated is None:
        return Row(expected, [Field(at, node) for at, node in enumerate(nodes)])
    return VariadicRow(expected, nodes, repeated)


def _set_items(value: Any) -> Any:
    """A set on its way to a model's validation. Its items may be dicts still, and then it is a list."""
    if type(value) is Named and value.name in (named.SET, named.FROZENSET):
        return value.value, list
    return (value, type(value)) if type(value) in _SETS else None


def _own_mapping(kind: Any, value: Any) -> Any:
    """A subclass such as `BatchEncoding`, if it takes a dict and keeps that as it is."""
    if not isinstance(value, dict):
        return ABSENT
    result = kind(value)
    return result if list(result) == list(value) else ABSENT


def _name(kind: type, arguments: tuple[Any, ...], *parts: Node) -> str:
    inside = ", ".join(part.expected for part in parts[: len(arguments)])
    return f"{kind.__name__}[{inside}]" if arguments else kind.__name__


def _items(taken: tuple[type, ...], made: type | None, value: Any) -> Any:
    kind: Any = type(value)
    if kind is Named and value.name in (named.SET, named.FROZENSET):  # whose items could not be hashed yet
        kind = set if value.name == named.SET else frozenset
        value = value.value
    if kind not in taken:
        return None
    keeps_length = kind is collections.deque and made in (kind, None)
    return value, functools.partial(kind, maxlen=value.maxlen) if keeps_length else made or kind


def _entries(native: type, value: Any) -> Any:
    if type(value) is Named and value.name == named.COUNTER:
        value = value.value
    if type(value) is Named and value.name == named.DICT:  # whose keys could not be hashed yet
        return value.value, functools.partial(_mapping, native, None)
    if not isinstance(value, dict):
        return None
    # A Counter or a state_dict is a dict, and stays what it is.
    kind = type(value) if native is dict else native
    return value.items(), functools.partial(_mapping, kind, versions_of(value))


def _mapping(kind: Any, metadata: Any, entries: dict[Any, Any]) -> Any:
    result: Any = kind(None, entries) if kind is collections.defaultdict else kind(entries)
    if metadata is not None and kind is collections.OrderedDict:
        set_versions(result, metadata)
    return result
