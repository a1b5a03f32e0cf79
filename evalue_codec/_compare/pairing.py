"""Pairs the parts of two containers, so that the order of a dict's keys does not count and their types do."""

import collections
import itertools
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from .._format import named
from .._format.named import Named
from .._values.tree import MISSING, content
from .digest import digest_of_loaded, is_state_dict


def as_compared(value: Any) -> Any:
    """Return a `state_dict` as its dict, and anything else as it is. A digest sees them so too."""
    return value.value[0] if isinstance(value, Named) and is_state_dict(value.name, value.value) else value


def paired_parts(a: Any, b: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Yield each step into two dicts, lists or tuples, with what each side has there or `MISSING`."""
    if not isinstance(a, dict):
        pairs = itertools.zip_longest(a, b, fillvalue=MISSING)
        yield from ((at, *pair) for at, pair in enumerate(pairs))
        return
    theirs = dict(zip(_identities(b), b.items(), strict=True))
    for identity, (key, item) in zip(_identities(a), a.items(), strict=True):
        yield key, item, theirs.pop(identity, (key, MISSING))[1]
    yield from ((key, MISSING, item) for key, item in theirs.values())


def paired_contents(a: Named, b: Named) -> tuple[Any, Any]:
    """Return the contents of two values of one name. A second `ev.dict` takes the order of the first."""
    first, second = content(a), content(b)
    if a.name != named.DICT or not (_is_pairs(first) and _is_pairs(second)):
        return first, second
    places = {identity: at for at, identity in enumerate(_identities(key for key, _ in first))}
    ranks = [places.get(identity, len(places)) for identity in _identities(key for key, _ in second)]
    return first, [second[at] for at in sorted(range(len(second)), key=ranks.__getitem__)]


def _is_pairs(value: object) -> bool:
    return type(value) is list and all(type(pair) is tuple and len(pair) == 2 for pair in value)


def _identities(keys: Iterable[object]) -> Iterator[Hashable]:
    """Tell keys apart as a digest does. To Python, 1, 1.0 and True are one key, and each NaN is another."""
    counts = collections.Counter[bytes]()
    for key in keys:
        if type(key) is str or type(key) is int:
            yield key
            continue
        counts[digest := digest_of_loaded(key)] += 1
        yield digest, counts[digest]
