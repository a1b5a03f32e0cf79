"""`evalue inspect`."""

import shutil

import click

from .._describing.drawing import Tree
from .._describing.nodes import Detail
from .._describing.report import report_lines, report_on
from .._format.errors import UserError
from .._jobs.inputs import InputOptions
from .._sources.base import Indexed, about
from . import _options
from ._arguments import input_named
from ._terminal import progress, show, show_json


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
    how: InputOptions,
) -> None:
    """Show the structure of FILE, or of the part at PATH.

    Of a .ev or safetensors file only the structure and the previews are read. Of many records it takes a
    sample, unless you give --schema, --stats or --nonfinite. A capture with layers is shown as their tree.
    """
    if schema + stats + nonfinite > 1 or (nonfinite and everything):
        raise UserError(
            "--schema, --stats and --nonfinite are reports of their own; --all is for the first two"
        )
    if how.source.follow and not nonfinite:
        raise UserError("--follow is for --nonfinite, since the other reports need an end")
    if not (schema or nonfinite):
        _show_tree(file, path, Detail(everything, stats), as_json, how)
        return
    records = how.open(input_named(file))
    how.refuse_unused([records])
    if schema:
        from ._schema import show_schema

        show_schema(records, how.record, path, as_json=as_json, everything=everything)
    else:
        from ._nonfinite import show_nonfinite

        show_nonfinite(records, how.record, path, as_json=as_json, follows=bool(how.source.follow))


def _show_tree(file: str, path: str, detail: Detail, as_json: bool, how: InputOptions) -> None:
    records = _open_even_if_cut(file, how)
    how.refuse_unused([records])
    with progress("reading", [records]), about(records.name):
        report = report_on(records, how.record, path, detail)
    if as_json:
        show_json(report)
    else:
        tree = Tree(shutil.get_terminal_size().columns, "--all", "--stats")
        show(report_lines(report, tree, detail.everything))


def _open_even_if_cut(file: str, how: InputOptions) -> Indexed:
    """The tree says that a file is cut short, and so need not refuse it, unless there is nothing to show."""
    lenient = how._replace(source=how.source._replace(unfinished=True), on_unfinished=lambda file: None)
    records = lenient.open_indexed(input_named(file))
    if not (how.source.unfinished or records.reachable() or len(records.paths) > 1):
        records.require_finished()
    for unfinished in records.unfinished_files():
        how.on_unfinished(unfinished)
    return records
