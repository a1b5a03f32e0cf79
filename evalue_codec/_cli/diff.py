"""`evalue diff`."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import click

from .._convert import UserError
from .._debug.diff import Difference, differences, facts_of, make_tolerance
from .._debug.numbers import Tolerance
from .._format.faults import plural
from . import _options
from ._inputs import Input, open_records
from ._terminal import Line, about, progress, say, show, show_json


@click.command("diff")
@click.argument("a")
@click.argument("b")
@click.option("--rtol", default=0.0, help="Relative tolerance, as a share of the number in B.")
@click.option("--atol", default=0.0, help="Absolute tolerance.")
@_options.record
@_options.as_json
@_options.input_format
@_options.like
@_options.layout
def command(
    a: str,
    b: str,
    rtol: float,
    atol: float,
    record: int | None,
    as_json: bool,
    input_format: str | None,
    like: str | None,
    layout: Any,
) -> int:
    """Compare A and B, record by record. Exit with 0 if they are equal, 1 if not, and 2 on trouble.

    With --record, a file of one record is compared with that record of the other.
    """
    if a == b == "-":
        raise UserError("only one side can be standard input")
    tolerance = make_tolerance(rtol, atol)
    sides = [
        open_records(name, input_format, like, record, layout, format_is_fallback=True) for name in (a, b)
    ]
    with progress("comparing", [source for side in sides for source in side.sources]):
        found = list(_compare(sides, record, tolerance))
    if as_json:
        show_json({"equal": not found, "differences": list(map(dataclasses.asdict, found))})
    else:
        show(line for difference in found for line in _lines(difference))
        say(plural(len(found), "difference") if found else "no differences")
    return 1 if found else 0


def _compare(sides: list[Input], record: int | None, tolerance: Tolerance) -> Iterator[Difference]:
    for side in sides:
        side.require_whole()
    if record is not None:
        is_single = [len(side) == 1 and any(len(other) != 1 for other in sides) for side in sides]
        numbers = [0 if single else record for single in is_single]
        yield from _compare_records(sides, numbers, tolerance)
        return
    counts = [len(side) for side in sides]
    for number in range(min(counts)):
        found = _compare_records(sides, [number, number], tolerance)
        yield from (dataclasses.replace(item, record=number if max(counts) > 1 else None) for item in found)
    if counts[0] != counts[1]:
        extra = [
            plural(count - min(counts), "more record") if count > min(counts) else None for count in counts
        ]
        yield Difference(".", "missing", extra[0], extra[1], record=min(counts))


def _compare_records(sides: list[Input], numbers: list[int], tolerance: Tolerance) -> Iterator[Difference]:
    values = []
    for side, number in zip(sides, numbers, strict=True):
        with about(side.name):
            values.append(side.read(number))
    first, second = (
        _comparable(side, mine, theirs)
        for side, mine, theirs in zip(sides, values, values[::-1], strict=True)
    )
    return differences(first, second, tolerance)


def _comparable(side: Input, value: Any, other: Any) -> Any:
    """Against a bare tensor, the name of an ONNX tensor does not count."""
    is_named = side.format == "onnx" and isinstance(value, dict) and not isinstance(other, dict)
    return next(iter(value.values())) if is_named else value


def _lines(difference: Difference) -> Iterator[Line]:
    record = "" if difference.record is None else f"record {difference.record}  "
    yield [(record, "dim"), (difference.path, "bold"), (f"  {difference.kind}", "red")]
    sides, *measures = facts_of(difference)
    yield [(f"  {sides}", "")]
    if measures:
        yield [(f"  {', '.join(measures)}", "")]
