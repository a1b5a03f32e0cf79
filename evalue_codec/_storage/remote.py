"""What fsspec's file systems leave to the caller: fresh facts, one version of a file, and retries."""

import errno
import os
import threading
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from .._helpers.extras import require
from . import locks, retrying
from .locations import StorageOptions, without_secrets
from .range_requests import Facts, facts_of, http_facts, http_range, s3_range
from .retrying import Retries, changed

T = TypeVar("T")

RETRY_DELAYS = (0.1, 0.3, 1.0, 3.0)  # seconds


class Remote:
    """One URL. Each process has its own connections, and so has each thread unless they can be shared.

    With `past_cache`, it goes to the store itself even if the URL starts with `simplecache::`.
    """

    path: str  # within the file system

    def __init__(self, url: str, storage_options: StorageOptions, *, past_cache: bool = False) -> None:
        self.url = url
        self.shown = without_secrets(url)
        self._options = _with_timeout(url, dict(storage_options or {}))
        self._past_cache = past_cache
        self._local = threading.local()
        self._shared: Any = None
        filesystem = self.attempt(lambda connected: connected)
        protocol = type(filesystem).protocol
        self.protocols = {protocol} if isinstance(protocol, str) else set(protocol)
        self.is_http = "http" in self.protocols
        self.is_concurrent = filesystem.async_impl or "hf" in self.protocols
        self._is_s3 = "s3" in self.protocols and filesystem.async_impl
        self._origin = Remote(url, storage_options, past_cache=True) if _caches_files(filesystem) else None
        self._is_downloaded = False

    @property
    def filesystem(self) -> Any:
        process, filesystem = self._shared or getattr(self._local, "own", (None, None))
        return filesystem if process == os.getpid() else self._connect()

    @property
    def origin(self) -> "Remote | None":
        """The store itself, if a read from this URL would download the whole file."""
        return self._origin

    def attempt(self, action: Callable[[Any], T]) -> T:
        """Call `action` with the file system, a few times if need be. Errors become OSErrors with the URL."""
        retries = Retries(self.shown, RETRY_DELAYS)
        is_first = True
        while True:
            try:
                # A connection that has failed, such as FTP's, may be out of step for good.
                is_sound = is_first or self._shared
                return action(self.filesystem if is_sound else self._connect(skip_instance_cache=True))
            except Exception as error:
                retries.wait_or_raise(error)
            is_first = False

    def exists(self, path: str | None = None) -> bool:
        """Whether this file is there now, or another of the same file system."""

        def action(filesystem: Any) -> bool:
            filesystem.invalidate_cache()
            return bool(filesystem.exists(path or self.path))

        return self.attempt(action)

    def facts(self) -> Facts:
        if self._origin:
            return self._origin.facts()
        if self.is_http:
            return self.attempt(lambda filesystem: _run(http_facts, filesystem, self.path))
        return self.attempt(self._info)

    def fetch(self, start: int, end: int, facts: Facts) -> Any:
        """Read a range.

        On S3 and HTTP, the bytes are of the version in `facts`. Elsewhere, call `confirm` afterwards.
        """

        def action(filesystem: Any) -> Any:
            if self.is_http or self._is_s3:
                request: Any = http_range if self.is_http else s3_range
                found, data = _run(request, filesystem, self.path, start, end)
                self._require_same(found, facts)
            else:
                self._download_once(filesystem)
                data = filesystem.cat_file(self.path, start=start, end=end, **_exactly(filesystem))
            if len(data) != end - start:
                self.confirm(facts)
                raise ConnectionError(f"{len(data)} bytes came of the {end - start} that were asked for")
            return data

        return self.attempt(action)

    def confirm(self, facts: Facts) -> None:
        if not (self.is_http or self._is_s3) and self.facts() != facts:
            raise changed(self.shown)

    def _require_same(self, found: Facts, facts: Facts) -> None:
        is_other_version = found.version and facts.version and found.version != facts.version
        if found.size != facts.size or is_other_version:
            raise changed(self.shown)

    def _download_once(self, filesystem: Any) -> None:
        """fsspec's caches show a file while it is still coming, so threads and processes take turns."""
        if self._origin and not self._is_downloaded:
            locks.taking_turns(filesystem.storage[-1], lambda: filesystem.open(self.path).close(), waits=True)
            self._is_downloaded = True

    def _info(self, filesystem: Any) -> Facts:
        filesystem.invalidate_cache()
        info = filesystem.info(self.path)
        if info["type"] == "directory":
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), self.shown)
        return facts_of(info["size"], info, self.url)

    def _connect(self, **more: Any) -> Any:
        filesystem, self.path = require("fsspec", "a URL").url_to_fs(self.url, **self._options | more)
        if self._past_cache and _caches_files(filesystem):
            filesystem = filesystem.fs
        self._local.own = os.getpid(), filesystem
        self._shared = self._local.own if filesystem.async_impl else None
        return filesystem


def _caches_files(filesystem: Any) -> bool:
    return type(filesystem).protocol in ("simplecache", "filecache")


def _with_timeout(url: str, options: dict[str, Any]) -> dict[str, Any]:
    """aiohttp would wait five minutes for each try. A user's own timeout stays."""
    *chain, last = url.split("::") if "::" in url.partition("://")[0] else [url]
    protocol = last.partition("://")[0]
    if protocol not in ("http", "https"):
        return options
    own = options.get(protocol, {}) if chain else options
    aiohttp = require("aiohttp", "a URL")
    timeout = aiohttp.ClientTimeout(sock_connect=retrying.SILENCE, sock_read=retrying.SILENCE)
    own = own | {"client_kwargs": {"timeout": timeout} | (own.get("client_kwargs") or {})}
    return options | {protocol: own} if chain else own


def _exactly(filesystem: Any) -> dict[str, Any]:
    """Options for `cat_file`. The base class's would read 5 MiB ahead, and Arrow's could not seek to 0."""
    if any(kind.__name__ == "ArrowFSWrapper" for kind in type(filesystem).__mro__):
        return {"seekable": True}
    return {} if filesystem.async_impl else {"cache_type": "none"}


def _run(request: Callable[..., Awaitable[T]], filesystem: Any, *arguments: Any) -> T:
    result: T = require("fsspec.asyn", "a URL").sync(filesystem.loop, request, filesystem, *arguments)
    return result
