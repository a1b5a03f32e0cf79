"""`evalue dump`."""

import click

from .._describing.byte_fields import Emit, label_file, label_records, meaning_of
from .._format.errors import UserError
from .._jobs.inputs import InputOptions
from .._sources.base import about
from .._sources.choice import Choice, runs_of
from .._sources.one_file import shown_name
from .._sources.opening import files_of
from .._sources.options import SourceOptions
from ..schema.streams import Span
from . import _options
from ._arguments import input_named, limits
from ._terminal import show, show_json

_ROW = 8  # bytes
_ROWS_OF_DATA = 2


@click.command("dump")
@click.argument("file")
@_options.record
@_options.where
@_options.as_json
@click.option("--format", type=click.Choice(["ev", "value", "executorch"]), help="For a file with no magic.")
def command(file: str, record: Choice, where: tuple[str, ...], as_json: bool, format: str | None) -> None:
    """Show FILE in hex, with each field named, up to any fault.

    A pack is followed by its expanded content, and then by its records. An offset with a + counts from the
    start of that content or that record.
    """
    emit = _emit_json if as_json else _emit_text
    if record or where:
        if format not in (None, "ev"):
            raise UserError("--record and --where are for .ev files, since the others hold one value")
        _dump_chosen(file, _options.choosing(record, where), emit, as_json)
        return
    for name in files_of(file, SourceOptions()):
        if name != file:
            _name_file(name, as_json)
        with about(shown_name(input_named(name))):
            label_file(InputOptions().open_bytes(input_named(name)), format, limits(), emit)


def _name_file(name: str, as_json: bool) -> None:
    if as_json:
        show_json({"file": name}, indent=None)
    else:
        show([[(name, "bold")]])


def _dump_chosen(file: str, how: InputOptions, emit: Emit, as_json: bool) -> None:
    records = how.open_indexed(input_named(file))
    for run in runs_of(records.chosen(how.record)):
        for shard, numbers in records.parts(run):
            if shard.name != records.name:
                _name_file(shard.name, as_json)
            label_records(shard, numbers, how.limits, emit)


def _emit_text(span: Span, data: memoryview) -> None:
    field = data[span.offset : span.offset + span.size]
    label = "  " * span.depth + span.label
    rows = [field[at : at + _ROW].hex(" ") for at in range(0, min(len(field), _ROWS_OF_DATA * _ROW), _ROW)]
    notes = [[(label, "cyan"), (f"  {meaning_of(span)}", "")], []]
    sign = "+" if span.within else ""
    lines = [
        [(f"{span.offset + _ROW * n:{sign}8}  ", "dim"), (f"{row:25}", ""), *notes[n]]
        for n, row in enumerate(rows)
    ]
    if len(field) > _ROWS_OF_DATA * _ROW:
        lines.append([(f"{'':10}… {len(field) - _ROWS_OF_DATA * _ROW} more bytes", "dim")])
    show(lines)


def _emit_json(span: Span, data: memoryview) -> None:
    start = data[span.offset : span.offset + min(span.size, _ROWS_OF_DATA * _ROW)]
    field = {"offset": span.offset, "size": span.size, "depth": span.depth, "field": span.label}
    if span.within:
        field["within"] = span.within
    show_json(field | {"hex": start.hex(), "meaning": meaning_of(span)}, indent=None)
