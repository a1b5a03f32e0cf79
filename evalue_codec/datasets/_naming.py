"""The names of the shards that are written to a pattern."""

import os

from .._files.finding import Pattern, matching
from .._files.locations import StorageOptions, local_path


class ShardNames:
    """`train-*.ev` stands for train-00000.ev, train-00001.ev and so on."""

    def __init__(self, pattern: Pattern, storage_options: StorageOptions) -> None:
        text = os.fspath(pattern)
        if os.path.basename(text).count("*") != 1:
            raise ValueError(f"the file name needs one * for the shard's number, as in train-*.ev: {text}")
        if (path := local_path(text)) is not None:
            text = os.path.abspath(path)
            os.makedirs(os.path.dirname(text), exist_ok=True)
        self._before, _, self._after = text.rpartition("*")
        self._pattern, self._storage_options = text, storage_options

    def __getitem__(self, number: int) -> str:
        return f"{self._before}{number:05}{self._after}"

    def existing(self) -> dict[int, str]:
        """Find the shards that are there, by number and in order."""
        stems = {
            name.removeprefix(self._before).removesuffix(self._after): name
            for name in matching(self._pattern, self._storage_options)
        }
        return dict(
            sorted(
                (int(stem), name)
                for stem, name in stems.items()
                if stem.isdecimal() and self[int(stem)] == name
            )
        )
