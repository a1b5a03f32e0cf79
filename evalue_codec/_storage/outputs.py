"""Where bytes go: the interface, and a caller's file object."""

import contextlib
import copy
import io
import os
import stat
from typing import Any, TypeVar

from .._frames.large_frame import LargeFrame
from .._helpers.forks import ForkAware
from . import durability

T = TypeVar("T")


class Output(ForkAware):
    """A file object of the caller's, which stays open.

    Making an output acquires nothing, and `close` undoes whatever `open` got done, and can be repeated.
    So Ctrl-C at any moment leaves nothing behind.
    """

    replaces = False  # whether a file was there before, or may have been
    is_stored = True  # whether what has been written would be somewhere, if this were closed now
    kept_at: str | None = None  # where that is, if it is not where the user asked for it
    can_rewind = False  # whether `file` is ours to seek in and to truncate
    has_failed = False  # whether the system has refused a write, a sync or a commit; the log resets it

    def __init__(self, file: Any = None) -> None:
        self.file = file

    @property
    def is_in_place(self) -> bool:
        """Whether what is written shows under the file's name, with no `commit`."""
        return True

    def open(self) -> None:
        pass

    def write(self, data: Any) -> None:
        if not isinstance(self.file, io.RawIOBase):
            self.file.write(data)
            return
        rest = memoryview(data)
        while rest:  # an unbuffered file may take only a part
            count = self.file.write(rest)
            if count is None:
                raise BlockingIOError("the file is in non-blocking mode; use evalue_codec.ipc for sockets")
            rest = rest[count:]

    def write_large(self, frame: LargeFrame) -> None:
        for piece in frame.pieces():  # each in memory of its own, which the file object may keep
            self.write(piece)

    def end_frame(self) -> None:
        """A forked child would write out its copy of a `BufferedWriter`'s bytes when it exits."""
        if hasattr(self.file, "raw"):
            self.flush()

    def reserve(self, size: int) -> None:
        """A hint that about `size` bytes will be written, and no fewer."""

    def flush(self) -> None:
        if hasattr(self.file, "flush"):
            self.file.flush()

    def sync(self) -> None:
        """Flush, and wait for the disk if there is one."""
        self.flush()
        with contextlib.suppress(AttributeError, io.UnsupportedOperation):
            if stat.S_ISREG(os.fstat(self.file.fileno()).st_mode):
                self._check(durability.sync_file(self.file.fileno()))

    def commit(self, durable: bool = False, *, last: bool = False) -> None:
        """Keep what is written, in place of what was there. With `last`, nothing more will be written."""

    def keep_unfinished(self) -> None:
        """Keep what is written, of a run that has failed, as far as that harms no old file."""
        self.flush()

    def close(self) -> None:
        pass

    def discard(self) -> None:
        """Close, and remove the file if this made it and it is still empty."""
        self.close()

    def _check(self, answer: T | OSError) -> T:
        """Give a system call's result, or raise its error. `has_failed` then tells that from an interrupt."""
        if isinstance(answer, OSError):
            self.has_failed = True
            raise copy.copy(answer)  # the original would form a cycle with the frames that hold it
        return answer
