"""Comparing two values, or two files, from Python."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from .._codec.lowering import lowerer
from .._codec.registry import Registry
from .._compare.differences import Difference, differences, facts_of
from .._compare.rules import Rules, make_rules
from .._files.reader import Reader
from .._files.reader_access import has_type, records_of, registry_of, stored_records
from .._format.faults import plural
from .._frames.round_trip import as_loaded, loaded_from
from .._frames.small_frames import split
from .._helpers.public import public
from .._values.plain import are_identical
from .._values.tree import MISSING
from .comparison import for_comparing, has_safetensors, metadata_differences, pair_differences

Numbered = tuple[int, Any]
"""A record, after its number."""

_ROWS = 20


@public
def diff(
    a: Any,
    b: Any,
    *,
    rtol: float = 0,
    atol: float = 0,
    ignore: str | Iterable[str] = (),
    metadata: bool = False,
    registry: Registry | None = None,
) -> list[Difference]:
    """Compare two values as they would be stored, and return their differences: none if they agree.

    Args:
        a, b: Any values. A `Reader` is compared record by record, with another or with a list. Two
            Readers are compared as they are stored, unless one has a `type`. A difference has the number
            that the record has in its file, as in `Reader.numbers`.
        rtol, atol: Numbers agree if `|a - b| <= atol + rtol * |b|`. NaN equals NaN.
            With neither, every bit counts, as it does for `digest`.
        ignore: Any of "dtype", "layout" and "containers". With the last, a flat list can be compared with a
            dict: by the order of their leaves. The order of a dict's keys never counts against another dict.
        metadata: Compare the metadata of two Readers too, with no tolerance, as `evalue diff` does.
        registry: As for `save`.

    Raises:
        EncodeError: A value cannot be stored.

    >>> (found,) = ev.diff({"x": np.array([1.0, 2.0])}, {"x": np.float32([1, 2.5])}, ignore="dtype")
    >>> found.path, found.index, found.max_error
    ('x', (1,), 0.5)
    """
    return list(_compare(a, b, make_rules(rtol, atol, ignore), registry, metadata))


@public
def assert_close(
    a: Any,
    b: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    ignore: str | Iterable[str] = (),
    metadata: bool = False,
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
    if found := list(_compare(a, b, make_rules(rtol, atol, ignore), registry, metadata)):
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


def _compare(a: Any, b: Any, rules: Rules, registry: Registry | None, metadata: bool) -> Iterable[Difference]:
    readers = [side for side in (a, b) if isinstance(side, Reader)]
    if metadata and len(readers) < 2:
        raise TypeError("metadata=True is for two Readers")
    if not readers:
        return _value_differences(a, b, rules, registry)
    inputs = list(map(stored_records, readers))
    splits = has_safetensors(inputs)
    if len(readers) == 2 and not any(map(has_type, readers)):
        # The stored form keeps large tensors in the file.
        sides = [records.numbered(None) for records in for_comparing(inputs)]
        compare = functools.partial(pair_differences, inputs, rules=rules, splits=splits)
    else:
        sides = [_loaded_records(side, registry, readers[0]) for side in (a, b)]
        compare = functools.partial(differences, rules=rules)
    found = list(_in_pairs(sides, compare))
    # A pipe's metadata is complete only after its records.
    return metadata_differences(inputs, splits=splits) + found if metadata else found


def _value_differences(a: object, b: object, rules: Rules, registry: Registry | None) -> Iterable[Difference]:
    """Compare two values as they would be loaded. Equal bytes with no large tensor need no decoding."""
    first, second = split(a, lowerer(registry)), split(b, lowerer(registry))
    if not (first[1] or second[1]) and first[0] == second[0]:
        return ()
    return differences(loaded_from(first), loaded_from(second), rules)


def _in_pairs(
    sides: list[Iterator[Numbered]], compare: Callable[[Any, Any], Iterator[Difference]]
) -> Iterator[Difference]:
    """Compare records in their order. Each that only one side has is a difference of its own."""
    for (number, a), (other, b) in itertools.zip_longest(sides[0], sides[1], fillvalue=(0, MISSING)):
        if not are_identical(a, b):
            yield from (replace(one, record=other if a is MISSING else number) for one in compare(a, b))


def _loaded_records(side: Any, registry: Registry | None, reader: Reader[Any]) -> Iterator[Numbered]:
    """Give a side's records as they would be stored. A Reader's registry names the objects it built."""
    if isinstance(side, Reader):
        registry = registry_of(side) or registry
        records = records_of(side).numbered(None)
    else:
        registry = registry or registry_of(reader)
        records = enumerate(side if isinstance(side, list) else [side])
    return ((number, as_loaded(record, registry)) for number, record in records)
