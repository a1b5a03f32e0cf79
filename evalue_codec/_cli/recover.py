"""`evalue recover`."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import click

from .._describing.lines import Line
from .._format.errors import UserError
from .._format.faults import plural
from .._jobs.overwriting import is_same_file
from .._log.recovery import Finding, Survey, copy_intact
from .._outputs.targets import is_pattern, writing
from .._sources.base import about
from .._storage.finding import is_several
from . import _options
from ._arguments import format_of_output, input_named, limits, open_bytes, target_named
from ._terminal import progress, say, show, show_json
from .verify import problem

SOMETHING_LOST = 3


@click.command("recover")
@click.argument("damaged", metavar="IN")
@click.argument("target", metavar="[OUT]", required=False)
@click.option("--in-place", is_flag=True, help="Finish each unfinished file of IN, which may be a folder.")
@_options.as_json
def command(damaged: str, target: str | None, in_place: bool, as_json: bool) -> int:
    """Copy every intact record of IN to a finished file OUT. Exit with 3 if anything was lost.

    IN is never changed. A record that was found by searching past a damaged header is copied, and
    reported as uncertain: it may be part of a file that another record held.

    With --in-place there is no OUT. It finishes what killed writers have left, and cuts nothing but an
    incomplete last frame. A file that is damaged, or whose writer is at work, stays as it is.
    """
    if in_place == (target is not None):
        raise UserError("give either OUT or --in-place")
    if target is None:
        from ._finishing import finish_in_place

        return SOMETHING_LOST if finish_in_place(damaged, as_json=as_json) else 0
    _check_names(damaged, target, as_json)
    source = open_bytes(damaged)
    with (
        progress("recovering", [source]),
        about(source.name),
        writing(target_named(target), streams=True) as file,
    ):
        survey = Survey(source, limits())
        report = _report(copy_intact(survey, file))
    report["finished"] = survey.finished
    if as_json:
        show_json(report)
    elif target == "-":
        for line in _lines(report):
            say("".join(text for text, _ in line))
    else:
        show(_lines(report))
    return SOMETHING_LOST if report["lost"] else 0


def _check_names(damaged: str, target: str, as_json: bool) -> None:
    if is_several(damaged):
        raise UserError("IN must be one file; --in-place finishes the unfinished files of a folder")
    if is_pattern(target):
        raise UserError("recover writes one file, so OUT cannot have a *")
    format_of_output(target, "ev")
    if target == "-" and as_json:
        raise UserError("--json and OUT cannot both go to standard output")
    if target != "-" and is_same_file(target, input_named(damaged)):
        raise UserError("OUT must be another file than IN; --in-place finishes a file where it is")


def _report(findings: Iterable[Finding]) -> dict[str, Any]:
    report: dict[str, Any] = {"recovered": 0, "lost": [], "uncertain": [], "notes": []}
    for finding in findings:
        extent = {"start": finding.offset, "size": finding.size}
        report["lost" if finding.lost else "notes"] += (problem(error) | extent for error in finding.errors)
        if finding.record and finding.uncertain:
            report["uncertain"].append({"record": report["recovered"]} | extent)
        report["recovered"] += finding.record_count
    return report


def _lines(report: dict[str, Any]) -> Iterator[Line]:
    yield [(f"recovered {plural(report['recovered'], 'record')}", "bold")]
    for item in report["lost"]:
        yield [("lost", "red"), (f" {item['size']} bytes from byte {item['start']}: {item['message']}", "")]
    yield from ([("note", "yellow"), (f": {item['message']}", "")] for item in report["notes"])
    if not report["finished"]:
        yield [("note", "yellow"), (": the file is unfinished, so its end may be missing", "")]
    numbers = [item["record"] for item in report["uncertain"]]
    for _, run in itertools.groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        ends = [number for _, number in run]
        which = f"record {ends[0]}" if len(ends) == 1 else f"records {ends[0]} to {ends[-1]}"
        yield [
            ("uncertain", "yellow"),
            (f": {which} of the output, found by searching past a damaged header", ""),
        ]
