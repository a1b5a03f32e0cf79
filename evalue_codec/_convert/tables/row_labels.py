"""The row labels that pandas keeps in a table's metadata, and in no column.

pandas stores an index of evenly spaced ints as a range. That range fits only all the rows in their order.
"""

import json
from collections.abc import Mapping
from typing import Any

KEY = "pandas"
_COUNTS_FROM_ZERO = {"name": None, "start": 0, "step": 1}


def count_of_labels(metadata: Mapping[str, Any]) -> int | None:
    """Return how many rows the range labels. Return None if there is none, or if it only numbers the rows."""
    try:
        (index,) = json.loads(metadata[KEY])["index_columns"]
        count = len(range(index["start"], index["stop"], index["step"]))
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError):  # anyone can write this key
        return None
    return None if _COUNTS_FROM_ZERO.items() <= index.items() else count


def without_labels(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Return metadata that has such a range, without it."""
    return {**metadata, KEY: json.dumps(json.loads(metadata[KEY]) | {"index_columns": []})}
