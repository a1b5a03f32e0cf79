"""`evalue inspect`."""

import functools
import shutil

import click

from .._convert import UserError
from .._describing.drawing import Tree
from .._describing.nodes import Detail
from .._describing.report import report_lines, report_on
from . import _options
from ._options import Reading
from ._reading.opening import open_arriving, open_records
from ._terminal import about, progress, show, show_json
from ._unused import refuse_unused


@click.command("inspect")
@click.argument("file")
@click.argument("path", default=".")
@click.option(
    "--schema", is_flag=True, help="Read every record's structure, and list each path with what deviates."
)
@click.option(
    "--stats", is_flag=True, help="Read each tensor, and add min, max, mean, NaN, Inf and a histogram."
)
@click.option("--nonfinite", is_flag=True, help="List each tensor that has a NaN or an infinity, in order.")
@click.option("--all", "everything", is_flag=True, help="Show every item of long lists and dicts.")
@_options.as_json
@_options.follow
@_options.reading
def command(
    file: str,
    path: str,
    schema: bool,
    stats: bool,
    nonfinite: bool,
    everything: bool,
    as_json: bool,
    how: Reading,
) -> None:
    """Show the structure of FILE, or of the part at PATH.

    Of a .ev or safetensors file only the structure and the previews are read. Of many records it takes a
    sample, unless you give --schema, --stats or --nonfinite. A capture with layers is shown as their tree.
    """
    if schema + stats + nonfinite > 1 or (nonfinite and everything):
        raise UserError(
            "--schema, --stats and --nonfinite are reports of their own; --all is for the first two"
        )
    if how.follow and not nonfinite:
        raise UserError("--follow is for --nonfinite, since the other reports need an end")
    if not (schema or nonfinite):
        _show_tree(file, path, Detail(everything, stats), as_json, how)
        return
    records = open_arriving(file, how)
    refuse_unused(how, [records])
    if schema:
        from ._schema import show_schema

        show_schema(records, how.record, path, as_json=as_json, everything=everything)
    else:
        from ._nonfinite import show_nonfinite

        show_nonfinite(records, how.record, path, as_json=as_json, follows=how.follow)


def _show_tree(file: str, path: str, detail: Detail, as_json: bool, how: Reading) -> None:
    records = open_records(file, how, shows_cut=True)
    refuse_unused(how, [records])
    with progress("reading", [records]), about(records.name):
        report = records.facts(how.record)
        chosen = None if how.takes_all_whole else records.chosen(how.record)
        batches = functools.partial(records.batches, how.record, in_part=True)
        report |= report_on(records, chosen, path, detail, records.record_sizes, batches)
    if as_json:
        show_json(report)
    else:
        tree = Tree(shutil.get_terminal_size().columns, "--all", "--stats")
        show(report_lines(report, tree, detail.everything))
