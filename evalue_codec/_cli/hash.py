"""`evalue hash`."""

from typing import Any

import click

from .._compare.digest import digest_of_loaded, digest_of_records
from .._format.errors import UserError
from .._jobs.inputs import InputOptions
from .._sources.base import Records, about
from . import _options
from ._arguments import input_named
from ._terminal import progress, show, show_json


@click.command("hash")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--each", is_flag=True, help="Print a digest for each record.")
@_options.as_json
@_options.follow
@_options.reading
def command(files: tuple[str, ...], each: bool, as_json: bool, how: InputOptions) -> None:
    """Print the SHA-256 of each FILE's content. ev.digest gives the same for a Reader.

    Types, dtypes, shapes, every bit of a number and the order of the records count. The file's format, its
    metadata, compression, layouts, ties and the order of a dict's keys do not. --json prints a line for each.
    """
    if how.source.follow and (not each or files[1:]):
        raise UserError("--follow needs --each, and one file or folder")
    for name in files:
        records = how.open(input_named(name))
        how.refuse_unused([records])
        with progress("hashing", [records], prints=each), about(records.name):
            if each:
                _print_each(records, how, as_json)
                continue
            digest = digest_of_records(map(digest_of_loaded, records.each(how.record)))
        _print({"digest": digest.hex(), "file": records.name}, as_json)


def _print_each(records: Records, how: InputOptions, as_json: bool) -> None:
    for number, record in records.numbered(how.record):
        _print({"digest": digest_of_loaded(record).hex(), "file": records.name, "record": number}, as_json)


def _print(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(facts, indent=None)
    else:
        record = f"  record {facts['record']}" if "record" in facts else ""
        show([[(facts["digest"], ""), (f"  {facts['file']}", "bold"), (record, "dim")]])
