"""Requests to HTTP and S3. fsspec's own hide a response's headers, which say what its bytes are."""

import re
from typing import Any, NamedTuple

import numpy as np

from .locations import without_secrets
from .retrying import Refusal, may_pass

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


class Facts(NamedTuple):
    size: int
    version: str | None  # whatever the file system changes when the file is replaced


def facts_of(size: Any, info: Any, url: str) -> Facts:
    """`info` is a response's headers, or what a file system says of the file."""
    if size is None:
        raise Refusal(f"{without_secrets(url)}: the server does not give the file's size; download it first")
    version = next((str(info[key]).removeprefix("W/") for key in _VERSION_KEYS if info.get(key)), None)
    return Facts(int(size), version)


async def s3_range(filesystem: Any, path: str, start: int, end: int) -> tuple[Facts, bytes]:
    bucket, key, version = filesystem.split_path(path)
    more = getattr(filesystem, "req_kw", {}) | ({"VersionId": version} if version else {})
    wanted = f"bytes={start}-{end - 1}"
    response = await _get_object(filesystem, Bucket=bucket, Key=key, Range=wanted, **more)
    try:
        size = _total_size(response.get("ContentRange", ""), start, end, path)
        return facts_of(size, response, path), await response["Body"].read()
    finally:
        response["Body"].close()


async def _get_object(filesystem: Any, **request: Any) -> Any:
    """s3fs has no public call that gives a response's headers, and finds a bucket's region as this does."""
    return await filesystem._call_s3("get_object", **request)


async def http_facts(filesystem: Any, url: str) -> Facts:
    async with await _request(filesystem, "HEAD", url) as response:
        if response.ok and response.content_length is not None:
            return facts_of(response.content_length, response.headers, url)
        if may_pass(response.status) and "Retry-After" in response.headers:
            response.raise_for_status()
    return (await http_range(filesystem, url, 0, 1))[0]  # a signed URL may allow only GET


async def http_range(filesystem: Any, url: str, start: int, end: int) -> tuple[Facts, memoryview]:
    async with await _request(filesystem, "GET", url, Range=f"bytes={start}-{end - 1}") as response:
        response.raise_for_status()
        if response.status == 206:
            size = _total_size(response.headers.get("Content-Range", ""), start, end, url)
        elif start == 0 and response.content_length == end:
            size = end
        else:
            raise Refusal(
                f"{without_secrets(url)}: the server ignores range requests; download the file first"
            )
        return facts_of(size, response.headers, url), await _body(response.content, end - start)


def _total_size(content_range: str, start: int, end: int, url: str) -> int | None:
    """The file's size, once the header has shown that the bytes are those that were asked for."""
    found = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+|\*)", content_range.strip())
    size = int(found[3]) if found and found[3] != "*" else None
    if not found or (int(found[1]), int(found[2]) + 1) != (start, min(end, size or end)):
        asked = f"bytes {start}-{end - 1} were asked for"
        raise Refusal(
            f"{without_secrets(url)}: {asked}, and the server gives the range {content_range[:60]!r}"
        )
    return size


async def _request(filesystem: Any, method: str, url: str, **headers: str) -> Any:
    options = {"allow_redirects": True, "read_bufsize": 1 << 20} | filesystem.kwargs
    options["headers"] = {**options.get("headers", {}), "Accept-Encoding": "identity", **headers}
    return (await filesystem.set_session()).request(method, filesystem.encode_url(url), **options)


async def _body(stream: Any, size: int) -> memoryview:
    """Read a response into one buffer. Each piece is freed before the next, which spares fresh pages."""
    body = np.empty(size, np.uint8).data
    filled = 0
    while filled < size and (piece := await stream.read(min(size - filled, 1 << 18))):
        body[filled : filled + len(piece)] = piece
        filled += len(piece)
    return body[:filled]
