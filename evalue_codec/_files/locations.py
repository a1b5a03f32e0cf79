"""What users name a file by: a path, a URL or a binary file object."""

import io
import os
import re
from collections.abc import Mapping
from typing import IO, Any, TypeAlias

File: TypeAlias = str | os.PathLike[str] | IO[bytes] | io.IOBase
StorageOptions: TypeAlias = Mapping[str, Any] | None


class TakesValues:
    """Marks this package's writers. Their `write` takes values, so they must not pass for file objects."""


def is_url(file: object) -> bool:
    return isinstance(file, str) and re.match(r"[A-Za-z][\w+.:-]+://", file) is not None


def local_path(file: object) -> str | None:
    if isinstance(file, str) and file.startswith("file://"):
        from urllib.parse import unquote

        path = file.removeprefix("file://")  # fsspec takes it as it is, and `Path.as_uri` escapes it
        folder = os.path.dirname(path)
        return (
            path
            if os.path.exists(folder if "%" in folder else path)
            else unquote(path, errors="surrogateescape")
        )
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


def shown_file(file: File) -> str:
    """Name a file for a `repr`. That may end up in a log, so a URL has neither its login nor its query."""
    if not isinstance(file, str | os.PathLike):
        return f"on a {type(file).__name__}"
    name = os.fspath(file)
    return repr(re.sub(r"(?<=://)[^/]*@|\?.*", "", name) if is_url(file) else name)
