"""What users name a file by: a path, a URL or a binary file object."""

import io
import os
import re
from collections.abc import Mapping
from typing import IO, Any, TypeAlias, cast

from .._file_formats import COMPRESSIONS, CONVERTED, Format, Promise, by_name
from .._format.errors import UserError
from .._helpers.spelling import either, option

File: TypeAlias = str | os.PathLike[str] | IO[bytes] | io.IOBase
StorageOptions: TypeAlias = Mapping[str, Any] | None

# Pairs of the format of some bytes, and that of a name which is true of them too
_ALSO_TRUE = {("value", "ev"), ("json-array", "json"), ("json", "jsonl"), ("npz", "zip"), ("pt", "zip")}


class TakesValues:
    """Marks this package's writers. Their `write` takes values, so they must not pass for file objects."""


def is_url(file: object) -> bool:
    return isinstance(file, str) and "://" in file and re.match(r"[A-Za-z][\w+.:-]+://", file) is not None


def local_path(file: object) -> str | None:
    if isinstance(file, str) and "://" not in file:
        return file
    if isinstance(file, str) and file.startswith("file://"):
        from urllib.parse import unquote

        path = _without_host(file.removeprefix("file://"))
        # fsspec takes it as it is, and `Path.as_uri` escapes it.
        folder = os.path.dirname(path)
        is_literal = os.path.exists(folder if "%" in folder else path)
        return path if is_literal else unquote(path, errors="surrogateescape")
    return os.fsdecode(file) if isinstance(file, str | os.PathLike) and not is_url(file) else None


def absolute_path(path: str) -> str:
    """Like `os.path.abspath`, but a `..` after a symbolic link leads where it does for `open`."""
    parts = path.split(os.sep)
    if os.pardir not in parts:
        return os.path.abspath(path)
    end = len(parts) - parts[::-1].index(os.pardir)
    return os.path.abspath(os.path.join(os.path.realpath(os.sep.join(parts[:end])), *parts[end:]))


def _without_host(path: str) -> str:
    """What follows `file://`, without the name of this machine, or the slash before a drive of Windows."""
    if path.startswith("localhost/"):
        path = path.removeprefix("localhost")
    return path[1:] if os.path.splitdrive(path[1:])[0].endswith(":") and path[0] == "/" else path


def around_path(url: str) -> tuple[str, str, str]:
    """Split a URL in three parts, of which the second ends with the file's path.

    The first holds any cache, and the last a query or the rest of a chain, as in `zip://a.ev::all.zip`.
    """
    parts = re.fullmatch(r"((?:\w+::)*)(.*?)((?:::(?![0-9a-fA-F:]*\]).*)?)", url, re.DOTALL)  # but not [::1]
    assert parts
    before, middle, after = parts.groups()
    path, mark, query = middle.partition("?") if middle.startswith("http") else (middle, "", "")
    return before, path, mark + query + after


def promise_of(file: object) -> Promise:
    """Give the formats that a file's name stands for. A file object promises nothing."""
    name = os.fsdecode(file) if isinstance(file, str | os.PathLike) else ""
    is_chain = is_url(name) and not name.startswith("file://")
    return by_name(without_secrets(around_path(name)[1] if is_chain else name))


def format_to_write(file: File, given: str | None = None) -> str:
    """Give the format that is given, or else the one that the name promises, or else .ev.

    Raises:
        ValueError: The name would not be true of the bytes.
    """
    if given is None and isinstance(file, str) and file.endswith(".ev") and not is_url(file):
        return "ev"  # the usual case, in which even the table of formats would cost too much
    named, wrapper = promise_of(file)
    if named is not None and named.name == "bin":  # which promises nothing
        named = None
    format = given or (named.name if named and named.is_converted else "ev")
    if wrapper is not None and (format, wrapper.name) not in _ALSO_TRUE:
        _require_compressible(file, format, wrapper)
    if named is None or named.name == format or (format, named.name) in _ALSO_TRUE:
        return format
    name = _shown_name(file)
    if not named.is_converted:
        raise UserError(f"{name} would be taken for {named.text}, which cannot be written; give another name")
    raise UserError(f"{name} would be read as {named.suffixes[0]}, so it cannot be written as {format}")


def _require_compressible(file: File, format: str, wrapper: Format) -> None:
    is_text = format in CONVERTED and CONVERTED[format].is_text
    if is_text and wrapper.name in COMPRESSIONS:
        return
    cause = f"{_shown_name(file)} would be taken for {wrapper.text}, which cannot be written"
    if is_text:
        raise UserError(f"{cause}; end the name in .gz or .zst")
    compress = either(python=option("compress", "zstd"), command=option("compress"))
    advice = f"end the name in .ev, and give {compress}" if format == "ev" else "compress the file afterwards"
    raise UserError(f"{cause} as {format}; {advice}")


def refuse_other_formats(file: File) -> None:
    """Raise if the name promises another format, for a writer that can write only .ev bytes."""
    if (format := format_to_write(file)) != "ev":
        name = _shown_name(file)
        stem, suffix = os.path.splitext(os.path.splitext(name)[0] if promise_of(file).wrapper else name)
        own = f"{stem}.ev"
        convert = either(python=f"ev.convert({own!r}, {name!r})", command=f"`evalue convert {own} {name}`")
        raise UserError(
            f"this writes .ev bytes, which no reader of {suffix} opens. Name it {own!r}; "
            f"then {convert} gives a real {format} file"
        )


def _shown_name(file: File) -> str:
    return without_secrets(os.fsdecode(cast(str, file)))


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
    """Name a file for a `repr`."""
    return named_file(file) if isinstance(file, str | os.PathLike) else f"on {named_file(file)}"


def named_file(file: File) -> str:
    """Name a file in a sentence."""
    if not isinstance(file, str | os.PathLike):
        return f"a {type(file).__name__}"
    return repr(without_secrets(os.fsdecode(file)))


def without_secrets(name: str) -> str:
    """A name that may end up in a log. A URL loses its login and its query, which may hold a signature."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", name) if is_url(name) else name
