"""`evalue dump`."""

import contextlib
import mmap
from collections.abc import Callable
from typing import Any

import click
from zlib_ng.zlib_ng import crc32

from .. import _convert
from .._codec.decoding import NO_NAMES, decoding_for, structure_only
from .._convert import ForeignOptions, UserError
from .._format.dtypes import DTYPES
from .._format.errors import DecodeError, TruncatedError
from .._format.faults import plural
from .._format.frames import FIRST_SKIPPABLE, HEADER_SIZE
from .._format.tags import BYTES_IN_BLOB, Tag
from .._format.text import brief
from .._frames.frame import Place
from .._frames.layout import is_foreign
from .._jobs.inputs import InputOptions
from .._lazy.in_pieces import LARGE
from .._log.recovery import Survey
from .._sources.base import about
from .._sources.choice import Choice, runs_of
from .._sources.detecting import format_without_magic
from .._sources.one_file import shown_name
from .._sources.opening import files_of
from .._sources.options import SourceOptions
from .._storage.opening import mapped
from .._storage.sources import Source
from ..schema import executorch
from ..schema.frame import Frame
from ..schema.streams import Cursor, Span, ValueCursor
from ..schema.value import Value
from . import _options
from ._arguments import input_named, limits
from ._terminal import show, show_json

Emit = Callable[[Span, memoryview], None]

_ROW = 8  # bytes
_ROWS_OF_DATA = 2
_MEANINGS: dict[str, dict[int, str]] = {
    "tag": {tag: tag.label for tag in Tag} | {BYTES_IN_BLOB: "Bytes, in a blob"},
    "dtype": {code: dtype.name for code, dtype in DTYPES.items()},
    "kind": {0: "record", 1: "index", 2: "metadata"}
    | dict.fromkeys(range(FIRST_SKIPPABLE, 256), "skippable"),
    "frame_flags": {1: "compressed value"},
    "codec": {0: "none", 1: "zstd"},
    "flags": {1: "dim order", 2: "blob", 3: "dim order, blob"},
}


@click.command("dump")
@click.argument("file")
@_options.record
@_options.where
@_options.as_json
@click.option("--format", type=click.Choice(["ev", "value", "executorch"]), help="For a file with no magic.")
def command(file: str, record: Choice, where: tuple[str, ...], as_json: bool, format: str | None) -> None:
    """Show FILE in hex, with each field named, up to any fault."""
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
            _dump(InputOptions().open_bytes(input_named(name)), format, emit)


def _name_file(name: str, as_json: bool) -> None:
    if as_json:
        show_json({"file": name}, indent=None)
    else:
        show([[(name, "bold")]])


def _dump(source: Source, format: str | None, emit: Emit) -> None:
    if not source.size:
        raise UserError("the file is empty")
    data = mapped(source)
    format = format or _format_of(source)
    if format == "executorch":
        Cursor(data, lambda span: emit(span, data)).parse_all(executorch.Value)
    elif format == "value":
        _dump_value(data, 0, len(data), emit)
    else:
        _dump_file(source, data, emit)


def _dump_chosen(file: str, how: InputOptions, emit: Emit, as_json: bool) -> None:
    records = how.open_indexed(input_named(file))
    for run in runs_of(records.chosen(how.record)):
        for shard, numbers in records.parts(run):
            if shard.name != records.name:
                _name_file(shard.name, as_json)
            _dump_records(shard, numbers, emit)


def _dump_records(records: Any, numbers: range, emit: Emit) -> None:
    data = mapped(records.source)
    with about(records.name):
        for number in numbers:
            _dump_frame(data, int(records.table.offsets[number]), emit)
            records.lazy(number, read_sparse=True)


def _format_of(source: Source) -> str:
    start = source.read(0, HEADER_SIZE)
    if not is_foreign(start) or start[0] > max(Tag):
        return "ev"
    options = ForeignOptions(limits())
    return format_without_magic(lambda format: _convert.read(format, source, options)[0])[0] or "value"


