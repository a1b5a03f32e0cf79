"""Finds the types of the times in nanoseconds that came from another program's table.

In a record, such a time is one of numpy's, which has no zone. A time of day is a duration there. A query
would take the first for a local time, and the second for an interval.
"""

from collections.abc import Iterator
from typing import Any

from ..._convert.tables import arrow
from ..._convert.tables.arrays import is_list
from ..._convert.tables.schemas import fields_in
from ..._file_formats import ARROW_SCHEMA
from ..._format.paths import EACH, Steps, format_path
from ..._sources.base import Records
from ..._sources.metadata import shared_metadata
from .database import QueryError


class FineTimes:
    """The types that the columns in nanoseconds had, in each table that some records came from."""

    def __init__(self, records: Records) -> None:
        self._types: dict[str, set[Any]] = {}
        spans = records.spans() if ARROW_SCHEMA in records.metadata else []
        self._has_other_records = any(ARROW_SCHEMA not in span.metadata for span in spans)
        for field in fields_in(shared_metadata(spans) if spans else {}):
            for path, kind in _fine_times_in(field.type, (field.name,)):
                self._types.setdefault(format_path(path), set()).add(kind)

    def type_for(self, path: Steps, kind: Any) -> Any:
        """Return the type that a place is to have in a query, if its records alone give it this one."""
        if not self._types or kind not in (arrow().timestamp("ns"), arrow().duration("ns")):
            return kind
        found, *others = self._types.get(format_path(path), [kind])
        if others or (self._has_other_records and found != kind):
            raise QueryError(f"the files disagree on the type of {format_path(path)}; query them one by one")
        return found if arrow().types.is_timestamp(found) == arrow().types.is_timestamp(kind) else kind


def _fine_times_in(kind: Any, path: Steps) -> Iterator[tuple[Steps, Any]]:
    types = arrow().types
    kind = getattr(kind, "storage_type", kind)
    if types.is_struct(kind):
        for field in kind:
            yield from _fine_times_in(field.type, (*path, field.name))
    elif types.is_map(kind):  # whose pairs are structs in a query
        yield from _fine_times_in(kind.key_type, (*path, EACH, "0"))
        yield from _fine_times_in(kind.item_type, (*path, EACH, "1"))
    elif is_list(kind):
        yield from _fine_times_in(kind.value_type, (*path, EACH))
    elif types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        yield from _fine_times_in(kind.value_type, path)
    elif getattr(kind, "unit", None) == "ns":
        yield path, arrow().timestamp("ns", "UTC") if getattr(kind, "tz", None) else kind
