"""Outputs at a path. Whatever was there stays as it was until `commit`."""

import errno
import io
import os
from typing import Any

import numpy as np

from .._format.tensor_bytes import PIECE_SIZE
from .._frames.large_frame import LargeFrame
from .._helpers.interrupts import try_call
from . import drafts, durability, locks
from .locations import absolute_path
from .locks import LockedFile
from .outputs import Output
from .permissions import copy_access


class Device(Output):
    """A named pipe or a device. For a folder, `open` raises."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = path

    def open(self) -> None:
        self.file = io.FileIO(self._path, "w")

    def close(self) -> None:
        if self.file is not None:
            self.file.close()


class LocalFile(Output):
    """A regular file, locked against other writers.

    With `live`, as for a Writer, a new file is at its path from the start. Otherwise, and to replace an old
    one, a draft is written and then renamed. Readers and maps of the old file keep the old file.
    """

    can_rewind = True

    def __init__(self, path: str, mode: str, *, live: bool) -> None:
        super().__init__()
        self._path = path
        self._mode = mode
        self._live = live
        # A symbolic link must stay one. Mode "x" refuses a link, and so is spared a look at each folder.
        self._target = absolute_path(path) if mode == "x" else os.path.realpath(path)
        self._old = LockedFile()
        self._new = LockedFile()
        self._draft: str | None = None
        self._identity: os.stat_result | None = None  # of the draft, once it is this output's own
        self._is_creating = False

    @property
    def is_in_place(self) -> bool:
        return self._draft is None

    def open(self) -> None:
        self._is_creating = self._live and not os.access(self._path, os.F_OK)
        if not self._open_in_place():
            self._open_draft()

    def write(self, data: Any) -> None:
        rest = memoryview(data)
        while rest:  # the system may take only a part
            rest = rest[self._check(try_call(self.file.write, rest)) :]

    def write_large(self, frame: LargeFrame) -> None:
        if not (frame.is_worth_two_cores and hasattr(os, "pwrite")):
            for piece in frame.pieces(PIECE_SIZE, np.empty(PIECE_SIZE, np.uint8)):
                self.write(piece)
            return
        start = self.file.tell()

        def write_at(data: Any, offset: int) -> None:
            while data:
                count = os.pwrite(self.file.fileno(), data, start + offset)
                data = data[count:]
                offset = offset + count

        ending = frame.write_at(write_at)  # the frame is complete only with these, so they come last
        self.file.seek(start + len(frame) - len(ending))
        self.write(ending)

    def end_frame(self) -> None:
        pass

    def reserve(self, size: int) -> None:
        # Only before the rename: after a crash, reserved zeros would read as a complete, damaged frame.
        if size >> 20 and not self._live and hasattr(os, "posix_fallocate"):
            error = try_call(os.posix_fallocate, self.file.fileno(), self.file.tell(), size)
            if error and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                self._check(error)

    def commit(self, durable: bool = False, *, last: bool = False) -> None:
        if self._draft:
            if not self.file.closed:
                self._write_through(durable)
            locks.taking_turns(os.path.dirname(self._target), self._rename)
            self._old.close()
            if self.file.closed and not last:
                self.file = self._check(self._new.try_open(self._target))
        if durable:
            durability.sync_folder(os.path.dirname(self._target))
        self._leave_draft()

    def close(self) -> None:
        try:
            self._leave_draft()
        finally:
            self._new.close()
            self._old.close()

    def discard(self) -> None:
        if self._is_creating and self._new.is_at(self._target) and not os.path.getsize(self._target):
            try_call(os.unlink, self._target)  # Windows removes only closed files; see below
        self.close()
        if self._is_creating:  # an interrupt may have come before the file was known to be open
            drafts.remove_if_unused(self._target, only_empty=True)

    def after_fork(self) -> None:
        """Close the child's copies of the files, which would keep their locks if the parent were killed."""
        self._draft = None
        self._is_creating = False
        for locked in (self._old, self._new):
            locked.close(unlock=False)

    def _open_in_place(self) -> bool:
        """Open the path itself if no old file is to be replaced, and return whether that is so."""
        if self._mode == "w" and not self._live:
            return False
        opened = self._new.try_open(self._path, os.O_CREAT if self._mode == "a" else os.O_CREAT | os.O_EXCL)
        if self._mode == "w" and isinstance(opened, FileExistsError):
            return False
        self.file = self._check(opened)
        return True

    def _open_draft(self) -> None:
        drafts.remove_abandoned(self._target)
        self.replaces = self._guard_old_file()
        names = drafts.visible_names if self._live else drafts.hidden_names
        mode = 0o600 if self.replaces else 0o666  # private until it has the old file's; or as the umask says
        for draft in names(self._target):
            self._draft = draft
            # Its lock shows that it is not abandoned. A shared one lets the next save guard it at once.
            opened = self._new.try_open(draft, os.O_CREAT | os.O_EXCL, shared=not self._live, mode=mode)
            if not isinstance(opened, FileExistsError | BlockingIOError):
                self.file = self._check_opened(opened)
                break
        self._identity = os.fstat(self.file.fileno())
        if self.replaces and self._draft:
            copy_access(self._target, self._draft)

    def _guard_old_file(self, flags: int = 0) -> bool:
        """Refuse a file that is read-only or has a writer, and keep writers from it. Say if there is one."""
        opened = self._old.try_open(self._target, flags, shared=not self._live)
        if isinstance(opened, FileNotFoundError):
            return False
        self._check_opened(opened)
        return True

    def _check_opened(self, opened: io.FileIO | OSError) -> io.FileIO:
        """Do as `_check` does, but let an error name the user's path, and not a draft or a link's target."""
        if isinstance(opened, OSError):
            opened.filename = self._path
        return self._check(opened)

    def _write_through(self, durable: bool) -> None:
        """Have a late write error come before the rename. A network drive reports it to any `close`."""
        if durable:
            self.sync()
        self._check(try_call(next, map(os.close, map(os.dup, [self.file.fileno()]))))  # both in one step

    def _rename(self) -> None:
        """Move the draft into place, but never over a file that a Writer has opened meanwhile."""
        assert self._draft
        if self._is_ours(self._target):  # an interrupted call got this far
            return
        if not self._is_ours(self._draft):
            raise FileNotFoundError(errno.ENOENT, "another program has removed the new file", self._draft)
        if not self._old.is_at(self._target):
            # Unlike a rename, a link fails if a file is there.
            if hasattr(os, "link") and try_call(os.link, self._draft, self._target) is None:
                return
            self._guard_old_file(os.O_CREAT)
        error = try_call(os.replace, self._draft, self._target)
        if isinstance(error, PermissionError):  # Windows renames only closed files
            self._old.close()
            self._new.close()
            error = try_call(os.replace, self._draft, self._target)
        self._check(error)

    def _is_ours(self, path: str) -> bool:
        return self._identity is not None and locks.names(path, self._identity)

    def _leave_draft(self) -> None:
        """Remove the draft's name, unless it is all that leads to a Writer's records."""
        if self._draft is None:
            return
        if self._identity is None:  # opening did not get that far, so the name may be another's
            self._new.close()
            drafts.remove_if_unused(self._draft, only_empty=self._live)
        elif self._is_ours(self._draft):
            if self._live and os.path.getsize(self._draft) and not self._is_ours(self._target):
                self.kept_at = self._draft
            else:
                self._remove_draft(self._draft)
        self._draft = None

    def _remove_draft(self, draft: str) -> None:
        """Delete the draft while it is still locked, so that no other save can have taken its name."""
        if try_call(os.unlink, draft):
            self._new.close()  # Windows removes only closed files
            try_call(os.unlink, draft)
