"""What users name a file by: a path, a URL or a binary file object."""

import io
import os
import re
from collections.abc import Mapping
from typing import IO, Any, TypeAlias

from .._helpers.extras import require

File: TypeAlias = str | os.PathLike[str] | IO[bytes] | io.IOBase
StorageOptions: TypeAlias = Mapping[str, Any] | None


class TakesValues:
    """Marks this package's writers. Their `write` takes values, so they must not pass for file objects."""


def is_url(file: object) -> bool:
    return isinstance(file, str) and re.match(r"[A-Za-z][\w+.:-]+://", file) is not None


def local_path(file: object) -> str | None:
    if isinstance(file, str) and file.startswith("file://"):
        return file.removeprefix("file://")
    return os.fsdecode(file) if isinstance(file, str | os.PathLike) and not is_url(file) else None


def file_object(file: Any, method: str) -> Any:
    """`file`, once it is known to be a binary file object with `method`."""
    if isinstance(file, TakesValues):
        raise TypeError(f"expected a file, not a {type(file).__name__}; to add a record, call its write()")
    if isinstance(file, io.TextIOBase):
        raise TypeError("the file is open in text mode; open it with 'rb' or 'wb', or use its .buffer")
    if not hasattr(file, method):
        advice = (
            "; wrap a file's bytes in io.BytesIO" if isinstance(file, bytes | bytearray | memoryview) else ""
        )
        raise TypeError(f"expected a path, a URL or a binary file object, not {type(file).__name__}{advice}")
    return file


def remote(url: str, storage_options: StorageOptions) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the path within it."""
    filesystem, path = require("fsspec", "a URL").url_to_fs(url, **(storage_options or {}))
    return filesystem, path
