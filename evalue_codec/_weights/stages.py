"""What other ranks saved, for a rank that now holds more than it did, as when pipeline stages are joined."""

import functools
from collections.abc import Callable, Collection
from typing import Any

from .._format.paths import Steps
from .._paths.selecting import Part, Selection
from .stored import Stored, of_other_ranks


class AllRanks:
    """The checkpoint with the keys of all its ranks. It is opened only if a rank lacks a key of its own."""

    def __init__(self, open_selection: Callable[[], Selection]) -> None:
        self._open = functools.cache(open_selection)

    def agreed_at(self, steps: Steps) -> dict[Any, Part]:
        """The items that any rank has in the dict at a path, or none if two ranks disagree on one."""
        part = self._part_at(steps)
        return self._parts_in(part) if part and not of_other_ranks(part) else {}

    def keys_at(self, steps: Steps) -> Collection[Any]:
        """The keys that any rank has in the dict at a path."""
        part = self._part_at(steps)
        return self._parts_in(part) if part else ()

    def _part_at(self, steps: Steps) -> Part | None:
        part: Part | None = self._open().root
        for step in steps:
            part = part and self._parts_in(part).get(step)
        return part

    def _parts_in(self, part: Part) -> dict[Any, Part]:
        stored = Stored(self._open(), None)
        return stored.parts_in(part, is_mapping=True) or stored.parts_in(part, is_mapping=False) or {}
