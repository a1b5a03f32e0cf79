"""A private DuckDB database for one query."""

import contextlib
import json
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from ..._convert.tables import arrow
from ..._format.errors import UserError
from ..._helpers.extras import require
from ..._helpers.threads import start_thread
from .needs import Node, nodes_in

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
        statements = self.call(self.connection.extract_statements, query)
        # A literal, since DuckDB imports pandas to examine a parameter.
        literal = query.replace("'", "''")
        ((text,),) = self._rows(f"select json_serialize_sql('{literal}')")
        try:
            tree: Node = json.loads(text)
        except RecursionError:
            tree = {"error": True}
        if tree["error"]:
            is_query = bool(statements) and self._can_be_a_subquery(query)  # as a PIVOT can
        else:
            has_copy = any(node.get("type") == "COPY_QUERY_NODE" for node in nodes_in(tree))
            is_query = len(tree["statements"]) == 1 and not has_copy
        if not is_query:
            raise UserError("the SQL must be one query, such as a SELECT, a DESCRIBE or a PIVOT")
        return None if tree["error"] else tree

    def watch_files(self) -> None:
        """Start to note the files that DuckDB opens."""
        self._rows("call enable_logging('FileSystem')")

    def files_opened(self) -> list[str]:
        """Return the files since `watch_files`. This ends any result that is still being read."""
        rows = self._rows("select distinct path from duckdb_logs_parsed('FileSystem') where op = 'OPEN'")
        return [path for (path,) in rows]

    def _rows(self, query: str) -> list[Any]:
        return list(self.call(lambda: self.connection.execute(query).fetchall()))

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


def _explained(message: str) -> str:
    """Shorten one of DuckDB's messages to what makes sense on one line, and for this command."""
    cause = message.partition("\n\nLINE ")[0]  # which repeats the query, with a caret under it
    if "extension" in cause.lower() and "INSTALL" in cause:
        first_line = cause.splitlines()[0].rstrip(".")
        return f"{first_line}. This command loads no extensions, and a query can read only local files"
    return " ".join(filter(None, map(str.strip, cause.splitlines())))
