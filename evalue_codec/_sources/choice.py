"""A choice among records: numbers and ranges, as in Python, in the order in which they were given."""

import array
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .._format.dtypes import Array
from .._format.errors import UserError
from .._format.faults import plural

Pick = int | slice
Choice = tuple[Pick, ...] | None
"""None is all records."""


def parse_choice(texts: Sequence[str]) -> Choice:
    """Raise a `ValueError` or a `TypeError` unless each text is such as `3,7,10:20`."""
    return tuple(_pick(part) for text in texts for part in text.split(",")) or None


def choice_of(record: Pick | Iterable[Pick] | None) -> Choice:
    """Take a choice as Python gives it: a number, a slice, or several of those."""
    if record is None:
        return None
    picks = record if isinstance(record, Iterable) else [record]
    choice = tuple(pick if isinstance(pick, slice) else operator.index(pick) for pick in picks)
    if not choice or any(as_slice(pick).indices(0)[2] < 0 for pick in choice):
        raise ValueError("record must name at least one record, and its slices must go forward")
    return choice


def as_slice(pick: Pick) -> slice:
    return slice(pick, pick + 1 or None) if isinstance(pick, int) else pick


def is_one(choice: Choice) -> bool:
    """Whether it is a single number."""
    return choice is not None and len(choice) == 1 and isinstance(choice[0], int)


def one_after_another(runs: Sequence[range]) -> Sequence[int]:
    return runs[0] if len(runs) == 1 else array.array("q", itertools.chain.from_iterable(runs))


def runs_of(numbers: Sequence[int]) -> Iterator[range]:
    """Cut numbers into ranges."""
    if isinstance(numbers, range):
        yield numbers
        return
    for _, run in itertools.groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        inside = [number for _, number in run]
        yield range(inside[0], inside[-1] + 1)


def is_forward(choice: Choice) -> bool:
    """Whether one pass can give those records, without knowing how many there are."""
    bounds = [bound for one in map(as_slice, choice or ()) for bound in (one.start or 0, one.stop)]
    ends = bounds[:-1] if bounds and bounds[-1] is None else bounds
    return None not in ends and min(ends, default=0) >= 0 and ends == sorted(ends)


def from_start(pick: Pick, count: int) -> Pick:
    """Replace each negative number by what it means among `count` records."""

    def counted(bound: Any) -> Any:
        return max(0, bound + count) if bound is not None and bound < 0 else bound

    return (
        counted(pick) if isinstance(pick, int) else slice(counted(pick.start), counted(pick.stop), pick.step)
    )


def are_picked(numbers: Array, choice: Sequence[Pick]) -> Array:
    """Which of the numbers a forward choice has."""
    found = np.zeros(len(numbers), bool)
    for one in map(as_slice, choice):
        steps = numbers - (one.start or 0)
        found |= (steps >= 0) & (steps % (one.step or 1) == 0) & (one.stop is None or numbers < one.stop)
    return found


def no_such_record(name: str, pick: Pick, count: int) -> UserError:
    which = pick if isinstance(pick, int) else "in that range"
    return UserError(f"{name} has no record {which}: it holds {plural(count, 'record')}")


def _pick(text: str) -> Pick:
    if ":" not in text:
        return int(text)
    pick = slice(*(int(part) if part.strip() else None for part in text.split(":")))
    if pick.indices(0)[2] < 0:
        raise ValueError
    return pick
