"""`evalue text`."""

import math
import sys
from typing import Any

import click

from .._compare.digest import digest_of_loaded
from .._describing.statistics import statistics
from . import _options
from ._options import Reading
from ._reading.metadata import with_metadata
from ._reading.opening import open_arriving
from ._terminal import about, progress
from ._unused import refuse_unused
from ._writing import write_text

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
def command(file: str, abridge: bool, no_metadata: bool, how: Reading) -> None:
    """Print FILE in the text form, which is exact, and is made for line diffs.

    `convert` writes the same to a .evt file, and reads it back. For git, set textconv to
    'evalue text --abridge'.
    """
    records = open_arriving(file, _options.for_output(how, "evt"))
    refuse_unused(how, [records])
    items = records.each(how.record) if no_metadata else with_metadata(records, how.record)
    with progress("reading", [records], prints=True), about(records.name):
        write_text(items, sys.stdout.buffer, _facts_of_large if abridge else None)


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
