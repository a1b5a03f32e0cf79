"""Frames on their way into a row of files."""

import math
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


class ShardOptions(NamedTuple):
    """What holds for every shard."""

    max_bytes: int
    max_seconds: float
    sync: Sync
    storage_options: StorageOptions
    metadata: bytes | None  # its frame


class _Shard(NamedTuple):
    """The shard that is being written, and what became of those before it."""

    number: int
    log: FrameLog
    first_record: int = 0
    lost_before: tuple[range, ...] = ()
    deadline: float = math.inf  # on the monotonic clock

    @property
    def lost(self) -> tuple[range, ...]:
        own = (range(self.first_record + run.start, self.first_record + run.stop) for run in self.log.lost())
        return (*self.lost_before, *own)


class ShardLog:
    """Appends to one `FrameLog` after another. One caller at a time.

    Moving on takes three steps: finish a shard, close it, open the next. Any of them may fail or be
    interrupted, and the next call goes on from there, since it reads from the shard how far they got.
    """

    def __init__(self, names: ShardNames, first: int, options: ShardOptions) -> None:
        self._names = names
        self._first = first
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
        return [self._names[number] for number in range(self._first, self._free_number())]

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
        number = self._free_number()
        options = self._options
        output = output_for(self._names[number], "x", options.storage_options, live=True)
        log = FrameLog(output, options.sync, max_bytes=options.max_bytes, metadata=options.metadata)
        self._shard = _Shard(
            number, log, self.accepted, self._shard.lost, time.monotonic() + options.max_seconds
        )
        log.open()
        self._names.remember_last(number)

    def _free_number(self) -> int:
        """A shard that never appeared leaves its number to the next, so that the row has no gap."""
        log = self._shard.log
        exists = log.is_open or log.is_finished or (log.accepted > 0 and log.output.is_stored)
        return self._shard.number + exists
