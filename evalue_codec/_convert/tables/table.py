"""Records as an Arrow table whose schema is known before its first batch."""

import itertools
import json
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..._file_formats import ARROW_SCHEMA
from ..._format.errors import UserError
from ..._format.paths import quoted
from ..losses import Losses
from ..metadata import for_arrow
from . import arrow, hints
from .arrays import types_in
from .columns import array_of, gathered, null_width, type_of
from .pieces import Path, Place, inside, shown_path
from .plans import KEY, UTC, Plan, Planner, remarks
from .restoring import Restorer
from .shredding import MOST_ROWS, Cut
from .survey import Survey

Pieces = Callable[[Cut], Iterator[Place]]
"""Each call goes through the same records again, from the cut's first."""

MOST_KEPT_BYTES = 64 << 20
_MOST_NULL_BYTES = 32 << 20  # in one batch


def _suits_queries(field: Any) -> bool:
    """Whether DuckDB and polars take a type. They refuse the whole table for one column that they do not."""
    types = arrow().types
    return not any(
        types.is_float16(kind) or types.is_decimal256(kind) or _has_fixed_offset(kind)
        for kind in types_in(field.type)
    )


def _has_fixed_offset(kind: Any) -> bool:
    """Nanoseconds do not count, since their records have no zone, and would give a column with none."""
    zone = getattr(kind, "tz", None) or UTC
    return zone.startswith(("+", "-")) and zone != UTC and kind.unit != "ns"


class TableOptions(NamedTuple):
    """How records become a table."""

    losses: Losses | None = None  # of a file. A table without them is for queries.
    tensor_lists: bool = False  # whether a tensor of one dim is one of Arrow's lists
    metadata: Mapping[str, Any] = {}
    named: Sequence[Sequence[str]] = ()  # the paths that were asked for, which give the columns their order
    holds: Callable[[Any], bool] = _suits_queries  # whether the output's format has a field's type

    @property
    def for_queries(self) -> bool:
        """Whether each value need only stay equal. From a file, the records must come back as they were."""
        return self.losses is None


class _Kept(NamedTuple):
    """The first pieces of the first pass."""

    pieces: list[Place]
    survey: Survey  # of those
    is_all: bool


