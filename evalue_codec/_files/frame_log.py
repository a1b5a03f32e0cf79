"""Frames on their way into one file, so that none that was accepted is lost, doubled or torn."""

from collections.abc import Sequence
from typing import NamedTuple

from .._format.frames import ALIGNMENT
from .._helpers.forks import ForkAware
from .._records.encoder import EncodedFrame
from .._records.index import index_frame, no_sizes
from .._records.small_frames import Backlog
from .appending import prepare_append
from .durability import Sync, is_durable
from .outputs import Output

_BUFFER_SIZE = 384 << 10
_INDEX_BASE, _INDEX_ENTRY = 128, 8  # bytes, at most


class _Progress(NamedTuple):
    end: int  # of the complete frames in the output
    records: int  # among those frames, that the index is to list
    waiting: Backlog  # small frames that have been accepted, and follow at `end`
    unsure: int = 0  # the size of a frame at `end` that was begun, and may not have been completed


class FrameLog(ForkAware):
    """Appends record frames to an output, and then their index. One caller at a time.

    An exception, such as Ctrl-C, may come between any two steps. So progress is recorded in one assignment,
    and what precedes that can be done again: the same bytes go to the same offset.

    A `live` log shows its file from the first record on. Any other shows it when it is finished.
    """

    def __init__(
        self, output: Output, sync: Sync = "auto", *, live: bool = True, max_bytes: int = 1 << 62
    ) -> None:
        self._output, self._sync, self._live, self._max_bytes = output, sync, live, max_bytes
        self.backlog = Backlog(bytearray(_BUFFER_SIZE if output.can_rewind else 0))
        """While it has room, anyone may add to it, with no lock. Other steps first take the room away."""
        self._progress, self._sizes = _Progress(0, 0, self.backlog), no_sizes()
        self._is_open = self._is_shown = False
        self.buffers = output.can_rewind

    def open(self, *, append: bool = False) -> None:
        self._output.open()
        if append:
            end, self._sizes = prepare_append(self._output.file)
            self._progress = _Progress(end, len(self._sizes), self.backlog)
        self._durable = is_durable(self._sync, replaces=self._output.replaces)
        self._is_open = True

    def has_room_for(self, frame: EncodedFrame) -> bool:
        """Whether the finished file would stay within `max_bytes`, or this is its first record."""
        self._drain()
        return not self._progress.records or len(frame) + _INDEX_ENTRY <= self._bytes_left()

    def append(self, frame: EncodedFrame) -> None:
        if isinstance(frame, bytes) and self.backlog.offer(frame):
            return
        if self.backlog.used and isinstance(frame, bytes):  # it is full
            self._drain()
            self._make_room()
            if self.backlog.offer(frame):
                return
        self._drain()
        self._write(frame)
        self._accept_unsure()
        if self._live and not self._is_shown:
            self._show()
        self._make_room()

    def flush(self) -> None:
        self._drain()
        if not self._is_shown:
            self._show()
        self._output.sync() if self._sync is True else self._output.flush()
        self._make_room()

    def close(self, *, finish: bool) -> None:
        """Write what is waiting and, with `finish`, the index. Closing again does nothing."""
        try:
            self._end(finish)
            self._output.close()
        except BaseException as error:
            try:
                if self._output.can_rewind and not isinstance(error, OSError):  # it was only interrupted
                    self._end(finish)
            finally:
                self._is_open, self.backlog.room = False, 0
                self._output.close()
            raise

    def stop_buffering(self) -> None:
        """Write what is buffered, and buffer no more.

        The interpreter is exiting, and may never close this.
        """
        self.buffers = False
        if self._is_shown and self._is_open:
            self.flush()
        elif self._output.replaces:
            self.close(finish=False)

    def after_fork(self) -> None:
        self.backlog.room = 0

    def _end(self, finish: bool) -> None:
        if self._is_open and (self._output.can_rewind or not self._progress.unsure):
            if finish:
                self._finish()
            elif self._live:
                self._drain()
                self._output.flush()
        self._is_open = False

    def _finish(self) -> None:
        output = self._output
        if not (output.can_rewind and output.file.closed):  # or only the rename is left to do
            self._drain()
            if self._durable and self._live:  # so that a crash cannot leave an index that lists lost records
                output.sync()
            output.write(index_frame(memoryview(self._sizes)[: self._progress.records], self._progress.end))
            output.sync() if self._durable else output.flush()
        if not self._is_shown:
            output.commit(self._durable, last=True)

    def _show(self) -> None:
        self._output.commit(self._durable)
        self._is_shown = True

    def _make_room(self) -> None:
        if self.buffers:
            self.backlog = self._progress.waiting
            left = self._bytes_left() * ALIGNMENT // (ALIGNMENT + _INDEX_ENTRY)
            self.backlog.room = max(0, min(_BUFFER_SIZE, left))

    def _bytes_left(self) -> int:
        return self._max_bytes - self._progress.end - _INDEX_BASE - _INDEX_ENTRY * self._progress.records

    def _drain(self) -> None:
        """Bring the output up to date, and leave it at its end."""
        self.backlog.room = 0
        if not self._is_open:
            raise ValueError("the Writer is closed")
        if self._progress.unsure:
            self._settle_unsure()
        end, _, waiting, _ = self._progress
        if self._output.can_rewind:
            self._output.file.seek(end)
        if waiting.used:
            self._output.write(memoryview(waiting.memory)[: waiting.used])
            self._advance(waiting.sizes, waiting.used)

    def _write(self, frame: EncodedFrame) -> None:
        self._progress = self._progress._replace(unsure=len(frame))
        self._output.reserve(len(frame))
        self._output.write(frame) if isinstance(frame, bytes) else self._output.write_large(frame)
        self._output.end_frame()

    def _settle_unsure(self) -> None:
        """A frame that is complete stays, since a reader may have mapped it."""
        if not self._output.can_rewind:
            raise ValueError("an earlier write failed part of the way; open the file in mode 'a' to go on")
        end, _, _, size = self._progress
        if self._output.file.tell() == end + size:
            self._accept_unsure()
        else:
            self._output.file.truncate(end)
            self._progress = self._progress._replace(unsure=0)

    def _accept_unsure(self) -> None:
        self._advance([self._progress.unsure], self._progress.unsure)

    def _advance(self, sizes: Sequence[int], total: int) -> None:
        end, count, waiting, _ = self._progress
        del self._sizes[count:]
        self._sizes.extend(sizes)
        self._progress = _Progress(end + total, count + len(sizes), Backlog(waiting.memory))
