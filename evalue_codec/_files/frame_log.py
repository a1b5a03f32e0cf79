"""Frames on their way into one file, so that none that was accepted is lost, doubled or torn."""

from typing import NamedTuple

from .._records.encoder import EncodedFrame
from .._records.index import index_frame, no_sizes
from .appending import prepare_append
from .durability import Sync, is_durable
from .outputs import Output

_BUFFER_SIZE = 256 << 10


class _Progress(NamedTuple):
    end: int  # of the complete frames in the output
    records: int  # among those frames, that the index is to list
    waiting: list[bytes]  # small frames that have been accepted, and follow at `end`
    unsure: int = 0  # the size of a frame at `end` that was begun, and may not have been completed


class FrameLog:
    """Appends record frames to an output, and then their index. One caller at a time.

    An exception, such as Ctrl-C, may come between any two steps. So progress is recorded in one assignment,
    and what precedes that can be done again: the same bytes go to the same offset.

    A `live` log shows its file from the first record on. Any other shows it when it is finished.
    """

    def __init__(self, output: Output, sync: Sync = "auto", *, live: bool = True) -> None:
        self._output, self._sync, self._live = output, sync, live
        self._progress, self._sizes = _Progress(0, 0, []), no_sizes()
        self._room = 0  # how many more bytes may wait
        self._is_open = self._is_shown = False
        self.buffers = output.can_rewind

    def open(self, *, append: bool = False) -> None:
        self._output.open()
        if append:
            end, self._sizes = prepare_append(self._output.file)
            self._progress = _Progress(end, len(self._sizes), [])
        self._durable = is_durable(self._sync, replaces=self._output.replaces)
        self._is_open = True

    def append(self, frame: EncodedFrame) -> None:
        if type(frame) is bytes and len(frame) <= self._room:
            self._room -= len(frame)
            self._progress.waiting.append(frame)
            return
        self._drain()
        if type(frame) is bytes and len(frame) <= self._room:
            self.append(frame)
            return
        self._write(frame)
        self._accept_unsure()
        if self._live and not self._is_shown:
            self._show()

    def flush(self) -> None:
        self._drain()
        if not self._is_shown:
            self._show()
        self._output.sync() if self._sync is True else self._output.flush()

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
                self._is_open, self._room = False, 0
                self._output.close()
            raise

    def stop_buffering(self) -> None:
        """For when the interpreter exits, and may never close this."""
        self.buffers = False
        if self._is_shown and self._is_open:
            self.flush()
        elif self._output.replaces:
            self.close(finish=False)

    def _end(self, finish: bool) -> None:
        if self._is_open and (self._output.can_rewind or not self._progress.unsure):
            if finish:
                self._finish()
            elif self._live:
                self._drain()
                self._output.flush()
        self._is_open, self._room = False, 0

    def _finish(self) -> None:
        output = self._output
        if not (output.can_rewind and output.file.closed):  # or only the rename is left to do
            self._drain()
            if self._durable and self._live:  # so that a crash cannot leave an index that lists lost records
                output.sync()
            output.write(index_frame(self._sizes[: self._progress.records], self._progress.end))
            output.sync() if self._durable else output.flush()
        if not self._is_shown:
            output.commit(self._durable, last=True)

    def _show(self) -> None:
        self._output.commit(self._durable)
        self._is_shown = True

    def _drain(self) -> None:
        """Bring the output up to date, and leave it at its end."""
        self._room = 0
        if not self._is_open:
            raise ValueError("the Writer is closed")
        if self._progress.unsure:
            self._settle_unsure()
        if self._output.can_rewind:
            end, _, waiting, _ = self._progress
            self._output.file.seek(end)
            self._output.write(b"".join(waiting))
            self._advance(list(map(len, waiting)))
        self._room = _BUFFER_SIZE if self.buffers and (self._is_shown or not self._live) else 0

    def _write(self, frame: EncodedFrame) -> None:
        self._room = 0
        self._progress = self._progress._replace(unsure=len(frame))
        self._output.reserve(len(frame))
        for piece in (frame,) if isinstance(frame, bytes) else frame.pieces_ahead():
            self._output.write(piece)
        self._output.end_frame()

    def _settle_unsure(self) -> None:
        """A frame that is complete stays, since a reader may have mapped it."""
        if not self._output.can_rewind:
            raise ValueError("an earlier write failed part of the way; open the file in mode 'a' to go on")
        end, count, _, size = self._progress
        if self._output.file.tell() == end + size:
            self._accept_unsure()
        else:
            self._output.file.truncate(end)
            self._progress = _Progress(end, count, [])

    def _accept_unsure(self) -> None:
        self._advance([self._progress.unsure])

    def _advance(self, sizes: list[int]) -> None:
        end, count, _, _ = self._progress
        del self._sizes[count:]
        self._sizes.extend(sizes)
        self._progress = _Progress(end + sum(sizes), count + len(sizes), [])
