"""Arrow's IPC file, also called Feather, and its stream: a record is a row."""

from collections.abc import Iterator, Sequence
from typing import IO, Any

from .._storage.sources import Source, as_file
from .faults import parsing
from .metadata import from_arrow
from .options import ForeignOptions
from .scanning import Scanned
from .tables import arrow
from .tables.rows import as_record, foreign_columns, noted_schema, rows_of
from .tables.table import Table

_MAGIC = b"ARROW1"


def open_lazily(source: Source, options: ForeignOptions) -> Sequence[Any]:
    def scan() -> Iterator[Any]:
        with parsing("arrow"):
            yield from rows_of(map(_validated, _batches_in(source)), options)

    records = Scanned(scan, as_record, sum(map(len, _batches_in(source))))
    schema = _opened(source).schema
    records.columns = foreign_columns(schema)
    records.metadata = from_arrow(schema.metadata, options) | noted_schema(schema)
    return records


def holds(field: Any) -> bool:
    return True


def write_table(table: Table, file: IO[bytes]) -> None:
    with arrow().ipc.new_file(file, table.schema) as writer:
        for batch in table.last_batches():
            writer.write_batch(batch)


def _opened(source: Source) -> Any:
    is_file = source.read(0, len(_MAGIC)) == _MAGIC
    return (arrow().ipc.open_file if is_file else arrow().ipc.open_stream)(as_file(source))


def _batches_in(source: Source) -> Iterator[Any]:
    file = _opened(source)
    return map(file.get_batch, range(file.num_record_batches)) if hasattr(file, "get_batch") else iter(file)


def _validated(batch: Any) -> Any:
    """pyarrow takes a file's offsets on trust, and a wrong one reads other memory."""
    batch.validate(full=True)
    return batch
