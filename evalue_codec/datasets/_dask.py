"""Files as a `dask.bag`, and a bag as files."""

import contextlib
import hashlib
import itertools
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .._codec.frameworks import Framework
from .._codec.registrations import Registrations
from .._codec.registry import Registry
from .._format.limits import Limits
from .._frames.decoder import RecordDecoder
from .._frames.encoder import Compress, RecordEncoder
from .._frames.packs import estimated_bytes
from .._helpers.extras import require
from .._helpers.public import public
from .._log.record_table import RecordTable
from .._log.saving import save_frames
from .._paths.wanted import Paths
from .._query.query import Query
from .._sources.query.indexed import Queried
from .._sources.shard import Shard
from .._storage.finding import Files, Pattern
from .._storage.locations import StorageOptions, local_path, refuse_other_formats
from ._naming import ShardNames
from ._records import DatasetOptions, DatasetRecords


@public
def read_bag(
    files: Files,
    *,
    blocksize: int = 64 << 20,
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
) -> Any:
    """Make a `dask.bag` of the records of many files, in order.

    Only the indexes are read here. Each worker opens the files itself, so it must be able to reach them.

    Args:
        files: A path, a folder, a glob or a URL, or several of those.
        blocksize: About how many stored bytes make a partition. A pack counts as if it were expanded.
        where: As for `Reader`. Each worker searches its own partitions.
        type, fields, drop, unfinished, mmap, framework, limits, registry, storage_options: As for `Reader`.

    Raises:
        FileNotFoundError: No file matches, or a shard is missing between others.
        TruncatedError: A shard is cut short.
    """
    options = DatasetOptions(
        type, where, fields, drop, unfinished, mmap, framework, limits, registry, storage_options
    )
    dask = require("dask", "read_bag")
    bags = require("dask.bag", "read_bag")
    if blocksize <= 0:
        raise ValueError("blocksize must be positive")
    records = DatasetRecords(files, options)
    records.check_writers(ranks=1)
    reading = dask.delayed(_Partition.read, pure=False)
    parts = [
        reading(
            _Partition(shard, range(*span), records.shards.decoder, records.query),
            dask_key_name=f"{_input_name(shard.path)}-{uuid.uuid4().hex}",
        )
        for shard in records.shards.all
        for span in _spans(shard.table, blocksize)
    ]
    return bags.from_delayed(parts) if parts else bags.from_sequence([])


@public
def write_bag(
    bag: Any,
    pattern: Pattern,
    *,
    metadata: Mapping[str, Any] | None = None,
    exact: bool = False,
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
        metadata, exact, compress, registry, storage_options: As for `save`. Every shard gets the metadata.
        compute: With False, nothing is written yet, and the result is a `dask.delayed`.

    Raises:
        FileExistsError: An old shard would be left among the new ones, or the bag reads from one of them.
    """
    dask = require("dask", "write_bag")
    refuse_other_formats(pattern)
    names = ShardNames(pattern, storage_options)
    inputs = {key.rpartition("-")[0] for key in bag.__dask_graph__() if isinstance(key, str)}
    for number in names.existing():
        path = names[number]
        if number >= bag.npartitions:
            raise FileExistsError(f"{path} is left from a run with more shards, and would be read with these")
        if _input_name(path) in inputs:
            raise FileExistsError(f"the bag reads {path}, which writing would destroy; give another pattern")
    writing = dask.delayed(_write_partition, pure=False)
    frame = RecordEncoder(compress=compress, registry=registry, exact=exact).metadata(metadata)
    options = (frame, exact, compress, registry, storage_options, Registrations())
    done = dask.delayed(list)(
        [writing(part, names[number], *options) for number, part in enumerate(bag.to_delayed())]
    )
    return done.compute() if compute else done


def _input_name(path: str) -> str:
    """The start of the keys of a file's tasks, by which `write_bag` knows what a bag reads."""
    local = local_path(path)
    place = os.path.realpath(local) if local else path.rpartition("::")[2]
    return f"read-shard-{hashlib.blake2b(os.fsencode(place), digest_size=8).hexdigest()}"


def _spans(table: RecordTable, blocksize: int) -> Iterator[tuple[int, int]]:
    """Cut a shard's records at frames, about every `blocksize` bytes. A pack counts as its expanded size."""
    offsets = table.offsets
    if table.packing is not None:
        gains = np.where(table.packing.counts, estimated_bytes(table.sizes) - table.sizes, 0)
        offsets = offsets + np.cumsum(gains) - gains
    frames = np.flatnonzero(np.diff(offsets // blocksize, prepend=-1)).tolist()
    return itertools.pairwise([*map(table.first_in, frames), table.record_count])


class _Partition:
    """Some consecutive records of one shard, on their way to a worker."""

    def __init__(self, shard: Shard, numbers: range, decoder: RecordDecoder, query: Query | None) -> None:
        self._registrations = Registrations()  # which comes first, so that a worker can build the decoder
        self._shard = shard
        self._choice = (slice(numbers.start, numbers.stop),)
        self._decoder = decoder
        self._query = query

    def read(self) -> list[Any]:
        return self._shard.naming(self._read)

    def _read(self) -> list[Any]:
        with contextlib.closing(self._shard.open(self._decoder)) as records:
            return list((Queried(records, self._query) if self._query else records).each(self._choice))


def _write_partition(
    records: Iterable[Any],
    path: str,
    metadata: bytes | None,
    exact: bool,
    compress: Compress,
    registry: Registry | None,
    storage: StorageOptions,
    _: Registrations,
) -> str:
    encoder = RecordEncoder(compress=compress, registry=registry, exact=exact, of_a_log=True)
    save_frames(map(encoder.for_log, records), path, "auto", storage, metadata)
    return path
