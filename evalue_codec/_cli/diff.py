"""`evalue diff`."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import click

from .._compare.differences import Difference, differences, facts_of
from .._compare.rules import Rules, make_rules
from .._convert import UserError
from .._convert.safetensors import split_metadata
from .._debug.calls import is_call
from .._debug.layer_records import CAPTURE, has_layers, is_layer, is_layered_capture
from .._debug.layer_report import account_lines
from .._describing.lines import Line
from .._format.faults import plural
from .._values.plain import are_identical
from . import _options
from ._options import Reading
from ._outputs import writing
from ._overwriting import refuse_to_replace
from ._reading.base import Input
from ._reading.choice import is_one
from ._reading.metadata import among_the_weights
from ._reading.opening import open_stored, with_query
from ._terminal import progress, say, show, show_json
from ._unused import refuse_unused


@click.command("diff")
@click.argument("a")
@click.argument("b")
@click.option("--rtol", default=0.0, help="Relative tolerance, as a share of the number in B.")
@click.option("--atol", default=0.0, help="Absolute tolerance.")
@click.option(
    "--ignore",
    multiple=True,
    metavar="WHAT",
    help="dtype, layout, containers, or a capture's layers; several with commas between them.",
)
@click.option("--output", "-o", metavar="OUT.png", help="For captures with layers: draw how the error grows.")
@click.option(
    "--precision",
    metavar="DTYPE",
    help="For captures with layers: what was computed in, if that is coarser than the tensors show. "
    "A dtype, tf32, int8, or a signal-to-noise ratio in dB.",
)
@click.option(
    "--mask",
    metavar="PATH",
    help="For captures with layers: the argument that is true where a place counts, as in kwargs.padding.",
)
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
    precision: str | None,
    mask: str | None,
    as_json: bool,
    no_metadata: bool,
    how: Reading,
) -> int:
    """Compare A and B, record by record. Exit with 0 if they are equal, 1 if not, and 2 on trouble.

    With --record, a file that has just as many records is compared with those records of the other. With
    --where, files of one length are compared where either meets it. Otherwise their metadata is compared
    too, if both formats can hold any.
    Of two captures with layers, it shows how the error grows from layer to layer, and gives a verdict.
    One that is inconclusive has the status 1.
    """
    if a == b == "-":
        raise UserError("only one side can be standard input")
    ignored = {word.strip() for words in ignore for word in words.split(",")}
    rules = make_rules(rtol, atol, ignored - {"layers"})
    sides = with_query([open_stored(name, how, format_is_fallback=True) for name in (a, b)], how)
    refuse_unused(how, sides)
    refuse_to_replace(output, [how.like, *sides[0].paths, *sides[1].paths])
    are_layered = [how.takes_all_whole and is_layered_capture(side) for side in sides]
    splits = no_metadata or any(side.format == "safetensors" for side in sides)
    in_metadata = [] if no_metadata or how.record or how.has_condition else _in_metadata(sides, splits=splits)
    if all(are_layered) and "layers" not in ignored:
        return _compare_layers(sides, rules, _LayerOptions(output, precision, mask), in_metadata, as_json)
    if output or precision or mask:
        raise UserError(
            "--output, --precision and --mask are for two captures that were made with layers=True"
        )
    chosen = _chosen(sides, how)
    if "layers" in ignored:
        for at in itertools.compress(range(len(sides)), are_layered):
            chosen[at] = _calls_of(sides[at])
    elif any(are_layered):
        say("only one side is a capture with layers; --ignore layers compares just the calls")
    with progress("comparing", sides, prints=not as_json):
        found = itertools.chain(
            in_metadata, _compare(sides, chosen, rules, is_single=is_one(how.record), splits=splits)
        )
        count = _report_as_json(list(found)) if as_json else _report(found)
    if not as_json:
        advice = "; --no-metadata compares only the records" if in_metadata else ""
        say(plural(count, "difference") + advice if count else "no differences")
    return 1 if count else 0


def _in_metadata(sides: list[Input], *, splits: bool) -> list[Difference]:
    """It is compared exactly. What a capture says of itself does not count, since a port has other names."""
    if not all(side.holds_metadata for side in sides):
        return []
    both = [(among_the_weights(side) if splits else {}) | side.metadata for side in sides]
    for metadata in both:
        metadata.pop(CAPTURE, None)
    found = differences(both[0], both[1], Rules())
    return [dataclasses.replace(one, path=f"(metadata) {one.path}") for one in found]


def _report(found: Iterable[Difference]) -> int:
    """Print each as it is found, and return how many there were."""
    count = 0
    for difference in found:
        show(_lines(difference))
        count += 1
    return count


def _report_as_json(found: list[Difference]) -> int:
    show_json({"equal": not found, "differences": list(map(dataclasses.asdict, found))})
    return len(found)


class _LayerOptions(NamedTuple):
    picture: str | None
    precision: str | None
    mask: str | None


def _compare_layers(
    sides: list[Input], rules: Rules, options: _LayerOptions, in_metadata: list[Difference], as_json: bool
) -> int:
    from .._debug.growth import Growth
    from .._debug.noise import stated_bits
    from . import _growth

    is_in_decibels = options.precision and options.precision[0].isdigit()
    bits = stated_bits(float(str(options.precision)) if is_in_decibels else options.precision)
    with progress("comparing", sides):
        found = list(_compare(sides, list(map(_calls_of, sides)), rules, is_single=False))
        growth = Growth(sides[0], sides[1], bits, options.mask)
    if not all(side.is_finished for side in sides):
        growth.left_out.setdefault("", "a capture is unfinished, so calls may be missing; finish it")
    allows_rounding = bool(rules.rtol or rules.atol or "dtype" in rules.ignored or options.precision)
    is_equal = (
        not (found or in_metadata) and growth.verdict == "agrees" and (growth.is_exact or allows_rounding)
    )
    if options.picture:
        with writing(options.picture) as file:
            _growth.draw_growth(growth, file)
    if as_json:
        report = {"equal": is_equal, "differences": list(map(dataclasses.asdict, in_metadata + found))}
        show_json(report | _growth.growth_report(growth))
    elif is_equal:
        show([(line, "")] for line in account_lines(growth.missing, {}))
        say("no differences; the verdict is: agrees")
    else:
        _report(in_metadata)
        show(_growth.growth_lines(growth))
        say(f"the calls themselves have {plural(len(found), 'difference')}")
    return 0 if is_equal else 1


def _calls_of(side: Input) -> Sequence[int]:
    return [number for number in range(len(side)) if not is_layer(side.lazy(number))]


def _compare(
    sides: list[Input], chosen: list[Sequence[int]], rules: Rules, *, is_single: bool, splits: bool = False
) -> Iterator[Difference]:
    counts = list(map(len, chosen))
    is_several = max(map(len, sides)) > 1 and not is_single
    first = sides[0].at(chosen[0])
    second = sides[1].at(chosen[1])
    for number, a, b in zip(chosen[0], first, second, strict=False):
        if are_identical(a, b):
            continue
        if splits:
            a = split_metadata(a)[0]
            b = split_metadata(b)[0]
        found = differences(_comparable(sides[0], a, b), _comparable(sides[1], b, a), rules)
        yield from (dataclasses.replace(item, record=number if is_several else None) for item in found)
    for records, count in zip((first, second), counts, strict=True):
        if count == min(counts):
            next(records, None)  # at its end, a pass holds the records to their index
    if counts[0] != counts[1]:
        extra = [
            plural(count - min(counts), "more record") if count > min(counts) else None for count in counts
        ]
        yield Difference(".", "missing", extra[0], extra[1], record=min(counts))


def _chosen(sides: list[Input], how: Reading) -> list[Sequence[int]]:
    """The shorter file is taken whole if it is as long as what --record chooses from the other."""
    if how.has_condition and len(sides[0]) == len(sides[1]):  # what differs may be what the condition tests
        return [sorted({*sides[0].chosen(how.record), *sides[1].chosen(how.record)})] * 2
    longer = max(sides, key=len)
    count = len(longer.chosen(how.record)) if how.record else None
    return [
        range(len(side)) if count == len(side) < len(longer) else side.chosen(how.record) for side in sides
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
