"""From what a user names a file by to its bytes."""

import contextlib
import io
import mmap
import os
import stat
from typing import Any

from .._codec.classes import is_subclass
from .locations import File, StorageOptions, file_object, is_url, local_path
from .sources import FileObjectSource, LocalSource, Source, as_file
from .streams import CompressedFile, Stream

# In these, every step back decompresses from the start again.
_SLOW_TO_SEEK = (
    ("gzip", "GzipFile"),
    ("bz2", "BZ2File"),
    ("lzma", "LZMAFile"),
    ("compression.zstd", "ZstdFile"),
    ("zipfile", "ZipExtFile"),
    ("tarfile", "ExFileObject"),
)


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


def mapped(source: Source) -> memoryview:
    """Map a whole file, so that only the bytes that are used are ever in memory."""
    if not source.size:
        return memoryview(b"")
    local: Any = source if isinstance(source, LocalSource) else Stream(as_file(source)).copied()
    return memoryview(mmap.mmap(local.file.fileno(), local.size, access=mmap.ACCESS_READ))


def _can_seek(file: Any) -> bool:
    try:
        return bool(file.seekable())
    except AttributeError:  # also from within a member of a streamed tar
        return False


def _decompresses(file: Any) -> bool:
    kinds = type(file), type(getattr(file, "raw", None))
    return any(is_subclass(kind, *slow) for kind in kinds for slow in _SLOW_TO_SEEK)
