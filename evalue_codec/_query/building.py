"""Does what `as_python` does for many values of one type at a time, so that the loop runs in C."""

import itertools
import operator
from typing import Any

import numpy as np

from .._codec.decoding import decoding_for
from .._codec.unchecked_names import lower_unchecked
from .._engine import decode, encode
from .._format import named
from .._format.limits import NO_LIMITS
from .._format.named import Named
from .._paths.loaded import SCALARS, SETS, as_python
from .._paths.names import is_users_name
from .._values.plain import is_plain_or_named

_LOADED_AS_COMPARED = frozenset(
    {named.DATE, named.TIME, named.DATETIME, named.TIMEDELTA, named.UUID, named.DECIMAL, named.PATH}
)
_NUMPY_NUMBERS = frozenset(np.dtype(code).type for code in "?bhilqBHILQefdFD")


def all_as_python(values: list[Any]) -> tuple[list[Any], set[type]]:
    """Build the Python value for each stored one, and return them with their types."""
    kinds = set(map(type, values))
    if kinds <= SCALARS:
        return values, kinds
    if kinds == {Named} and (found := _under_one_name(values)):
        return found
    built = list(map(operator.methodcaller("item") if kinds <= _NUMPY_NUMBERS else as_python, values))
    return built, set(map(type, built))


def _under_one_name(values: list[Named]) -> tuple[list[Any], set[type]] | None:
    if len(set(map(operator.attrgetter("name"), values))) > 1:
        return None
    if is_users_name(values[0]):
        return all_as_python(list(map(operator.attrgetter("value"), values)))
    if values[0].name in SETS:
        return _sets_of_scalars(list(map(operator.attrgetter("value"), values)))
    if values[0].name not in _LOADED_AS_COMPARED or not is_plain_or_named(values):
        return None
    built = decode(encode(values, lower_unchecked), decoding_for(limits=NO_LIMITS))
    kinds = set(map(type, built))
    return None if Named in kinds else (built, kinds)


def _sets_of_scalars(contents: list[Any]) -> tuple[list[Any], set[type]] | None:
    items = itertools.chain.from_iterable(contents)
    are_simple = set(map(type, contents)) == {list} and SCALARS.issuperset(map(type, items))
    return (list(map(frozenset, contents)), {frozenset}) if are_simple else None
