"""Pairs the parts of two containers, so that the order of a dict's keys does not count and their types do."""

import collections
import itertools
from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import Any

from .._format.named import Named
from .._format.paths import EACH, Steps
from .._paths.loaded import SETS, built_keys, pairs_of
from .._values.tree import MISSING, content
from .digest import digest_of_loaded, is_state_dict

Pairs = Collection[tuple[Any, Any]]


def as_compared(value: Any) -> Any:
    """Return a `state_dict` as its dict, and anything else as it is. A digest sees them so too."""
    return value.value[0] if isinstance(value, Named) and is_state_dict(value.name, value.value) else value


def paired_parts(a: Any, b: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Yield each step into two dicts, lists or tuples, with what each side has there or `MISSING`."""
    if not isinstance(a, dict):
        pairs = itertools.zip_longest(a, b, fillvalue=MISSING)
        yield from ((at, *pair) for at, pair in enumerate(pairs))
        return
    yield from _paired_by_key(a.items(), b.items())


def paired_contents(a: Named, b: Named) -> Iterator[tuple[Steps, Any, Any]]:
    """Yield the parts of two values of one name, each with the steps of a path that leads to it."""
    mine, theirs = pairs_of(a), pairs_of(b)
    if mine is not None and theirs is not None:
        yield from ((tuple(built_keys([key])), x, y) for key, x, y in _paired_by_key(mine, theirs))
    elif a.name in SETS and type(a.value) is type(b.value) is list:
        yield from (((EACH,), x, y) for _, x, y in paired_parts(a.value, b.value))
    else:
        yield (), content(a), content(b)


def _paired_by_key(a: Pairs, b: Pairs) -> Iterator[tuple[Any, Any, Any]]:
    theirs = dict(zip(_identities(key for key, _ in b), b, strict=True))
    for identity, (key, item) in zip(_identities(key for key, _ in a), a, strict=True):
        yield key, item, theirs.pop(identity, (key, MISSING))[1]
    yield from ((key, MISSING, item) for key, item in theirs.values())


def _identities(keys: Iterable[object]) -> Iterator[Hashable]:
    """Tell keys apart as a digest does. To Python, 1, 1.0 and True are one key, and each NaN is another."""
    counts = collections.Counter[bytes]()
    for key in keys:
        if type(key) is str or type(key) is int:
            yield key
            continue
        counts[digest := digest_of_loaded(key)] += 1
        yield digest, counts[digest]
