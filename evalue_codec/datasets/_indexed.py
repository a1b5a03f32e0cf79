"""A map-style dataset."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, SupportsIndex, Unpack, overload

import numpy as np

from .._codec.frameworks import Framework
from .._codec.registry import Registry
from .._files.reader import RecordOptions, T
from .._format.limits import Limits
from .._helpers.public import public
from .._paths.wanted import Paths
from .._storage.finding import Files
from .._storage.locations import StorageOptions
from ._order import plain_windows
from ._records import DatasetOptions, DatasetRecords, transformed

if TYPE_CHECKING:
    from torch.utils.data import Dataset
else:
    Dataset = Generic  # DataLoader does not ask for the class, so this needs no torch


@public
class RecordDataset(Dataset[T]):
    """The records of many files, by index or slice. torch's DataLoader takes it, but it does not need torch.

    Args:
        files: A path, a folder, a glob or a URL, or several of those. The shards must be .ev files.
        transform: Is applied to each record.
        where: As for `Reader`. The shards are searched once, when the dataset is made.
        type, fields, drop, unfinished, mmap, framework, limits, registry, storage_options: As for `Reader`.

    Raises:
        FileNotFoundError: No file matches, or a shard is missing between others.
        TruncatedError: A shard is cut short; or there are several ranks, and its writer is at work.
        OSError: A shard cannot be read, or has changed since the dataset was made.

    >>> with ev.datasets.ShardWriter("words/part-*.ev") as writer:
    ...     for word in ("a", "b", "c"):
    ...         writer.write({"word": word, "image": np.zeros((64, 64))})
    >>> ev.datasets.RecordDataset("words", fields=["word"])[1:]
    [{'word': 'b'}, {'word': 'c'}]
    """

    @overload
    def __init__(
        self,
        files: Files,
        *,
        transform: Callable[[Any], T],
        type: Any = ...,
        **options: Unpack[RecordOptions],
    ) -> None: ...
    @overload
    def __init__(
        self, files: Files, *, transform: None = ..., type: type[T], **options: Unpack[RecordOptions]
    ) -> None: ...
    @overload
    def __init__(
        self: "RecordDataset[Any]",
        files: Files,
        *,
        transform: None = ...,
        type: Any = ...,
        **options: Unpack[RecordOptions],
    ) -> None: ...
    def __init__(
        self,
        files: Files,
        *,
        transform: Callable[[Any], Any] | None = None,
        type: Any = None,
        where: str | Iterable[str] | None = None,
        fields: Paths | None = None,
        drop: Paths | None = None,
        unfinished: bool = False,
        mmap: bool = False,
        framework: Framework = "numpy",
        limits: Limits | None = None,
        registry: Registry | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        options = DatasetOptions(
            type, where, fields, drop, unfinished, mmap, framework, limits, registry, storage_options
        )
        self._source = DatasetRecords(files, options)
        self._transform = transform
        self._source.check_writers()
        self._count = self._source.count  # which is found now, and not again in each worker

    @property
    def paths(self) -> list[str]:
        """The shards, in order."""
        return [shard.path for shard in self._source.shards.all]

    def __len__(self) -> int:
        self._source.refuse_writers()  # a sampler may be the first to ask once the job has started
        return self._count

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            return self._take(range(self._count)[index])
        record = self._source.read(self._number(index))
        return self._transform(record) if self._transform else record

    def __getitems__(self, indices: Iterable[SupportsIndex]) -> list[T]:
        """Read several records at once, as DataLoader does for a batch."""
        return [self[index] for index in indices] if self._is_overridden() else self._take(indices)

    def __iter__(self) -> Iterator[T]:
        if self._is_overridden():
            return (self[index] for index in range(len(self)))
        groups = plain_windows(range(self._count), self._source.group_size)
        records = itertools.chain.from_iterable(self._source.take_each(groups))
        return transformed(records, self._transform)

    def __repr__(self) -> str:
        return f"<RecordDataset of {self._source}>"

    def _is_overridden(self) -> bool:
        return type(self).__getitem__ is not RecordDataset.__getitem__

    def _take(self, indices: Iterable[SupportsIndex]) -> list[Any]:
        records = self._source.take(np.array(list(map(self._number, indices)), np.int64))
        return list(transformed(iter(records), self._transform))

    def _number(self, index: SupportsIndex) -> int:
        if not -(count := self._count) <= (number := operator.index(index)) < count:
            raise IndexError(f"the dataset has no record {index}: it holds {count}")
        return number % count
