"""What a command reads: the records of a file in any format, or of several files."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .._convert import UserError
from .._files.numbering import Numbering
from .._files.seeking_reader import SeekingReader
from .._format.errors import LimitError
from .._format.faults import plural
from .._format.foreign import CONVERTED
from .._format.limits import Limits
from .._frames.unfinished import latest_table
from .._lazy.in_pieces import LARGE, read_tensors
from .._records.decoder import plain_decoder
from .._storage.sources import Source
from ._terminal import about

Choice = int | slice | None
"""What --record says."""

_WORTH_SKIPPING = 32 << 10  # bytes; of a smaller record, reading a part is no quicker than reading all


class Input:
    """The records of a file of another format. In what it gives, any tensor may be a `TensorRef`."""

    is_finished = True
    is_cut = False  # unfinished, with no writer at work
    record_sizes: Any = None  # in bytes, if the format says

    def __init__(self, name: str, format: str, source: Source | None, records: Any) -> None:
        self.name = name
        self.format = format
        self.source = source
        self._records = records
        self.size = source.size if source else 0
        self.paths: Sequence[str] = [name]  # as the user would name each file
        self.columns: Sequence[str] = getattr(records, "columns", ())  # of a table

    @property
    def metadata(self) -> dict[str, Any]:
        with about(self.name):
            return dict(getattr(self._records, "metadata", {}))

    @property
    def predates_metadata(self) -> bool:
        """Whether it may be a capture that does not say so."""
        return bool(getattr(self._records, "predates_metadata", True))

    @property
    def holds_metadata(self) -> bool:
        """Whether its format has a place for any."""
        return all(CONVERTED[format].holds_metadata for format in self.format.split(", "))

    @property
    def bytes_read(self) -> int:
        return self.source.bytes_read if self.source else 0

    def __len__(self) -> int:
        with about(self.name):
            return len(self._records)

    def __iter__(self) -> Iterator[Any]:
        with about(self.name):
            yield from self._records

    def lazy(self, number: int, *, read_sparse: bool = False) -> Any:
        """A record, for a caller that may need few of its tensors."""
        with about(self.name):
            return self._records[number]

    def change_rows(self, change: Callable[[Any], Any]) -> None:
        """Pass each row of a table through a function."""
        self._records = self._records.changed(change)

    def read(self, number: int) -> Any:
        """A record, for a caller that will go through all of its tensors."""
        return self.lazy(number)

    def facts(self, choice: Choice) -> dict[str, Any]:
        """What a report starts with. A record may be asked for in a damaged file, whose count is unknown."""
        count = len(self) if choice is None else self.reachable()
        return {
            "file": self.name,
            "format": self.format,
            "size": self.size,
            "records": count,
            "finished": self.is_finished,
            "cut": self.is_cut,
        }

    def each(self, choice: Choice) -> Iterator[Any]:
        return iter(self) if choice is None else self.at(self.chosen(choice))

    def at(self, numbers: range, *, in_part: bool = False) -> Iterator[Any]:
        """Read the records with those numbers. With `in_part`, their large tensors stay in the file."""
        return map(functools.partial(self.lazy, read_sparse=True) if in_part else self.read, numbers)

    def parts(self, numbers: range) -> Iterator[tuple["Input", range]]:
        """Each file that has some of those records, with their numbers in it."""
        yield self, numbers

    def reachable(self) -> int:
        """How many records lie before any damage."""
        return len(self)

    def chosen(self, choice: Choice) -> range:
        """The numbers of the records. A choice that has none of them is an error."""
        wanted = slice(choice, choice + 1 or None) if isinstance(choice, int) else choice or slice(None)
        is_from_start = min(wanted.start or 0, -1 if wanted.stop is None else wanted.stop) >= 0
        if is_from_start and wanted.stop <= self.reachable() and (numbers := range(wanted.stop)[wanted]):
            return numbers
        if (numbers := range(len(self))[wanted]) or choice is None:
            return numbers
        which = choice if isinstance(choice, int) else "in that range"
        raise UserError(f"{self.name} has no record {which}: it holds {plural(len(self), 'record')}")

    def only(self, choice: Choice) -> int:
        """The record that --record names, or the only one."""
        if len(numbers := self.chosen(choice)) != 1:
            advice = "; pick one with --record N" if numbers else ""
            raise UserError(f"{self.name} holds {plural(len(self), 'record')}{advice}")
        return numbers[0]


class EvInput(Input):
    """A small record is read whole, which is quicker. A large one's tensors stay in the file."""

    def __init__(self, name: str, source: Source, limits: Limits) -> None:
        table, self.is_cut = latest_table(source)
        self._any = SeekingReader(source, plain_decoder(limits), table)
        super().__init__(name, "ev", source, self._any)
        self.table = self._any.table
        self._lazy = functools.lru_cache(1)(self._any.lazy)
        self.is_finished = self.table.finished
        self.record_sizes = self.table.sizes
        # How far compressed data expands shows only when it is decoded.
        small = Limits(max_record_bytes=min(limits.max_record_bytes, LARGE), max_keys=limits.max_keys)
        self._small = SeekingReader(source, plain_decoder(small), self.table)

    def __iter__(self) -> Iterator[Any]:
        return self._quickly(iter(self._small), slice(None), lambda: self.chosen(None))

    def at(self, numbers: range, *, in_part: bool = False) -> Iterator[Any]:
        run = slice(numbers.start, numbers.stop)
        if (
            len(numbers) < 2
            or numbers.step > 1
            or (in_part and self.record_sizes[run].mean() > _WORTH_SKIPPING)
        ):
            return self._one_by_one(numbers, super().at(numbers, in_part=in_part))
        return self._quickly(self._small.between(numbers.start, numbers.stop), run, lambda: numbers)

    def _quickly(self, in_batches: Iterator[Any], run: slice, numbers: Callable[[], range]) -> Iterator[Any]:
        """The records from `in_batches` as long as they are small, and the rest one at a time."""
        done = 0
        if self.record_sizes[run].max(initial=0) < LARGE:
            with about(self.name), contextlib.suppress(LimitError):
                for done, record in enumerate(in_batches, 1):  # noqa: B007
                    yield record
                return
        yield from self._one_by_one(numbers(), map(self.read, numbers()[done:]))

    def _one_by_one(self, numbers: range, records: Iterator[Any]) -> Iterator[Any]:
        yield from records
        if numbers.step == 1:
            with about(self.name):
                self._any.check_bindings(numbers)

    def lazy(self, number: int, *, read_sparse: bool = False) -> Any:
        with about(self.name):
            return self._lazy(number, read_sparse=read_sparse)

    def read(self, number: int) -> Any:
        with about(self.name):
            if self.record_sizes[number] < LARGE:
                with contextlib.suppress(LimitError):
                    return self._small.read(number)
            return read_tensors(self._any.outline(number), below=1024)

    def reachable(self) -> int:
        return len(self.table.offsets)


