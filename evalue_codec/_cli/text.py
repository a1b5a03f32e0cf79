"""`evalue text`."""

import math
import sys
from typing import Any

import click

from .._compare.digest import digest_of_loaded
from .._describing.statistics import statistics
from .._jobs.carrying import sections_for_a_log
from .._jobs.inputs import InputOptions
from .._outputs.records import one_section, write_text
from .._sources.base import about
from . import _options
from ._arguments import destination, input_named, report_losses
from ._terminal import progress

_MOST_ELEMENTS = 1024  # that an abridged text still shows, of one tensor or of bytes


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
        write_text(sections, sys.stdout.buffer, _facts_of_large if abridge else None)
    report_losses(output)


def _facts_of_large(value: Any) -> dict[str, Any] | None:
    """The digest is that of the tensor or the bytes alone, so any change shows."""
    is_bytes = isinstance(value, bytes)
    if (len(value) if is_bytes else math.prod(value.shape)) <= _MOST_ELEMENTS:
        return None
    facts: dict[str, Any] = {"length": len(value)} if is_bytes else statistics(value)
    facts.pop("histogram", None)
    if facts.get("mean") is not None:  # whose last digits depend on the order of the sum
        facts["mean"] = float(f"{facts['mean']:.6g}")
    return facts | {"digest": digest_of_loaded(value).hex()}
