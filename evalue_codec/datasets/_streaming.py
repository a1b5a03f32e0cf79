"""An iterable dataset that ranks and workers share."""

import copy
import hashlib
import itertools
import typing
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Unpack, overload

from .._files.finding import Files
from .._files.reader import T
from .._format.dtypes import Array
from .._helpers.extras import require
from .._helpers.forks import ForkAware
from .._helpers.public import public
from ._order import Shuffle, plain_windows, share
from ._shards import ReadOptions, Shards, transformed

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "StreamingDataset")

_UNSET = -(1 << 63)


class StreamOptions(ReadOptions, total=False):
    shuffle: bool
    seed: int
    buffer_size: int
    rank: int | None
    world_size: int | None
    drop_last: bool


class _Board(ForkAware):
    """The epoch, the rank and the number of ranks, in memory that a dataset shares with its own workers.

    A copy cannot know whether it is in a worker until it is used. So it keeps both the original's and its
    own.
    """

    def __init__(self) -> None:
        self._own = self._inherited = torch.tensor([_UNSET, 0, 1]).share_memory_()

    def __getstate__(self) -> Any:
        self.place()
        return (self._numbers(),)

    def __setstate__(self, state: Any) -> None:
        (self._own,) = state
        self.after_fork()

    def after_fork(self) -> None:
        self._inherited, self._own = self._own, self._own.clone().share_memory_()

    @property
    def epoch(self) -> int | None:
        return None if (epoch := int(self._numbers()[0])) == _UNSET else epoch

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        self.place()
        self._numbers()[0] = epoch

    def place(self) -> tuple[int, int]:
        """The rank and the number of ranks.

        They are what torch.distributed says now, or said when this process's parent last asked.
        """
        numbers = self._numbers()
        if _is_in_job():
            numbers[1], numbers[2] = torch.distributed.get_rank(), torch.distributed.get_world_size()
        return int(numbers[1]), int(numbers[2])

    def _numbers(self) -> Any:
        return self._inherited if torch.utils.data.get_worker_info() else self._own


def _is_in_job() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()


@public
class StreamingDataset(torch.utils.data.IterableDataset[T], typing.Generic[T]):
    """The records of many files, for a training loop. Each goes to exactly one rank and worker in an epoch.

    There may be fewer shards than workers. With torchdata's `StatefulDataLoader`, a run can stop and resume.

    Args:
        files: A path, a folder, a glob or a URL, or several of those.
        shuffle, seed: Mix the whole dataset. The order depends on the seed, the epoch, ranks and workers.
        buffer_size: How many records are mixed at a time. Up to three times as many small ones may be.
        rank, world_size: By default, what torch.distributed says when an epoch starts.
        drop_last: Give every rank the same number of records. Otherwise they differ by at most one.
        transform: Is applied to each record.
        type, fields, mmap, framework, limits, registry, storage_options: As for `Reader`.

    Raises:
        FileNotFoundError: No file matches.
        TruncatedError: A shard is cut short.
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
        shuffle: bool = False,
        seed: int = 0,
        buffer_size: int = 1024,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
        transform: Callable[[Any], Any] | None = None,
        type: Any = None,
        **options: Unpack[ReadOptions],
    ) -> None:
        if (rank, world_size) != (None, None) and (
            rank is None or world_size is None or not 0 <= rank < world_size
        ):
            raise ValueError("give both rank and world_size, with 0 <= rank < world_size")
        self._shards, self._transform = Shards(files, {"type": type, **options}), transform
        self._given_place = None if rank is None or world_size is None else (rank, world_size)
        contents = hashlib.blake2b(
            b"".join(seal.content for seal in self._shards.seals), digest_size=16
        ).hexdigest()
        self._settings: dict[str, Any] = {
            "shards": contents,
            "shuffle": shuffle,
            "seed": seed,
            "buffer_size": buffer_size,
            "drop_last": drop_last,
        }
        self._board = _Board()
        self._progress: dict[str, Any] | None = None  # of the epoch that is under way, or is to be resumed
        self._is_resuming = False

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next epoch. Call it on every rank, before each one."""
        self._board.epoch = epoch
        if self._progress and self._progress["epoch"] != epoch:
            self._progress, self._is_resuming = None, False

    def __len__(self) -> int:
        """The number of records that this rank gets in an epoch."""
        return len(self._places(*self._given_place or self._board.place()))

    def __iter__(self) -> Iterator[T]:
        progress = self._progress if self._is_resuming and self._progress else self._start()
        self._require_like(progress, self._layout())
        self._progress, self._is_resuming = dict(progress), False
        return self._records(self._progress)

    def state_dict(self) -> dict[str, Any]:
        """Say how far this rank or worker has come, as a small dict of numbers and text."""
        return dict(self._progress or self._start())

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Make the next iteration give the remaining records of that state's epoch.

        Raises:
            ValueError: The state is of other shards, options, ranks or workers.
        """
        is_settled = self._given_place or _is_in_job() or torch.utils.data.get_worker_info()
        self._require_like(state_dict, self._settings | (self._layout() if is_settled else {}))
        self._progress, self._is_resuming = dict(state_dict), True
        if self._board.epoch is None:  # a loader loads its state only after `set_epoch` has been called
            self._board.epoch = state_dict["epoch"]

    def __copy__(self) -> Any:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _board=copy.copy(self._board))
        return other

    def __repr__(self) -> str:
        return f"<StreamingDataset of {self._shards}{', shuffled' * self._settings['shuffle']}>"

    def _start(self) -> dict[str, Any]:
        return self._settings | self._layout() | {"epoch": self._board.epoch or 0, "done": 0}

    def _layout(self) -> dict[str, int]:
        (rank, ranks), worker = self._given_place or self._board.place(), torch.utils.data.get_worker_info()
        return {
            "rank": rank,
            "world_size": ranks,
            "worker": worker.id if worker else 0,
            "workers": worker.num_workers if worker else 1,
        }

    def _require_like(self, state: Mapping[str, Any], wanted: dict[str, Any]) -> None:
        for name in (name for name in wanted if state.get(name) != wanted[name]):
            found = (
                "other shards"
                if name == "shards"
                else f"{name} {state.get(name)}, and this has {wanted[name]}"
            )
            raise ValueError(f"cannot resume: the state is of {found}")

    def _places(self, rank: int, ranks: int) -> range:
        count = self._shards.count
        return share(range(count - count % ranks if self._settings["drop_last"] else count), rank, ranks)

    def _records(self, progress: dict[str, Any]) -> Iterator[Any]:
        records = itertools.chain.from_iterable(self._shards.take_each(self._groups(progress)))
        values = transformed(records, self._transform)
        for value in values:
            progress["done"] += 1
            yield value

    def _groups(self, progress: dict[str, Any]) -> Iterator[Array]:
        """A remote window is read whole, so in blocks. A local one needs no buffer."""
        shards, done = self._shards, progress["done"]
        places = share(
            self._places(progress["rank"], progress["world_size"]), progress["worker"], progress["workers"]
        )
        size = shards.group_size
        if not progress["shuffle"]:
            return plain_windows(places[done:], size)
        key = f"{progress['seed']} {progress['epoch']}"
        windows = Shuffle(
            shards.count, shards.mean_size, progress["buffer_size"], progress["world_size"], key
        ).windows(places, done)
        return (
            windows
            if shards.is_remote
            else (window[at : at + size] for window in windows for at in range(0, len(window), size))
        )
