"""The records as the table that DuckDB scans, without the keys that the query does not need."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._convert.tables import arrow
from ..._convert.tables.pieces import Place
from ..._convert.tables.shredding import Cut
from ..._convert.tables.table import Table, TableOptions
from ..._format.paths import EACH, Steps, format_path
from ..._helpers.spelling import option
from ..._paths.children import is_plain_key
from ..._sources.choice import Choice
from ..._sources.query.indexed import Queried
from ..._sources.table_pieces import SourcePieces, named_paths
from ..._values.tree import unnamed
from .database import QueryError
from .encoded import are_equal_as_bytes, is_box
from .fine_times import FineTimes
from .needs import Needs, folded

_MOST_SKIPPED = 256  # paths, since the source compares each key with all of them
_FILLER = "(no column)"  # a column of nulls, since a table must have one


class NeededPieces:
    """Gives the pieces of the records, with only the keys that are needed.

    SQL ignores the case of names, so the keys to keep cannot be listed beforehand. Instead, each key that
    turns out to be unneeded is added to the paths that the source drops, and is not read from then on.
    """

    def __init__(self, records: Queried, choice: Choice, needs: Needs) -> None:
        self.skipped: dict[Steps, None] = {}
        self._needs = needs
        self._pieces = SourcePieces(records, choice)
        self._dropped = records.query.dropped  # which the source consults for each record
        self._given_count = len(self._dropped)
        if needs is not None:
            for number in records.chosen(choice)[:1]:
                self._look_at(records.outline(number), needs, ())

    def __call__(self, cut: Cut) -> Iterator[Place]:
        for piece in self._pieces(cut):
            self._trim(piece, self._needs, ())
            yield piece

    def restore_source(self) -> None:
        """Let the source give all keys again."""
        del self._dropped[self._given_count :]

    def _look_at(self, value: object, needs: Needs, path: Steps) -> None:
        if needs is not None and isinstance(entries := unnamed(value), dict):
            for key in filter(is_plain_key, entries):
                if folded(key) in needs:
                    self._look_at(entries[key], needs[folded(key)], (*path, key))
                else:
                    self._skip((*path, key))

    def _trim(self, place: Place, needs: Needs, path: Steps) -> None:
        if needs is None:
            return
        for branch in place.branches:
            for key in list(map(str, branch.children)) if branch.form.kind == "dict" else ():
                if folded(key) in needs:
                    self._trim(branch.children[key], needs[folded(key)], (*path, key))
                else:
                    del branch.children[key]
                    self._skip((*path, key))

    def _skip(self, path: Steps) -> None:
        is_literal = all(is_plain_key(key) and str(key).isprintable() for key in path)
        if is_literal and path not in self.skipped and len(self.skipped) < _MOST_SKIPPED:
            self.skipped[path] = None
            self._dropped.append(path)


class RecordsTable:
    """What DuckDB scans, as often as it likes and from any thread."""

    def __init__(self, records: Queried, choice: Choice, needs: Needs, *, tensor_lists: bool) -> None:
        self.failure: Exception | None = None  # of a scan. DuckDB would pass on only its text.
        named = named_paths(records)
        self._times = times = FineTimes(records.stored)
        while True:
            pieces = NeededPieces(records, choice, needs)
            filler = [] if needs is None else [(_FILLER,)]
            self._table = Table(pieces, TableOptions(None, tensor_lists, named=[*named, *filler]))
            if (widened := _widened(self._table.schema, needs)) == needs:
                break
            pieces.restore_source()
            needs = widened
        self.is_empty = not len(records.chosen(choice))
        self._skipped_columns = [str(path[0]) for path in pieces.skipped if len(path) == 1]
        places = list(_places_in(arrow().struct(self._table.schema), ()))
        for path, kind in places:
            _require_distinct_names(path, kind)
        boxes = [path for path, kind in places if path and is_box(kind)]
        self.encoded = list(map(format_path, boxes)) if self._table.opaque else []
        if len(self.encoded) > len(self._table.opaque):
            raise QueryError(
                f"among {', '.join(self.encoded)}, SQL cannot tell encoded values from dicts "
                f"with the keys `sort_key` and `ev`; leave either out with {option('drop')}"
            )
        self._changed = {
            path[0] for path, kind in places if _needs_care(kind) or times.type_for(path, kind) != kind
        }
        self.schema = self._for_duckdb(_with_no_rows(self._table.schema)).schema

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        return arrow().RecordBatchReader.from_batches(self.schema, self._batches()).__arrow_c_stream__()

    def with_all_names(self) -> Any:
        """Return a table with no rows that also has the columns that were skipped."""
        fields = [field for field in self.schema if field.name != _FILLER]
        fields += [arrow().field(name, arrow().null()) for name in self._skipped_columns]
        return arrow().Table.from_batches([], arrow().schema(fields or self.schema))

    def can_equate_encoded(self) -> bool:
        """Return whether the encoded values are equal exactly where their bytes are."""
        return all(are_equal_as_bytes(column) for batch in self._table.batches() for column in batch.columns)

    def _batches(self) -> Iterator[Any]:
        try:
            yield from map(self._for_duckdb, self._table.batches())
        except Exception as error:
            self.failure = error
            raise

    def _for_duckdb(self, batch: Any) -> Any:
        names = batch.schema.names
        columns = zip(names, batch.columns, strict=True)
        arrays = [
            _adapted(array, (name,), self._times) if name in self._changed else array
            for name, array in columns
        ]
        return arrow().RecordBatch.from_arrays(arrays, names)


def _with_no_rows(schema: Any) -> Any:
    return arrow().RecordBatch.from_arrays([arrow().nulls(0, field.type) for field in schema], schema=schema)


def _widened(schema: Any, needs: Needs) -> Needs:
    """Ask for all keys wherever leaving some out may have changed a column that the query uses."""
    if needs is None:
        return None
    if schema.names == ["value"]:  # the records are not all dicts, so this column has each of them whole
        return None if "value" in needs else needs
    return _with_emptied_dicts(schema, needs)


def _with_emptied_dicts(fields: Any, needs: dict[str, Needs]) -> Needs:
    """A dict with no keys becomes a map, in which DuckDB would take a misspelt key for a null."""
    widened = dict(needs)
    for field in fields:
        if (inner := widened.get(key := folded(field.name))) is None:
            continue
        if arrow().types.is_map(field.type):
            widened[key] = None
        elif arrow().types.is_struct(field.type):
            widened[key] = _with_emptied_dicts(field.type, inner)
    return widened


def _places_in(kind: Any, path: Steps) -> Iterator[tuple[Steps, Any]]:
    yield path, kind
    if arrow().types.is_struct(kind):
        for field in kind:
            yield from _places_in(field.type, (*path, field.name))
    elif arrow().types.is_list(kind):
        yield from _places_in(kind.value_type, (*path, EACH))


def _require_distinct_names(path: Steps, kind: Any) -> None:
    """DuckDB would rename such a key, or give one key's values under the other's name."""
    seen: dict[str, str] = {}
    for name in kind.names if arrow().types.is_struct(kind) else ():
        shown = format_path((*path, name))
        if not name:
            raise QueryError(f"SQL has no name for the key {shown}; leave it out with {option('drop')}")
        if (other := seen.setdefault(folded(name), shown)) != shown:
            raise QueryError(
                f"SQL cannot tell {other} from {shown}, since it ignores case; "
                f"leave one out with {option('drop')}"
            )


def _needs_care(kind: Any) -> bool:
    is_tensor = isinstance(kind, arrow().FixedShapeTensorType)
    return bool(kind == arrow().duration("ns") or (is_tensor and len(kind.shape) > 1))


def _adapted(array: Any, path: Steps, times: FineTimes) -> Any:
    """Keep DuckDB from flattening a tensor, and from misreading or cutting times in nanoseconds."""
    library, kind = arrow(), array.type
    if library.types.is_struct(kind):
        fields = [_adapted(array.field(name), (*path, name), times) for name in kind.names]
        return library.StructArray.from_arrays(fields, kind.names, mask=array.is_null())
    if library.types.is_list(kind):
        items = _adapted(array.values, (*path, EACH), times)
        return library.ListArray.from_arrays(array.offsets, items, mask=array.is_null())
    if (original := times.type_for(path, kind)) != kind:
        return array.view(original)
    if not _needs_care(kind):
        return array
    if library.types.is_duration(kind):
        if np.any(array.drop_null().view(library.int64()).to_numpy() % 1000):
            raise QueryError(f"{format_path(path)} has nanoseconds, which DuckDB's intervals cannot hold")
        return array
    size = math.prod(kind.shape)
    rows = array.storage.values.slice(array.offset * size, len(array) * size)
    for length in reversed(kind.shape[1:]):
        rows = library.FixedSizeListArray.from_arrays(rows, length)
    return library.FixedSizeListArray.from_arrays(rows, kind.shape[0], mask=array.is_null())
