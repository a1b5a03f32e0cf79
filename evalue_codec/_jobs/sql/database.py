"""A private DuckDB database for one query."""

import contextlib
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from ..._convert.tables import arrow
from ..._format.errors import UserError
from ..._helpers.extras import require
from ..._helpers.threads import start_thread
from .needs import TABLE, Node, nodes_in

T = TypeVar("T")

SETTINGS = {
    # DuckDB would download an extension that a query needs. Its network access is an extension too.
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,  # or a table's name could refer to one of our variables
    "arrow_lossless_conversion": True,  # or large ints would overflow, and times would lose their zones
}
# The defaults of these depend on the machine, and results would depend on them.
_SESSION = "set TimeZone = 'UTC'; set Calendar = 'gregorian'; set enable_progress_bar = false"
_PAUSE = 0.05  # seconds between two requests to stop


class QueryError(UserError):
    """DuckDB has refused a query or failed to run it, or would misread the records."""


class Database:
    """A connection whose calls Ctrl-C can stop, and whose errors are ours."""

    def __init__(self, duckdb: Any, connection: Any) -> None:
        self.connection = connection
        self._duckdb = duckdb

    def call(self, action: Callable[..., T], *arguments: Any) -> T:
        """Make a call into DuckDB on another thread, since no signal handler runs during a call."""
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(action(*arguments))
            except (self._duckdb.Error, arrow().ArrowException, OSError) as error:  # the last two of a stream
                outcome.set_exception(QueryError(_explained(str(error))))
            except BaseException as error:
                outcome.set_exception(error)

        thread = start_thread(run, "evalue sql")
        try:
            while thread.is_alive() and not outcome.done():
                thread.join(_PAUSE)  # on Windows, Ctrl-C does not end a wait that has no timeout
        finally:
            while not outcome.done():  # again and again, since a request that comes too early is forgotten
                self.connection.interrupt()
                thread.join(_PAUSE)
        return outcome.result()

    def parse(self, query: str) -> Node | None:
        """Return a query's syntax tree, or None if DuckDB gives none. Refuse anything but one query."""
        if any("\ud800" <= character <= "\udfff" for character in query):
            raise UserError("the SQL is not valid UTF-8")
        statements = self.call(self.connection.extract_statements, query)
        tree = self._serialized(f"json_serialize_sql({_literal(query)})")
        if tree["error"]:
            is_query = bool(statements) and self._can_be_a_subquery(query)  # as a PIVOT can
        else:
            has_copy = any(node.get("type") == "COPY_QUERY_NODE" for node in nodes_in(tree))
            is_query = len(tree["statements"]) == 1 and not has_copy
        if not is_query:
            raise UserError("the SQL must be one query, such as a SELECT, a DESCRIBE or a PIVOT")
        return None if tree["error"] else tree

    def plan(self, query: str, schema: Any, files: Iterable[str]) -> Node | None:
        """Return a query's plan before it is optimized, or None if DuckDB gives none.

        DuckDB cannot serialize a scan of a stream or a CSV file. So the plan is made in another session, in
        which empty tables stand for the records and the files.
        """
        with self.connection.cursor() as connection:
            session = Database(self._duckdb, connection)
            connection.register("stream", arrow().Table.from_batches([], schema))
            for name, source in [(TABLE, "stream"), *((file, _literal(file)) for file in files)]:
                identifier = name.replace('"', '""')
                with contextlib.suppress(QueryError):  # a name that only looks like a file's
                    session._rows(f'create temp table "{identifier}" as from {source} limit 0')
            plan = session._serialized(f"json_serialize_plan({_literal(query)}, optimize := false)")
        return None if plan["error"] else plan

    def column_types(self, file: str) -> dict[str, str]:
        """Return the type of each column of a Parquet file, or nothing if DuckDB cannot read such a file."""
        try:
            rows = self._rows(f"describe from read_parquet({_literal(file)}, union_by_name := true)")
        except QueryError:
            return {}
        return {name: kind for name, kind, *_ in rows}

    def watch_files(self) -> None:
        """Start to note the files that DuckDB opens."""
        self._rows("call enable_logging('FileSystem')")

    def files_opened(self) -> list[str]:
        """Return the files since `watch_files`. This ends any result that is still being read."""
        rows = self._rows("select distinct path from duckdb_logs_parsed('FileSystem') where op = 'OPEN'")
        return [path for (path,) in rows]

    def _rows(self, query: str) -> list[Any]:
        return list(self.call(lambda: self.connection.execute(query).fetchall()))

    def _serialized(self, function_call: str) -> Node:
        ((text,),) = self._rows(f"select {function_call}")
        try:
            return {"error": False, **json.loads(text)}
        except RecursionError:
            return {"error": True}

    def _can_be_a_subquery(self, query: str) -> bool:
        try:
            self.call(self.connection.extract_statements, f"from (\n{query.strip().rstrip(';')}\n)")
        except QueryError:
            return False
        return True


@contextlib.contextmanager
def opened_database() -> Iterator[Database]:
    """Open a database in memory. What does not fit there goes to a folder that is removed at the end."""
    duckdb = require("duckdb", "SQL")
    if duckdb.__version__.startswith(("0.", "1.")):  # 1.4 can neither scan a stream twice nor read tensors
        raise ImportError(f"SQL needs duckdb 2 or later, not {duckdb.__version__} (pip install -U duckdb)")
    arrow()
    with (
        tempfile.TemporaryDirectory(prefix="evalue-sql-") as folder,
        duckdb.connect(config=SETTINGS | {"temp_directory": folder}) as connection,
    ):
        connection.execute(_SESSION)
        yield Database(duckdb, connection)


def _literal(text: str) -> str:
    """Quote text for SQL. A parameter would make DuckDB import pandas."""
    return "'" + text.replace("'", "''") + "'"


def _explained(message: str) -> str:
    """Shorten one of DuckDB's messages to what makes sense on one line, and for this database."""
    cause = message.partition("\n\nLINE ")[0]  # which repeats the query, with a caret under it
    cause = cause.partition("Candidate functions:")[0]  # of which there may be dozens
    if "extension" in cause.lower() and "INSTALL" in cause:
        first_line = cause.splitlines()[0].rstrip(".")
        return f"{first_line}. No extension is loaded here, and a query can read only local files"
    return " ".join(filter(None, map(str.strip, cause.splitlines())))
