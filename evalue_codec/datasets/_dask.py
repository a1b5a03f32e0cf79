"""Files as a `dask.bag`, and a bag as files."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any, Unpack

import numpy as np

from .._codec.registry import Registry
from .._files.local_outputs import remove_abandoned
from .._files.locations import StorageOptions, local_path, remote
from .._files.saving import save_frames
from .._helpers.extras import require
from .._helpers.public import public
from .._records.encoder import Compress, RecordEncoder
from ._shards import Files, Pattern, ReadOptions, find_files, open_shard, read_range, shard_names


@public
def read_bag(files: Files, *, blocksize: int = 64 << 20, **options: Unpack[ReadOptions]) -> Any:
    """A bag of the files' records, in order, in partitions of about `blocksize` stored bytes.

    Only the indexes are read here. Each worker opens the files itself, so it must be able to reach them.
    """
    dask, bags = require("dask", "read_bag"), require("dask.bag", "read_bag")
    if blocksize <= 0:
        raise ValueError("blocksize must be positive")
    paths = find_files(files, options.get("storage_options"))
    reading = dask.delayed(_read_partition, pure=False)
    parts = [reading(path, *span, options) for path in paths for span in _spans(path, blocksize, options)]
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
    """Write each partition as one shard of `pattern`, such as `out-*.ev`, and return the shards' paths.

    A shard appears whole under its final name, so a task that is retried leaves no duplicate or partial
    file. With `compute=False` the result is a `dask.delayed`.
    """
    dask = require("dask", "write_bag")
    *paths, beyond = itertools.islice(shard_names(pattern), bag.npartitions + 1)
    if _exists(beyond, storage_options):
        raise FileExistsError(f"{beyond} is left from a run with more shards, and would be read with these")
    writing = dask.delayed(_write_partition, pure=False)
    parts = zip(bag.to_delayed(), paths, strict=True)
    done = dask.delayed(_tidy)(
        [writing(part, path, compress, registry, storage_options) for part, path in parts]
    )
    return done.compute() if compute else done


def _spans(path: str, blocksize: int, options: ReadOptions) -> Iterator[tuple[int, int]]:
    with contextlib.closing(open_shard(path, options)) as records:
        count, blocks = len(records), records.directory.offsets // blocksize
    return itertools.pairwise([*np.flatnonzero(np.diff(blocks, prepend=-1)).tolist(), count])


def _read_partition(path: str, start: int, stop: int, options: ReadOptions) -> list[Any]:
    return list(read_range(path, start, stop, options))


def _write_partition(
    records: Iterable[Any], path: str, compress: Compress, registry: Registry | None, storage: StorageOptions
) -> str:
    save_frames(
        map(RecordEncoder(compress=compress, registry=registry).encode, records), path, "auto", storage
    )
    return path


def _tidy(paths: list[str]) -> list[str]:
    remove_abandoned([path for path in paths if local_path(path)])
    return paths


def _exists(path: str, storage_options: StorageOptions) -> bool:
    if local_path(path):
        return os.path.exists(path)
    filesystem, within = remote(path, storage_options)
    return bool(filesystem.exists(within))
