"""What `__array__` leaves out of a column of pyarrow, or of a library like it."""

from typing import Any


def lost_from(column: Any) -> str | None:
    if _has_nulls(column):
        return "its nulls would be lost; store fill_null() and is_null()"
    kind = getattr(column, "type", None)
    while kind is not None:
        if getattr(kind, "tz", None):
            return "its time zone would be lost; store to_pylist()"
        if getattr(kind, "extension_name", None):
            return f"its type, {kind.extension_name}, would be lost; store to_pylist()"
        kind = getattr(kind, "value_type", None)  # of a dictionary
    return None


def _has_nulls(column: Any) -> bool:
    """A dictionary, or an array of runs, does not count the nulls among its values."""
    if not hasattr(column, "null_count"):
        return getattr(column, "is_valid", True) is False
    inner = [getattr(column, name, None) for name in ("dictionary", "values")]
    return bool(column.null_count) or any(map(_has_nulls, [*inner, *getattr(column, "chunks", ())]))
