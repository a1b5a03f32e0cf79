"""`evalue inspect`."""

import shutil

import click

from .._describing.drawing import Tree
from .._describing.nodes import Detail
from .._describing.report import report_lines, report_on
from .._format.errors import UserError
from .._jobs.inputs import InputOptions, open_even_if_cut
from .._sources.base import Records, about
from .._sources.choice import Choice
from . import _options
from ._arguments import input_named
from ._terminal import progress, say, show, show_json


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
        _show_schema(records, how.record, path, as_json=as_json, everything=everything)
    else:
        _show_nonfinite(records, how.record, path, as_json=as_json, follows=bool(how.source.follow))


def _show_schema(records: Records, choice: Choice, path: str, *, as_json: bool, everything: bool) -> None:
    from .._describing.schema_report import schema_report, schema_report_lines

    with progress("reading", [records]), about(records.name):
        report = schema_report(records, choice, path)
    if as_json:
        show_json(report)
    else:
        show(schema_report_lines(report, everything=everything))


def _show_nonfinite(records: Records, choice: Choice, path: str, *, as_json: bool, follows: bool) -> None:
    """Print each tensor as it is found. JSON is one document, unless there is no end to wait for."""
    from .._describing.findings import nonfinite_in, nonfinite_line, nonfinite_total

    with progress("reading", [records], prints=not as_json), about(records.name):
        found = nonfinite_in(records.batches(choice, in_part=True), path)
        if as_json and not follows:
            show_json({"nonfinite": list(found)})
            return
        count = 0
        for entry in found:
            if as_json:
                show_json(entry, indent=None)
            else:
                show([nonfinite_line(entry)])
            count += 1
    say(nonfinite_total(count))


def _show_tree(file: str, path: str, detail: Detail, as_json: bool, how: InputOptions) -> None:
    records = open_even_if_cut(input_named(file), how)
    how.refuse_unused([records])
    with progress("reading", [records]), about(records.name):
        report = report_on(records, how.record, path, detail)
    if as_json:
        show_json(report)
    else:
        tree = Tree(shutil.get_terminal_size().columns)
        show(report_lines(report, tree, detail.everything))