class Table:
    """Surveys all records, and then gives their batches any number of times, to any thread.

    The first batch must have the schema of all. So the first pieces are kept, up to a limit on their memory,
    and any records after those are read twice.
    """

    def __init__(self, pieces: Pieces, options: TableOptions, most_kept: float | None = None) -> None:
        self._pieces = pieces
        self._options = options
        is_lossy = options.losses is not None and options.losses.are_allowed
        self._planner = Planner(is_lossy, options.for_queries, options.tensor_lists)
        self._restorer = Restorer(options.metadata, options.holds)
        most_rows = _most_rows(self._restorer.row_width())
        survey, kept = self._surveyed(most_rows, MOST_KEPT_BYTES if most_kept is None else most_kept)
        self._plan = self._plan_of(survey)
        self._hints = list(hints.hints_in(self._plan))
        self.opaque = opaque = self._report()  # the places whose values are encoded
        self._summary = survey.summary(opaque)
        _put_in_order(self._plan, options.named, adds=options.for_queries)
        self._is_bare = (
            not self._plan.get("fields") or self._plan["kind"] != "dict" or "nullable" in self._plan
        )
        self._cut = Cut(opaque, min(most_rows, _most_rows(null_width(self._plan, survey))))
        if not all(_suits(piece, self._cut) for piece in kept.pieces):
            kept = _Kept([], Survey(), is_all=False)
        self._kept = kept
        self._fields = [self._field_for(key, plan) for key, plan in self._columns().items()]
        self._report_changed_types(has_rows=bool(survey.size))
        self.schema = self._schema()

    def batches(self) -> Iterator[Any]:
        return map(self._batch_of, itertools.chain(self._kept.pieces, self._read_rest(self._kept)))

    def last_batches(self) -> Iterator[Any]:
        """Give the batches, and free each kept piece as soon as it has been used."""
        kept, self._kept = self._kept, _Kept([], Survey(), is_all=False)
        pieces = (kept.pieces.pop(0) for _ in range(len(kept.pieces)))
        return map(self._batch_of, itertools.chain(pieces, self._read_rest(kept)))

    def _surveyed(self, most_rows: int, most_kept: float) -> tuple[Survey, _Kept]:
        """Return the survey of all pieces, and as many of the first pieces as fit into so many bytes."""
        survey = Survey()
        kept = _Kept([], survey, is_all=True)
        size = 0
        opaque: list[Path] = []  # which later pieces then need not split into their keys
        for piece in self._pieces(Cut(opaque, most_rows)):
            size += piece.nbytes()
            if size <= most_kept:
                kept.pieces.append(piece)
            elif kept.is_all:
                kept = _Kept(kept.pieces, Survey.joined([survey]), is_all=False)
            survey.add(Survey.of(piece))
            opaque += [path for path in survey.with_keys_as_data() if path not in opaque]
            self._restorer.try_on(piece)
        return survey, kept

    def _plan_of(self, survey: Survey) -> Plan:
        """Plan the records. A column that gets its old type back needs no plan."""
        plan = self._planner.plan_of(survey)
        if not survey.size and self._restorer.fields:
            plan = {"kind": "dict", "fields": dict.fromkeys(self._restorer.fields)}
        for key in plan.get("fields", {}).keys() & self._restorer.fields.keys():
            plan["fields"][key] = {"kind": "none", "restored": True}
        return plan

    def _report(self) -> list[Path]:
        """Tell of each loss, warn of each place that is encoded, and return those places."""
        opaque = []
        for path, text, is_loss in remarks(self._plan):
            place = shown_path(path)
            if not is_loss:
                opaque.append(path)
                warnings.warn(f"column {place} {text}; it is stored as .ev bytes", stacklevel=1)
            elif self._options.losses:
                self._options.losses.add(f"{text} in {place}")
        return opaque

    def _report_changed_types(self, *, has_rows: bool) -> None:
        """Count it as a loss if a column had another type in the table that its records came from."""
        if self._options.losses is None:
            return
        types = {} if self._is_bare else {field.name: field.type for field in self._fields}
        # Otherwise a column is absent only because the chosen records are from a table without it.
        loses_absent = self._is_bare or not has_rows
        for old in self._restorer.old_fields:
            if (types[old.name] != old.type) if old.name in types else loses_absent:
                kind = "" if old.type == arrow().null() else f" ({old.type})"
                self._options.losses.add(f"the type of the column {quoted(old.name)}{kind}")

    def _columns(self) -> dict[str, Plan]:
        if self._is_bare:
            return {"value": self._plan | {"bare": True}}
        record = {"record": self._plan["name"]} if "name" in self._plan else {}
        return {key: plan | record for key, plan in self._plan["fields"].items()}

    def _schema(self) -> Any:
        extra = [hints.field_for(self._hints, list(self._columns()))] if self._hints else []
        metadata = {key: value for key, value in self._options.metadata.items() if key != ARROW_SCHEMA}
        return arrow().schema(self._fields + extra, for_arrow(metadata) or None)

    def _field_for(self, key: str, plan: Plan) -> Any:
        if "restored" in plan:
            return self._restorer.fields[key]
        metadata = None if self._options.for_queries else {KEY: json.dumps(plan)}
        return arrow().field(key, type_of(plan), metadata=metadata)

    def _batch_of(self, piece: Place) -> Any:
        arrays = [self._array_of(piece, field) for field in self._fields]
        if self._hints:
            arrays.append(hints.column_of(piece, self._hints))
        return arrow().RecordBatch.from_arrays(arrays, schema=self.schema)

    def _array_of(self, piece: Place, field: Any) -> Any:
        if self._is_bare:
            return array_of(piece, self._plan, field.type)
        plan = self._plan["fields"][field.name]
        if "restored" in plan:
            return self._restorer.column(piece, field.name)
        parts = [(rows, array_of(rows.child(field.name), plan, field.type)) for rows in piece.branches]
        return gathered(piece, parts, field.type)

    def _read_rest(self, kept: _Kept) -> Iterator[Place]:
        """Give the pieces after the kept ones, and raise if a file has been rewritten meanwhile."""
        if kept.is_all:
            return
        survey = Survey.joined([kept.survey])
        for piece in self._pieces(self._cut._replace(first=survey.size)):
            survey.add(Survey.of(piece))
            yield piece
        if survey.summary(self._cut.opaque) != self._summary:
            raise UserError("the records changed while they were being read")


def _most_rows(null_bytes: float) -> int:
    """Return the rows of a batch, if the nulls of each may take so many bytes."""
    return max(1, min(MOST_ROWS, int(_MOST_NULL_BYTES / (null_bytes or 1))))


def _suits(piece: Place, cut: Cut) -> bool:
    """Whether a piece of the first pass is what a pass with this cut would give."""
    return piece.size <= cut.most_rows and _is_whole_at(piece, cut.opaque)


def _is_whole_at(place: Place, paths: Sequence[Path]) -> bool:
    if () in paths:
        return all(branch.form.kind in ("encoded", "none") for branch in place.branches)
    children = (child for branch in place.branches for child in branch.children.items())
    return not paths or all(_is_whole_at(child, inside(paths, step)) for step, child in children)


def _put_in_order(plan: Plan, paths: Sequence[Sequence[str]], *, adds: bool) -> None:
    """Sort the fields by the paths that name them. With `adds`, a path that no record has gets nulls."""
    if not paths or not all(paths):
        return
    if adds and plan["kind"] == "none":
        plan.update(kind="dict", fields={})
    if plan["kind"] != "dict":
        return
    found = plan["fields"]
    keys = [key for key in dict.fromkeys(path[0] for path in paths) if adds or key in found]
    plan["fields"] = {key: found.get(key, {"kind": "none"}) for key in keys} | found
    for key in keys:
        _put_in_order(plan["fields"][key], [path[1:] for path in paths if path[0] == key], adds=adds)
