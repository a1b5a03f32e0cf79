"""`evalue verify`."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import click

from .._describing.lines import Line
from .._format.errors import DecodeError, UserError
from .._format.faults import plural
from .._jobs.inputs import InputOptions
from .._log.recovery import Survey
from .._log.unfinished import UNFINISHED
from .._sources.choice import Choice, runs_of
from .._sources.one_file import shown_name
from .._sources.opening import files_of
from .._storage.finding import is_several
from .._storage.gaps import MissingShard
from . import _options
from ._arguments import input_named, limits, open_bytes
from ._terminal import explain, progress, show, show_json


@click.command("verify")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@_options.record
@_options.where
@_options.as_json
def command(files: tuple[str, ...], record: Choice, where: tuple[str, ...], as_json: bool) -> int:
    """Check every byte, and name each damaged record and tensor. Exit with 1 unless all is whole."""
    how = _options.choosing(record, where)
    reports = []
    for report in (report for name in files for report in _reports(name, how)):
        reports.append(report)
        if not as_json:
            show(_lines(reports[-1]))
    if as_json:
        show_json(reports)
    return 0 if all(report["whole"] for report in reports) else 1


def problem(error: Exception) -> dict[str, Any]:
    if not isinstance(error, DecodeError):
        return {"message": explain(error)}
    return {"message": explain(error), "record": error.record, "offset": error.offset, "path": error.path}


def _reports(name: str, how: InputOptions) -> Iterator[dict[str, Any]]:
    try:
        parts = list(_parts(name, how))
    except MissingShard as gap:
        yield {
            "file": shown_name(input_named(name)),
            "whole": False,
            "intact_records": 0,
            "problems": [problem(gap)],
        }
        return
    yield from itertools.starmap(_verify, parts)


def _parts(name: str, how: InputOptions) -> Iterator[tuple[str, Choice]]:
    """The files, each with the records to check in it."""
    if how.query is None and (how.record is None or not is_several(name)):
        yield from ((file, how.record) for file in files_of(name, how.source))
        return
    if name == "-":
        raise UserError("--where would read standard input twice; give a file")
    records = how.open_indexed(name)
    parts = (part for run in runs_of(records.chosen(how.record)) for part in records.parts(run))
    for path, in_file in itertools.groupby(parts, lambda part: part[0].paths[0]):
        yield path, tuple(slice(run.start, run.stop, run.step) for _, run in in_file)


def _verify(file: str, record: Choice) -> dict[str, Any]:
    problems: list[dict[str, Any]] = []
    intact = 0
    try:
        source = open_bytes(file)
        with contextlib.closing(source), progress(shown_name(input_named(file)), [source]):
            survey = Survey(source, limits())
            for finding in survey if record is None else survey.records(record):
                problems += map(problem, finding.errors)
                intact += 0 if finding.errors else finding.record_count
        if record is None and not survey.finished and not problems:
            problems.append({"message": UNFINISHED if source.size else "the file is empty"})
    except (OSError, DecodeError) as error:
        vars(error).pop("file_name", None)
        problems.append(problem(error))
    return {
        "file": shown_name(input_named(file)),
        "whole": not problems,
        "intact_records": intact,
        "problems": problems,
    }


def _lines(report: dict[str, Any]) -> Iterator[Line]:
    verdict = ("whole", "green") if report["whole"] else ("not whole", "red")
    yield [
        (report["file"], "bold"),
        (": ", ""),
        verdict,
        (f", {plural(report['intact_records'], 'intact record')}", ""),
    ]
    yield from ([(f"  {found['message']}", "")] for found in report["problems"])
