"""The advisory lock that keeps a file to one writer. Where the system has no `flock`, nothing is locked."""

import contextlib
import errno
import os
import time
from typing import IO, Any

try:
    import fcntl
except ImportError:
    fcntl = None  # type: ignore[assignment]

_PATIENCE = 0.1  # seconds; longer than a reader holds the lock to see whether a writer has it


def open_locked(path: str, flags: int, *, shared: bool = False) -> IO[bytes]:
    """Open for reading and writing, with the lock on the file that `path` names once it is held."""
    while True:
        file = open(path, "r+b", 1 << 16, opener=lambda name, base: os.open(name, base | flags, 0o666))  # noqa: SIM115
        try:
            lock(file, path, shared=shared)
            if os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                return file
        except BaseException:
            file.close()
            raise
        file.close()  # it was replaced meanwhile


def lock(file: IO[Any], path: str, *, shared: bool = False) -> None:
    deadline = time.monotonic() + _PATIENCE
    while fcntl and not _try(file.fileno(), fcntl.LOCK_SH if shared else fcntl.LOCK_EX):
        if time.monotonic() > deadline:
            raise BlockingIOError(errno.EAGAIN, "another writer has the file locked", path)
        time.sleep(_PATIENCE / 20)


def unlock(descriptor: int) -> None:
    """Closing is not enough: a forked child would keep the lock."""
    if fcntl:
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)


def has_writer(descriptor: int) -> bool:
    if fcntl and not _try(descriptor, fcntl.LOCK_SH):
        return True
    unlock(descriptor)
    return False


def _try(descriptor: int, operation: int) -> bool:
    try:
        fcntl.flock(descriptor, operation | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)  # any other error: this file system has no locks
    return True
