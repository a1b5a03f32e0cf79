"""A writer that rolls over to a new file at a given size or age."""

import contextlib
import errno
import math
import warnings
from collections.abc import Mapping
from typing import Any, Literal

from .._codec.registry import Registry
from .._files.writer import BaseWriter, Writer
from .._format.errors import DecodeError, UnfinishedWarning
from .._frames.encoder import Compress, RecordEncoder
from .._helpers.interrupts import try_and_keep
from .._helpers.public import public
from .._helpers.spelling import either
from .._log.record_table import listings_from_end
from .._storage.durability import Sync, check_sync
from .._storage.finding import Pattern
from .._storage.locations import StorageOptions, refuse_other_formats, without_secrets
from .._storage.locks import can_lock, has_writer
from .._storage.opening import open_seekable
from ._naming import ShardNames
from ._shard_log import ShardLog, ShardOptions

_MOST_CHECKED = 256  # of the newest shards, so that a start does not get slower as a folder grows


@public
class ShardWriter(BaseWriter):
    """Writes records to a row of files, and starts the next one at a given size or age.

    What threads, forks and interrupts may do is as for `Writer`. If a shard's upload fails, the writer goes
    on with a new shard, and `close` raises and says which records are lost.

    Args:
        pattern: A path or URL such as `train-*.ev`, where the `*` stands for 00000, 00001 and so on.
        mode: "x" refuses a pattern that has shards. "a" continues after the last shard, and first finishes
            any recent shard whose writer was killed. Several processes can share a pattern in mode "a", and
            each then takes the next free number. Where files cannot be locked, it finishes no shard, and
            warns of each unfinished one.
        metadata: As for `save`. Every shard gets it.
        max_bytes: No shard is larger, unless one record with the metadata is.
        max_seconds: A shard is finished so long after it was begun, even if no other record follows. At a
            URL, that is when its records appear.
        sync: With True, `flush` waits for the disk, and so does finishing each shard.
        exact, flush_every, compress, registry, storage_options: As for `Writer`.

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
        metadata: Mapping[str, Any] | None = None,
        exact: bool = False,
        max_bytes: int = 256 << 20,
        max_seconds: float | None = None,
        flush_every: float | None = 1.0,
        compress: Compress = None,
        sync: Sync = "auto",
        registry: Registry | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        if mode not in ("x", "a"):
            raise ValueError(f"mode must be 'x' or 'a', not {mode!r}")
        if max_bytes <= 0:
            raise ValueError("max_bytes must be positive")
        if max_seconds is not None and not max_seconds > 0:
            raise ValueError("max_seconds must be positive, or None")
        check_sync(sync)
        encoder = RecordEncoder(compress=compress, registry=registry, exact=exact, of_a_log=True)
        refuse_other_formats(pattern)
        frame = encoder.metadata(metadata)
        names = ShardNames(pattern, storage_options)
        options = ShardOptions(max_bytes, max_seconds or math.inf, sync, storage_options, frame, mode == "a")
        self._shards = ShardLog(names, _first_number(names, mode, sync), options)
        self._start(pattern, encoder, self._shards, self._shards.ready, flush_every)
        if options.max_seconds < math.inf:
            self._keeper.repeat(self._shards.finish_if_old, options.max_seconds)

    @property
    def paths(self) -> list[str]:
        """The shards that it has begun."""
        return self._shards.paths


def _first_number(names: ShardNames, mode: str, sync: Sync) -> int:
    numbers = names.last(_MOST_CHECKED)
    if numbers and mode == "x":
        reason = "a shard is there already; remove the old ones, or give mode='a'"
        raise FileExistsError(errno.EEXIST, reason, without_secrets(names[numbers[-1]]))
    for number in numbers if names.are_local else ():
        # An old shard that is damaged, read-only or just deleted is no reason to stop logging.
        error = try_and_keep([], (DecodeError, OSError), _finish_if_abandoned, names[number], sync)
        if error and not isinstance(error, BlockingIOError | FileNotFoundError):
            warnings.warn(f"{names[number]} could not be finished: {error}", UnfinishedWarning, stacklevel=3)
    return numbers[-1] + 1 if numbers else 0


def _finish_if_abandoned(path: str, sync: Sync) -> None:
    """Give a shard the index that its writer did not, if its lock proves that the writer is gone."""
    if _is_finished(path):
        return
    with open(path, "rb", buffering=0) as file:
        if not can_lock(file.fileno()):
            raise _cannot_tell(path)
        is_abandoned = not has_writer(file.fileno())
    if is_abandoned and not _is_finished(path):
        Writer(path, "a", sync=sync).close()


def _cannot_tell(path: str) -> OSError:
    """No age or process number proves that a writer is gone: it may be idle, or on another machine."""
    recover = either(
        python=f"ev.recover({path!r}, in_place=True)", command=f"`evalue recover {path} --in-place`"
    )
    cause = "files cannot be locked here, so its writer may still be running"
    return OSError(errno.ENOLCK, f"{cause}. Once that has stopped, run {recover}")


def _is_finished(path: str) -> bool:
    with contextlib.closing(open_seekable(path)) as source:
        return next(listings_from_end(source), None) is not None
