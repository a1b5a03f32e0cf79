"""Compares many values on one side of an operator with many on the other, without trying all pairs."""

import collections
import operator
from collections.abc import Iterable, Iterator
from typing import Any

from .._paths.loaded import Unbuilt
from .comparing import ORDERINGS, Members, Operator, compare, is_in, is_not_in, items_in, kind_of

_WORTH_AN_INDEX = 8  # values


def partners(lefts: Iterable[Any], operate: Operator, rights: Iterable[Any]) -> Iterator[Any]:
    """Yield each value on the right for which the operator holds with some value on the left."""
    if operate is operator.eq:
        lefts = list(lefts)
        if len(lefts) > _WORTH_AN_INDEX:
            return filter(Members(lefts).__contains__, rights)
    elif operate is operator.ne:
        lefts = _two_that_differ(lefts)
    elif operate in ORDERINGS:
        lefts = _most_likely(lefts, operator.lt if operate in (operator.lt, operator.le) else operator.gt)
    else:
        lefts = list(lefts)
    return (right for right in rights if _holds_for_any(lefts, operate, right))


def _holds_for_any(lefts: Any, operate: Operator, right: Any) -> bool:
    if operate in (is_in, is_not_in) and len(lefts) > _WORTH_AN_INDEX:
        items = items_in(right)
        right = right if items is None or _has_lists(lefts, right) else Members(items)
    return any(compare(operate, left, right) for left in lefts)


def _has_lists(lefts: list[Any], container: Any) -> bool:
    """Whether a list is sought in a tensor, which `compare` refuses."""
    return isinstance(container, Unbuilt) and any(isinstance(left, list | tuple) for left in lefts)


def _two_that_differ(values: Iterable[Any]) -> list[Any]:
    """Whatever equals one of two different values differs from the other."""
    found: list[Any] = []
    for value in values:
        if not found or compare(operator.ne, found[0], value):
            found.append(value)
        if len(found) == 2:
            break
    return found


def _most_likely(values: Iterable[Any], is_better: Operator) -> list[Any]:
    """Keep the best value of each kind, such as the least number. Sets and lists may have no best one."""
    best: dict[object, Any] = {}
    others = []
    for value in values:
        kind = complex if isinstance(value, complex) else kind_of(value)
        if isinstance(value, list | tuple | frozenset | collections.deque):
            others.append(value)
        elif value is not None and (kind not in best or _is_better(value, best[kind], is_better)):
            best[kind] = value
    return [*best.values(), *others]


def _is_better(value: Any, best: Any, is_better: Operator) -> bool:
    """Anything is better than a NaN."""
    return compare(operator.ne, best, best) or compare(is_better, value, best)
