"""The advisory lock that keeps a file to one writer. Where the system has no `flock`, nothing is locked."""

import errno
import io
import os
import time
from collections.abc import Callable

from .._helpers.interrupts import try_and_keep, try_call

try:
    import fcntl as fcntl
except ImportError:
    fcntl = None  # type: ignore[assignment]

_READ_AND_WRITE = os.O_RDWR | getattr(os, "O_BINARY", 0)
_PATIENCE = 0.1  # seconds; longer than a reader holds the lock to see whether a writer has it


class LockedFile:
    """A file with its lock. It exists before it is opened, so that its owner can always `close` it."""

    file: io.FileIO | None = None

    def try_open(
        self, path: str, flags: int = 0, *, shared: bool = False, mode: int = 0o666
    ) -> io.FileIO | OSError:
        """Open for reading and writing, with the lock on the file that `path` names once it is held.

        An error is returned, as by `try_call`. It is a `BlockingIOError` if another writer has the lock.
        """
        while True:
            self.close()
            file = _open(path, flags, mode)
            if isinstance(file, OSError):
                return file
            self.file = file
            if not _lock(file.fileno(), shared=shared):
                return BlockingIOError(errno.EAGAIN, "another writer has the file locked", path)
            if self.is_at(path):  # or else it was replaced meanwhile
                return file

    def open_if_unused(self, path: str) -> bool:
        """Open and lock a file without waiting, and say whether that proves that nobody else has it."""
        if fcntl is None or isinstance(file := _open(path, os.O_NOFOLLOW), OSError):
            return False
        self.file = file
        error = try_call(fcntl.flock, file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
        return error is None and self.is_at(path)

    def size(self) -> int:
        assert self.file
        return os.fstat(self.file.fileno()).st_size

    def is_at(self, path: str) -> bool:
        if self.file is None or self.file.closed:
            return False
        return names(path, os.fstat(self.file.fileno()))

    def close(self, *, unlock: bool = True) -> None:
        """A forked child shares the lock, so it must not unlock, and closing alone would leave it held."""
        if self.file is not None and not self.file.closed:
            if unlock:
                _unlock(self.file.fileno())
            self.file.close()


class LockedFolder:
    """A folder's lock, which lasts until it is closed or its process ends."""

    _descriptor: int | None = None

    def acquire(self, path: str) -> bool:
        """Say whether nobody else has it, as far as that can be known."""
        if fcntl is None:
            return True
        descriptor = try_call(os.open, path, os.O_RDONLY)
        if isinstance(descriptor, FileNotFoundError):
            return False
        if isinstance(descriptor, OSError):
            raise descriptor
        self._descriptor = descriptor
        return _lock(descriptor)

    def close(self) -> None:
        descriptor = self._descriptor
        self._descriptor = None
        if descriptor is not None:
            _unlock(descriptor)
            os.close(descriptor)


def names(path: str, file: os.stat_result) -> bool:
    """Whether `path` leads to that file."""
    found = try_call(os.stat, path)
    if isinstance(found, FileNotFoundError):
        return False
    if isinstance(found, OSError):
        raise found
    return os.path.samestat(found, file)


def taking_turns(folder: str, action: Callable[[], None], *, waits: bool = False) -> None:
    """Run an action while no other runs one in this folder, as far as the folder can be locked.

    Unless it `waits`, it gives another only a moment.
    """
    descriptors: list[int] = []
    try:
        if not try_and_keep(descriptors, OSError, os.open, folder, os.O_RDONLY):
            while not _lock(descriptors[0]) and waits:
                pass
        action()
    finally:
        for descriptor in descriptors:
            try:
                _unlock(descriptor)
            finally:
                os.close(descriptor)


def has_writer(descriptor: int) -> bool:
    if fcntl and not _try(descriptor, fcntl.LOCK_SH):
        return True
    _unlock(descriptor)
    return False


def can_lock(descriptor: int) -> bool:
    """Say whether this file's system has locks. Without them, `has_writer` is false even if it has one."""
    if fcntl is None:
        return False
    error = try_call(fcntl.flock, descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    _unlock(descriptor)
    return error is None or isinstance(error, BlockingIOError)


def _open(path: str, flags: int, mode: int = 0o666) -> io.FileIO | OSError:
    """Open a file in one step, so that an interrupt cannot leave its descriptor without an owner."""
    descriptors = map(os.open, [path], [_READ_AND_WRITE | flags], [mode])
    return try_call(next, map(io.FileIO, descriptors, ["r+"]))


def _lock(descriptor: int, *, shared: bool = False) -> bool:
    deadline = time.monotonic() + _PATIENCE
    while fcntl and not _try(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX):
        if time.monotonic() > deadline:
            return False
        time.sleep(_PATIENCE / 50)
    return True


def _unlock(descriptor: int) -> None:
    if fcntl:
        try_and_keep([], OSError, fcntl.flock, descriptor, fcntl.LOCK_UN)


def _try(descriptor: int, operation: int) -> bool:
    error = try_and_keep([], OSError, fcntl.flock, descriptor, operation | fcntl.LOCK_NB)
    return not isinstance(error, BlockingIOError)  # any other error: this file system has no locks
