"""The columns that Hive's layout keeps in the names of folders, as in `data/split=train/0.parquet`."""

import os
import re
import urllib.parse
from collections.abc import Sequence
from typing import Any

from .._format.errors import UserError
from .._format.paths import quoted

_NULL = "__HIVE_DEFAULT_PARTITION__"


def partitions_of(pattern: str, paths: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The columns for each file that a glob has matched, from the folders that its first wildcard leads to.

    A column is of ints if each of its values is one, and of text otherwise.
    """
    wildcard = re.search(r"[*[]", pattern)
    if wildcard is None:
        return {}
    pattern = pattern.replace(os.sep, "/")
    depth = None if "**" in pattern else pattern[wildcard.start() :].count("/")
    found = {path: _columns_in(path, depth) for path in paths}
    for name in {name for columns in found.values() for name in columns}:
        holders = [columns for columns in found.values() if columns.get(name) is not None]
        if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", columns[name]) for columns in holders):
            for columns in holders:
                columns[name] = int(columns[name])
    return found


def with_partition(row: Any, columns: dict[str, Any]) -> Any:
    """A row with its folders' columns. The file may have them too, but not with other values."""
    for name, value in columns.items():
        if type(row) is not dict or (name in row and str(row[name]) != str(value)):
            raise UserError(f"its folder gives {quoted(name)} as {value!r}, and a row has no room for that")
    return row | {name: value for name, value in columns.items() if name not in row}


def _columns_in(path: str, depth: int | None) -> dict[str, Any]:
    folders = path.replace(os.sep, "/").split("/")[:-1]
    pairs = (folder.partition("=") for folder in folders[0 if depth is None else len(folders) - depth :])
    unquote = urllib.parse.unquote
    return {
        unquote(key): None if text == _NULL else unquote(text) for key, sign, text in pairs if key and sign
    }
