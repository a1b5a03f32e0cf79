"""`evalue sql`."""

import contextlib
import re
import sys
from typing import TYPE_CHECKING

import click

from .._file_formats import CONVERTED, SUFFIXES
from .._format.errors import UserError
from .._jobs.inputs import InputOptions
from . import _options
from ._arguments import input_named
from ._output import destination, format_of_output, report_losses
from ._terminal import progress, show_json

if TYPE_CHECKING:
    from .._jobs.sql.answer import Answer

_COMMENT = re.compile(r"--(?![\w-]+=).*\n")  # but not an option with its value


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keep a query that starts with a comment from being taken for an option."""
        return super().parse_args(ctx, [f" {one}" if _COMMENT.match(one) else one for one in args])


@click.command("sql", cls=_Command)
@click.argument("source")
@click.argument("query")
@click.option("--output", "-o", metavar="OUT", help="Write to a file: .ev, .jsonl, .parquet and others.")
@click.option(
    "--to", type=click.Choice([*CONVERTED, "png"]), help="The format of OUT, if its name does not say."
)
@_options.compress
@_options.as_json
@_options.reading
def command(
    source: str,
    query: str,
    output: str | None,
    to: str | None,
    compress: bool,
    as_json: bool,
    how: InputOptions,
) -> None:
    """Answer a QUERY in DuckDB's SQL. The records of SOURCE are the table `records`.

    For example: 'select model, quantile_cont(latency_ms, 0.99) from records group by 1'. A query can also
    join local files, such as 'labels.csv'. The result is a table, or with --json a line for each row.
    """
    from .._jobs.sql.answer import SqlJob  # here, so that the list of commands in the help stays quick

    if as_json and (output or to):
        raise UserError("--json and the format of OUT each say what to write; give one of them")
    name = output or "-"
    format = format_of_output(name, to, SUFFIXES | {".png": "png"}) if output or to else None
    if compress and format != "ev":
        raise UserError("--compress is for .ev output")
    out = destination(name, format or "jsonl", how, "zstd" if compress else None)
    with contextlib.closing(SqlJob(input_named(source), query, how, out.target)) as job:
        # --tensor-lists always has an effect here, since the records become a table.
        how._replace(source=how.source._replace(tensor_lists=False)).refuse_unused([job.records], format)
        with progress("reading", [job.records]):
            answer = job.run()
        if format:
            from .._jobs.sql.output import write_answer

            with progress("writing", prints=name == "-"):
                write_answer(answer, out, how.source)
        else:
            _print(answer, as_json=as_json)
    report_losses(out)


def _print(answer: "Answer", *, as_json: bool) -> None:
    if as_json:
        for record in answer.records():
            show_json(record, None)
        return
    from ._grid import Heading, show_grid

    headings = [Heading(column.name, column.is_text) for column in answer.columns]
    show_grid(headings, answer.batches(), abridges=sys.stdout.isatty())
