"""`evalue diff`."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import click

from .._compare.differences import Difference, facts_of
from .._compare.rules import Rules, make_rules
from .._debug.layer_records import is_layered_capture
from .._debug.layer_report import account_lines
from .._format.errors import UserError
from .._format.faults import plural
from .._format.lines import Line
from .._jobs.comparison import (
    calls_of,
    can_hold_metadata,
    chosen_sides,
    has_safetensors,
    metadata_differences,
    record_differences,
)
from .._jobs.inputs import InputOptions
from .._jobs.overwriting import files_read, refuse_to_replace
from .._outputs.targets import writing
from .._sources.base import Indexed
from .._sources.choice import is_one
from .._sources.opening import with_query
from . import _options
from ._arguments import input_named
from ._output import target_named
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
    how: InputOptions,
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
    sides = _open_both((a, b), how, output)
    are_layered = [how.takes_all_whole and is_layered_capture(side) for side in sides]
    splits = no_metadata or has_safetensors(sides)
    compares_metadata = not (no_metadata or how.record or how.has_condition) and can_hold_metadata(sides)
    in_metadata = metadata_differences(sides, splits=splits) if compares_metadata else []
    if all(are_layered) and "layers" not in ignored:
        return _compare_layers(sides, rules, _LayerOptions(output, precision, mask), in_metadata, as_json)
    if output or precision or mask:
        raise UserError(
            "--output, --precision and --mask are for two captures that were made with layers=True"
        )
    chosen = chosen_sides(sides, how.record, has_condition=how.has_condition)
    if "layers" in ignored:
        for at in itertools.compress(range(len(sides)), are_layered):
            chosen[at] = calls_of(sides[at])
    elif any(are_layered):
        say("only one side is a capture with layers; --ignore layers compares just the calls")
    with progress("comparing", sides, prints=not as_json):
        found = itertools.chain(
            in_metadata, record_differences(chosen, rules, is_single=is_one(how.record), splits=splits)
        )
        count = _report_as_json(list(found)) if as_json else _report(found)
    if not as_json:
        advice = "; --no-metadata compares only the records" if in_metadata else ""
        say(plural(count, "difference") + advice if count else "no differences")
    return 1 if count else 0


def _open_both(names: tuple[str, str], how: InputOptions, picture: str | None) -> list[Indexed]:
    """`--format` is for whichever file has no telling name or magic."""
    how = how._replace(source=how.source._replace(format_is_fallback=True))
    files = list(map(input_named, names))
    sides = [how.open_whole(file, needs_index=True) for file in files]
    if how.query:
        with progress("looking for the paths", sides):
            sides = with_query(sides, how.query, how.record)
    how.refuse_unused(sides)
    read = [file for source, side in zip(files, sides, strict=True) for file in files_read(source, side)]
    refuse_to_replace(picture and target_named(picture), [how.source.like, *read])
    return [side.indexed() for side in sides]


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
    sides: list[Indexed], rules: Rules, options: _LayerOptions, in_metadata: list[Difference], as_json: bool
) -> int:
    from .._describing.growth import draw_growth, growth_lines, growth_report
    from .._jobs.captures import compare_captures

    with progress("comparing", sides):
        found, growth, agrees = compare_captures(sides, rules, options.precision, options.mask)
    is_equal = agrees and not in_metadata
    if options.picture:
        with writing(target_named(options.picture)) as file:
            draw_growth(growth, file)
    if as_json:
        report = {"equal": is_equal, "differences": list(map(dataclasses.asdict, in_metadata + found))}
        show_json(report | growth_report(growth))
    elif is_equal:
        show([(line, "")] for line in account_lines(growth.missing, {}))
        say("no differences; the verdict is: agrees")
    else:
        _report(in_metadata)
        show(growth_lines(growth))
        say(f"the calls themselves have {plural(len(found), 'difference')}")
    return 0 if is_equal else 1


def _lines(difference: Difference) -> Iterator[Line]:
    record = "" if difference.record is None else f"record {difference.record}  "
    yield [(record, "dim"), (difference.path, "bold"), (f"  {difference.kind}", "red")]
    sides, *measures = facts_of(difference)
    yield [(f"  {sides}", "")]
    if measures:
        yield [(f"  {', '.join(measures)}", "")]
