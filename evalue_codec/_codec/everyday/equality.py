"""Which items of a set, and which keys of an `ev.dict`, are equal by rule E2.

The answer is the same whether the items have been rebuilt or only checked. So `verify` refuses exactly the
sets and dicts that `loads` refuses.
"""

import sys
from collections.abc import Hashable, Iterable

import numpy as np

from ..._format import named
from ..._format.named import Named
from ..._format.reading import NameContext, StaysNamed
from .text import read_decimal

_AS_THEY_ARE = frozenset({type(None), bool, int, float, complex, str, bytes})


def are_distinct(items: list[object], context: NameContext) -> bool:
    """Say whether no two items are equal."""
    return len(set(_identities(items, context._replace(rebuilds=True)))) == len(items)


def _identities(items: Iterable[object], context: NameContext) -> Iterable[Hashable]:
    return (item if type(item) in _AS_THEY_ARE else _identity(item, context) for item in items)


def _identity(item: object, context: NameContext) -> Hashable:
    """Give an object that is equal to the identity of another item exactly if the two items are equal."""
    match item:
        case str() | bytes():
            return item
        case tuple():
            return tuple(_identities(item, context))
        case frozenset():
            return frozenset(_identities(item, context))
        case Named(named.FROZENSET, list() as members):
            return frozenset(_identities(members, context))
        case Named(named.DECIMAL, text):
            try:
                return _identity(read_decimal(text, context), context)
            except StaysNamed:
                return object()
        case np.generic() if item.dtype.names is None and item.dtype.kind not in "Mm":
            number: Hashable = item.item()
            return number
    decimal = sys.modules.get("decimal")  # there can be no Decimal unless that has been imported
    is_number = decimal is not None and isinstance(item, decimal.Decimal) and not item.is_nan()
    return item if is_number else object()
