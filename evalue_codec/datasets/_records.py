"""The records of a dataset: shards that are sealed, and perhaps a query."""

import functools
import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from .._codec.frameworks import Framework
from .._codec.registrations import Registrations
from .._codec.registry import Registry
from .._engine import Exclusive
from .._format.dtypes import Array
from .._format.errors import TruncatedError
from .._format.faults import plural
from .._format.limits import Limits
from .._format.paths import printable
from .._frames.decoder import RecordDecoder
from .._paths.wanted import Paths
from .._sources.base import Unfinished
from .._sources.opening import open_indexed, query_for, warn_of_writer, with_query
from .._sources.options import SourceOptions
from .._sources.shards import Shards
from .._storage.finding import Files
from .._storage.locations import StorageOptions


class DatasetOptions(NamedTuple):
    """The options that every dataset has. `Reader` explains each."""

    type: Any
    where: str | Iterable[str] | None
    fields: Paths | None
    drop: Paths | None
    unfinished: bool
    mmap: bool
    framework: Framework
    limits: Limits | None
    registry: Registry | None
    storage_options: StorageOptions


class DatasetRecords:
    """Numbers the records that meet the condition from 0. It can be sent to a worker.

    A dataset reads at random and must know when a shard has changed, so its shards are .ev files.
    """

    def __init__(self, files: Files, options: DatasetOptions) -> None:
        self._registrations = Registrations()  # which comes first, so that a worker can build the decoder
        self._may_be_unfinished = options.unfinished
        self.query = query_for(options.where, options.fields, options.drop)
        patterns = [files] if isinstance(files, str | os.PathLike) else files
        source = SourceOptions(
            "ev", unfinished=options.unfinished, keeps_indexes=True, storage_options=options.storage_options
        )
        self.shards = cast(Shards, open_indexed(patterns, _decoder_for(options), source))
        self._records = with_query([self.shards], self.query)[0].indexed() if self.query else self.shards
        self._written = [shard.shown for shard in self.shards.all if shard.seal.had_writer]

    @functools.cached_property
    def _numbers(self) -> Array | None:
        """The numbers of the records that meet the condition, if there is one."""
        return np.asarray(self._records.chosen(None)) if self.query and self.query.chooses else None

    @functools.cached_property
    def count(self) -> int:
        return len(self.shards) if self._numbers is None else len(self._numbers)

    @property
    def group_size(self) -> int:
        """How many records are worth reading at a time."""
        return self.shards.group_size(only_heads=self.query is not None and self.query.trims)

    def fingerprint(self) -> str:
        """A hash that stands for all of the records."""
        contents = b"".join(seal.content + seal.bindings for seal in self.shards.seals)
        chosen = b"" if self._numbers is None else b"where" + self._numbers.astype("<i8").tobytes()
        return hashlib.blake2b(contents + chosen, digest_size=16).hexdigest()

    def __str__(self) -> str:
        return f"{plural(self.count, 'record')} in {plural(len(self.shards.all), 'shard')}"

    def read(self, number: int) -> Any:
        return self._records.read(number if self._numbers is None else self._numbers.item(number))

    def take(self, numbers: Array) -> list[Any]:
        return self._records.take(self._in_shards(numbers).tolist())

    def take_each(self, groups: Iterable[Array]) -> Iterator[Iterable[Any]]:
        return self._records.take_each(map(self._in_shards, groups))

    def check_writers(self, ranks: int | None = None) -> None:
        """Refuse shards that are being written if there are several ranks, and otherwise warn of them."""
        self.refuse_writers(ranks)
        for name in () if self._may_be_unfinished else self._written:
            warn_of_writer(Unfinished(name, None))

    def refuse_writers(self, ranks: int | None = None) -> None:
        """Ranks that count a growing shard at different moments would share it out differently."""
        if self._written and (ranks or _ranks_in_job()) > 1:
            raise TruncatedError(
                f"the writer of {printable(self._written[0])} is still at work, so ranks could disagree "
                "on its records; close the writer, or give a list of the finished shards"
            )

    def _in_shards(self, numbers: Array) -> Array:
        return numbers if self._numbers is None else self._numbers[numbers]


def transformed(records: Iterator[Any], transform: Callable[[Any], Any] | None) -> Iterator[Any]:
    """Apply a user's transform. With `map`, a StopIteration from it would end the epoch without a word."""
    return Exclusive((transform(record) for record in records) if transform else records)


def _decoder_for(options: DatasetOptions) -> RecordDecoder:
    return RecordDecoder(
        maps_blobs=options.mmap,
        type=options.type,
        framework=options.framework,
        limits=options.limits,
        registry=options.registry,
    )


def _ranks_in_job() -> int:
    """What torch.distributed says; or before it has started, what a launcher has told this process."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_world_size())
    told = os.environ.get("WORLD_SIZE", "")
    return int(told) if told.isdecimal() else 1
