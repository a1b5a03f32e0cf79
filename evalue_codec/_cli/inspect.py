"""`evalue inspect`."""

import shutil

import click

from .._describing.drawing import Tree
from .._describing.nodes import Detail
from .._describing.report import report_lines, report_on
from . import _options
from ._inputs import open_records
from ._options import Reading
from ._terminal import about, progress, show, show_json


@click.command("inspect")
@click.argument("file")
@click.argument("path", default=".")
@click.option(
    "--stats", is_flag=True, help="Read each tensor, and add min, max, mean, NaN, Inf and a histogram."
)
@click.option("--nonfinite", is_flag=True, help="List each tensor that has a NaN or an infinity, in order.")
@click.option("--all", "everything", is_flag=True, help="Show every item of long lists and dicts.")
@_options.as_json
@_options.reading
def command(
    file: str, path: str, stats: bool, nonfinite: bool, everything: bool, as_json: bool, how: Reading
) -> None:
    """Show the structure of FILE, or of the part at PATH.

    Of a .ev or safetensors file only the structure and the previews are read. Many records are summarised,
    and a capture with layers is shown as their tree.
    """
    records = open_records(file, how, shows_cut=not nonfinite)
    if nonfinite:
        from ._nonfinite import show_nonfinite

        show_nonfinite(records, how.record, path, as_json)
        return
    with progress("reading", [records]), about(records.name):
        report = records.facts(how.record)
        chosen = None if how.record is None else records.chosen(how.record)
        report |= report_on(records, chosen, path, Detail(everything, stats), records.record_sizes)
    if as_json:
        show_json(report)
    else:
        show(report_lines(report, Tree(shutil.get_terminal_size().columns, "--all", "--stats"), everything))
