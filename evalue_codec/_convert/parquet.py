"""Parquet: a record is a row."""

import datetime
import io
import itertools
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np

from .._format.errors import UserError
from .._helpers.extras import require
from .._storage.sources import Source, as_file
from .faults import parsing
from .metadata import from_arrow
from .options import ForeignOptions
from .scanning import Scanned
from .tables import BATCH_BYTES, arrow
from .tables.dictionaries import gains_from_dictionary
from .tables.rows import as_record, foreign_columns, noted_schema, rows_of
from .tables.table import Table

_GROUP_BYTES = 16 << 20
_SAMPLE_ROWS = 256
_MOST_NANOSECONDS = (1 << 63) - 1


def open_lazily(source: Source, options: ForeignOptions) -> Sequence[Any]:
    file = _opened(source)
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    has_int96 = any(column.physical_type == "INT96" for column in file.schema)

    def scan() -> Iterator[Any]:
        with parsing("parquet"):
            rows = _rows(_opened(source), options)
            if has_int96:
                rows = map(_widest, rows, _rows(_opened(source, coerce_int96_timestamp_unit="us"), options))
            yield from rows

    records = Scanned(scan, as_record, sum(group.num_rows for group in groups))
    if len(records) != file.metadata.num_rows:
        raise ValueError(
            f"its footer counts {file.metadata.num_rows} rows, and its row groups {len(records)}"
        )
    records.columns = foreign_columns(file.schema_arrow)
    pairs = (file.schema_arrow.metadata or {}) | (file.metadata.metadata or {})
    pairs.pop(b"ARROW:schema", None)  # pyarrow's own note of the columns' types
    records.metadata = from_arrow(pairs, options) | noted_schema(file.schema_arrow)
    return records


def holds(field: Any) -> bool:
    """Whether a column keeps this field's type in a Parquet file."""
    try:
        return bool(_with_no_rows(arrow().schema([field])).schema_arrow[0].type == field.type)
    except arrow().ArrowException:
        return False


def write_table(table: Table, file: IO[bytes]) -> None:
    batches = table.last_batches()
    group = _next_row_group(batches)
    options = {"write_page_checksum": True, "use_dictionary": _paths_for_dictionaries(table.schema, group)}
    with _library().ParquetWriter(file, table.schema, **options) as writer:
        while group:
            writer.write_table(arrow().Table.from_batches(group))
            group.clear()  # or two groups would be in memory while the next is read
            group = _next_row_group(batches)


def _paths_for_dictionaries(schema: Any, group: list[Any]) -> list[str] | bool:
    """Return the paths of the columns that are to have a dictionary, or True for all."""
    gains = gains_from_dictionary(group)
    return all(gains) or [column.path for column in itertools.compress(_with_no_rows(schema).schema, gains)]


def _with_no_rows(schema: Any) -> Any:
    """Return an open Parquet file, which shows what becomes of a schema."""
    file = io.BytesIO()
    _library().ParquetWriter(file, schema).close()
    return _library().ParquetFile(file)


def _next_row_group(batches: Iterator[Any]) -> list[Any]:
    """Take the batches of one row group. At the end there are none."""
    group = []
    size = 0
    for batch in batches:
        group.append(batch)
        size += batch.get_total_buffer_size()
        if size >= _GROUP_BYTES:
            break
    return group


def _library() -> Any:
    return require("pyarrow.parquet", "a Parquet file")


def _opened(source: Source, **options: Any) -> Any:
    return _library().ParquetFile(
        as_file(source), buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True, **options
    )


def _rows(file: Any, options: ForeignOptions) -> Iterator[Any]:
    return rows_of(_batches(file), options)


def _batches(file: Any) -> Iterator[Any]:
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        count = 0
        for batch in file.iter_batches(_rows_at_a_time(file, number), [number], use_threads=False):
            count += batch.num_rows
            yield batch
        if count != group.num_rows:
            raise ValueError(f"row group {number} counts {group.num_rows} rows, and has {count}")


def _rows_at_a_time(file: Any, number: int) -> int:
    """Estimate how many rows of a group fill a batch.

    A group's size is that of its encoded pages, in which repeated values take next to nothing. So numbers are
    counted, and the first rows show how long the texts are.
    """
    group = file.metadata.row_group(number)
    values = sum(group.column(column).num_values for column in range(group.num_columns))
    rows: int = group.num_rows * BATCH_BYTES // max(group.total_byte_size, 8 * values, 1)
    if min(rows, group.num_rows) > _SAMPLE_ROWS:
        for sample in itertools.islice(file.iter_batches(_SAMPLE_ROWS, [number], use_threads=False), 1):
            rows = min(rows, sample.num_rows * BATCH_BYTES // max(sample.get_total_buffer_size(), 1))
    return max(1, rows)


def _widest(fine: Any, coarse: Any) -> Any:
    """Join two readings of a row. An INT96 has nanoseconds, but as those it wraps round after 2262."""
    if isinstance(fine, dict):
        return {key: _widest(item, coarse[key]) for key, item in fine.items()}
    if isinstance(fine, list | tuple):
        return type(fine)(map(_widest, fine, coarse))
    if not isinstance(fine, np.datetime64):
        return fine
    if isinstance(coarse, datetime.datetime):
        coarse = np.datetime64(coarse.replace(tzinfo=None), "us") - np.timedelta64(
            coarse.utcoffset() or 0, "us"
        )
    if coarse.dtype == fine.dtype:  # it is no INT96
        return fine
    nanoseconds = 1000 * int(coarse.astype(np.int64))
    rest = (int(fine.astype(np.int64)) - nanoseconds) % (1 << 64)
    if abs(nanoseconds + rest) <= _MOST_NANOSECONDS:
        return fine
    if rest:
        raise UserError(f"the time {coarse} has nanoseconds too, and no type here holds both")
    return coarse
