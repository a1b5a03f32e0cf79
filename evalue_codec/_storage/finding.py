"""The files that a folder, a glob or a list of those stands for, on a disk or behind a URL."""

import errno
import glob
import os
import re
import urllib.parse
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from .._helpers.extras import require
from .locations import (
    StorageOptions,
    absolute_path,
    around_path,
    is_url,
    local_path,
    promise_of,
    without_secrets,
)

if TYPE_CHECKING:
    from .remote import Remote

Pattern: TypeAlias = str | os.PathLike[str]
Files: TypeAlias = Pattern | Iterable[Pattern]


def find_files(files: Files, storage_options: StorageOptions = None) -> list[str]:
    """Each folder and glob gives its files in sorted order, and must give some, with no shard missing."""
    found = []
    for given in [files] if isinstance(files, str | os.PathLike) else files:
        if not (names := _expand(pattern := os.fspath(given), storage_options)):
            raise FileNotFoundError(errno.ENOENT, "no file matches", without_secrets(pattern))
        found += names
    return found


def is_several(name: str, storage_options: StorageOptions = None) -> bool:
    """Say whether it is a folder or a glob. On a web server, a folder's name must end with a slash."""
    if (path := local_path(name)) is not None:
        return os.path.isdir(path) or ("*" in path and not os.path.exists(path))
    path = around_path(name)[1]
    if "*" in path or path.endswith("/"):
        return True
    return not path.startswith("http") and is_folder(name, storage_options)


def is_folder(name: str, storage_options: StorageOptions = None) -> bool:
    if (path := local_path(name)) is not None:
        return os.path.isdir(path)
    path = around_path(name)[1]
    format = promise_of(name).format
    has_suffix = format is not None and format.is_converted
    return "*" not in path and not has_suffix and _is_remote_folder(name, path, storage_options)


def in_folder(folder: str, name: str) -> str:
    if (path := local_path(folder)) is not None:
        return os.path.join(path, name)
    before, middle, after = around_path(folder)
    return f"{before}{middle.removesuffix('/')}/{name}{after}"


def folder_entries(folder: str, storage_options: StorageOptions = None) -> list[str]:
    """The names of a folder's files. Those of a local one's subfolders are among them."""
    if (path := local_path(folder)) is not None:
        return os.listdir(path)
    from .remote import Remote

    return _remote_names(Remote(in_folder(folder, ""), storage_options, past_cache=True), "*", True)


def matching(pattern: str, storage_options: StorageOptions, *, only_stars: bool = True) -> list[str]:
    """List the files that match a glob.

    With `only_stars`, a `[` or a `?` is part of a name, as it is where shards are written.
    """
    if (path := local_path(pattern)) is not None:
        return sorted(map(absolute_path, glob.glob(_escaped(path) if only_stars else path, recursive=True)))
    before, middle, after = around_path(pattern)
    cut = middle.rfind("/", 0, re.search(r"\*" if only_stars else r"[*[]", middle).start()) + 1  # type: ignore[union-attr]
    from .remote import Remote

    folder = Remote(before + middle[:cut] + after, storage_options, past_cache=True)
    names = _remote_names(folder, middle[cut:], only_stars)
    return sorted(before + middle[:cut] + name + after for name in names)


def _expand(pattern: str, storage_options: StorageOptions) -> list[str]:
    if (path := local_path(pattern)) is not None:
        if os.path.isfile(path):
            return [absolute_path(path)]
        pattern = os.path.join(path, "*.ev") if os.path.isdir(path) else path
    else:
        before, middle, after = around_path(pattern)
        if "*" not in middle and not _is_remote_folder(pattern, middle, storage_options):
            return [pattern]
        pattern = pattern if "*" in middle else f"{before}{middle.removesuffix('/')}/*.ev{after}"
    file_pattern = os.path.basename(around_path(pattern)[1] if is_url(pattern) else pattern)
    if names := matching(pattern, storage_options):
        file_pattern = _escaped(file_pattern)
    else:
        names = matching(pattern, storage_options, only_stars=False)
    from .gaps import refuse_gaps

    refuse_gaps([around_path(name)[1] if is_url(name) else name for name in names], file_pattern)
    return names


def _is_remote_folder(url: str, path: str, storage_options: StorageOptions) -> bool:
    if path.endswith(("/", ".ev")):
        return path.endswith("/")
    from .remote import Remote

    if (remote := Remote(url, storage_options, past_cache=True)).is_http:
        return bool(
            remote.attempt(lambda filesystem: filesystem.info(remote.path)).get("mimetype") == "text/html"
        )
    try:
        remote.facts()
    except IsADirectoryError:
        return True
    return False


def _remote_names(folder: "Remote", pattern: str, only_stars: bool) -> list[str]:
    """List the names below a folder that match. A web server's are links, and so are escaped."""

    def listing(filesystem: Any) -> Any:
        filesystem.invalidate_cache()
        root = str(filesystem.encode_url(folder.path)) if folder.is_http else folder.path
        depth = None if "**" in pattern else pattern.count("/") + 1
        if depth == 1:  # `find` would pass over an error
            return [one["name"] for one in filesystem.ls(root, detail=True) if one["type"] != "directory"]
        return filesystem.find(root, maxdepth=depth, **{} if filesystem.async_impl else {"on_error": "raise"})

    plain: Any = urllib.parse.unquote if folder.is_http else str
    matches = re.compile(
        require("fsspec.utils", "a URL").glob_translate(_escaped(plain(pattern)) if only_stars else pattern)
    ).match
    try:
        paths = folder.attempt(listing)
    except FileNotFoundError:
        return []
    depth = len(list(filter(None, folder.path.split("/"))))
    names = ("/".join(list(filter(None, path.split("/")))[depth:]) for path in paths)
    return [name for name in names if matches(plain(name))]


def _escaped(pattern: str) -> str:
    return re.sub(r"[\[?]", r"[\g<0>]", pattern)