class SeveralInputs(Input):
    """Several files, with their records numbered in one sequence. One is open at a time."""

    def __init__(self, name: str, paths: Sequence[str], open_one: Callable[[str], Input]) -> None:
        super().__init__(name, "", None, None)
        self.paths = paths
        self._open_one = open_one
        counts = []
        self._path = paths[0]
        self._read_before = 0
        self._open = open_one(self._path)
        formats = dict[str, None]()
        for shard in map(self._shard, paths):
            self.is_cut |= shard.is_cut
            counts.append(len(shard))
            self.size = self.size + shard.size
            self.is_finished = self.is_finished and shard.is_finished
            formats[shard.format] = None
            self.columns = self.columns or shard.columns
        self.format = ", ".join(formats)
        self._numbering = Numbering(counts)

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

    def __iter__(self) -> Iterator[Any]:
        for path in self.paths:
            yield from self._shard(path)

    def lazy(self, number: int, *, read_sparse: bool = False) -> Any:
        shard, number = self._locate(number)
        return shard.lazy(number, read_sparse=read_sparse)

    def read(self, number: int) -> Any:
        shard, number = self._locate(number)
        return shard.read(number)

    def facts(self, choice: Choice) -> dict[str, Any]:
        return super().facts(choice) | {"files": len(self.paths)}

    def at(self, numbers: range, *, in_part: bool = False) -> Iterator[Any]:
        for shard, inside in self.parts(numbers):
            yield from shard.at(inside, in_part=in_part)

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
