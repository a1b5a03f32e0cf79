"""Frames on their way into a row of files."""

import math
import os
import time
from typing import NamedTuple

from .._frames.encoder import EncodedRecord
from .._frames.small_frames import Backlog
from .._log.frame_log import CLOSED, FrameLog
from .._storage.destinations import output_for
from .._storage.durability import Sync
from .._storage.locations import StorageOptions
from .._storage.outputs import Output
from ._naming import ShardNames
from ._shared_upload import SharedUpload


class ShardOptions(NamedTuple):
    """What holds for every shard."""

    max_bytes: int
    max_seconds: float
    sync: Sync
    storage_options: StorageOptions
    metadata: bytes | None  # its frame
    is_shared: bool  # whether other writers may add shards to the same pattern


class _Shard(NamedTuple):
    """The shard that is being written, and what became of those before it."""

    planned_number: int
    log: FrameLog
    shards_before: int = 0  # of this writer
    first_record: int = 0
    lost_before: tuple[range, ...] = ()
    deadline: float = math.inf  # on the monotonic clock

    @property
    def number(self) -> int:
        output = self.log.output
        return output.number if isinstance(output, SharedUpload) else self.planned_number

    @property
    def exists(self) -> bool:
        """Whether it has been begun, and not lost."""
        log = self.log
        return log.is_open or log.is_finished or (log.accepted > 0 and log.output.is_stored)

    @property
    def lost(self) -> tuple[range, ...]:
        own = (range(self.first_record + run.start, self.first_record + run.stop) for run in self.log.lost())
        return (*self.lost_before, *own)


class ShardLog:
    """Appends to one `FrameLog` after another. One caller at a time.

    Moving on takes three steps: finish a shard, close it, open the next. Any of them may fail or be
    interrupted, and the next call goes on from there, since it reads from the shard how far they got.

    Writers that share a pattern need no lock. Each creates its file exclusively, and tries the next number if
    another writer was quicker.
    """

    def __init__(self, names: ShardNames, first: int, options: ShardOptions) -> None:
        self._names = names
        self._earlier: list[int] = []  # the numbers of its shards, as far as `shards_before` counts them
        self._options = options
        self._shard = _Shard(first, FrameLog(Output()))  # which is not open
        self._full: FrameLog | None = None  # part of its index may have been written, so no record can follow
        self._is_closed = False

    @property
    def backlog(self) -> Backlog:
        return self._shard.log.backlog

    @property
    def output(self) -> Output:
        return self._shard.log.output

    @property
    def accepted(self) -> int:
        return self._shard.first_record + self._shard.log.accepted

    @property
    def paths(self) -> list[str]:
        """The shards that have been begun, and not lost."""
        shard = self._shard
        numbers = self._earlier[: shard.shards_before] + ([shard.number] if shard.exists else [])
        return [self._names[number] for number in numbers]

    def lost(self) -> list[range]:
        return list(self._shard.lost)

    def append(self, frame: EncodedRecord) -> None:
        log = self._shard.log
        if self._takes_records(log) and (self._is_old() or not log.has_room_for(frame)):
            self._full = log
        self.ready().append(frame)

    def write_out(self) -> None:
        if self._shard.log.is_open and not self._shard.log.is_finished:
            self._shard.log.write_out()

    def flush(self) -> None:
        if self._is_closed:
            raise ValueError(CLOSED)
        if self._shard.log.is_open and not self._shard.log.is_finished:
            self._shard.log.flush()

    def close(self, *, finish: bool) -> None:
        self._is_closed = True
        log = self._shard.log
        log.close(finish=finish or (log is self._full and not log.is_torn))

    def discard(self) -> None:
        self._is_closed = True
        self._shard.log.discard()

    def ready(self) -> FrameLog:
        """Give a shard that can take a record. That is the next one, if this one is full or has failed."""
        if self._is_closed:
            raise ValueError(CLOSED)
        log = self._shard.log
        if self._takes_records(log):
            return log
        self._leave(log)
        self._open_next()
        return self._shard.log

    def finish_if_old(self) -> float:
        """Finish a shard whose time is up, and say in how many seconds to look again.

        The next shard is begun only by the next record, so an idle writer leaves no empty ones.
        """
        log = self._shard.log
        if self._takes_records(log) and self._is_old():
            self._full = log
            self._leave(log)
        left = self._shard.deadline - time.monotonic()
        return left if left > 0 else self._options.max_seconds

    def _takes_records(self, log: FrameLog) -> bool:
        return log.is_open and log is not self._full and not log.is_torn

    def _is_old(self) -> bool:
        return self._shard.log.accepted > 0 and time.monotonic() >= self._shard.deadline

    def _leave(self, log: FrameLog) -> None:
        if log.is_open and not log.is_finished and not log.is_torn:
            log.finish()
        log.close(finish=False)

    def _open_next(self) -> None:
        if self._options.is_shared and self._names.are_local:
            while not self._try_to_create(self._names.free_from(self._next_number())):
                pass
        else:
            self._begin(self._next_number()).open()
        self._names.remember_last(self._shard.number)

    def _try_to_create(self, number: int) -> bool:
        """Open a new local shard, and return False if another writer has taken its name."""
        log = self._begin(number)
        try:
            log.open()
        except (FileExistsError, BlockingIOError):
            if not log.output.has_failed:  # it came from a signal handler
                raise
            return False
        # Before the new file was locked, another writer may have taken it for abandoned and finished it.
        if os.fstat(log.output.file.fileno()).st_size:
            log.close(finish=False)
        return log.is_open

    def _begin(self, number: int) -> FrameLog:
        """Make a new shard the current one, and return its log, which is not yet open."""
        options, before = self._options, self._shard
        if options.is_shared and not self._names.are_local:
            output: Output = SharedUpload(
                self._names, number, options.storage_options, lambda: log.accepted > 0
            )
        else:
            output = output_for(self._names[number], "x", options.storage_options, live=True)
        log: FrameLog = FrameLog(output, options.sync, max_bytes=options.max_bytes, metadata=options.metadata)
        self._earlier[before.shards_before :] = [before.number] if before.exists else []
        deadline = time.monotonic() + options.max_seconds
        self._shard = _Shard(number, log, len(self._earlier), self.accepted, before.lost, deadline)
        return log

    def _next_number(self) -> int:
        """A shard that never appeared leaves its number to the next, so that the row has no gap."""
        return self._shard.number + self._shard.exists
