"""A job never overwrites its input with a filtered copy."""

import io
import os
from collections.abc import Iterable
from pathlib import PurePath
from typing import IO

from .._format.errors import UserError
from .._outputs.targets import Target
from .._sources.base import Records
from .._storage.locations import local_path

Read = str | IO[bytes]


def files_read(source: object, records: Records) -> list[Read]:
    """List the files of an input. A file object, such as standard input, may be open on any file."""
    return [source] if isinstance(source, io.IOBase) else list(records.paths)  # type: ignore[list-item]


def refuse_to_replace(target: Target | None, inputs: Iterable[Read | None]) -> None:
    """Raise if writing `target` would replace one of the files that are read."""
    if isinstance(target, str) and any(is_same_file(target, file) for file in inputs if file is not None):
        raise UserError(f"{target} is an input, and would lose what it holds; write to another file")


def refuse_to_follow_output(target: Target, followed: str) -> None:
    """Raise if what is written would be read again, without end."""
    output = local_path(target)
    pattern = str(local_path(followed))
    pattern = os.path.join(pattern, "*.ev") if os.path.isdir(pattern) else pattern
    if output and PurePath(os.path.realpath(output)).match(os.path.realpath(pattern)):
        raise UserError(f"{target} would be followed too; write to another folder")


def is_same_file(target: str, file: Read) -> bool:
    """Say whether an output is that input, under any name."""
    path = local_path(target)
    if isinstance(file, str) and (path is None or local_path(file) is None):
        return _plain(target) == _plain(file)
    try:
        status = os.stat(str(local_path(file))) if isinstance(file, str) else os.fstat(file.fileno())
        return path is not None and os.path.samestat(os.stat(path), status)
    except (FileNotFoundError, NotADirectoryError, io.UnsupportedOperation):
        return False


def _plain(url: str) -> str:
    """A URL without any cache before it. Some lead to this machine's own files."""
    return url.rpartition("::")[2].removeprefix("local://")
