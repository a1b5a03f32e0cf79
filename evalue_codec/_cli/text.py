"""`evalue text`."""

import sys

import click

from .._describing.abridging import facts_of_large
from .._jobs.carrying import sections_for_a_log
from .._jobs.inputs import InputOptions
from .._outputs.records import one_section, write_text
from .._sources.base import about
from . import _options
from ._arguments import input_named
from ._output import destination, report_losses
from ._terminal import progress


@click.command("text")
@click.argument("file")
@click.option(
    "--abridge",
    is_flag=True,
    help="Show each large tensor by its statistics and its digest. That cannot be converted back.",
)
@_options.no_metadata
@_options.follow
@_options.reading
def command(file: str, abridge: bool, no_metadata: bool, how: InputOptions) -> None:
    """Print FILE in the text form, which is exact, and is made for line diffs.

    `convert` writes the same to a .evt file, and reads it back. For git, set textconv to
    'evalue text --abridge'.
    """
    records = how.open(input_named(file), "evt")
    how.refuse_unused([records])
    output = destination("-", "evt", how)
    with progress("reading", [records], prints=True), about(records.name):
        if no_metadata:
            sections = one_section(records.each(how.record))
        else:
            sections = sections_for_a_log(records, how.record, output.losses)
        write_text(sections, sys.stdout.buffer, facts_of_large if abridge else None)
    report_losses(output)
