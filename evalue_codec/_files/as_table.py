"""A Reader's records as an Arrow table, for `to_arrow` and `__arrow_c_stream__`."""

import math
from typing import Any

from .._convert.tables import arrow
from .._convert.tables.table import Table, TableOptions
from .._file_formats import ARROW_SCHEMA
from .._sources.base import Indexed, Records
from .._sources.metadata import shared_metadata
from .._sources.table_pieces import SourcePieces, named_paths
from .._sources.temporary_copy import copied


class ReaderTable:
    """Gives the table of some records in stored form, as often as it is asked. A pipe is read once."""

    def __init__(self, records: Records, *, tensor_lists: bool) -> None:
        self._copy = None if records.can_be_indexed else copied(records.each(None))
        indexed: Indexed = records.indexed() if self._copy is None else self._copy
        self._pieces = SourcePieces(indexed)
        schema = {}
        if ARROW_SCHEMA in records.metadata:  # the spans cost more, but have that of each joined table
            schema = {
                key: one for key, one in shared_metadata(records.spans()).items() if key == ARROW_SCHEMA
            }
        self._options = TableOptions(None, tensor_lists, schema, named_paths(records))
        self._streamed: Table | None = None

    def whole(self) -> Any:
        table = self._streamed or Table(self._pieces, self._options, most_kept=math.inf)
        return arrow().Table.from_batches(table.batches(), table.schema)

    def stream(self) -> Any:
        """Return a new `RecordBatchReader`. Consumers ask for several, so the survey is made only once."""
        table = self._streamed = self._streamed or Table(self._pieces, self._options)
        return arrow().RecordBatchReader.from_batches(table.schema, table.batches())

    def close(self) -> None:
        if self._copy is not None:
            self._copy.close()
