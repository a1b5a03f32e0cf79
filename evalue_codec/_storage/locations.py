"""What users name a file by: a path, a URL or a binary file object."""

import io
import os
import re
from collections.abc import Mapping
from typing import IO, Any, TypeAlias, cast

from .._file_formats import by_suffix

File: TypeAlias = str | os.PathLike[str] | IO[bytes] | io.IOBase
StorageOptions: TypeAlias = Mapping[str, Any] | None


class TakesValues:
    """Marks this package's writers. Their `write` takes values, so they must not pass for file objects."""


def is_url(file: object) -> bool:
    return isinstance(file, str) and re.match(r"[A-Za-z][\w+.:-]+://", file) is not None


def local_path(file: object) -> str | None:
    if isinstance(file, str) and file.startswith("file://"):
        from urllib.parse import unquote

        path = _without_host(file.removeprefix("file://"))
        # fsspec takes it as it is, and `Path.as_uri` escapes it.
        folder = os.path.dirname(path)
        is_literal = os.path.exists(folder if "%" in folder else path)
        return path if is_literal else unquote(path, errors="surrogateescape")
    return os.fsdecode(file) if isinstance(file, str | os.PathLike) and not is_url(file) else None


def _without_host(path: str) -> str:
    """What follows `file://`, without the name of this machine, or the slash before a drive of Windows."""
    if path.startswith("localhost/"):
        path = path.removeprefix("localhost")
    return path[1:] if os.path.splitdrive(path[1:])[0].endswith(":") and path[0] == "/" else path


def format_promised_by(file: File) -> str:
    """Give the format that a file's name promises its readers. Raise if that cannot be written."""
    name = without_secrets(os.fsdecode(file)) if isinstance(file, str | os.PathLike) else ""
    suffix = os.path.splitext(name)[1].lower()
    format = by_suffix(suffix)
    if format is None or format.name == "bin":  # which promises nothing
        return "ev"
    if not format.is_converted:
        raise ValueError(f"{suffix} files cannot be written. Name it {name[: -len(suffix)] + '.ev'!r}")
    return format.name


def refuse_other_formats(file: File) -> None:
    """Raise if the name promises another format, for a writer that can write only .ev bytes."""
    if format_promised_by(file) != "ev":
        name = without_secrets(os.fsdecode(cast(str, file)))
        stem, suffix = os.path.splitext(name)
        raise ValueError(
            f"this writes .ev bytes, which no reader of {suffix} opens. Name it {stem + '.ev'!r}; "
            f"then `evalue convert {stem}.ev {name}` gives a real one"
        )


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


def place_of(file: File) -> object:
    """Something that is equal for all names of one file."""
    path = local_path(file)
    return os.path.realpath(path) if path is not None else file if isinstance(file, str) else id(file)


def shown_file(file: File) -> str:
    """Name a file for a `repr` or an error."""
    if not isinstance(file, str | os.PathLike):
        return f"on a {type(file).__name__}"
    return repr(without_secrets(os.fsdecode(file)))


def without_secrets(name: str) -> str:
    """A name that may end up in a log. A URL loses its login and its query, which may hold a signature."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", name) if is_url(name) else name
