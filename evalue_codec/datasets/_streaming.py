"""An iterable dataset that ranks and workers share."""

import random
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Unpack

from .._helpers.extras import require
from .._helpers.public import public
from ._shards import Files, ReadOptions, Shards, read_range

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "StreamingDataset")


@public
class StreamingDataset(torch.utils.data.IterableDataset[Any]):
    """Reads files front to back, giving each record to exactly one rank and worker.

    The shards are laid end to end and cut into equal runs, so there may be fewer shards than workers.
    `shuffle` reorders the shards and mixes records in a buffer of `buffer_size`, by `seed` and the epoch.
    Ranks differ by at most one record; `drop_last` makes them equal. `rank` and `world_size` default to
    torch.distributed's.
    """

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
        **options: Unpack[ReadOptions],
    ) -> None:
        self._shards, self._transform = Shards(files, options), transform
        self._shuffle, self._seed, self._buffer_size = shuffle, seed, buffer_size
        self._rank, world_size = _place_in_job(rank, world_size)
        total = self._shards.starts[-1]
        self._records = _share(
            range(total - total % world_size if drop_last else total), self._rank, world_size
        )
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()  # persistent workers must see it

    def set_epoch(self, epoch: int) -> None:
        """Call it on every rank before each epoch, for another order."""
        self._epoch.fill_(epoch)

    def __len__(self) -> int:
        """The number of records that this rank gets."""
        return len(self._records)

    def __iter__(self) -> Iterator[Any]:
        worker, epoch = torch.utils.data.get_worker_info(), int(self._epoch)
        mine = _share(self._records, worker.id, worker.num_workers) if worker else self._records
        order = list(zip(self._shards.paths, self._shards.counts, strict=True))
        if self._shuffle:
            random.Random(f"{self._seed} {epoch}").shuffle(order)  # alike on every rank and worker
        records = self._read(order, mine)
        if self._shuffle:
            records = _mixed(records, self._buffer_size, random.Random(f"{self._seed} {epoch} {mine.start}"))
        return map(self._transform, records) if self._transform else records

    def _read(self, order: list[tuple[str, int]], wanted: range) -> Iterator[Any]:
        first = 0
        for path, count in order:
            start, stop = max(wanted.start - first, 0), min(wanted.stop - first, count)
            if start < stop:
                yield from read_range(path, start, stop, self._shards.options)
            first += count


def _place_in_job(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if rank is None and world_size is None:
        in_job = torch.distributed.is_available() and torch.distributed.is_initialized()
        return (torch.distributed.get_rank(), torch.distributed.get_world_size()) if in_job else (0, 1)
    if rank is None or world_size is None or not 0 <= rank < world_size:
        raise ValueError("give both rank and world_size, with 0 <= rank < world_size")
    return rank, world_size


def _share(records: range, part: int, parts: int) -> range:
    return records[len(records) * part // parts : len(records) * (part + 1) // parts]


def _mixed(records: Iterator[Any], size: int, generator: random.Random) -> Iterator[Any]:
    buffer = []
    for record in records:
        buffer.append(record)
        if len(buffer) >= size:
            at = generator.randrange(len(buffer))
            buffer[at], buffer[-1] = buffer[-1], buffer[at]
            yield buffer.pop()
    generator.shuffle(buffer)
    yield from buffer
