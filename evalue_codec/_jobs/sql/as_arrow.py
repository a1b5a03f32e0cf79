"""The result of a query as an Arrow table in memory."""

from typing import Any

from ..._convert.tables import arrow
from ..._convert.tables.schemas import schema_entry
from ..._convert.tables.shredding import pieces_of
from ..._convert.tables.table import Table, TableOptions
from .answer import Answer
from .values import ResultColumn, standard_type


def table_of(answer: Answer, *, tensor_lists: bool) -> Any:
    """Read the whole result. Its columns have the values that the command would write."""
    names = answer.distinct_names()
    whole = arrow().Table.from_batches(answer.arrow_batches(), answer.schema)
    pairs = zip(answer.columns, whole.columns, strict=True)
    return arrow().table([_exact(column, values, tensor_lists) for column, values in pairs], names)


def _exact(column: ResultColumn, values: Any, tensor_lists: bool) -> Any:
    """Give a column a type that any program reads, or refuse it. Most are right as DuckDB gives them."""
    if column.is_exact(values):
        return values
    kind = standard_type(values.type)
    if not len(values):
        return arrow().chunked_array([], kind)
    records = [{column.name: value} for chunk in values.chunks for value in column.stored(chunk)]
    known = schema_entry([] if kind == arrow().null() else [arrow().field(column.name, kind)])
    table = Table(lambda cut: pieces_of(records, cut), TableOptions(None, tensor_lists, known))
    return arrow().Table.from_batches(table.last_batches(), table.schema).column(0)
