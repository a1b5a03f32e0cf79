"""Comparing two values, or two files, from Python."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from .._codec.registry import Registry
from .._compare.differences import Difference, differences, facts_of
from .._compare.rules import Rules, make_rules
from .._files.reader import Reader, has_type, stored_records
from .._format.faults import plural
from .._frames.round_trip import as_loaded
from .._helpers.public import public
from .._values.plain import are_identical
from .._values.tree import MISSING

_ROWS = 20


@public
def diff(
    a: Any,
    b: Any,
    *,
    rtol: float = 0,
    atol: float = 0,
    ignore: str | Iterable[str] = (),
    registry: Registry | None = None,
) -> list[Difference]:
    """Compare two values as they would be stored, and return their differences: none if they agree.

    Args:
        a, b: Any values. A `Reader` is compared record by record, with another or with a list.
        rtol, atol: Numbers agree if `|a - b| <= atol + rtol * |b|`. NaN equals NaN.
        ignore: Any of "dtype", "layout" and "containers". With the last, a flat list can be compared with a
            dict: by the order of their leaves. The order of a dict's keys never counts against another dict.
        registry: As for `save`.

    Raises:
        EncodeError: A value cannot be stored.

    >>> (found,) = ev.diff({"x": np.array([1.0, 2.0])}, {"x": np.float32([1, 2.5])}, ignore="dtype")
    >>> found.path, found.index, found.max_error
    ('x', (1,), 0.5)
    """
    return list(_compare(a, b, make_rules(rtol, atol, ignore), registry))


@public
def assert_close(
    a: Any,
    b: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    ignore: str | Iterable[str] = (),
    registry: Registry | None = None,
) -> None:
    """Fail with a table of the differences, unless two values agree.

    The arguments are those of `diff`. A tolerance that is not given is that of `torch.testing.assert_close`
    for the coarser of two tensors' dtypes.

    Raises:
        AssertionError: They differ.

    >>> ev.assert_close({"x": np.float32([0.1 + 0.2])}, {"x": np.float32([0.3000001])})
    """
    __tracebackhide__ = True  # for pytest
    if found := list(_compare(a, b, make_rules(rtol, atol, ignore), registry)):
        places = [
            ("" if one.record is None else f"record {one.record}: ") + one.path for one in found[:_ROWS]
        ]
        width = max(map(len, places))
        rows = [
            f"{place:{width}}  {one.kind:7}  {', '.join(facts_of(one))}"
            for place, one in zip(places, found, strict=False)
        ]
        more = [f"and {len(found) - _ROWS} more"] if found[_ROWS:] else []
        raise AssertionError("\n  ".join([plural(len(found), "difference") + ":", *rows, *more]))


def _compare(a: Any, b: Any, rules: Rules, registry: Registry | None) -> Iterator[Difference]:
    if not any(isinstance(side, Reader) for side in (a, b)):
        yield from differences(as_loaded(a, registry), as_loaded(b, registry), rules)
        return
    # Two files are compared as they are stored, so that no large tensor is in memory whole.
    are_files = all(isinstance(side, Reader) and not has_type(side) for side in (a, b))
    sides = (stored_records(side).values() if are_files else _as_records(side, registry) for side in (a, b))
    for number, (first, second) in enumerate(itertools.zip_longest(*sides, fillvalue=MISSING)):
        if not are_identical(first, second):
            yield from (replace(found, record=number) for found in differences(first, second, rules))


def _as_records(side: Any, registry: Registry | None) -> Iterator[Any]:
    return (as_loaded(record, registry) for record in (side if isinstance(side, Reader | list) else [side]))
