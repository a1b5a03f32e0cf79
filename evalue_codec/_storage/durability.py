"""Waiting for the disk, so that a file survives a power cut."""

import errno
import os
from typing import Literal, TypeAlias

from .._helpers.interrupts import ignoring
from .locks import fcntl

Sync: TypeAlias = bool | Literal["auto"]


def check_sync(sync: object) -> None:
    if sync not in (True, False, "auto"):
        raise ValueError(f"sync must be True, False or 'auto', not {sync!r}")


def is_durable(sync: Sync, *, replaces: bool) -> bool:
    return replaces if sync == "auto" else bool(sync)


def sync_file(descriptor: int) -> None:
    os.fsync(descriptor)
    if hasattr(fcntl, "F_FULLFSYNC"):  # on macOS, fsync leaves the data in the drive's own cache
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):  # as network drives answer
                raise


def sync_folder(folder: str) -> None:
    """Make a new name durable, where the system allows that."""
    with ignoring(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)
