"""Names each field in the bytes of a file, by the `construct` schema, for `evalue dump`."""

import contextlib
import itertools
import mmap
from collections.abc import Callable
from typing import Any

from zlib_ng.zlib_ng import crc32

from .._codec.decoding import decoding_for, structure_only
from .._codec.registry import NO_NAMES
from .._convert.formats import read
from .._convert.options import ForeignOptions
from .._format.dtypes import DTYPES
from .._format.errors import DecodeError, TruncatedError, UserError
from .._format.faults import plural
from .._format.frames import FIRST_SKIPPABLE, HEADER_SIZE, PACK
from .._format.limits import Limits
from .._format.pack_content import CHOICE, CONSTANT, FIXED, VARYING
from .._format.tags import BYTES_IN_BLOB, Tag
from .._format.text import brief
from .._format.zstd_frames import expanded_pack
from .._frames.frame import Place
from .._frames.layout import is_foreign
from .._lazy.in_pieces import LARGE
from .._log.recovery import Survey
from .._sources.base import about
from .._sources.detecting import format_without_magic
from .._storage.opening import mapped
from .._storage.sources import Source
from ..schema import executorch, pack
from ..schema.frame import Frame
from ..schema.streams import Cursor, Span, ValueCursor
from ..schema.value import Value

Emit = Callable[[Span, memoryview], None]
"""Takes one field, and the bytes that it lies in: the whole file, or a pack's content, or a packed value."""

_MEANINGS: dict[str, dict[int, str]] = {
    "tag": {tag: tag.label for tag in Tag} | {BYTES_IN_BLOB: "Bytes, in a blob"},
    "dtype": {code: dtype.name for code, dtype in DTYPES.items()},
    "kind": {0: "record", 1: "index", 2: "metadata", 3: "pack"}
    | dict.fromkeys(range(FIRST_SKIPPABLE, 256), "skippable"),
    "frame_flags": {1: "compressed value"},
    "form": {CONSTANT: "constant", FIXED: "fixed", VARYING: "varying", CHOICE: "choice"},
    "codec": {0: "none", 1: "zstd"},
    "flags": {1: "dim order", 2: "blob", 3: "dim order, blob"},
}


def label_file(source: Source, format: str | None, limits: Limits, emit: Emit) -> None:
    """Emit every field of a file, and raise at the first fault. With no `format`, its bytes choose one."""
    if not source.size:
        raise UserError("the file is empty")
    data = mapped(source)
    format = format or _format_of(source, limits)
    if format == "executorch":
        Cursor(data, lambda span: emit(span, data)).parse_all(executorch.Value)
    elif format == "value":
        _label_value(data, 0, len(data), limits, emit)
    else:
        _label_frames(source, data, limits, emit)


def label_records(records: Any, numbers: range, limits: Limits, emit: Emit) -> None:
    """Emit the fields of some records of one .ev file, and raise at the first fault."""
    data = mapped(records.source)
    with about(records.name):
        for at, chosen in itertools.groupby(numbers, records.table.frame_of):
            place = Place(int(records.table.offsets[at]), records.table.first_in(at), PACK)
            frame = _label_frame(data, place.offset, limits, emit)
            values = _label_content(frame, place, emit) if frame.kind == PACK else []
            for number in chosen:
                inside = number - records.table.first_in(at)
                for value in values[inside : inside + 1]:  # none, if a false index has led here
                    _label_packed(value, number, limits, emit)
                records.lazy(number, read_sparse=True)


def _format_of(source: Source, limits: Limits) -> str:
    start = source.read(0, HEADER_SIZE)
    if not is_foreign(start) or start[0] > max(Tag):
        return "ev"
    options = ForeignOptions(limits)
    return format_without_magic(lambda format: read(format, source, options)[0])[0] or "value"


