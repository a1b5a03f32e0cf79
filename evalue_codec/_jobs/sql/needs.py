"""Finds the keys of the records that a query may use, from the syntax tree of DuckDB's parser.

The tree does not say what a name refers to. So each name counts as a key, even if it turns out to be an alias
or a column of another table. A query needs everything if it can reach a column without naming it, as `*`
does, or if it has a construct that is not known here.
"""

import string
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from ..._convert.tables import boxes

TABLE = "records"

Needs: TypeAlias = "dict[str, Needs] | None"
"""What is needed of a value: some of its keys, by their `folded` names, or None for all of it."""

Node = dict[str, Any]

_TO_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_EXPRESSIONS = {
    *("BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT"),
    *("FUNCTION", "LAMBDA", "OPERATOR", "STAR", "SUBQUERY", "TYPE", "WINDOW"),
}
_QUERIES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}
_CLOSED_TABLES = {"SUBQUERY", "EXPRESSION_LIST", "EMPTY"}  # which have only the columns that they list
_FILE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".gz", ".zst")
# Other table functions, such as `query_table` and `duckdb_columns`, can look at the records.
_TABLE_FUNCTIONS = ("read_", "parquet_scan", "range", "generate_series", "unnest")


class _NeedsEverything(Exception):
    pass


def folded(name: str) -> str:
    """Return a name as DuckDB compares it, which ignores the case of ASCII letters."""
    return name.translate(_TO_LOWER)


def needs_of(tree: Node | None) -> Needs:
    """Return what a query needs of each record. `tree` is None if DuckDB could not give one."""
    if tree is None:
        return None
    needs: dict[str, Needs] = {}
    try:
        for reference in _Search(tree).references():
            for start in range(len(reference)):  # the names before a column's may be a table's or a schema's
                _add(needs, reference[start:])
    except _NeedsEverything:
        return None
    return needs


def files_in(tree: Node | None) -> set[str]:
    """Return the files that a query names in place of a table."""
    names = (node["table_name"] for node in nodes_in(tree) if node.get("type") == "BASE_TABLE")
    return set(filter(_is_file, names))


def parquet_files_in(tree: Node | None) -> set[str]:
    """Return each name or text in a query that looks like the name of a Parquet file."""
    texts = (part for node in nodes_in(tree) for part in node.values() if isinstance(part, str))
    return {text for text in texts if folded(text).endswith(".parquet")}


def nodes_in(tree: Any) -> Iterator[Node]:
    """Yield every dict of a syntax tree."""
    waiting = [tree]
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            yield node
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node


def _add(needs: dict[str, Needs], path: Sequence[str]) -> None:
    key, *rest = path
    if not rest or rest[0] in boxes.FIELDS:
        needs[key] = None
    elif (inner := needs.setdefault(key, {})) is not None:
        _add(inner, rest)


class _Search:
    """Goes through the tree of one query. It raises `_NeedsEverything` as soon as that may be so."""

    def __init__(self, tree: Node) -> None:
        self._nodes = list(nodes_in(tree))
        maps = (node["cte_map"]["map"] for node in self._nodes if "cte_map" in node)
        self._common_tables = {folded(entry["key"]) for entries in maps for entry in entries}
        self._row_names = {TABLE}  # those that stand for a whole record
        for node in self._nodes:
            if "cte_map" in node:
                self._check_query(node)

    def references(self) -> Iterator[list[str]]:
        """Yield each name that may be a column's, with the names that are joined to it by dots."""
        for node in self._nodes:
            if "class" in node and node["class"] not in _EXPRESSIONS:
                raise _NeedsEverything
            yield from ([folded(name)] for name in node.get("using_columns", ()))
            if names := list(map(folded, _dotted_names(node))):
                if names[-1] in self._row_names:
                    raise _NeedsEverything
                yield names

    def _check_query(self, query: Node) -> None:
        if query["type"] not in _QUERIES:
            raise _NeedsEverything
        if "from_table" in query and self._shows_records(query["from_table"]) and _has_star(query):
            raise _NeedsEverything

    def _shows_records(self, table: Node) -> bool:
        """Return whether the columns of a FROM clause include those of the records, and note its aliases."""
        if table["type"] == "JOIN":
            shows = any([self._shows_records(table["left"]), self._shows_records(table["right"])])
        elif table["type"] == "BASE_TABLE" and folded(table["table_name"]) == TABLE:
            shows = True
        elif self._is_another_table(table):
            return False
        else:
            raise _NeedsEverything
        if shows and (table.get("column_name_alias") or table.get("ref_type") == "NATURAL"):
            raise _NeedsEverything
        if shows and table["alias"]:
            self._row_names.add(folded(table["alias"]))
        return shows

    def _is_another_table(self, table: Node) -> bool:
        if table["type"] == "TABLE_FUNCTION":
            return folded(table["function"]["function_name"]).startswith(_TABLE_FUNCTIONS)
        if table["type"] == "BASE_TABLE":
            name = folded(table["table_name"])
            is_common = name in self._common_tables and not name.startswith(("duckdb_", "pg_", "sqlite_"))
            return (is_common and not table["schema_name"]) or _is_file(name)
        return table["type"] in _CLOSED_TABLES


def _is_file(table_name: str) -> bool:
    return f".{folded(table_name)}".endswith(_FILE_SUFFIXES)


def _dotted_names(node: Node) -> list[str]:
    """Return the names in `a.b`, in `a.*`, or before the function in `a.b.lower()`."""
    if node.get("class") == "STAR":
        return [node["relation_name"]] if node["relation_name"] else []
    if node.get("class") in ("FUNCTION", "WINDOW"):
        return list(filter(None, node["qualified_name"]["path"][:-1]))
    return list(node.get("column_names", ())) if node.get("class") == "COLUMN_REF" else []


def _has_star(query: Node) -> bool:
    """Return whether a query has a bare `*` or a `COLUMNS`. The stars of its subqueries are their own."""
    waiting: list[Any] = [part for name, part in query.items() if name != "modifiers"]
    waiting += [modifier for modifier in query["modifiers"] if not _is_order_by_all(modifier)]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += node
        elif not isinstance(node, dict) or _has_own_tables(node):
            continue
        elif node.get("class") == "STAR" and not node["relation_name"]:
            return True
        else:
            waiting += node.values()
    return False


def _has_own_tables(node: Node) -> bool:
    return "from_table" in node and node["from_table"]["type"] != "EMPTY"


def _is_order_by_all(node: Node) -> bool:
    """`ORDER BY ALL` is parsed as a star, but it stands for the selected columns."""
    if node["type"] == "ORDER_MODIFIER" and len(node["orders"]) == 1:
        star = node["orders"][0]["expression"]
        options = ("expr", "exclude_list", "qualified_exclude_list", "replace_list", "rename_list")
        return bool(star["class"] == "STAR" and star["columns"] and not any(map(star.get, options)))
    return False
