"""A map-style dataset."""

import bisect
import functools
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex, Unpack

from .._files.reader import Reader
from .._helpers.public import public
from ._shards import Files, ReadOptions, Shards

_MOST_OPEN_FILES = 64


@public
class RecordDataset:
    """The records of many files, by index. torch's DataLoader takes it, but it does not need torch.

    `files` is a path, a folder, a glob or a URL, or several of those. `transform` is applied to each record.
    """

    def __init__(
        self, files: Files, *, transform: Callable[[Any], Any] | None = None, **options: Unpack[ReadOptions]
    ) -> None:
        self._shards, self._transform = Shards(files, options), transform

    @property
    def paths(self) -> list[str]:
        return list(self._shards.paths)

    def __len__(self) -> int:
        return self._shards.starts[-1]

    def __getitem__(self, index: SupportsIndex) -> Any:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"the dataset has no record {index}: it holds {len(self)}")
        number = operator.index(index) % len(self)
        shard = bisect.bisect(self._shards.starts, number) - 1
        record = self._open(self._shards.paths[shard])[number - self._shards.starts[shard]]
        return self._transform(record) if self._transform else record

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_open"}

    @functools.cached_property
    def _open(self) -> Callable[[str], Reader]:
        """A Reader that drops out of the cache closes itself, once no thread is using it."""
        return functools.lru_cache(_MOST_OPEN_FILES)(functools.partial(Reader, **self._shards.options))
