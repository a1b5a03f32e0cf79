"""Arrow's IPC file, also called Feather, and its stream: a record is a row."""

from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from .._files.sources import Source, as_file
from .._records.round_trip import as_loaded
from . import ReadOptions, parsing
from ._columns import arrow, batches
from ._rows import rows_of
from ._scanning import Scanned

_MAGIC = b"ARROW1"


def open_lazily(source: Source, options: ReadOptions) -> Sequence[Any]:
    def stored() -> Iterator[Any]:
        with parsing("arrow"):
            if source.read(0, len(_MAGIC)) != _MAGIC:
                yield from arrow().ipc.open_stream(as_file(source))
                return
            file = arrow().ipc.open_file(as_file(source))
            yield from map(file.get_batch, range(file.num_record_batches))

    return Scanned(lambda: rows_of(stored(), options.limits), as_loaded, sum(map(len, stored())))


def write_all(records: Callable[[], Iterator[Any]], file: IO[bytes]) -> None:
    first = next(rest := batches(records))
    with arrow().ipc.new_file(file, first.schema) as writer:
        writer.write_batch(first)
        for batch in rest:
            writer.write_batch(batch)
