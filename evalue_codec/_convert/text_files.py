"""What the text formats share: compression, a bound on a record's size, line numbers and cut files."""

import contextlib
import io
import itertools
import json
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, NamedTuple, TypeAlias

from .._format.errors import CutShort, FormatError, TooLarge, at_line
from .._format.limits import NO_LIMITS
from .._helpers.spelling import limit, option
from .._lazy.in_pieces import LARGE
from .._storage.compression import decompressing
from .._storage.sources import Source, as_file
from .faults import parsing
from .options import ForeignOptions
from .scanning import Scanned

PIECE = 64 << 10
"""How much text is read at a time, where a line may be of any length."""

Entry: TypeAlias = tuple[int, int, Any]
"""A record's first line, the length of its text, and what its format's `finish` needs."""

OnMetadata: TypeAlias = Callable[[dict[str, Any]], None]


class TextFormat(NamedTuple):
    """How the records of a text format are read. Its module has one of these, as `TEXT`."""

    name: str
    split: Callable[[IO[bytes], int, ForeignOptions, OnMetadata], Iterator[Entry]]
    """Finds the records in a file, each of at most so many bytes. It raises `CutShort` at a torn one."""
    finish: Callable[[Entry, ForeignOptions], Any]


class _Kept(list[Any]):
    """The records of a small file, with the same attributes as a `Scanned`."""

    metadata: dict[str, Any]
    metadata_entries: Sequence[tuple[int, dict[str, Any]]]
    cut: CutShort | None
    line_of: Callable[[int], int]


def open_text(format: TextFormat, source: Source, options: ForeignOptions) -> _Kept | Scanned:
    """Give the complete records of a file. Their attribute `cut` is an error if the file has been cut.

    A first pass counts the records and verifies a compressed file, so that no damaged record is given out.
    The records of a large file are then read again.
    """

    def scan(on_metadata: OnMetadata = lambda entries: None) -> Iterator[Entry]:
        return _entries(format, as_file(source), most_bytes(options), options, on_metadata)

    def add_metadata(entries: dict[str, Any]) -> None:
        metadata.append((count, entries))

    metadata: list[tuple[int, dict[str, Any]]] = []
    kept: list[Entry] = []
    count = size = 0
    cut = None
    try:
        for entry in scan(add_metadata):
            count += 1
            size += entry[1]
            if size < LARGE or count == 1:
                kept.append(entry)
    except CutShort as error:
        cut = at_line(CutShort(error.reason), error.line)  # with no traceback, which would keep `kept`

    records: _Kept | Scanned
    if len(kept) == count:
        records = _Kept(format.finish(entry, options) for entry in kept)
    else:
        records = Scanned(
            lambda: itertools.islice(scan(), count), lambda entry: format.finish(entry, options), count
        )
        records.size_of = operator.itemgetter(1)
    records.metadata = {key: value for _, entries in metadata for key, value in entries.items()}
    records.metadata_entries = metadata
    records.cut = cut
    records.line_of = lambda number: next(itertools.islice(scan(), number, None))[0]
    return records


def read_each(
    format: TextFormat, file: IO[bytes], options: ForeignOptions, on_metadata: OnMetadata
) -> Iterator[tuple[int, Any]]:
    """Give each record of a pipe as soon as it has been read, after the number of its first line."""
    for entry in _entries(format, file, options.limits.max_record_bytes, options, on_metadata):
        yield entry[0], format.finish(entry, options)


def most_bytes(options: ForeignOptions) -> int:
    """Give the bound on one record of a file. Text that is not compressed is bounded by the file's size."""
    return (options.limits if options.compression else NO_LIMITS).max_record_bytes


def too_large(most: int, line: int | None) -> TooLarge:
    cause = f"one record has more than {most} bytes of text; {limit('max_record_bytes')} is {most}"
    return at_line(TooLarge(cause), line)


def as_text(file: Any) -> io.TextIOWrapper:
    """Decode a buffered file of JSON, which may be in UTF-8, UTF-16 or UTF-32."""
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]))


@contextlib.contextmanager
def decoding(current_line: Callable[[], int]) -> Iterator[None]:
    """Name the line of bytes that are no text. `current_line` gives the one that is being read."""
    try:
        yield
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        line = current_line() + len(re.findall(r"\r\n?|\n", before))
        if error.reason in ("unexpected end of data", "truncated data"):
            raise at_line(CutShort("the text ends in the middle of a character"), line) from error
        bad = error.object[error.start : error.end].hex(" ")
        cause = f"the text is not valid {error.encoding} (it has the bytes {bad}); save the file as UTF-8"
        raise at_line(FormatError(cause), line) from error


def _entries(
    format: TextFormat, file: IO[bytes], most: int, options: ForeignOptions, on_metadata: OnMetadata
) -> Iterator[Entry]:
    try:
        with parsing(format.name):
            yield from format.split(decompressing(file, options.compression), most, options, on_metadata)
    except CutShort as error:
        error.reason += (
            ", so the file seems unfinished: it was cut short, or is still being written. "
            f"Give {option('unfinished', True, of='Reader and convert')} to read its complete records"
        )
        raise
