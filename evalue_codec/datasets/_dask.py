"""Files as a `dask.bag`, and a bag as files."""

import contextlib
import hashlib
import itertools
import os
import uuid
from collections.abc import Iterable, Iterator
from typing import Any, Unpack

import numpy as np

from .._codec.registrations import Registrations
from .._codec.registry import Registry
from .._files.reader import ReaderOptions
from .._frames.encoder import Compress, RecordEncoder
from .._helpers.extras import require
from .._helpers.keywords import refuse_unknown
from .._helpers.public import public
from .._log.frame_log import save_frames
from .._storage.finding import Files, Pattern
from .._storage.locations import StorageOptions, local_path
from ._naming import ShardNames
from ._shards import Shard, Shards


@public
def read_bag(
    files: Files, *, blocksize: int = 64 << 20, type: Any = None, **options: Unpack[ReaderOptions]
) -> Any:
    """Make a `dask.bag` of the records of many files, in order.

    Only the indexes are read here. Each worker opens the files itself, so it must be able to reach them.

    Args:
        files: A path, a folder, a glob or a URL, or several of those.
        blocksize: About how many stored bytes make a partition.
        type, fields, unfinished, mmap, framework, limits, registry, storage_options: As for `Reader`.

    Raises:
        FileNotFoundError: No file matches, or a shard is missing between others.
        TruncatedError: A shard is cut short.
    """
    refuse_unknown("read_bag", options, ReaderOptions)
    dask = require("dask", "read_bag")
    bags = require("dask.bag", "read_bag")
    if blocksize <= 0:
        raise ValueError("blocksize must be positive")
    shards = Shards(files, {"type": type, **options})
    shards.check_writers(ranks=1)
    reading = dask.delayed(_read_partition, pure=False)
    parts = [
        reading(shard, *span, Registrations(), dask_key_name=f"{_input_name(shard.path)}-{uuid.uuid4().hex}")
        for shard in shards.all
        for span in _spans(shard.offsets, blocksize)
    ]
    return bags.from_delayed(parts) if parts else bags.from_sequence([])


@public
def write_bag(
    bag: Any,
    pattern: Pattern,
    *,
    compress: Compress = None,
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
    compute: bool = True,
) -> Any:
    """Write each partition of a `dask.bag` as one shard, and return the shards' paths.

    A shard appears whole under its final name, so a task that is retried leaves no duplicate or partial file.

    Args:
        bag: Its records must be values that can be stored.
        pattern: A path or URL whose `*` becomes the shard's number, such as `out/part-*.ev`.
        compress, registry, storage_options: As for `save`.
        compute: With False, nothing is written yet, and the result is a `dask.delayed`.

    Raises:
        FileExistsError: An old shard would be left among the new ones, or the bag reads from one of them.
    """
    dask = require("dask", "write_bag")
    names = ShardNames(pattern, storage_options)
    inputs = {key.rpartition("-")[0] for key in bag.__dask_graph__() if isinstance(key, str)}
    for number in names.existing():
        path = names[number]
        if number >= bag.npartitions:
            raise FileExistsError(f"{path} is left from a run with more shards, and would be read with these")
        if _input_name(path) in inputs:
            raise FileExistsError(f"the bag reads {path}, which writing would destroy; give another pattern")
    writing = dask.delayed(_write_partition, pure=False)
    options = (compress, registry, storage_options, Registrations())
    done = dask.delayed(list)(
        [writing(part, names[number], *options) for number, part in enumerate(bag.to_delayed())]
    )
    return done.compute() if compute else done


def _input_name(path: str) -> str:
    """The start of the keys of a file's tasks, by which `write_bag` knows what a bag reads."""
    local = local_path(path)
    place = os.path.realpath(local) if local else path.rpartition("::")[2]
    return f"read-shard-{hashlib.blake2b(os.fsencode(place), digest_size=8).hexdigest()}"


def _spans(offsets: Any, blocksize: int) -> Iterator[tuple[int, int]]:
    return itertools.pairwise(
        [*np.flatnonzero(np.diff(offsets // blocksize, prepend=-1)).tolist(), len(offsets)]
    )


def _read_partition(shard: Shard, start: int, stop: int, _: Registrations) -> list[Any]:
    with contextlib.closing(shard.naming(shard.open)) as records:
        return shard.naming(list, records.between(start, stop))


def _write_partition(
    records: Iterable[Any],
    path: str,
    compress: Compress,
    registry: Registry | None,
    storage: StorageOptions,
    _: Registrations,
) -> str:
    save_frames(
        map(RecordEncoder(compress=compress, registry=registry).encode, records), path, "auto", storage
    )
    return path
