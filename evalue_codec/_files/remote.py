"""What fsspec's file systems leave to the caller: fresh facts, one version of a file, and retries."""

import errno
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._helpers.extras import require
from .locations import StorageOptions

T = TypeVar("T")

RETRY_DELAYS = (0.1, 0.3, 1.0, 3.0)  # seconds
_VERSION_KEYS = (
    "ETag",
    "etag",
    "generation",
    "blob_id",
    "Last-Modified",
    "mtime",
    "modify",
    "last_modified",
    "created",
)
_LASTING = (
    FileNotFoundError,
    FileExistsError,
    IsADirectoryError,
    PermissionError,
    ImportError,
    NotImplementedError,
    TypeError,
    ValueError,
    MemoryError,
)
_ERRNOS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT, 416: errno.ESTALE}


class Facts(NamedTuple):
    size: int
    version: str | None  # whatever the file system changes when the file is replaced


class Refusal(OSError):
    """Trying again would not help."""


def changed(name: str) -> OSError:
    return Refusal(errno.ESTALE, "the file has changed since it was opened", name)


class Remote:
    """One URL. Each process has its own connections, and so has each thread unless they can be shared."""

    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        self.url, self._options, self._local = url, dict(storage_options or {}), threading.local()
        self._shared: Any = None
        filesystem = self.attempt(lambda connected: connected)
        protocols = (
            {filesystem.protocol} if isinstance(filesystem.protocol, str) else set(filesystem.protocol)
        )
        self.is_http, self._is_s3 = "http" in protocols, "s3" in protocols and filesystem.async_impl
        self.is_concurrent = filesystem.async_impl or "hf" in protocols

    @property
    def filesystem(self) -> Any:
        process, filesystem = self._shared or getattr(self._local, "own", (None, None))
        return filesystem if process == os.getpid() else self._connect()

    def attempt(self, action: Callable[[Any], T]) -> T:
        """Call `action` with the file system, a few times if need be.

        Its errors become OSErrors with the URL.
        """
        delays, is_first = iter(RETRY_DELAYS), True
        while True:
            try:
                # A connection that has failed, such as FTP's, may be out of step for good.
                return action(
                    self.filesystem if is_first or self._shared else self._connect(skip_instance_cache=True)
                )
            except Exception as error:
                if lasting := self._lasting(error):
                    raise lasting from (error.__cause__ if lasting is error else error)
                if (delay := next(delays, None)) is None:
                    raise OSError(errno.EIO, f"{type(error).__name__}: {error}", self.url) from error
            time.sleep(delay)
            is_first = False

    def facts(self) -> Facts:
        return self.attempt(
            lambda filesystem: (
                _run(_http_facts, filesystem, self.path) if self.is_http else self._info(filesystem)
            )
        )

    def fetch(self, start: int, end: int, facts: Facts) -> Any:
        """Read a range.

        On S3 and HTTP, the bytes are of the version in `facts`. Elsewhere, call `confirm` afterwards.
        """

        def action(filesystem: Any) -> Any:
            found, data = facts, b""
            if self.is_http or self._is_s3:
                found, data = _run(
                    _http_range if self.is_http else _s3_range, filesystem, self.path, start, end
                )
            else:
                data = filesystem.cat_file(self.path, start=start, end=end, **_exactly(filesystem))
            if found.size != facts.size or (
                found.version and facts.version and found.version != facts.version
            ):
                raise changed(self.url)
            if len(data) != end - start:
                self.confirm(facts)
                raise ConnectionError(f"{len(data)} bytes came of the {end - start} that were asked for")
            return data

        return self.attempt(action)

    def confirm(self, facts: Facts) -> None:
        if not (self.is_http or self._is_s3) and self.facts() != facts:
            raise changed(self.url)

    def _info(self, filesystem: Any) -> Facts:
        filesystem.invalidate_cache()
        info = filesystem.info(self.path)
        if info["type"] == "directory":
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), self.url)
        return Facts(_size(info["size"], self.url), _version_in(info))

    def _connect(self, **more: Any) -> Any:
        filesystem, self.path = require("fsspec", "a URL").url_to_fs(self.url, **self._options | more)
        self._local.own = os.getpid(), filesystem
        self._shared = self._local.own if filesystem.async_impl else None
        return filesystem

    def _lasting(self, error: Exception) -> Exception | None:
        """The error to raise, unless it may pass. fsspec calls much "not found" that is something else."""
        status = next(filter(None, map(_status_of, _causes(error))), None)
        if isinstance(error, Refusal):
            return error
        if status in (408, 429) or (status or 0) >= 500:
            return None
        if status:
            code = _ERRNOS.get(status, errno.EIO)
            return (
                changed(self.url)
                if code == errno.ESTALE
                else OSError(
                    code, "not found: " * (code == errno.ENOENT) + f"the server answers {status}", self.url
                )
            )
        if any(isinstance(cause, ConnectionError | TimeoutError) for cause in _causes(error)):
            return None
        for kind, code in ((FileNotFoundError, errno.ENOENT), (PermissionError, errno.EACCES)):
            if isinstance(error, kind):
                return OSError(code, os.strerror(code), self.url)
        if type(error).__name__ in ("NoCredentialsError", "error_perm"):  # botocore's and ftplib's
            return PermissionError(errno.EACCES, str(error), self.url)
        return error if isinstance(error, _LASTING) else None


