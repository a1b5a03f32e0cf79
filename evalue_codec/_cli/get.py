"""`evalue get`."""

import itertools
import sys
from collections.abc import Iterator
from typing import IO, Any

import click

from .._convert import bin, json
from .._convert.fitting import with_layout
from .._file_formats import CONVERTED, SUFFIXES
from .._format.errors import UserError, found_text
from .._format.paths import printable
from .._jobs.inputs import InputOptions
from .._jobs.overwriting import files_read, refuse_to_follow_output, refuse_to_replace
from .._jobs.parts import parts_at
from .._outputs.targets import holds_many, require_streaming_for_follow
from .._sources.base import Indexed, Records
from .._storage.locations import format_to_write, promise_of
from .._values.tree import unnamed
from . import _options
from ._arguments import input_named
from ._output import destination, format_of_output, report_losses
from ._terminal import progress, show


@click.command("get")
@click.argument("file")
@click.argument("path")
@click.option(
    "--output", "-o", metavar="OUT", help="Write to a file: .ev, .npy, .json, .bin, .png and others."
)
@click.option(
    "--to", type=click.Choice([*CONVERTED, "png"]), help="The format of OUT, if its name does not say."
)
@click.option("--raw", is_flag=True, help="Give bytes as they are, and text with no quotes.")
@_options.compress
@_options.as_json
@_options.follow
@_options.reading
def command(
    file: str,
    path: str,
    output: str | None,
    to: str | None,
    raw: bool,
    compress: bool,
    as_json: bool,
    how: InputOptions,
) -> None:
    """Print the part of FILE at PATH as JSON, or write it to a file.

    PATH is as the other commands print it, such as kwargs.input_ids or '["layer.0.weight"][3, 10:20]'.
    Of many records it takes that part of each: as a line of JSON, a record of OUT, or a row of a .npy file.
    If OUT cannot hold the part as it is, that takes --lossy.
    """
    if (as_json and (output or to or raw)) or (raw and to):
        raise UserError("--json, --raw and the format of OUT each say what to write; give one of them")
    name = output or "-"
    format = format_of_output(name, to, SUFFIXES | {".png": "png"}) if (output or to) and not raw else None
    if compress and format != "ev":
        raise UserError("--compress is for .ev output")
    out = destination(name, format or "jsonl", how, "zstd" if compress else None)
    require_streaming_for_follow(out)
    streams = out.format in CONVERTED and CONVERTED[out.format].streams
    source = input_named(file)
    records = how.open(source, format, needs_index=not streams)
    how.refuse_unused([records], format)
    refuse_to_replace(out.target, [how.source.like, *files_read(source, records)])
    if out.is_live:
        refuse_to_follow_output(out.target, file)
    is_several = _is_several(records, name, format, how, streams=streams)

    def parts() -> Iterator[Any]:
        found = parts_at(records, how.record, path, is_several=is_several)
        return (with_layout(part, how.source.layout) for part in found) if how.source.layout else found

    with progress("reading", [records], prints=name == "-"):
        if raw:
            from .._outputs.records import flushing

            first, found = itertools.tee(parts())
            is_text = isinstance(unnamed(next(first, "")), str)  # which is compressed if the name says so
            del first
            if is_text and promise_of(out.target).wrapper:
                format_to_write(out.target, "jsonl")
            with out.opened() if is_text else out.opened_as_is() as target:
                _write_raw(
                    flushing(found, target, out), target, is_printed=name == "-", is_several=is_several
                )
        elif format:
            from .._jobs.extraction import write_parts  # which imports every kind of output
            from .._sources.models import says_layout

            is_layout_known = says_layout(how.source.like, how.source.layout)
            write_parts(parts, out, is_several=is_several, is_layout_known=is_layout_known)
        else:
            is_for_people = sys.stdout.isatty() and not (is_several and isinstance(records, Indexed))
            _print(parts(), is_for_people=is_for_people and not out.is_live, as_json=as_json)
    report_losses(out)


def _is_several(records: Records, name: str, format: str | None, how: InputOptions, *, streams: bool) -> bool:
    """Whether there may be several parts. A condition is run to find out only if OUT needs to know."""
    if not isinstance(records, Indexed) or (streams and how.has_condition):
        return True
    count = len(records.chosen(how.record)) or records.only(how.record)
    if count > 1 and format and format != "npy" and not holds_many(name, format):
        raise UserError(f"{name} can hold the part of one record, not of {count}; pick one with --record N")
    return count > 1


def _write_raw(parts: Iterator[Any], file: IO[bytes], *, is_printed: bool, is_several: bool) -> None:
    """Text that is printed, or is one of several, ends with a newline. Bytes have nothing to part them by."""
    is_on_terminal = is_printed and sys.stdout.isatty()
    for number, part in enumerate(map(unnamed, parts)):
        if isinstance(part, str):
            text = "\n".join(map(printable, part.split("\n"))) if is_on_terminal else part
            file.write(text.encode() + b"\n" * (is_printed or is_several))
        elif not isinstance(part, bytes):
            raise UserError(f"--raw is for bytes and text, not for {found_text(part)}")
        elif is_on_terminal:
            raise UserError("standard output is a terminal; give -o FILE, or redirect it")
        elif number:
            raise UserError(
                "--raw gives the bytes of one record, and there are more; pick one with --record N"
            )
        else:
            file.write(part)


def _print(parts: Iterator[Any], *, is_for_people: bool, as_json: bool) -> None:
    file = sys.stdout.buffer  # UTF-8, whatever the locale
    for part in parts:
        if is_for_people and not as_json and bin.is_raw(part):
            from .._describing.sampling import edges_as_text

            show([(line, "")] for line in edges_as_text(part).splitlines())
        else:
            json.write(part, file, 2 if is_for_people and isinstance(part, dict) else None)
