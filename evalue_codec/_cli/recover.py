"""`evalue recover`."""

import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any

import click

from .._convert import UserError
from .._describing.lines import Line
from .._files.recovery import Finding, copy_intact
from .._files.sources import LocalSource, Source
from .._format.faults import plural
from . import _options
from ._inputs import limits, open_source, shown_name
from ._outputs import output_format, writing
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
    output_format(target, "ev")
    source = open_source(damaged)
    if target == "-" and as_json:
        raise UserError("--json and OUT cannot both go to standard output")
    if _is_same_file(source, damaged, target):
        raise UserError("OUT must be another file than IN")
    with progress("recovering", [source]), writing(target) as file, about(shown_name(damaged)):
        report = _report(copy_intact(source, file, limits()))
    if as_json:
        show_json(report)
    elif target == "-":
        for line in _lines(report):
            say("".join(text for text, _ in line))
    else:
        show(_lines(report))
    return SOMETHING_LOST if report["lost"] else 0


def _is_same_file(source: Source, name: str, target: str) -> bool:
    if isinstance(source, LocalSource) and os.path.exists(target.removeprefix("file://")):
        return os.path.samestat(os.fstat(source.file.fileno()), os.stat(target.removeprefix("file://")))
    return name == target != "-"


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
    numbers = [item["record"] for item in report["uncertain"]]
    for _, run in itertools.groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        ends = [number for _, number in run]
        which = f"record {ends[0]}" if len(ends) == 1 else f"records {ends[0]} to {ends[-1]}"
        yield [
            ("uncertain", "yellow"),
            (f": {which} of the output, found by searching past a damaged header", ""),
        ]
