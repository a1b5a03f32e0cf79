"""An iterable dataset that ranks and workers share."""

import copy
import itertools
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Unpack, overload

from .._codec.frameworks import Framework
from .._codec.registry import Registry
from .._engine import Exclusive
from .._files.reader import RecordOptions, T
from .._format.dtypes import Array
from .._format.limits import Limits
from .._helpers.extras import require
from .._helpers.public import public
from .._paths.wanted import Paths
from .._storage.finding import Files
from .._storage.locations import StorageOptions
from ._board import Board, is_in_job
from ._loaders import calling_accelerate, calling_loader
from ._order import Shuffle, plain_windows, share, share_in_batches
from ._records import DatasetOptions, DatasetRecords, transformed

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "StreamingDataset")


_BEFORE_THESE_WERE_KEPT: dict[str, Any] = {"passes": 0, "batch_size": 0}  # for a state of release 1.1


class StreamOptions(RecordOptions, total=False):
    batch_size: int | None
    shuffle: bool
    seed: int
    buffer_size: int
    rank: int | None
    world_size: int | None
    drop_last: bool


@public
class StreamingDataset(torch.utils.data.IterableDataset[T], typing.Generic[T]):
    """The records of many files, for a training loop. Each goes to exactly one rank and worker in an epoch.

    There may be fewer shards than workers. With torchdata's `StatefulDataLoader`, a run can stop and resume.

    Args:
        files: A path, a folder, a glob or a URL, or several of those. The shards must be .ev files.
        batch_size: The loader's. Records still come one at a time, but each worker gets whole batches, which
            makes `len(loader)` true. Without it, a loader with several workers has no length.
        shuffle, seed: Mix the whole dataset. The order depends on the seed, the epoch, ranks and workers.
            Until `set_epoch` is called, each worker keeps its share, and mixes that anew in each pass.
        buffer_size: How many records are mixed at a time. Up to three times as many small ones may be.
        rank, world_size: By default, what torch.distributed says when an epoch starts.
        drop_last: Give every rank the same number of records. Otherwise they differ by at most one.
        transform: Is applied to each record.
        where: As for `Reader`. The shards are searched once, when the dataset is made.
        type, fields, drop, unfinished, mmap, framework, limits, registry, storage_options: As for `Reader`.

    Raises:
        FileNotFoundError: No file matches, or a shard is missing between others.
        TruncatedError: A shard is cut short; or there are several ranks, and its writer is at work.
        OSError: A shard cannot be read, or has changed since the dataset was made.

    >>> with ev.datasets.ShardWriter("numbers/part-*.ev") as writer:
    ...     for number in range(5):
    ...         writer.write(number)
    >>> sorted(ev.datasets.StreamingDataset("numbers", shuffle=True))
    [0, 1, 2, 3, 4]
    """

    @overload
    def __init__(
        self,
        files: Files,
        *,
        transform: Callable[[Any], T],
        type: Any = ...,
        **options: Unpack[StreamOptions],
    ) -> None: ...
    @overload
    def __init__(
        self, files: Files, *, transform: None = ..., type: type[T], **options: Unpack[StreamOptions]
    ) -> None: ...
    @overload
    def __init__(
        self: "StreamingDataset[Any]",
        files: Files,
        *,
        transform: None = ...,
        type: Any = ...,
        **options: Unpack[StreamOptions],
    ) -> None: ...
    def __init__(
        self,
        files: Files,
        *,
        batch_size: int | None = None,
        shuffle: bool = False,
        seed: int = 0,
        buffer_size: int = 1024,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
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
        if (rank, world_size) != (None, None) and (
            rank is None or world_size is None or not 0 <= rank < world_size
        ):
            raise ValueError("give both rank and world_size, with 0 <= rank < world_size")
        if batch_size is not None and batch_size < 1:
            raise ValueError("batch_size must be 1 or more")
        self._source = DatasetRecords(files, options)
        self._source.check_writers(world_size if world_size != 1 else None)
        self._transform = transform
        self._batch_size = batch_size
        self._given_place = None if rank is None or world_size is None else (rank, world_size)
        self._settings: dict[str, Any] = {
            "shards": self._source.fingerprint(),
            "shuffle": shuffle,
            "seed": seed,
            "buffer_size": buffer_size,
            "drop_last": drop_last,
        }
        self._board = Board()
        self._progress: dict[str, Any] | None = None  # of the epoch that is under way, or is to be resumed
        self._is_resuming = False

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next epoch. Call it on every rank, before each one."""
        self._suit_accelerate()
        self._board.epoch = epoch
        if self._progress and self._progress["epoch"] != epoch:
            self._progress = None
            self._is_resuming = False

    def __len__(self) -> int:
        """The number of records that this rank gets in an epoch.

        Raises:
            TypeError: A loader is asking, and would work out too few batches from it.
        """
        if not self._suit_accelerate():
            self._refuse_to_mislead(calling_loader())
        return len(self._places(*self._given_place or self._board.place()))

    def __iter__(self) -> Iterator[T]:
        self._suit_accelerate()
        self._source.refuse_writers(max(self._layout()["world_size"], self._board.place()[1]))
        progress = self._progress if self._is_resuming and self._progress else self._start()
        self._require_like(progress, self._layout())
        self._progress = dict(progress)
        self._is_resuming = False
        return Exclusive(self._records(self._progress))

    def state_dict(self) -> dict[str, Any]:
        """Say how far this rank or worker has come, as a small dict of numbers and text."""
        return dict(self._progress or self._start())

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Make the next iteration give the remaining records of that state's epoch.

        Raises:
            ValueError: The state is of other shards, options, ranks or workers.
        """
        is_settled = self._given_place or is_in_job() or torch.utils.data.get_worker_info()
        self._require_like(state_dict, self._settings | (self._layout() if is_settled else {}))
        self._progress = progress = _BEFORE_THESE_WERE_KEPT | dict(state_dict)
        self._is_resuming = True
        self._board.set_passes(progress["worker"], progress["passes"] + (progress["done"] > 0))
        # A loader loads its state only after `set_epoch` has been called. Epoch 0 may mean that it never is.
        if self._board.epoch is None and progress["epoch"]:
            self._board.epoch = progress["epoch"]

    def __copy__(self) -> Any:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _board=copy.copy(self._board))
        return other

    def __repr__(self) -> str:
        order = ", shuffled" if self._settings["shuffle"] else ""
        return f"<StreamingDataset of {self._source}{order}>"

    def _start(self) -> dict[str, Any]:
        layout = self._layout()
        epoch = self._board.epoch
        passes = self._board.passes(layout["worker"]) if epoch is None else 0
        batch_size = self._board.batch_size or self._batch_size or 0
        return (
            self._settings
            | layout
            | {"epoch": epoch or 0, "passes": passes, "batch_size": batch_size, "done": 0}
        )

    def _suit_accelerate(self) -> bool:
        """If Accelerate is calling, take its batches, and refuse to share records out before it does."""
        prepared = calling_accelerate()
        if prepared is None:
            return False
        if prepared.processes > 1 and self._layout()["world_size"] > 1:
            raise ValueError(
                "Accelerate shares this loader out among the ranks, and so would the dataset, which loses "
                "records; give StreamingDataset rank=0, world_size=1, or leave the loader out of `prepare`"
            )
        self._board.batch_size = prepared.batch_size
        return True

    def _refuse_to_mislead(self, loader: Any) -> None:
        """Each worker ends with a short batch of its own, which a loader does not count."""
        if loader is None or loader.num_workers < 2 or not loader.batch_size:
            return
        if (self._board.batch_size or self._batch_size or 1) % loader.batch_size:
            advice = f"give StreamingDataset batch_size={loader.batch_size}, as its loader has"
            # Trainers take a TypeError to mean that there is no length.
            kind = TypeError if self._batch_size is None else ValueError
            raise kind(f"with {loader.num_workers} workers the number of batches is not known; {advice}")

    def _layout(self) -> dict[str, int]:
        (rank, ranks) = self._given_place or self._board.place()
        worker = torch.utils.data.get_worker_info()
        return {
            "rank": rank,
            "world_size": ranks,
            "worker": worker.id if worker else 0,
            "workers": worker.num_workers if worker else 1,
        }

    def _require_like(self, state: Mapping[str, Any], wanted: dict[str, Any]) -> None:
        for name, value in wanted.items():
            if state.get(name) != value:
                found = (
                    "other shards" if name == "shards" else f"{name} {state.get(name)}, and this has {value}"
                )
                raise ValueError(f"cannot resume: the state is of {found}")

    def _places(self, rank: int, ranks: int) -> range:
        count = self._source.count
        return share(range(count - count % ranks if self._settings["drop_last"] else count), rank, ranks)

    def _records(self, progress: dict[str, Any]) -> Iterator[Any]:
        records = itertools.chain.from_iterable(self._source.take_each(self._groups(progress)))
        values = transformed(records, self._transform)
        self._board.set_passes(progress["worker"], progress["passes"] + 1)
        for value in values:
            progress["done"] += 1
            yield value

    def _share_of(self, progress: dict[str, Any]) -> range:
        places = self._places(progress["rank"], progress["world_size"])
        if progress["batch_size"]:
            return share_in_batches(places, progress["worker"], progress["workers"], progress["batch_size"])
        return share(places, progress["worker"], progress["workers"])

    def _shuffled(self, places: range, progress: dict[str, Any]) -> Iterator[Array]:
        """Passes change the order only inside a share. Ranks need not agree on them, so no record is lost."""
        mean_size = self._source.shards.mean_size
        buffer_size = progress["buffer_size"]
        key = f"{progress['seed']} {progress['epoch']}"
        whole = Shuffle(self._source.count, mean_size, buffer_size, progress["world_size"], key)
        if not progress["passes"]:
            return whole.windows(places, progress["done"])
        inside = Shuffle(len(places), mean_size, buffer_size, 1, f"{key} {progress['passes']} {places.start}")
        windows = inside.windows(range(len(places)), progress["done"])
        return (whole.numbers_at(places.start + window) for window in windows)

    def _groups(self, progress: dict[str, Any]) -> Iterator[Array]:
        """A remote window is read whole, so in blocks. A local one needs no buffer."""
        done = progress["done"]
        places = self._share_of(progress)
        size = self._source.group_size
        if not progress["shuffle"]:
            return plain_windows(places[done:], size)
        windows = self._shuffled(places, progress)
        if self._source.shards.is_remote:
            return windows
        return (window[at : at + size] for window in windows for at in range(0, len(window), size))
