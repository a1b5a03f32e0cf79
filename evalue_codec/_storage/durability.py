"""Waiting for the disk, so that a file survives a power cut."""

import errno
import os
from typing import Literal, TypeAlias

from .._helpers.interrupts import try_call
from .locks import fcntl

Sync: TypeAlias = bool | Literal["auto"]

_NOT_ON_NETWORK_DRIVES = (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY)


def check_sync(sync: object) -> None:
    if sync not in (True, False, "auto"):
        raise ValueError(f"sync must be True, False or 'auto', not {sync!r}")


def is_durable(sync: Sync, *, replaces: bool) -> bool:
    return replaces if sync == "auto" else bool(sync)


def sync_file(descriptor: int) -> OSError | None:
    """Wait until a file's data is on the disk, and return the system's error if it is not."""
    error = try_call(os.fsync, descriptor)
    if error is None and hasattr(fcntl, "F_FULLFSYNC"):  # on macOS, fsync leaves data in the drive's cache
        answer = try_call(fcntl.fcntl, descriptor, fcntl.F_FULLFSYNC)
        if isinstance(answer, OSError) and answer.errno not in _NOT_ON_NETWORK_DRIVES:
            return answer
    return error


def sync_folder(folder: str) -> None:
    """Make a new name durable, where the system allows that."""
    descriptor = try_call(os.open, folder, os.O_RDONLY)
    if not isinstance(descriptor, OSError):
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)
