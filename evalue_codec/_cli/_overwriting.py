"""No command replaces its input with less than that held."""

import os
from collections.abc import Iterable
from pathlib import PurePath

from .._convert import UserError
from .._storage.locations import local_path


def refuse_to_replace(target: str | None, inputs: Iterable[str | None]) -> None:
    """Raise if writing `target` would replace one of the files that the command reads."""
    if target is not None and any(is_same_file(target, name) for name in inputs if name is not None):
        raise UserError(f"{target} is an input, and would lose what it holds; write to another file")


def refuse_to_follow_output(target: str | None, followed: str) -> None:
    """Raise if what is written would be read again, without end."""
    output = local_path(target) if target and target != "-" else None
    pattern = str(local_path(followed))
    pattern = os.path.join(pattern, "*.ev") if os.path.isdir(pattern) else pattern
    if output and PurePath(os.path.realpath(output)).match(os.path.realpath(pattern)):
        raise UserError(f"{target} would be followed too; write to another folder")


def is_same_file(target: str, name: str) -> bool:
    """Whether an output is that input, under any name. An input of `-` may have been redirected from it."""
    if target == "-":
        return False
    path = local_path(target)
    other = local_path(name)
    if path is None or other is None:
        return _plain(target) == _plain(name)
    try:
        return os.path.samestat(os.stat(path), os.fstat(0) if name == "-" else os.stat(other))
    except OSError:
        return False


def _plain(url: str) -> str:
    """A URL without any cache before it. Some lead to this machine's own files."""
    return url.rpartition("::")[2].removeprefix("local://")
