"""Frames on their way into one file, so that none that was accepted is lost, doubled or torn."""

import errno
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32

from .._format.frames import ALIGNMENT, HEADER_SIZE
from .._frames.checksums import bound
from .._frames.encoder import EncodedFrame, EncodedRecord, closing_of
from .._frames.index import METADATA_MARK, entry_for, index_frame, no_sizes
from .._frames.layout import parse_header
from .._frames.packer import Packable, frames_for, record_frame
from .._frames.small_frames import Backlog
from .._helpers.forks import ForkAware
from .._storage.durability import Sync, is_durable
from .._storage.outputs import Output
from .appending import prepare_append

CLOSED = "the Writer is closed"
_TORN = "an earlier write failed part of the way, so this file cannot be finished"
_BUFFER_SIZE = 512 << 10
_INDEX_BASE = 128  # the most bytes that an index takes, beside its entries
_INDEX_ENTRY = 8


class _Progress(NamedTuple):
    end: int  # of the complete frames in the output
    waiting: Backlog  # small records that have been accepted, and follow at `end`
    frames: int = 0  # among the complete ones, that the index is to list
    records: int = 0  # among those
    binding: int = 0  # of those
    unsure: EncodedFrame | None = None  # a frame at `end` that was begun, and may not have been completed


class FrameLog(ForkAware):
    """Appends record frames to an output, and then their index. One caller at a time.

    An interrupt may come between any two steps. So progress is recorded in one assignment, and what precedes
    that can be done again: the same bytes go to the same offset.

    Small records wait in a backlog, either as frames or, if they are `Packable`, as bare values. Those become
    packs when they are written. A record of the other kind first writes out the ones that wait.

    A `live` log is a Writer's, whose records are worth keeping even if it is never finished. The frame of
    `metadata` goes out just before whatever is written first, so a log that gets nothing leaves no trace.
    """

    def __init__(
        self,
        output: Output,
        sync: Sync = "auto",
        *,
        live: bool = True,
        max_bytes: int = 1 << 62,
        metadata: bytes | None = None,
    ) -> None:
        self.output = output
        self.backlog = Backlog(np.empty(_BUFFER_SIZE, np.uint8).data)  # unused pages cost nothing
        """While it has room, anyone may add to it, with no lock. Other steps first take the room away."""
        self.is_open = False
        self.is_finished = False
        self._sync = sync
        self._live = live
        self._max_bytes = max_bytes
        self._progress = _Progress(0, self.backlog)
        self._start = 0  # of its own frames
        self._entries = no_sizes()
        self._metadata = metadata

    @property
    def accepted(self) -> int:
        """How many records it has taken."""
        return self._progress.records + len(self._progress.waiting.sizes)

    @property
    def is_torn(self) -> bool:
        """Whether part of a frame has gone where it cannot be taken back, so that nothing can follow."""
        return self._progress.unsure is not None and not self.output.can_rewind

    def lost(self) -> list[range]:
        """The numbers of the accepted records that are nowhere, once the log is closed."""
        stored = self._progress.records if self.output.is_stored else 0
        return [range(stored, self.accepted)] if stored < self.accepted else []

    def open(self, *, append: bool = False) -> None:
        try:
            self.output.open()
            if append:
                self._start = prepare_append(self.output)
                self._progress = _Progress(self._start, self.backlog)
            self._durable = is_durable(self._sync, replaces=self.output.replaces)
            if self._durable and self.output.is_in_place:
                self.output.commit(durable=True)  # which makes its name last
            self.is_open = True
        except BaseException:
            self.discard()
            raise

    def has_room_for(self, frame: EncodedRecord) -> bool:
        """Whether the finished file would stay within `max_bytes`, or this is its first record."""
        if len(frame) <= self.backlog.room:
            return True
        self.write_out()
        return not self._progress.records or len(frame) + _INDEX_ENTRY <= self._bytes_left()

    def append(self, frame: EncodedRecord) -> None:
        if isinstance(frame, Packable):
            self._append_value(frame.value)
            return
        if isinstance(frame, bytes) and self.backlog.offer(frame):
            return
        if self.backlog.used and isinstance(frame, bytes):  # it is full, or holds values
            self.write_out()
            self._collect(values=False)
            if self.backlog.offer(frame):
                return
        self._begin()
        self._write(frame)
        self._collect(values=False)

    def append_metadata(self, frame: bytes) -> None:
        """Add more metadata, after the records so far."""
        self._begin()
        self._metadata = frame
        self._write(frame)

    def write_out(self) -> None:
        """Bring the output up to date, and leave it at its end. The next frame will not wait in memory."""
        self.backlog.room = 0
        if not self.is_open:
            raise ValueError(CLOSED)
        if self._progress.unsure is not None:
            self._settle_unsure(self._progress.unsure)
        waiting = self._progress.waiting
        if self.output.can_rewind:
            self.output.file.seek(self._progress.end)
        if waiting.used and waiting.holds_values:
            self._write_packs(waiting)
        elif waiting.used:
            self.output.write(waiting.memory[: waiting.used])
            self._advance(waiting.sizes, waiting.used, waiting.binding, records=len(waiting.sizes))

    def flush(self) -> None:
        """Do what the user's `flush` promises, which also puts the file in the place of an old one."""
        self._begin()
        if not self.output.is_in_place:
            self.output.commit(self._durable)
        self._flush_output(durable=self._sync != "auto" and self._durable)
        self._make_room()

    def finish(self) -> None:
        """Write the index. If that fails on an output that can rewind, it can be tried again."""
        output = self.output
        if not (output.can_rewind and output.file.closed):  # or only the rename is left to do
            self._begin()
            if self._durable and self._live:  # so that a crash cannot leave an index that lists lost records
                output.sync()
            self._write_index()
            self._flush_output(durable=self._durable)
        if not output.is_in_place:
            output.commit(self._durable, last=True)
        self.is_finished = True

    def close(self, *, finish: bool) -> None:
        """Write what is waiting and, with `finish`, the index. Closing again does nothing."""
        self.output.has_failed = False
        try:
            self._end(finish)
            self.output.close()
        except BaseException:
            try:
                # Not after the system's own error: a second `fsync` would pass, though the data is gone.
                if self.output.can_rewind and not self.output.has_failed:
                    self._end(finish)
            finally:
                self._stop()
                self.output.close()
            raise

    def discard(self) -> None:
        """Close a log that has no record, and leave no file of its making."""
        has_begun = self._progress.frames or self._progress.unsure is not None
        if self.is_open and self._metadata and has_begun and self.output.can_rewind:
            self.output.file.truncate(self._start)
        self._stop()
        self.output.discard()

    def after_fork(self) -> None:
        self.backlog.room = 0

    def _append_value(self, value: bytes) -> None:
        if self.backlog.offer_value(value):
            return
        self._begin()
        self._collect(values=True)
        if not self.backlog.offer_value(value):  # a file's first record may exceed `max_bytes`
            self.backlog.room = 0
            self._write(record_frame(value))

    def _collect(self, *, values: bool) -> None:
        """Let bare values, or else frames, wait from now on. Nothing may be waiting."""
        waiting = self._progress.waiting
        if waiting.holds_values != values:
            self._progress = self._progress._replace(waiting=Backlog(waiting.memory, values))
        self._make_room()

    def _write_packs(self, waiting: Backlog) -> None:
        frames = list(frames_for(waiting.memory[: waiting.used], waiting.sizes))
        entries = [entry_for(parse_header(frame[:HEADER_SIZE])) for frame in frames]
        binding = crc32(b"".join(map(closing_of, frames)))
        data = b"".join(frames)
        if not self.output.can_rewind:
            self._progress = self._progress._replace(unsure=data)
        self.output.write(data)
        self.output.end_frame()
        self._advance(entries, len(data), binding, records=len(waiting.sizes))

    def _begin(self) -> None:
        """`write_out`, and then the metadata, unless that is there."""
        self.write_out()
        if self._metadata and not self._progress.frames:
            self._write(self._metadata)

    def _end(self, finish: bool) -> None:
        if self.is_open and not self.is_finished:
            if finish:
                self.finish()
            elif self._live and not self.is_torn:
                self.write_out()
                self.output.keep_unfinished()
            elif self._feeds_a_reader():
                self.write_out()
        self._stop()

    def _feeds_a_reader(self) -> bool:
        """Say whether the output is a stream that still works, whose reader should get what waits."""
        return not self.output.can_rewind and self.output.is_in_place and not self.is_torn

    def _stop(self) -> None:
        self.backlog.room = 0
        self.is_open = False

    def _flush_output(self, *, durable: bool) -> None:
        if durable:
            self.output.sync()
        else:
            self.output.flush()

    def _make_room(self) -> None:
        self.backlog = self._progress.waiting
        if self.output.can_rewind or self.backlog.holds_values:
            self.backlog.room = max(0, self._bytes_left() * ALIGNMENT // (ALIGNMENT + _INDEX_ENTRY))

    def _bytes_left(self) -> int:
        return self._max_bytes - self._progress.end - _INDEX_BASE - _INDEX_ENTRY * self._progress.frames

    def _write(self, frame: EncodedFrame) -> None:
        self._progress = self._progress._replace(unsure=frame)
        self.output.reserve(len(frame))
        if isinstance(frame, bytes):
            self.output.write(frame)
        else:
            self.output.write_large(frame)
        self.output.end_frame()
        self._accept(frame)

    def _write_index(self) -> None:
        index = index_frame(
            memoryview(self._entries)[: self._progress.frames], self._progress.binding, self._progress.end
        )
        if not self.output.can_rewind:  # nothing may follow, not even the index again
            self._progress = self._progress._replace(unsure=index)
        self.output.write(index)

    def _settle_unsure(self, frame: EncodedFrame) -> None:
        """A frame that is complete stays, since a reader may have mapped it."""
        if not self.output.can_rewind:
            raise OSError(errno.EIO, _TORN)
        if self.output.file.tell() == self._progress.end + len(frame):
            self._accept(frame)
        else:
            self.output.file.truncate(self._progress.end)
            self._progress = self._progress._replace(unsure=None)

    def _accept(self, frame: EncodedFrame) -> None:
        is_record = frame is not self._metadata
        entry = len(frame) if is_record else len(frame) + METADATA_MARK
        self._advance([entry], len(frame), crc32(closing_of(frame)), records=int(is_record))

    def _advance(self, entries: Sequence[int], size: int, binding: int, *, records: int) -> None:
        before = self._progress
        del self._entries[before.frames :]
        self._entries.extend(entries)
        self._progress = _Progress(
            before.end + size,
            Backlog(before.waiting.memory, before.waiting.holds_values),
            before.frames + len(entries),
            before.records + records,
            bound(before.binding, binding, len(entries)),
        )
