"""`evalue diff`."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import click

from .._convert import UserError
from .._convert.safetensors import METADATA
from .._debug.calls import is_call
from .._debug.differences import Difference, differences, facts_of
from .._debug.layer_records import has_layers, is_layer
from .._debug.rules import Rules, make_rules
from .._describing.lines import Line
from .._format.faults import plural
from . import _options
from ._inputs import open_records
from ._options import Reading
from ._outputs import writing
from ._overwriting import refuse_to_replace
from ._records import Choice, Input
from ._terminal import progress, say, show, show_json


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
@_options.as_json
@_options.no_metadata
@_options.reading
def command(
    a: str,
    b: str,
    rtol: float,
    atol: float,
    ignore: tuple[str, ...],
    output: str | None,
    as_json: bool,
    no_metadata: bool,
    how: Reading,
) -> int:
    """Compare A and B, record by record. Exit with 0 if they are equal, 1 if not, and 2 on trouble.

    With --record, a file that has just as many records is compared with those records of the other.
    Of two captures with layers, it shows how the error grows from layer to layer.
    """
    if a == b == "-":
        raise UserError("only one side can be standard input")
    rules = make_rules(rtol, atol, [word.strip() for words in ignore for word in words.split(",")])
    sides = [open_records(name, how, format_is_fallback=True) for name in (a, b)]
    refuse_to_replace(output, [how.like, *sides[0].paths, *sides[1].paths])
    if how.record is None and all(map(has_layers, sides)):
        return _compare_layers(sides, rules, output, as_json)
    if output:
        raise UserError("--output draws the layers of two captures; make them with layers=True")
    with progress("comparing", sides, prints=not as_json):
        found = (one for one in _compare(sides, how.record, rules) if not (no_metadata and _is_metadata(one)))
        count, is_about_metadata = _report_as_json(list(found)) if as_json else _report(found)
    if not as_json:
        advice = "; --no-metadata compares only the weights" * is_about_metadata
        say(plural(count, "difference") + advice if count else "no differences")
    return 1 if count else 0


def _is_metadata(difference: Difference) -> bool:
    return difference.path == METADATA or difference.path.startswith((f"{METADATA}.", f"{METADATA}["))


def _report(found: Iterator[Difference]) -> tuple[int, bool]:
    """Print each as it is found.

    Returns how many there were, and whether any was in safetensors' metadata.
    """
    count, is_about_metadata = 0, False
    for difference in found:
        show(_lines(difference))
        count, is_about_metadata = count + 1, is_about_metadata or _is_metadata(difference)
    return count, is_about_metadata


def _report_as_json(found: list[Difference]) -> tuple[int, bool]:
    show_json({"equal": not found, "differences": list(map(dataclasses.asdict, found))})
    return len(found), False


def _compare_layers(sides: list[Input], rules: Rules, picture: str | None, as_json: bool) -> int:
    from . import _growth

    with progress("comparing", sides):
        found = list(_compare(sides, None, rules))
        number, points = _growth.growth_between(*sides)
    is_exact = not (rules.rtol or rules.atol or "dtype" in rules.ignored)
    is_equal = (
        not found
        and not (is_exact and any(point.error.max_error for point in points))
        and not _growth.first_step(points)
    )
    if picture:
        with writing(picture) as file:
            _growth.draw_growth(points, file)
    if as_json:
        show_json(
            {"equal": is_equal, "differences": list(map(dataclasses.asdict, found))}
            | _growth.growth_report(number, points)
        )
    else:
        show(() if is_equal else _growth.growth_lines(number, points))
        say("no differences" if is_equal else f"the calls themselves have {plural(len(found), 'difference')}")
    return 0 if is_equal else 1


def _calls_of(side: Input) -> Sequence[int]:
    """The records to compare. A layer's are no calls, and mean nothing beside another file's records."""
    numbers = range(len(side))
    return [number for number in numbers if not is_layer(side.lazy(number))] if has_layers(side) else numbers


def _compare(sides: list[Input], choice: Choice, rules: Rules) -> Iterator[Difference]:
    chosen = list(map(_calls_of, sides)) if choice is None else _chosen(sides, choice)
    counts = list(map(len, chosen))
    is_several = max(map(len, sides)) > 1 and not isinstance(choice, int)
    first, second = (
        side.at(numbers) if isinstance(numbers, range) else map(side.read, numbers)
        for side, numbers in zip(sides, chosen, strict=True)
    )
    for number, a, b in zip(chosen[0], first, second, strict=False):
        found = differences(_comparable(sides[0], a, b), _comparable(sides[1], b, a), rules)
        yield from (dataclasses.replace(item, record=number if is_several else None) for item in found)
    if counts[0] != counts[1]:
        extra = [
            plural(count - min(counts), "more record") if count > min(counts) else None for count in counts
        ]
        yield Difference(".", "missing", extra[0], extra[1], record=min(counts))


def _chosen(sides: list[Input], choice: Choice) -> list[Sequence[int]]:
    """The shorter file is taken whole if it is as long as what is chosen from the other."""
    longer = max(sides, key=len)
    numbers = longer.chosen(choice)
    return [
        range(len(side)) if len(numbers) == len(side) < len(longer) else side.chosen(choice) for side in sides
    ]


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
