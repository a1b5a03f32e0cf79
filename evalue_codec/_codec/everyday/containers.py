"""The standard library's other containers."""

import collections
import types
from typing import Any

import numpy as np

from ..._engine import encode
from ..._format import named
from ..._format.engine import Lower, Tagged, under
from ..._format.errors import EncodeError, LimitError
from ..._format.reading import NameContext, StaysNamed, expect, fields, is_list_of, with_attributes
from ..._helpers.interrupts import try_and_keep
from ..classes import set_versions
from ..names import plain_key
from .equality import are_distinct


def lower_set(items: Any, lower: Any) -> Tagged:
    """Sorted by their bytes, since a set's own order changes from one process to the next."""
    lowered: dict[int, tuple[Any, Any]] = {}

    def lower_once(value: Any, _: Lower | None = None) -> Any:
        """Remember each result, or every level of sets inside sets would double the work."""
        if id(value) not in lowered:
            lowered[id(value)] = lower(value, lower_once), value
        return lowered[id(value)][0]

    ordered = sorted(items, key=lambda item: encode(item, lower_once))
    if len(set(map(plain_key, ordered))) < len(ordered):
        raise EncodeError("two items of the set are equal once they are plain values")
    return under(named.FROZENSET if isinstance(items, frozenset) else named.SET, ordered)


def read_set(value: Any, context: NameContext) -> set[Any]:
    expect(type(value) is list, "a list")
    result: set[Any] = _hashed(set, value, context)
    return result


def read_frozenset(value: Any, context: NameContext) -> frozenset[Any]:
    return frozenset(read_set(value, context))


def read_dict(value: Any, context: NameContext) -> Any:
    expect(is_list_of(value, tuple) and all(len(pair) == 2 for pair in value), "a List of 2-Tuples")
    return _hashed(dict, value, context)


def _hashed(kind: type, items: list[Any], context: NameContext) -> Any:
    """Build a set or a dict. Keep the `Named` if Python cannot hash its keys, or would merge some."""
    context.check_keys(len(items))
    keys = [pair[0] for pair in items] if kind is dict else items
    if context.rebuilds:
        _refuse_costly_clashes(keys)
        built: list[Any] = []  # a frozen dataclass that has come back as a dict is a TypeError
        if not try_and_keep(built, TypeError, kind, items) and len(built[0]) == len(items):
            return built[0]
    expect(are_distinct(keys, context), "no key or item twice")
    raise StaysNamed


def _refuse_costly_clashes(keys: list[Any]) -> None:
    """Keys of one hash are compared, and numpy compares a number with a range by making an array of it."""
    if not any(_has(range, key) for key in keys if type(key) not in (str, int)):
        return
    by_hash = collections.defaultdict(list)
    for key in keys:
        hashes: list[int] = []
        if not try_and_keep(hashes, TypeError, hash, key):
            by_hash[hashes[0]].append(key)
    for alike in by_hash.values():
        if len(alike) > 1 and _has(range, tuple(alike)) and _has(np.generic, tuple(alike)):
            raise LimitError("a range and a numpy scalar have the same hash, and take too long to compare")


def _has(kind: type, key: Any) -> bool:
    if isinstance(key, slice):
        key = key.start, key.stop, key.step
    return (
        any(_has(kind, part) for part in key) if isinstance(key, tuple | frozenset) else isinstance(key, kind)
    )


def lower_deque(items: Any) -> Tagged:
    return under(named.DEQUE, (list(items), {"maxlen": items.maxlen}))


def read_deque(value: Any, context: NameContext) -> Any:
    items, maxlen = with_attributes(value, list, maxlen=(int, None))
    expect(maxlen is None or len(items) <= maxlen < 1 << 63, "no more items than maxlen")
    return collections.deque(items, maxlen)


def read_counter(value: Any, context: NameContext) -> Any:
    return collections.Counter(_mapping(value))


def read_state_dict(value: Any, context: NameContext) -> Any:
    entries, metadata = with_attributes(value, (dict, named.Named), metadata=dict)
    result: Any = collections.OrderedDict(_mapping(entries))
    set_versions(result, collections.OrderedDict(metadata))
    return result


def _mapping(value: Any) -> Any:
    if isinstance(value, named.Named) and value.name == named.DICT:
        raise StaysNamed
    expect(type(value) is dict, "a dict")
    return value


def lower_range(numbers: range) -> Tagged:
    return under(named.RANGE, {"start": numbers.start, "stop": numbers.stop, "step": numbers.step})


def read_range(value: Any, context: NameContext) -> range:
    start, stop, step = fields(value, start=int, stop=int, step=int)
    # Making a range divides, which takes quadratic time.
    expect(
        step and max(map(int.bit_length, (start, stop, step))) <= 4096,
        "a step that is not 0, and 4096 bits at most",
    )
    return range(start, stop, step)


def lower_slice(part: slice) -> Tagged:
    return under(named.SLICE, {"start": part.start, "stop": part.stop, "step": part.step})


def read_slice(value: Any, context: NameContext) -> slice:
    expect(type(value) is dict and value.keys() == {"start", "stop", "step"}, "the keys start, stop, step")
    return slice(value["start"], value["stop"], value["step"])


def lower_namespace(namespace: Any) -> Tagged:
    return under(named.NAMESPACE, dict(vars(namespace)))


def read_namespace(value: Any, context: NameContext) -> Any:
    attributes = _attributes(value)
    namespace = context.library("argparse").Namespace()
    vars(namespace).update(attributes)  # `setattr` would let the bytes set `__class__` or `__dict__`
    return namespace


def lower_simple_namespace(namespace: Any) -> Tagged:
    return under(named.SIMPLE_NAMESPACE, dict(vars(namespace)))


def read_simple_namespace(value: Any, context: NameContext) -> Any:
    namespace = types.SimpleNamespace()
    vars(namespace).update(_attributes(value))
    return namespace


def _attributes(value: Any) -> Any:
    expect(type(value) is dict and all(type(key) is str for key in value), "a DictStringKey")
    return value
