"""Holds an answer about a path or a condition to that of plain Python."""

import collections
import contextlib
import functools
import itertools

import numpy as np
import torch

import evalue_codec as ev
from tests.laws import plain_python as python
from tests.laws.plain_python import AnyOrder, Lacks, NoAnswer

MOST_REFUSED = 0.1
"""The share of questions that may be refused, of those to which Python has an answer."""


class Refused(Exception):
    pass


def same(found, expected, *, by_class=True):
    """Whether two values are the same. Without `by_class`, a container may have become a plain one."""
    again = functools.partial(same, by_class=by_class)
    if type(expected) is AnyOrder:
        orders = itertools.permutations(found) if isinstance(found, python.COLLECTIONS) else ()
        return any(again(list(order), list(expected)) for order in orders)
    if type(expected) is list and isinstance(found, python.TENSORS):  # the rows that `[*]` gives
        rows = [row[()] if isinstance(row, np.ndarray) else row for row in expected]
        return found.ndim > 0 and len(found) == len(rows) and all(map(again, found, rows))
    if _is_text(found) and _is_text(expected):  # a column of a structured array is stored with no width
        return np.asarray(found).tolist() == np.asarray(expected).tolist()
    if by_class and type(found) is not type(expected):
        return {type(found), type(expected)} == {torch.Tensor, torch.nn.Parameter} and again(
            found.data, expected.data
        )
    if (entries := python.entries(expected)) is not None:
        mine = python.entries(found)
        return (
            mine is not None
            and list(mine) == list(entries)
            and all(map(again, mine.values(), entries.values()))
        )
    if isinstance(expected, list | tuple | collections.deque):
        is_alike = isinstance(found, list | tuple | collections.deque) and len(found) == len(expected)
        return is_alike and all(map(again, found, expected))
    return type(found) is type(expected) and ev.digest(found) == ev.digest(expected)


def _is_text(value):
    return isinstance(value, str | bytes) or (isinstance(value, np.ndarray) and value.dtype.kind in "USTO")


class Tally:
    """Holds each answer to Python's, and counts the refusals."""

    def __init__(self):
        self.answered = 0
        self.refusals = []

    def judge(self, ask, expect, agree=same, *, may_refuse=False, about=""):
        try:
            expected = expect()
        except python.Unjudged:
            return
        except (Lacks, NoAnswer):
            with contextlib.suppress(Refused):
                raise AssertionError(f"{about}: Python has no answer, but ours is {ask()!r:.2000}") from None
            return
        try:
            found = ask()
        except Refused as refusal:
            self.refusals += [] if may_refuse else [str(refusal)]
            return
        assert agree(found, expected), f"{about}: {found!r:.2000} is not {expected!r:.2000}"
        self.answered += 1

    def require_few_refusals(self):
        print(
            f"{self.answered} answered, {len(self.refusals)} refused", *sorted(set(self.refusals)), sep="\n"
        )
        assert self.answered > 20 and len(self.refusals) <= MOST_REFUSED * self.answered


def in_python(action):
    try:
        return action()
    except ValueError as error:  # which a `PathError` is too
        raise Refused(error) from error
