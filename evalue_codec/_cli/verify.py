"""`evalue verify`."""

import click

from .._jobs.damage import Observer
from .._jobs.verify import VerifyReport, verify_each
from .._sources.choice import Choice
from . import _options
from ._arguments import input_named
from ._terminal import explain, progress, show, show_json


@click.command("verify")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@_options.record
@_options.where
@_options.as_json
def command(files: tuple[str, ...], record: Choice, where: tuple[str, ...], as_json: bool) -> int:
    """Check every byte, and name each damaged record and tensor. Exit with 1 unless all is whole."""
    how = _options.choosing(record, where)
    results = []
    for name in files:
        for result in verify_each(input_named(name), how, Observer(progress, explain)):
            results.append(result)
            if not as_json:
                show(result.lines())
    report = VerifyReport(results)
    if as_json:
        show_json(report.data)
    return 0 if report else 1