def _dump_file(source: Source, data: memoryview, emit: Emit) -> None:
    """Label each frame by the schema.

    Then raise the reader's errors, since it knows the rules between fields.
    """
    for finding in Survey(source, limits(), each_frame=True):
        with contextlib.suppress(DecodeError) if finding.errors else contextlib.nullcontext():
            _dump_frame(data, finding.offset, emit)
        for error in finding.errors:
            raise error


def _dump_frame(data: memoryview, start: int, emit: Emit) -> None:
    def on_span(span: Span) -> None:
        if span.label == "value":
            with contextlib.suppress(DecodeError):  # the checksum that follows is the likelier cause
                _dump_value(data, start + span.offset, span.size, emit, depth=1)
        else:
            emit(span._replace(offset=start + span.offset), data)

    cursor: Any = Cursor(data[start:], on_span)
    cursor.crc32 = _Crc32(data.obj)
    try:
        Frame.parse_stream(cursor)
    except DecodeError as error:
        if isinstance(error, TruncatedError) and error.offset == HEADER_SIZE:
            on_span(Span(HEADER_SIZE, cursor.remaining, "value", None, 0))
        Place(start).locate(error)
        raise


class _Crc32:
    """The pages of a large blob are let go of as it is read, or they would count as this program's memory."""

    def __init__(self, mapping: Any) -> None:
        self._mapping = mapping
        self._held = 0

    def __call__(self, data: memoryview) -> int:
        crc = 0
        for start in range(0, len(data), LARGE):
            piece = data[start : start + LARGE]
            crc = crc32(piece, crc)
            self._held += len(piece)
            if self._held >= LARGE and hasattr(mmap, "MADV_DONTNEED"):
                self._mapping.madvise(mmap.MADV_DONTNEED)
                self._held = 0
        return crc


def _dump_value(data: memoryview, start: int, size: int, emit: Emit, depth: int = 0) -> None:
    def on_span(span: Span) -> None:
        emit(span._replace(offset=start + span.offset, depth=depth + span.depth), data)

    decoding = decoding_for("numpy", limits(), NO_NAMES)
    get_blob = None
    if depth:  # in a frame, where names may hold blobs, which are not at hand
        decoding = structure_only(limits())
        get_blob = _no_blob
    ValueCursor(data[start : start + size], decoding, get_blob, True, on_span).parse_all(Value)


def _no_blob(*reference: object) -> None:
    """Stands for a tensor whose bytes are shown elsewhere."""


def _meaning(span: Span, data: memoryview) -> str:
    if span.label == "text":
        return brief(bytes(span.value[:160]).decode(errors="backslashreplace"), 30)
    if span.label.endswith("crc") or span.label == "binding":
        return f"{span.value:08x}"
    if span.label == "blob_crcs":
        return f"of {plural(span.size // 4, 'piece')}"
    if span.label == "order" or isinstance(span.value, list):
        return " ".join(map(brief, span.value[:4])) + (" …" if len(span.value) > 4 else "")
    if isinstance(span.value, int | float):
        return _MEANINGS.get(span.label, {}).get(span.value) or str(span.value)  # type: ignore[arg-type]
    return ""


def _emit_text(span: Span, data: memoryview) -> None:
    field = data[span.offset : span.offset + span.size]
    label = "  " * span.depth + span.label
    rows = [field[at : at + _ROW].hex(" ") for at in range(0, min(len(field), _ROWS_OF_DATA * _ROW), _ROW)]
    notes = [[(label, "cyan"), (f"  {_meaning(span, data)}", "")], []]
    lines = [
        [(f"{span.offset + _ROW * n:8}  ", "dim"), (f"{row:25}", ""), *notes[n]] for n, row in enumerate(rows)
    ]
    if len(field) > _ROWS_OF_DATA * _ROW:
        lines.append([(f"{'':10}… {len(field) - _ROWS_OF_DATA * _ROW} more bytes", "dim")])
    show(lines)


def _emit_json(span: Span, data: memoryview) -> None:
    start = data[span.offset : span.offset + min(span.size, _ROWS_OF_DATA * _ROW)]
    field = {"offset": span.offset, "size": span.size, "depth": span.depth, "field": span.label}
    show_json(field | {"hex": start.hex(), "meaning": _meaning(span, data)}, indent=None)
