"""A writer that rolls over to a new file at a given size."""

import contextlib
import errno
import itertools
from collections.abc import Iterator
from typing import Literal

from .._codec.registry import Registry
from .._files.directory import read_directory
from .._files.finding import Pattern
from .._files.frame_log import FrameLog
from .._files.locations import StorageOptions, local_path
from .._files.opening import open_seekable
from .._files.outputs import Output
from .._files.saving import output_for
from .._files.writer import BaseWriter, Writer
from .._helpers.public import public
from .._records.encoder import Compress, EncodedFrame, RecordEncoder
from .._records.small_frames import Backlog
from ._naming import ShardNames


@public
class ShardWriter(BaseWriter):
    """Writes records to a row of files, and starts the next one at a given size.

    What threads, forks and interrupts may do is as for `Writer`. `paths` lists the shards that it has begun.

    Args:
        pattern: A path or URL such as `train-*.ev`, where the `*` stands for 00000, 00001 and so on.
        mode: "x" refuses a pattern that has shards. "a" goes on after the last, and finishes that if need be.
        max_bytes: No shard is larger, unless one record alone is.
        compress, registry, storage_options: As for `save`.

    Raises:
        FileExistsError: The mode is "x", and there is a shard already.

    >>> with ev.datasets.ShardWriter("train/part-*.ev", max_bytes=20_000) as writer:
    ...     for number in range(3):
    ...         writer.write({"x": np.zeros(1000)})
    >>> len(writer.paths), len(ev.datasets.RecordDataset("train"))
    (2, 3)
    """

    def __init__(
        self,
        pattern: Pattern,
        mode: Literal["x", "a"] = "x",
        *,
        max_bytes: int = 256 << 20,
        compress: Compress = None,
        registry: Registry | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        if mode not in ("x", "a"):
            raise ValueError(f"mode must be 'x' or 'a', not {mode!r}")
        if max_bytes <= 0:
            raise ValueError("max_bytes must be positive")
        encoder = RecordEncoder(compress=compress, registry=registry)
        log = _ShardLog(_free_names(ShardNames(pattern, storage_options), mode), max_bytes, storage_options)
        self.paths = log.paths
        self._start(pattern, encoder, log, log.start_shard)


def _free_names(names: ShardNames, mode: str) -> Iterator[str]:
    existing = names.existing()
    last = existing.get(max(existing, default=0))
    if last and mode == "x":
        raise FileExistsError(
            errno.EEXIST, "a shard is there already; remove the old ones, or give mode='a'", last
        )
    if last and local_path(last):
        with contextlib.closing(open_seekable(last)) as source:
            if not read_directory(source).finished:  # its writer was stopped, or else this is refused
                Writer(last, "a").close()
    return map(names.__getitem__, itertools.count(max(existing, default=-1) + 1))


class _ShardLog:
    def __init__(self, names: Iterator[str], max_bytes: int, storage_options: StorageOptions) -> None:
        self._names, self._max_bytes, self._storage_options = names, max_bytes, storage_options
        self.paths: list[str] = []
        self._shard = FrameLog(Output())  # closed

    @property
    def buffers(self) -> bool:
        return self._shard.buffers

    @property
    def backlog(self) -> Backlog:
        return self._shard.backlog

    def start_shard(self) -> None:
        path = next(self._names)
        output = output_for(path, "x", self._storage_options, live=True)
        self._shard = FrameLog(output, max_bytes=self._max_bytes)
        self._shard.open()
        self.paths.append(path)

    def append(self, frame: EncodedFrame) -> None:
        if not self._shard.has_room_for(frame):
            self._shard.close(finish=True)
            self.start_shard()
        self._shard.append(frame)

    def flush(self) -> None:
        self._shard.flush()

    def close(self, *, finish: bool) -> None:
        self._shard.close(finish=finish)

    def stop_buffering(self) -> None:
        self._shard.stop_buffering()
