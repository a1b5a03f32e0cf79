"""`evalue recover`."""

import sys

import click

from .._format.errors import UserError
from .._format.lines import plain_text
from .._jobs.damage import Observer, Report
from .._jobs.inputs import InputOptions
from .._jobs.salvaging import salvage
from .._sources.options import SourceOptions
from . import _options
from ._arguments import input_named, limits
from ._output import format_of_output, target_named
from ._terminal import explain, progress, say, show, show_json

SOMETHING_LOST = 3


@click.command("recover")
@click.argument("damaged", metavar="IN")
@click.argument("target", metavar="[OUT]", required=False)
@click.option("--in-place", is_flag=True, help="Finish each unfinished file of IN, which may be a folder.")
@_options.as_json
def command(damaged: str, target: str | None, in_place: bool, as_json: bool) -> int:
    """Copy every intact record of IN to a finished file OUT. Exit with 3 if anything was lost.

    IN is never changed. A record that was found by searching past a damaged header is copied, and
    reported as uncertain: it may be part of a file that another record held. Packs stay packed, and
    a damaged pack loses all of its records.

    With --in-place there is no OUT. It finishes what killed writers have left, and cuts nothing but an
    incomplete last frame. A file that is damaged, or whose writer is at work, stays as it is.
    """
    if in_place == (target is not None):
        raise UserError("give either OUT or --in-place")
    how = InputOptions(SourceOptions(guesses_format=True), limits=limits())
    observer = Observer(progress, explain)
    if target is None:
        report = _finish(damaged, how, observer, as_json)
    else:
        report = _copy(damaged, target, how, observer, as_json)
    if as_json:
        show_json(report.data)
    return 0 if report else SOMETHING_LOST


def _finish(name: str, how: InputOptions, observer: Observer, as_json: bool) -> Report:
    from .._jobs.finishing import finish_in_place  # which imports the write side

    source = sys.stdin.buffer if name == "-" else name
    if as_json:
        return finish_in_place(source, how, observer)
    report = finish_in_place(source, how, observer, lambda file: show([file.line()]))
    say(report.summary)
    return report


def _copy(damaged: str, target: str, how: InputOptions, observer: Observer, as_json: bool) -> Report:
    if target == "-":
        format_of_output(target, "ev")
        if as_json:
            raise UserError("--json and OUT cannot both go to standard output")
    report = salvage(input_named(damaged), target_named(target), how, observer)
    if target == "-":
        for line in report.lines():
            say(plain_text([line]))
    elif not as_json:
        show(report.lines())
    return report
