"""`ev.sql`."""

import contextlib
import copy
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..._files.reader import Reader
from ..._files.reader_access import has_tensor_lists, records_of, stored_records
from ..._format.limits import DEFAULT_LIMITS, Limits
from ..._helpers.public import public
from ..._paths.wanted import Paths
from ..._sources.base import Records
from ..._sources.metadata import shared_metadata
from ..._sources.opening import Input, query_for, warn_of_writer
from ..._sources.options import SourceOptions
from ..._sources.query.base import QueriedRecords
from ..._sources.temporary_copy import copied
from ..._storage.locations import StorageOptions
from ..inputs import InputOptions
from .answer import SqlJob
from .as_arrow import table_of

if TYPE_CHECKING:
    import pyarrow  # type: ignore[import-untyped]


@public
def sql(
    source: Input | Reader[Any],
    query: str,
    *,
    where: str | Iterable[str] | None = None,
    fields: Paths | None = None,
    drop: Paths | None = None,
    format: str | None = None,
    unfinished: bool = False,
    tensor_lists: bool = False,
    limits: Limits | None = None,
    storage_options: StorageOptions = None,
) -> "pyarrow.Table":
    """Answer a query in DuckDB's SQL, as `evalue sql` does, and return the result as a `pyarrow.Table`.

    Only the keys that the query needs are read. Where DuckDB alone would misread the records, the query is
    corrected or refused. It needs the `duckdb` extra.

    Args:
        source: Anything that `Reader` opens, or a `Reader`, which stays open. Its records are the table
            `records`.
        query: One query. It can also read local CSV, JSON and Parquet files by name.
        where, fields, drop, format, unfinished, tensor_lists, limits, storage_options: As for `Reader`. The
            first three apply before the query.

    Raises:
        ValueError: The query is wrong, or would not have an exact answer.
        DecodeError: The input is damaged, cut short or not of its format.
        PathError: No record has a path of `where`, `fields` or `drop`.

    >>> with ev.Writer("requests.ev") as writer:
    ...     for number in range(4):
    ...         writer.write({"model": "ab"[number % 2], "tokens": number})
    >>> ev.sql("requests.ev", "select model, sum(tokens) as n from records group by 1 order by 1").to_pylist()
    [{'model': 'a', 'n': 2}, {'model': 'b', 'n': 4}]
    """
    if not isinstance(query, str):
        raise TypeError(f"the query must be a str, not {type(query).__name__}")
    tensor_lists = tensor_lists or (isinstance(source, Reader) and has_tensor_lists(source))
    options = SourceOptions(
        format=format, unfinished=unfinished, tensor_lists=tensor_lists, storage_options=storage_options
    )
    how = InputOptions(
        options,
        query=query_for(where, fields, drop),
        limits=limits or DEFAULT_LIMITS,
        on_unfinished=lambda file: None if unfinished else warn_of_writer(file),
    )
    with contextlib.ExitStack() as stack:
        records: Input | Records
        if isinstance(source, Reader):
            records, how = _behind(source, how, stack)
            how = how._replace(limits=limits or records.decoder.limits)
        else:
            records = source
        job = stack.enter_context(contextlib.closing(SqlJob(records, query, how)))
        return table_of(job.run(), tensor_lists=tensor_lists)


def _behind(
    reader: Reader[Any], how: InputOptions, stack: contextlib.ExitStack
) -> tuple[Records, InputOptions]:
    """Return a Reader's records with random access, and how the job is to take them."""
    records = stored_records(reader, needs_index=records_of(reader).can_be_indexed)
    if isinstance(records, QueriedRecords) and how.query is None:
        # The core reads only through one query. The job adds to that, so it gets a copy.
        records, how = records.source, how._replace(query=copy.deepcopy(records.query))
    if records.can_be_indexed:
        return records, how
    whole = copied(records.each(None), lambda: shared_metadata(records.spans()))
    return stack.enter_context(contextlib.closing(whole)), how
