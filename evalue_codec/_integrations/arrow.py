"""What `__array__` leaves out of a column of pyarrow, or of a library like it."""

from typing import Any


def lost_from(column: Any) -> str | None:
    if getattr(column, "null_count", 0) or getattr(column, "is_valid", True) is False:
        return "its nulls would be lost; store fill_null() and is_null()"
    kind = getattr(column, "type", None)
    while kind is not None:
        if getattr(kind, "tz", None):
            return "its time zone would be lost; store to_pylist()"
        kind = getattr(kind, "value_type", None)  # of a dictionary
    return None
