"""Reads and writes a file that is compressed as a whole, with gzip or zstd."""

import contextlib
import gzip
import io
import sys
import zlib
from typing import IO, Any, cast

from .._format.errors import CutShort, FormatError
from .._helpers.extras import require

_GZIP_LEVEL = 6  # the default of the gzip program. Python's 9 is much slower, and gains little.
_BUFFER_SIZE = 64 << 10


def decompressing(file: IO[bytes], compression: str | None) -> IO[bytes]:
    """Wrap a file so that reading gives its content. With no `compression`, give the file itself.

    Reading raises `CutShort` after the last byte that a cut file holds, and `FormatError` for damage.
    """
    return io.BufferedReader(_Content(file, compression), _BUFFER_SIZE) if compression else file


def compressing(file: IO[bytes], compression: str | None) -> contextlib.AbstractContextManager[IO[bytes]]:
    """Wrap a file so that what is written is compressed, with a checksum. `file` stays open afterwards."""
    if compression is None:
        return contextlib.nullcontext(file)
    if compression == "gzip":  # with no name and no time in the header, equal content gives equal files
        return cast(IO[bytes], gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0))
    zstd = _zstd()
    return cast(IO[bytes], zstd.ZstdFile(file, "wb", options={zstd.CompressionParameter.checksum_flag: 1}))


def _zstd() -> Any:
    """Give the standard library's module. The reader of `zstandard` takes a cut file for a whole one."""
    return require("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd", "a .zst file")


class _Content(io.RawIOBase):
    """Turns the decompressor's exceptions into ours."""

    def __init__(self, file: IO[bytes], compression: str) -> None:
        self._compression = compression
        self._file = (
            gzip.GzipFile(fileobj=file, mode="rb") if compression == "gzip" else _zstd().ZstdFile(file)
        )
        self._damage = (gzip.BadGzipFile, zlib.error) if compression == "gzip" else (_zstd().ZstdError,)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._file.read1(len(buffer))
        except EOFError as error:
            raise CutShort(f"the {self._compression} data ends too soon") from error
        except self._damage as error:
            raise FormatError(f"the {self._compression} data is damaged: {error}") from error
        buffer[: len(data)] = data
        return len(data)
