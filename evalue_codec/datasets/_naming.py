"""The names of the shards that are written to a pattern."""

import os
import re

from .._storage.finding import Pattern, matching
from .._storage.locations import StorageOptions, absolute_path, local_path

_MOST_REMEMBERED = 1024
_last_begun: dict[str, tuple[int, int]] = {}
"""By pattern: the last shard that this process began, and the time of its folder just after that."""


class ShardNames:
    """`train-*.ev` stands for train-00000.ev, train-00001.ev and so on."""

    def __init__(self, pattern: Pattern, storage_options: StorageOptions) -> None:
        text = os.fspath(pattern)
        if os.path.basename(text).count("*") != 1:
            raise ValueError(f"the file name needs one * for the shard's number, as in train-*.ev: {text}")
        if (path := local_path(text)) is not None:
            text = absolute_path(path)
            os.makedirs(os.path.dirname(text), exist_ok=True)
        self._before, _, self._after = text.rpartition("*")
        self._pattern = text
        self._storage_options = storage_options
        self._folder = None if path is None else os.path.dirname(text)

    def __getitem__(self, number: int) -> str:
        return f"{self._before}{number:05}{self._after}"

    @property
    def are_local(self) -> bool:
        return self._folder is not None

    def existing(self) -> list[int]:
        """Find the numbers of the shards that are there, in order."""
        if self._folder is None:
            before = self._before
            names = matching(self._pattern, self._storage_options)
        else:
            before = os.path.basename(self._before)
            names = os.listdir(self._folder)
        numbered = re.compile(f"{re.escape(before)}([0-9]{{5}}|[1-9][0-9]{{5,}}){re.escape(self._after)}")
        return sorted(int(found[1]) for found in map(numbered.fullmatch, names) if found)

    def last(self, count: int) -> list[int]:
        """Find the highest numbers that shards have: up to `count` of them, in order.

        A folder that is unchanged since this process began a shard is not listed again. The result is then
        only that shard's number.
        """
        if self._folder is not None and self._pattern in _last_begun:
            number, time = _last_begun[self._pattern]
            is_last = os.path.exists(self[number]) and not os.path.lexists(self[number + 1])
            if is_last and time == os.stat(self._folder).st_mtime_ns:
                return [number]
        return self.existing()[-count:]

    def free_from(self, number: int) -> int:
        """Return the first number from this one on that is above every shard's.

        The number of a shard that was deleted is thus never used again.
        """
        return max([number, *(last + 1 for last in self.last(1))])

    def remember_last(self, number: int) -> None:
        """Call it when that shard has just been made."""
        if len(_last_begun) >= _MOST_REMEMBERED:
            _last_begun.clear()
        if self._folder is not None:
            _last_begun[self._pattern] = number, os.stat(self._folder).st_mtime_ns
