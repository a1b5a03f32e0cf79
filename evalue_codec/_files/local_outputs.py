"""Outputs at a path. Whatever was there stays as it was until `commit`."""

import contextlib
import errno
import io
import os
import stat
from typing import Any

import numpy as np
from zlib_ng.zlib_ng import crc32

from .._format.tensor_bytes import PIECE_SIZE
from .._records.large_frame import LargeFrame
from . import durability, locks
from .locks import LockedFile
from .outputs import Output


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
    one, a temporary file is written and then renamed. Readers and maps of the old file keep the old file.
    """

    can_rewind = True

    def __init__(self, path: str, mode: str, *, live: bool) -> None:
        super().__init__()
        self._path, self._mode, self._live = path, mode, live
        self._target = os.path.realpath(path)  # so that a symbolic link stays one
        self._old, self._new = LockedFile(), LockedFile()
        self._temporary: str | None = None

    def open(self) -> None:
        was_there = os.path.lexists(self._path)
        try:
            if not self._open_in_place():
                self._open_temporary()
        except BaseException:
            self.close()
            if self._live and not was_there:
                _remove_if_unused(self._path, only_empty=True)
            raise

    def write_large(self, frame: LargeFrame) -> None:
        if not (frame.is_worth_two_cores and hasattr(os, "pwrite")):
            for piece in frame.pieces(PIECE_SIZE, np.empty(PIECE_SIZE, np.uint8)):
                self.write(piece)
            return
        start = self.file.tell()

        def write_at(data: Any, offset: int) -> None:
            while data:
                count = os.pwrite(self.file.fileno(), data, start + offset)
                data, offset = data[count:], offset + count

        ending = frame.write_at(write_at)  # the frame is complete only with these, so they come last
        self.file.seek(start + len(frame) - len(ending))
        self.write(ending)

    def end_frame(self) -> None:
        pass

    def reserve(self, size: int) -> None:
        # Only before the rename: after a crash, reserved zeros would read as a complete, damaged frame.
        if size >> 20 and not self._live and hasattr(os, "posix_fallocate"):
            try:
                os.posix_fallocate(self.file.fileno(), self.file.tell(), size)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise

    def commit(self, durable: bool = False, *, last: bool = False) -> None:
        if self._temporary:
            if durable and not self.file.closed:
                self.sync()
            if last:  # a late write error must come before the rename
                self._new.close()
            locks.taking_turns(os.path.dirname(self._target), self._rename)
            self._old.close()
            if self.file.closed and not last:
                self.file = self._new.open(self._target)
            self._remove_temporary()
        if durable:
            durability.sync_folder(os.path.dirname(self._target))

    def close(self) -> None:
        try:
            self._new.close()
        finally:
            self._remove_temporary()
            self._old.close()

    def after_fork(self) -> None:
        """The files are the parent's. Left open here, they would keep their locks if it were killed."""
        self._temporary = None
        for locked in (self._old, self._new):
            locked.close(unlock=False)

    def _open_in_place(self) -> bool:
        if self._mode == "a":
            self.file = self._new.open(self._path, os.O_CREAT)
        elif self._live:
            with contextlib.suppress(FileExistsError) if self._mode == "w" else contextlib.nullcontext():
                self.file = self._new.open(self._path, os.O_CREAT | os.O_EXCL)
        return self.file is not None

    def _open_temporary(self) -> None:
        old = self._guard_old_file()
        self.replaces = old is not None
        self._temporary = f"{_temporary_stem(self._target)}.{os.urandom(6).hex()}.tmp"
        try:  # private until it has the old file's mode; or as the umask says
            self.file = self._new.open(self._temporary, os.O_CREAT | os.O_EXCL, mode=0o600 if old else 0o666)
        except OSError as error:
            raise type(error)(error.errno, error.strerror, self._path) from None
        self._identity = os.fstat(self.file.fileno())
        if old:
            _copy_permissions(old, self._temporary)

    def _guard_old_file(self, flags: int = 0) -> os.stat_result | None:
        """Refuse a file that is read-only or has a writer, and keep writers from it meanwhile."""
        try:
            return os.fstat(self._old.open(self._target, flags, shared=not self._live).fileno())
        except FileNotFoundError:
            return None
        except OSError as error:
            raise type(error)(error.errno, error.strerror, self._path) from None

    def _rename(self) -> None:
        """Move the temporary file into place, but never over a file that a Writer has opened meanwhile."""
        assert self._temporary
        if locks.names(self._target, self._identity):  # an interrupted call got this far
            return None
        if not self._old.is_at(self._target):
            with contextlib.suppress(OSError, AttributeError):  # unlike a rename, it fails if a file is there
                return os.link(self._temporary, self._target)
            self._guard_old_file(os.O_CREAT)
        try:
            os.replace(self._temporary, self._target)
        except PermissionError:  # Windows renames only closed files
            self._old.close()
            self._new.close()
            os.replace(self._temporary, self._target)

    def _remove_temporary(self) -> None:
        if self._temporary:
            with contextlib.suppress(OSError):
                os.unlink(self._temporary)
            self._temporary = None


def remove_abandoned(paths: list[str]) -> None:
    """Remove the temporary files of replacements of `paths` whose process was killed."""
    stems = {_temporary_stem(os.path.realpath(path)) for path in paths}
    for folder in set(map(os.path.dirname, stems)):
        for name in (os.path.join(folder, name) for name in os.listdir(folder)):
            if name.rsplit(".", 2)[0] in stems:
                _remove_if_unused(name)


def _remove_if_unused(path: str, *, only_empty: bool = False) -> None:
    with contextlib.suppress(OSError), contextlib.closing(LockedFile()) as locked:
        if not (locked.open(path).seek(0, os.SEEK_END) and only_empty):
            os.unlink(path)


def _copy_permissions(old: os.stat_result, path: str) -> None:
    """Give `path` the old file's owner and mode, as far as this user and the file system allow."""
    for owner in ((-1, old.st_gid), (old.st_uid, -1)):
        with contextlib.suppress(OSError, AttributeError):
            os.chown(path, *owner)
    with contextlib.suppress(OSError):
        os.chmod(path, stat.S_IMODE(old.st_mode))


def _temporary_stem(target: str) -> str:
    """Hidden from globs, and short whatever the target's name."""
    folder, name = os.path.split(target)
    return os.path.join(folder, f".evalue-{crc32(os.fsencode(name)):08x}")
