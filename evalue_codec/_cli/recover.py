"""`evalue recover`."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import click

from .._convert import UserError
from .._describing.lines import Line
from .._format.faults import plural
from .._frames.recovery import Finding, Survey, copy_intact
from . import _options
from ._inputs import limits, open_source, shown_name
from ._outputs import is_pattern, output_format, writing
from ._overwriting import is_same_file
from ._terminal import about, progress, say, show, show_json
from .verify import problem

SOMETHING_LOST = 3


@click.command("recover")
@click.argument("damaged", metavar="IN")
@click.argument("target", metavar="OUT")
@_options.as_json
def command(damaged: str, target: str, as_json: bool) -> int:
    """Copy every intact record of IN to a finished file OUT. Exit with 3 if anything was lost.

    IN is never changed. A record that was found by searching past a damaged header is copied, and
    reported as uncertain: it may be part of a file that another record held.
    """
    if is_pattern(target):
        raise UserError("recover writes one file, so OUT cannot have a *")
    output_format(target, "ev")
    source = open_source(damaged)
    if target == "-" and as_json:
        raise UserError("--json and OUT cannot both go to standard output")
    if is_same_file(target, damaged):
        raise UserError("OUT must be another file than IN")
    with progress("recovering", [source]), writing(target) as file, about(shown_name(damaged)):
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


def _report(findings: Iterable[Finding]) -> dict[str, Any]:
    report: dict[str, Any] = {"recovered": 0, "lost": [], "uncertain": [], "notes": []}
    for finding in findings:
        extent = {"start": finding.offset, "size": finding.size}
        report["lost" if finding.lost else "notes"] += (problem(error) | extent for error in finding.errors)
        if finding.record and finding.uncertain:
            report["uncertain"].append({"record": report["recovered"]} | extent)
        report["recovered"] += finding.record is not None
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
