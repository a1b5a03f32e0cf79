"""What `--where`, `--fields` and `--drop` ask for together."""

from collections.abc import Sequence
from typing import Any

from .._format.errors import UnknownPath
from .._format.paths import Steps, format_path, parse_paths
from .._lazy.stepping import listed_keys
from .._values.tree import unnamed
from .columns import Column
from .conditions import AllOf
from .parsing import parse_condition
from .sifting import sieve_for
from .trimming import only, without


class Query:
    """Chooses records, and then trims them. It notes which of its paths no record has had so far."""

    def __init__(self, where: Sequence[str], fields: Sequence[str], drop: Sequence[str]) -> None:
        parsed = list(map(parse_condition, where))
        self._condition = AllOf([condition for condition, _ in parsed]) if where else None
        self.sieve = sieve_for(self._condition) if self._condition else None
        self._kept = [steps for text in fields for steps in parse_paths(text)]
        self._dropped = [steps for text in drop for steps in parse_paths(text)]
        if () in self._dropped:
            raise ValueError("--drop cannot remove the whole record")
        self._unseen: list[tuple[str, Steps]] = [
            *(("--where", steps) for _, paths in parsed for steps in paths),
            *(("--fields", steps) for steps in self._kept),
            *(("--drop", steps) for steps in self._dropped),
        ]
        self._example: str | None = None  # what the first record has

    @property
    def chooses(self) -> bool:
        return self._condition is not None

    @property
    def trims(self) -> bool:
        return bool(self._kept or self._dropped)

    @property
    def has_seen_all(self) -> bool:
        return not self._unseen

    def look_at(self, records: Column) -> None:
        """Note the paths that these records have."""
        if self._unseen and records.values:
            self._unseen = [(option, steps) for option, steps in self._unseen if not records.at(steps).values]
            first = unnamed(records.values[0])
            if self._example is None:
                self._example = f"; the first one has {listed_keys(first)}" if isinstance(first, dict) else ""

    def require_seen(self) -> None:
        """Raise if there were records, and none of them had one of the paths."""
        if self._unseen and self._example is not None:
            option, steps = self._unseen[0]
            advice = ". Text needs quotes" if option == "--where" and len(steps) == 1 else ""
            keys = self._example if len(steps) == 1 else ""
            raise UnknownPath(f"{option}: no record has {format_path(steps)}{keys}{advice}")

    def chosen(self, records: Column) -> Column:
        return records.where(self._condition.holds(records)) if self._condition else records

    def all_trimmed(self, records: Column) -> Column:
        return records.mapped(self.trimmed) if self.trims else records

    def trimmed(self, record: Any) -> Any:
        """What `--drop` names goes first, so that its indices count in the record as it is stored."""
        if self._dropped:
            record = without(record, self._dropped)
        return only(record, self._kept) if self._kept else record
