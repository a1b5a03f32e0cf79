"""A job never overwrites its input with a filtered copy."""

import io
import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import IO, cast

from .._format.errors import UserError
from .._helpers.extras import require
from .._outputs.targets import Target
from .._sources.base import Records
from .._storage.locations import around_path, is_url, local_path, without_secrets

Read = str | IO[bytes]


def files_read(source: object, records: Records) -> list[Read]:
    """List the files of an input. A file object, such as standard input, may be open on any file."""
    return [cast(IO[bytes], source)] if hasattr(source, "read") else list(records.paths)


def refuse_to_replace(target: Target | None, inputs: Iterable[Read | None]) -> None:
    """Raise if writing `target` would replace one of the files that are read."""
    if isinstance(target, str) and any(is_same_file(target, file) for file in inputs if file is not None):
        raise UserError(
            f"{without_secrets(target)} is an input, and would lose what it holds; write to another file"
        )


def refuse_to_follow_output(target: Target, followed: str) -> None:
    """Raise if what is written would be read again, without end."""
    output = local_path(target)
    pattern = str(local_path(followed))
    pattern = os.path.join(pattern, "*.ev") if os.path.isdir(pattern) else pattern
    if output and _may_match(os.path.realpath(output.replace("*", "00000")), os.path.realpath(pattern)):
        raise UserError(f"{target} would be followed too; write to another folder")


def is_same_file(target: str, file: Read) -> bool:
    """Say whether an output is that input, under any name."""
    target = _stored_at(target)
    file = _stored_at(file) if isinstance(file, str) else file
    if is_url(target) or is_url(file):
        return is_url(target) and is_url(file) and _remote_place(target) == _remote_place(str(file))
    try:
        status = os.stat(file if isinstance(file, str) else file.fileno())
        return os.path.samestat(os.stat(target), status)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except (io.UnsupportedOperation, AttributeError):  # it has no descriptor, as a member of an archive
        return False


def _may_match(path: str, pattern: str) -> bool:
    """Say whether a glob matches a path, whether `[` and `?` are taken literally or not."""
    literal = re.escape(PurePath(pattern).as_posix()).replace(r"\*\*/", "(.+/)?")
    literal = literal.replace(r"\*\*", ".*").replace(r"\*", "[^/]*")
    return bool(re.fullmatch(literal, PurePath(path).as_posix())) or PurePath(path).match(pattern)


def _stored_at(name: str) -> str:
    """Give the path or the URL of the file that holds the bytes: behind any cache, and around any member."""
    while is_url(name):
        _, path, rest = around_path(name)
        if not rest.startswith("::"):
            name = re.sub("^local://", "file://", path)
            break
        name = rest.removeprefix("::")
    return local_path(name) or name


def _remote_place(url: str) -> tuple[str, str]:
    """Give a URL's file system and path, which are the same for `s3://a/b` and `s3a://a//b`."""
    protocol, _, path = without_secrets(url).partition("://")
    known = require("fsspec.registry", "a URL").known_implementations.get(protocol, {})
    return known.get("class", protocol), posixpath.normpath("/" + path.lstrip("/"))
