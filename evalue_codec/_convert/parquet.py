"""Parquet: a record is a row."""

import datetime
import io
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
from .tables.rows import as_record, foreign_columns, noted_schema, rows_of
from .tables.table import Table

_GROUP_BYTES = 16 << 20
_DICTIONARY_BYTES = 256 << 10  # to hash a column with more distinct values costs much, and saves little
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
    file = io.BytesIO()
    try:
        _library().ParquetWriter(file, arrow().schema([field])).close()
        return bool(_library().read_schema(file)[0].type == field.type)
    except arrow().ArrowException:
        return False


def write_table(table: Table, file: IO[bytes]) -> None:
    options = {"write_page_checksum": True, "dictionary_pagesize_limit": _DICTIONARY_BYTES}
    with _library().ParquetWriter(file, table.schema, **options) as writer:
        for batches in _row_groups(table.batches()):
            writer.write_table(arrow().Table.from_batches(batches))


def _row_groups(batches: Iterator[Any]) -> Iterator[list[Any]]:
    group = []
    size = 0
    for batch in batches:
        group.append(batch)
        size += batch.get_total_buffer_size()
        if size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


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
        for batch in file.iter_batches(_rows_at_a_time(group), [number], use_threads=False):
            count += batch.num_rows
            yield batch
        if count != group.num_rows:
            raise ValueError(f"row group {number} counts {group.num_rows} rows, and has {count}")


def _rows_at_a_time(group: Any) -> int:
    """A group's size is that of its encoded pages, in which a repeated tensor may take next to nothing."""
    values = sum(group.column(column).num_values for column in range(group.num_columns))
    rows: int = group.num_rows * BATCH_BYTES // max(group.total_byte_size, 8 * values, 1)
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