def _label_frames(source: Source, data: memoryview, limits: Limits, emit: Emit) -> None:
    """Label each frame by the schema.

    Then raise the reader's errors, since it knows the rules between fields.
    """
    count = 0
    for finding in Survey(source, limits, each_frame=True):
        with contextlib.suppress(DecodeError) if finding.errors else contextlib.nullcontext():
            frame = _label_frame(data, finding.offset, limits, emit)
            if frame.kind == PACK:
                values = _label_content(frame, Place(finding.offset, count, PACK), emit)
                for number, value in enumerate(values, count):
                    _label_packed(value, number, limits, emit)
        for error in finding.errors:
            raise error
        count += finding.record_count


def _label_frame(data: memoryview, start: int, limits: Limits, emit: Emit) -> Any:
    """Emit the fields of one frame, and return them."""

    def on_span(span: Span) -> None:
        if span.label == "value":
            with contextlib.suppress(DecodeError):  # the checksum that follows is the likelier cause
                _label_value(data, start + span.offset, span.size, limits, emit, depth=1)
        else:
            emit(span._replace(offset=start + span.offset), data)

    cursor: Any = Cursor(data[start:], on_span)
    cursor.crc32 = _Crc32(data.obj)
    try:
        return Frame.parse_stream(cursor)
    except DecodeError as error:
        if isinstance(error, TruncatedError) and error.offset == HEADER_SIZE:
            on_span(Span(HEADER_SIZE, cursor.remaining, "value", None, 0))
        Place(start).locate(error)
        raise


def _label_content(frame: Any, place: Place, emit: Emit) -> list[bytes]:
    """Emit the fields of a pack's expanded content, and return the values of its records."""
    with place:
        content = memoryview(expanded_pack(frame.value))
        try:
            fields = pack.parse_content(
                content,
                frame.record_count,
                lambda span: emit(span._replace(depth=1, within="content"), content),
            )
            return pack.values_of(fields, frame.record_count)
        except DecodeError as error:
            error.offset = HEADER_SIZE  # a place in expanded bytes has no offset in the file
            raise


def _label_packed(value: bytes, number: int, limits: Limits, emit: Emit) -> None:
    """Emit the fields of one record of a pack, up to any fault. The reader words that fault."""
    data = memoryview(value)
    within = f"record {number}"
    emit(Span(0, len(value), "record", number, 1, within), data)
    with contextlib.suppress(DecodeError):
        _label_value(data, 0, len(value), limits, lambda span, _: emit(span._replace(within=within), data), 2)


class _Crc32:
    """Computes checksums, and releases the mapped pages as it goes, so that memory stays bounded."""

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


def _label_value(data: memoryview, start: int, size: int, limits: Limits, emit: Emit, depth: int = 0) -> None:
    def on_span(span: Span) -> None:
        emit(span._replace(offset=start + span.offset, depth=depth + span.depth), data)

    decoding = decoding_for("numpy", limits, NO_NAMES)
    get_blob = None
    if depth:  # in a frame, where names may hold blobs, which are not at hand
        decoding = structure_only(limits)
        get_blob = _no_blob
    ValueCursor(data[start : start + size], decoding, get_blob, True, on_span).parse_all(Value)


def _no_blob(*reference: object) -> None:
    """Stands for a tensor whose bytes are shown elsewhere."""


def meaning_of(span: Span) -> str:
    """Say what a field's bytes stand for, in a few words or none."""
    if span.label == "text":
        return brief(bytes(span.value[:160]).decode(errors="backslashreplace"), 30)
    if span.label.endswith("crc") or span.label == "binding":
        return f"{span.value:08x}"
    if span.label == "blob_crcs":
        return f"of {plural(span.size // 4, 'chunk')}"
    if span.label == "order" or isinstance(span.value, list):
        return " ".join(map(brief, span.value[:4])) + (" …" if len(span.value) > 4 else "")
    if isinstance(span.value, int | float):
        return _MEANINGS.get(span.label, {}).get(span.value) or str(span.value)  # type: ignore[arg-type]
    return ""
