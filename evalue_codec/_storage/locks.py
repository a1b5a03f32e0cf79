"""The advisory lock that keeps a file to one writer. Where the system has no `flock`, nothing is locked."""

import errno
import io
import os
import time
from collections.abc import Callable

from .._helpers.interrupts import ignoring, is_system_error

try:
    import fcntl as fcntl
except ImportError:
    fcntl = None  # type: ignore[assignment]

_PATIENCE = 0.1  # seconds; longer than a reader holds the lock to see whether a writer has it


class LockedFile:
    """A file with its lock. It exists before it is opened, so that its owner can always `close` it."""

    file: io.FileIO | None = None

    def open(self, path: str, flags: int = 0, *, shared: bool = False, mode: int = 0o666) -> io.FileIO:
        """Open for reading and writing, with the lock on the file that `path` names once it is held."""
        while True:
            self.close()
            self.file = io.FileIO(path, "r+", opener=lambda name, base: os.open(name, base | flags, mode))
            if not _lock(self.file.fileno(), shared=shared):
                raise BlockingIOError(errno.EAGAIN, "another writer has the file locked", path)
            if self.is_at(path):  # or else it was replaced meanwhile
                return self.file

    def open_if_unused(self, path: str) -> bool:
        """Open and lock a file without waiting, and say whether that proves that nobody else has it."""
        if fcntl is None:
            return False
        self.file = io.FileIO(path, "r+", opener=lambda name, base: os.open(name, base | os.O_NOFOLLOW))
        with ignoring(OSError):
            fcntl.flock(self.file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
            return self.is_at(path)
        return False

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
        with ignoring(FileNotFoundError):
            self._descriptor = os.open(path, os.O_RDONLY) if fcntl else None
            return self._descriptor is None or _lock(self._descriptor)
        return False

    def close(self) -> None:
        descriptor = self._descriptor
        self._descriptor = None
        if descriptor is not None:
            _unlock(descriptor)
            os.close(descriptor)


def names(path: str, file: os.stat_result) -> bool:
    """Whether `path` leads to that file."""
    with ignoring(FileNotFoundError):
        return os.path.samestat(os.stat(path), file)
    return False


def taking_turns(folder: str, action: Callable[[], None], *, waits: bool = False) -> None:
    """Run an action while no other runs one in this folder, as far as the folder can be locked.

    Unless it `waits`, it gives another only a moment.
    """
    descriptor = None
    try:
        with ignoring(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            while not _lock(descriptor) and waits:
                pass
        action()
    finally:
        if descriptor is not None:
            try:
                _unlock(descriptor)
            finally:
                os.close(descriptor)


def has_writer(descriptor: int) -> bool:
    if fcntl and not _try(descriptor, fcntl.LOCK_SH):
        return True
    _unlock(descriptor)
    return False


def _lock(descriptor: int, *, shared: bool = False) -> bool:
    deadline = time.monotonic() + _PATIENCE
    while fcntl and not _try(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX):
        if time.monotonic() > deadline:
            return False
        time.sleep(_PATIENCE / 50)
    return True


def _unlock(descriptor: int) -> None:
    if fcntl:
        with ignoring(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)


def _try(descriptor: int, operation: int) -> bool:
    try:
        fcntl.flock(descriptor, operation | fcntl.LOCK_NB)
    except OSError as error:
        if not is_system_error(error):
            raise
        return not isinstance(error, BlockingIOError)  # any other error: this file system has no locks
    return True
