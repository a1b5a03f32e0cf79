"""Parquet: a record is a row."""

from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from .._files.sources import Source, as_file
from .._helpers.extras import require
from .._records.round_trip import as_loaded
from . import ReadOptions, parsing
from ._columns import BATCH_BYTES, batches
from ._rows import rows_of
from ._scanning import Scanned


def _library() -> Any:
    return require("pyarrow.parquet", "a Parquet file")


def open_lazily(source: Source, options: ReadOptions) -> Sequence[Any]:
    def opened() -> Any:
        return _library().ParquetFile(as_file(source), buffer_size=1 << 20, pre_buffer=False)

    def scan() -> Iterator[Any]:
        file = opened()
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            # Its size is that of the encoded pages, in which a repeated tensor may take next to nothing.
            values = sum(group.column(column).num_values for column in range(group.num_columns))
            rows = max(1, group.num_rows * BATCH_BYTES // max(group.total_byte_size, 8 * values, 1))
            with parsing("parquet"):
                yield from rows_of(file.iter_batches(rows, [number], use_threads=False), options.limits)

    return Scanned(scan, as_loaded, opened().metadata.num_rows)


def write_all(records: Callable[[], Iterator[Any]], file: IO[bytes]) -> None:
    first = next(rest := batches(records))
    with _library().ParquetWriter(file, first.schema) as writer:
        writer.write_batch(first)
        for batch in rest:
            writer.write_batch(batch)
