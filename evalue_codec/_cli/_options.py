"""Options that several commands share."""

import click

from .._convert import FORMATS

record = click.option(
    "--record", "-r", type=int, metavar="N", help="One record, counted from 0; -1 is the last."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
input_format = click.option(
    "--format",
    "input_format",
    type=click.Choice(FORMATS),
    help="The input's format, if its name does not say.",
)
like = click.option("--like", metavar="FILE", help="For raw .bin input: a file with the dtypes and shapes.")
