"""`evalue diff`."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import click

from .._convert import UserError
from .._debug.calls import is_call
from .._debug.differences import Difference, differences, facts_of
from .._debug.layer_records import has_layers, is_layer
from .._debug.rules import Rules, make_rules
from .._format.faults import plural
from . import _options
from ._inputs import Input, open_records
from ._outputs import writing
from ._terminal import Line, about, progress, say, show, show_json


@click.command("diff")
@click.argument("a")
@click.argument("b")
@click.option("--rtol", default=0.0, help="Relative tolerance, as a share of the number in B.")
@click.option("--atol", default=0.0, help="Absolute tolerance.")
@click.option(
    "--ignore",
    multiple=True,
    metavar="WHAT",
    help="dtype, layout or containers; several with commas between them.",
)
@click.option("--output", "-o", metavar="OUT.png", help="For captures with layers: draw how the error grows.")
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
    ignore: tuple[str, ...],
    output: str | None,
    record: int | None,
    as_json: bool,
    input_format: str | None,
    like: str | None,
    layout: Any,
) -> int:
    """Compare A and B, record by record. Exit with 0 if they are equal, 1 if not, and 2 on trouble.

    With --record, a file of one record is compared with that record of the other.
    Of two captures with layers, it shows how the error grows from layer to layer.
    """
    if a == b == "-":
        raise UserError("only one side can be standard input")
    rules = make_rules(rtol, atol, [word.strip() for words in ignore for word in words.split(",")])
    sides = [
        open_records(name, input_format, like, record, layout, format_is_fallback=True) for name in (a, b)
    ]
    if record is None and all(map(has_layers, sides)):
        return _compare_layers(sides, rules, output, as_json)
    if output:
        raise UserError("--output draws the layers of two captures; make them with layers=True")
    with _comparing(sides):
        found = list(_compare(sides, record, rules))
    if as_json:
        show_json({"equal": not found, "differences": list(map(dataclasses.asdict, found))})
    else:
        show(line for difference in found for line in _lines(difference))
        say(plural(len(found), "difference") if found else "no differences")
    return 1 if found else 0


def _comparing(sides: list[Input]) -> Any:
    return progress("comparing", [source for side in sides for source in side.sources])


def _compare_layers(sides: list[Input], rules: Rules, picture: str | None, as_json: bool) -> int:
    from . import _layers

    with _comparing(sides):
        found = list(_compare(sides, None, rules))
        number, points = _layers.growth_between(*sides)
    is_exact = not (rules.rtol or rules.atol or "dtype" in rules.ignored)
    is_equal = (
        not found
        and not (is_exact and any(point.error.max_error for point in points))
        and not _layers.first_step(points)
    )
    if picture:
        with writing(picture) as file:
            _layers.draw_growth(points, file)
    if as_json:
        show_json(
            {"equal": is_equal, "differences": list(map(dataclasses.asdict, found))}
            | _layers.growth_report(number, points)
        )
    else:
        show(() if is_equal else _layers.growth_lines(number, points))
        say("no differences" if is_equal else f"the calls themselves have {plural(len(found), 'difference')}")
    return 0 if is_equal else 1


def _calls_of(side: Input) -> Sequence[int]:
    """The records to compare. A layer's are no calls, and mean nothing beside another file's records."""
    numbers = range(len(side))
    return [number for number in numbers if not is_layer(side.lazy(number))] if has_layers(side) else numbers


def _compare(sides: list[Input], record: int | None, rules: Rules) -> Iterator[Difference]:
    for side in sides:
        side.require_whole()
    if record is not None:
        is_single = [len(side) == 1 and any(len(other) != 1 for other in sides) for side in sides]
        numbers = [0 if single else record for single in is_single]
        yield from _compare_records(sides, numbers, rules)
        return
    chosen = list(map(_calls_of, sides))
    counts, is_several = list(map(len, chosen)), max(map(len, sides)) > 1
    for pair in zip(*chosen, strict=False):
        found = _compare_records(sides, list(pair), rules)
        yield from (dataclasses.replace(item, record=pair[0] if is_several else None) for item in found)
    if counts[0] != counts[1]:
        extra = [
            plural(count - min(counts), "more record") if count > min(counts) else None for count in counts
        ]
        yield Difference(".", "missing", extra[0], extra[1], record=min(counts))


def _compare_records(sides: list[Input], numbers: list[int], rules: Rules) -> Iterator[Difference]:
    values = []
    for side, number in zip(sides, numbers, strict=True):
        with about(side.name):
            values.append(side.read(number))
    first, second = (
        _comparable(side, mine, theirs)
        for side, mine, theirs in zip(sides, values, values[::-1], strict=True)
    )
    return differences(first, second, rules)


def _comparable(side: Input, value: Any, other: Any) -> Any:
    """Against a bare tensor, the name of an ONNX tensor does not count."""
    if is_call(value) and "call" in value and has_layers(side):  # which only ties the call to its layers
        return {key: item for key, item in value.items() if key != "call"}
    is_named = side.format == "onnx" and isinstance(value, dict) and not isinstance(other, dict)
    return next(iter(value.values())) if is_named else value


def _lines(difference: Difference) -> Iterator[Line]:
    record = "" if difference.record is None else f"record {difference.record}  "
    yield [(record, "dim"), (difference.path, "bold"), (f"  {difference.kind}", "red")]
    sides, *measures = facts_of(difference)
    yield [(f"  {sides}", "")]
    if measures:
        yield [(f"  {', '.join(measures)}", "")]