def _exactly(filesystem: Any) -> dict[str, Any]:
    """Options for `cat_file`. The base class's would read 5 MiB ahead, and Arrow's could not seek to 0."""
    if any(kind.__name__ == "ArrowFSWrapper" for kind in type(filesystem).__mro__):
        return {"seekable": True}
    return {} if filesystem.async_impl else {"cache_type": "none"}


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(5):
        if error is None:
            return
        yield error
        error = error.__cause__


def _status_of(error: BaseException) -> int | None:
    """Find the HTTP status in an error from aiohttp, botocore or the Hub's client."""
    response = getattr(error, "response", None)
    found = response.get("ResponseMetadata", {}).get("HTTPStatusCode") if isinstance(response, dict) else None
    status = found or getattr(response, "status_code", None) or getattr(error, "status", None)
    return status if isinstance(status, int) and status >= 400 else None


def _size(size: Any, url: str) -> int:
    if size is None:
        raise Refusal(f"{url}: the server does not give the file's size; download the file first")
    return int(size)


def _version_in(info: Any) -> str | None:
    return next((str(info[key]).removeprefix("W/") for key in _VERSION_KEYS if info.get(key)), None)


def _run(request: Callable[..., Any], filesystem: Any, *arguments: Any) -> Any:
    return require("fsspec.asyn", "a URL").sync(filesystem.loop, request, filesystem, *arguments)


# fsspec's `cat_file` hides a response's headers, which say what version its bytes are of.


async def _s3_range(filesystem: Any, path: str, start: int, end: int) -> tuple[Facts, bytes]:
    bucket, key, version = filesystem.split_path(path)
    more = getattr(filesystem, "req_kw", {}) | ({"VersionId": version} if version else {})
    response = await filesystem._call_s3(
        "get_object", Bucket=bucket, Key=key, Range=f"bytes={start}-{end - 1}", **more
    )
    try:
        return Facts(int(response["ContentRange"].rpartition("/")[2]), _version_in(response)), await response[
            "Body"
        ].read()
    finally:
        response["Body"].close()


async def _http(filesystem: Any, method: str, url: str, **headers: str) -> Any:
    options = {"allow_redirects": True, "read_bufsize": 1 << 20} | filesystem.kwargs
    options["headers"] = {**options.get("headers", {}), "Accept-Encoding": "identity", **headers}
    return (await filesystem.set_session()).request(method, filesystem.encode_url(url), **options)


async def _http_facts(filesystem: Any, url: str) -> Facts:
    async with await _http(filesystem, "HEAD", url) as response:
        if response.ok and response.content_length is not None:
            return Facts(response.content_length, _version_in(response.headers))
    return (await _http_range(filesystem, url, 0, 1))[0]  # a signed URL may allow only GET


async def _http_range(filesystem: Any, url: str, start: int, end: int) -> tuple[Facts, memoryview]:
    async with await _http(filesystem, "GET", url, Range=f"bytes={start}-{end - 1}") as response:
        response.raise_for_status()
        total = response.headers.get("Content-Range", "").rpartition("/")[2]
        if response.status != 206 and (start or response.content_length != end):
            raise Refusal(f"{url}: the server ignores range requests; download the file first")
        size = _size(total if total.isdecimal() else None if response.status == 206 else end, url)
        return Facts(size, _version_in(response.headers)), await _body(response.content, end - start)


async def _body(stream: Any, size: int) -> memoryview:
    """Read a response into one buffer. Each piece is freed before the next, which spares fresh pages."""
    body, filled = np.empty(size, np.uint8).data, 0
    while filled < size and (piece := await stream.read(min(size - filled, 1 << 18))):
        body[filled : (filled := filled + len(piece))] = piece
    return body[:filled]
