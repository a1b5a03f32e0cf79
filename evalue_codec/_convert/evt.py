"""The text form. It holds all that a .ev file does, so nothing is checked for losses."""

from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from .._lazy.in_pieces import LARGE
from .._storage.sources import Source, as_file
from .._text.parsing import read_records
from . import ForeignOptions, parsing
from .metadata import WithMetadata
from .scanning import Scanned


def open_lazily(source: Source, options: ForeignOptions) -> Sequence[Any]:
    """A first pass finds any mistake, and the metadata. The records of a large file are then read again."""
    metadata: dict[str, Any] = {}
    kept = []
    count = 0
    for record in read_each(as_file(source), options, metadata.update):
        count += 1
        if source.size < LARGE or count == 1:
            kept.append(record)
    records: WithMetadata | Scanned = WithMetadata(kept)
    if len(kept) < count:
        records = Scanned(
            lambda: read_each(as_file(source), options, metadata.update), lambda one: one, count
        )
    records.metadata = metadata
    return records


def read_each(
    file: IO[bytes], options: ForeignOptions, on_metadata: Callable[[dict[str, Any]], None]
) -> Iterator[Any]:
    """Give each record as soon as it has been read, as a pipe needs."""
    with parsing("evt"):
        yield from read_records(file, options.limits, on_metadata, keeps_marks=options.keeps_marks)
