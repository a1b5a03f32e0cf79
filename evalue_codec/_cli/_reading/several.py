"""The records of a folder or a glob."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..._files.numbering import Numbering
from ..._query.columns import Column
from .base import Input
from .choice import Choice

if TYPE_CHECKING:
    from ..._query.query import Query


class SeveralInputs(Input):
    """Several files, with their records numbered in one sequence. One is open at a time."""

    def __init__(self, name: str, paths: Sequence[str], open_one: Callable[[str], Input]) -> None:
        super().__init__(name, "", None, None)
        self.paths = paths
        self._open_one = open_one
        self._counts = []
        self._path = paths[0]
        self._read_before = 0
        self._open = open_one(self._path)
        formats = dict[str, None]()
        for shard in map(self._shard, paths):
            self.is_cut |= shard.is_cut
            self._counts.append(len(shard))
            self.size = self.size + shard.size
            self.is_finished = self.is_finished and shard.is_finished
            formats[shard.format] = None
            self.columns = self.columns or shard.columns
        self.format = ", ".join(formats)
        self._numbering = Numbering(self._counts)

    @property
    def metadata(self) -> dict[str, Any]:
        """As if the files were joined: a later one's keys win."""
        return {key: value for path in self.paths for key, value in self._shard(path).metadata.items()}

    @property
    def predates_metadata(self) -> bool:
        return self._shard(self.paths[0]).predates_metadata

    @property
    def bytes_read(self) -> int:
        return self._read_before + self._open.bytes_read

    def __len__(self) -> int:
        return self._numbering.count

    def scan(self, *, in_part: bool = False) -> Iterator[list[Any]]:
        for path, count in zip(self.paths, self._counts, strict=True):
            for batch in self._shard(path).scan(in_part=in_part):
                yield batch[:count]  # a live shard may have grown since the records were numbered
                count = max(0, count - len(batch))

    def matching(self, choice: Choice, query: "Query") -> Iterator[Column]:
        if choice:
            yield from super().matching(choice, query)
            return
        for path, count, first in zip(
            self.paths, self._counts, self._numbering.starts.tolist(), strict=False
        ):
            for batch in self._shard(path).matching(None, query):
                known = batch.where(batch.owners < count)
                yield Column(known.values, known.owners + first)

    def lazy(self, number: int, *, read_sparse: bool = False) -> Any:
        shard, number = self._locate(number)
        return shard.lazy(number, read_sparse=read_sparse)

    def read(self, number: int) -> Any:
        shard, number = self._locate(number)
        return shard.read(number)

    def facts(self, choice: Choice) -> dict[str, Any]:
        return super().facts(choice) | {"files": len(self.paths)}

    def run(self, numbers: range, *, in_part: bool = False) -> Iterator[list[Any]]:
        for shard, inside in self.parts(numbers):
            yield from shard.run(inside, in_part=in_part)

    def parts(self, numbers: range) -> Iterator[tuple[Input, range]]:
        for file, inside in self._numbering.split(numbers):
            yield self._shard(self.paths[file]), inside

    def _locate(self, number: int) -> tuple[Input, int]:
        file, inside = self._numbering.locate(number)
        return self._shard(self.paths[file]), inside

    def _shard(self, path: str) -> Input:
        if path != self._path:  # the one before closes with its last `TensorRef`
            following = self._open_one(path)
            self._read_before = self.bytes_read
            self._open = following
            self._path = path
        return self._open
