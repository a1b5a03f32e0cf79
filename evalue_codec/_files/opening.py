"""From what a user names a file by to its bytes."""

import contextlib
import io
import os
import stat
from typing import Any

from .locations import File, StorageOptions, file_object, is_url, local_path
from .sources import CompressedFile, FileObjectSource, LocalSource, Source, Stream

_DECOMPRESSORS = ("gzip", "bz2", "lzma", "zipfile", "compression")


def open_input(file: File, storage_options: StorageOptions = None) -> Source | Stream:
    if (path := local_path(file)) is not None:
        opened = io.FileIO(path)
        is_regular = stat.S_ISREG(os.fstat(opened.fileno()).st_mode)
        return LocalSource(opened) if is_regular else Stream(opened, owned=True)
    if is_url(file):
        from .remote_source import RemoteSource

        return RemoteSource(str(file), storage_options)
    given = file_object(file, "read")
    if not _can_seek(given):
        return Stream(given)
    return CompressedFile(given) if _decompresses(given) else FileObjectSource(given)


def open_seekable(file: File, storage_options: StorageOptions = None) -> Source:
    """Like `open_input`, but a stream is first copied to a temporary file."""
    opened = open_input(file, storage_options)
    if isinstance(opened, Source):
        return opened
    with contextlib.closing(opened):
        return opened.copied()


def _can_seek(file: Any) -> bool:
    try:
        return bool(file.seekable())
    except AttributeError:  # also from within a member of a streamed tar
        return False


def _decompresses(file: Any) -> bool:
    """Whether `file`, or one that it wraps, is from one of the standard library's compression modules."""
    if any(kind.__module__.partition(".")[0] in _DECOMPRESSORS for kind in type(file).__mro__):
        return True
    inner = getattr(file, "raw", None) or getattr(file, "fileobj", None)
    return inner is not None and inner is not file and _decompresses(inner)
