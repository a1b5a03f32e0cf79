"""What the options `where`, `fields` and `drop` ask for together."""

import functools
from collections.abc import Sequence
from typing import Any

from .._format.errors import UnknownPath
from .._format.paths import Steps, format_path, quoted
from .._helpers import spelling
from .._paths.children import Entries, children_of, is_plain_key
from .._paths.wanted import NamedPath, Wanted
from .columns import Column
from .conditions import AllOf
from .parsing import parse_condition
from .sifting import Sieve, sieve_for

_NO_CLASS = {dict, type(None)}


class Query:
    """Chooses records in their stored form, and then trims them.

    A path that no record has is probably misspelt, and so is a comparison that no record's type could
    satisfy. To find out, pass records to `look_at` until `has_seen_all` is true or there are no more, and
    then call `require_seen`.
    """

    def __init__(
        self, where: Sequence[str] = (), fields: Sequence[Any] | None = None, drop: Sequence[Any] = ()
    ) -> None:
        parsed = list(map(parse_condition, where))
        self._condition = AllOf([one.condition for one in parsed]) if where else None
        self.wanted = Wanted(fields, drop)
        self._unseen = [NamedPath("where", steps) for one in parsed for steps in one.paths]
        self._unseen += [path for path in self.wanted.paths if not path.is_optional]
        self._unmet = [fit for one in parsed for fit in one.fits]
        self._advice: dict[str, str] | None = None  # for each unseen path, from the first record

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "sieve"}

    @functools.cached_property
    def sieve(self) -> Sieve | None:
        """What rules records out before they are decoded, if anything can."""
        return sieve_for(self._condition) if self._condition else None

    @property
    def kept(self) -> list[Steps]:
        """The paths of `fields`."""
        return self.wanted.kept or []

    @property
    def dropped(self) -> list[Steps]:
        """The paths of `drop`."""
        return self.wanted.dropped

    @property
    def chooses(self) -> bool:
        return self._condition is not None

    @property
    def trims(self) -> bool:
        return self.wanted.kept is not None or bool(self.dropped)

    @property
    def has_seen_all(self) -> bool:
        """Whether no further record could matter to `require_seen`."""
        return not (self._unseen or self._unmet)

    @property
    def has_seen_dropped(self) -> bool:
        """Whether each dropped path that is not optional has been seen."""
        return not any(path.option == "drop" for path in self._unseen)

    def look_at(self, records: Column) -> None:
        """Note the paths that these records have, and the types that the conditions compare."""
        if records.values and not self.has_seen_all:
            self._unseen = [path for path in self._unseen if not records.has(path.steps)]
            self._unmet = [fit for fit in self._unmet if not fit.is_met_in(records)]
            if self._advice is None:
                self._advice = {repr(path): _advice(path, records.values[0]) for path in self._unseen}

    def require_seen(self) -> None:
        """Raise an `UnknownPath` if no record had one of the paths, or a type that suits a comparison."""
        self._require(self._unseen)
        for fit in self._unmet:
            if fit.mismatch:
                raise _unknown("where", f"has a type that suits `{fit.text}`; {fit.mismatch}")

    def require_dropped(self) -> None:
        """Raise an `UnknownPath` if no record had one of the dropped paths."""
        self._require([path for path in self._unseen if path.option == "drop"])

    def _require(self, unseen: list[NamedPath]) -> None:
        if unseen and self._advice is not None:
            path = unseen[0]
            raise _unknown(path.option, f"has {format_path(path.steps)}{self._advice[repr(path)]}")

    def chosen(self, records: Column) -> Column:
        """Keep the records that meet every condition."""
        return records.where(self._condition.holds(records)) if self._condition else records

    def all_trimmed(self, records: Column) -> Column:
        return records.mapped(self.wanted.of) if self.trims else records

    def takes_apart_a_class(self, records: Column) -> bool:
        """Say whether trimming enters a registered class in any of these records."""
        paths = [*self.kept, *self.dropped]
        if all(is_plain_key(step) for steps in paths for step in steps):
            entered = {steps[:depth] for steps in paths for depth in range(len(steps))}
            if all(set(map(type, records.at(steps).values)) <= _NO_CLASS for steps in sorted(entered)):
                return False
        return any(map(self.wanted.takes_apart_a_class, records.values))

    def trimmed(self, record: Any) -> Any:
        """Remove the dropped paths from a record, and then keep only the fields."""
        return self.wanted.of(record)


def _unknown(option: str, lack: str) -> UnknownPath:
    return UnknownPath(f"{spelling.option(option).removesuffix('=')}: no record {lack}")


def _advice(path: NamedPath, record: Any) -> str:
    """Say what may have been meant by a path that a record lacks."""
    entries = children_of(record)
    text = path.text or format_path(path.steps)
    if isinstance(entries, Entries) and text in entries.values:
        return f"; the first one has that text as one key, which is written [{quoted(text)}]"
    if len(path.steps) > 1:
        return ""
    keys = f"; the first one has {entries.listed()}" if isinstance(entries, Entries) else ""
    return keys + (". Text needs quotes" if path.option == "where" else "")
