"""Runs one query on some records, and gives its result a batch at a time."""

import collections
import contextlib
import os
from collections.abc import Iterator
from typing import Any

from ..._format.errors import UserError
from ..._format.paths import quoted
from ..._helpers.spelling import option
from ..._outputs.targets import Target
from ..._query.query import Query
from ..._sources.base import Records, about
from ..._sources.opening import Input
from ..._sources.query.indexed import Queried
from ..._storage.locations import local_path
from ..inputs import InputOptions
from ..overwriting import files_read, refuse_to_replace
from .database import Database, QueryError, opened_database
from .encoded import Use, encoded_columns, names_a_field_of_a_box, use_of_boxes
from .needs import TABLE, Node, files_in, needs_of, parquet_files_in
from .table import RecordsTable
from .values import ResultColumn

_BATCH_ROWS = 2048


class Answer:
    """The result of a query. It can be read once."""

    def __init__(
        self, database: Database, table: RecordsTable, query: str, tree: Node | None, output: Target | None
    ) -> None:
        self._database = database
        self._table = table
        # Only DuckDB knows which files a query reads, since their names may be globs or expressions.
        self._at_risk = output if os.path.isfile(local_path(output) or "") else None
        self._encoded_in_files = [
            f"{column} in {quoted(file)}"
            for file in sorted(parquet_files_in(tree))
            for column in encoded_columns(database.column_types(file))
        ]
        self._encoded = [*table.encoded, *self._encoded_in_files]
        if self._at_risk:
            database.watch_files()
        relation = self._bound(query)
        if self._encoded:
            self._refuse_to_compute_with_bytes(query, tree)
        self.columns = [
            ResultColumn(name, kind, has_boxes=bool(self._encoded))
            for name, kind in zip(relation.columns, relation.types, strict=True)
        ]
        with self._with_own_errors():
            self._reader = database.call(relation.to_arrow_reader, _BATCH_ROWS)
        self.schema = self._reader.schema

    def batches(self) -> Iterator[list[list[Any]]]:
        """Yield some rows at a time, as a list of values in stored form for each column."""
        for batch in self.arrow_batches():
            yield [column.stored(array) for column, array in zip(self.columns, batch.columns, strict=True)]

    def arrow_batches(self) -> Iterator[Any]:
        """Yield some rows at a time, as DuckDB gives them."""
        while True:
            with self._with_own_errors():
                batch = self._database.call(next, self._reader, None)
            if batch is None:
                break
            yield batch
        if self._at_risk:
            refuse_to_replace(self._at_risk, self._database.files_opened())

    def distinct_names(self) -> list[str]:
        """Return the names of the columns, and raise if two have the same."""
        names = [column.name for column in self.columns]
        for name, count in collections.Counter(names).items():
            if count > 1:
                raise UserError(f"{count} columns are named {quoted(name)}; give each its own name with AS")
        return names

    def records(self) -> Iterator[dict[str, Any]]:
        """Give each row as a dict. Columns of the same name are refused at once."""
        names = self.distinct_names()
        rows = (row for columns in self.batches() for row in zip(*columns, strict=True))
        return (dict(zip(names, row, strict=True)) for row in rows)

    def close(self) -> None:
        self._reader.close()

    def _bound(self, query: str) -> Any:
        """Resolve the query's names. For a misspelt one, DuckDB is to suggest the skipped columns too."""
        connection, call = self._database.connection, self._database.call
        call(connection.register, TABLE, self._table)
        with self._with_own_errors():
            try:
                return call(connection.sql, query)
            except QueryError as error:
                if not str(error).startswith("Binder Error"):
                    raise
                if self._encoded and names_a_field_of_a_box(str(error)):
                    raise self._refusal("a query cannot look into them") from None
                if self._table.is_empty:
                    cause = str(error).partition(" Candidate bindings")[0]
                    reason = f"there is no record, so only {option('fields')} can give the table columns"
                    raise QueryError(f"{reason}. {cause}") from None
                call(connection.register, TABLE, self._table.with_all_names())
                call(connection.sql, query)
                raise

    def _refuse_to_compute_with_bytes(self, query: str, tree: Node | None) -> None:
        if (plan := self._database.plan(query, self._table.schema, files_in(tree))) is None:
            raise self._refusal("this kind of query cannot be checked for how it uses them")
        if (use := use_of_boxes(plan)) == Use.COMPUTES:
            raise self._refusal("a query cannot sort them, cast them, look into them or compute with them")
        if use == Use.EQUATES and self._encoded_in_files:
            raise self._refusal("a query can group or match them only in its source")
        if use == Use.EQUATES and not self._table.can_equate_encoded():
            raise self._refusal(
                "a query can group or match them only if they are text, ints, fractions or bytes"
            )

    def _refusal(self, cause: str) -> QueryError:
        return QueryError(
            f"SQL has no type for the values of {' or '.join(self._encoded)}, and {cause}; "
            f"choose records of one kind with {option('where')}, or leave the key out with {option('drop')}"
        )

    @contextlib.contextmanager
    def _with_own_errors(self) -> Iterator[None]:
        """If DuckDB failed because the records could not be read, raise the original error."""
        try:
            yield
        except QueryError:
            if self._table.failure is None:
                raise
            raise self._table.failure from None


class SqlJob:
    """Checks a query and opens its input. `run` then reads the records. Open ones are left open."""

    def __init__(
        self, source: Input | Records, query: str, how: InputOptions, output: Target | None = None
    ) -> None:
        self._query = query
        self._how = how
        self._output = output
        with contextlib.ExitStack() as stack:
            inputs = stack.enter_context(contextlib.ExitStack())  # closed after DuckDB's threads have ended
            self._database = stack.enter_context(opened_database())
            self._tree = self._database.parse(query)
            records = how._replace(query=how.query or Query()).open_indexed(source)
            if not isinstance(source, Records):
                inputs.callback(records.close)
            assert isinstance(records, Queried)
            self.records = records
            refuse_to_replace(output, [how.source.like, *files_read(source, records)])
            self._stack = stack.pop_all()

    def run(self) -> Answer:
        how = self._how
        with about(self.records.name):
            table = RecordsTable(
                self.records, how.record, needs_of(self._tree), tensor_lists=how.source.tensor_lists
            )
        answer = Answer(self._database, table, self._query, self._tree, self._output)
        self._stack.callback(answer.close)
        return answer

    def close(self) -> None:
        self._stack.close()
