"""Writes records as shards, for an output such as `part-*.ev`."""

import contextlib
import functools
import itertools
from collections.abc import Iterable
from typing import Any

from .._convert import UserError
from .._format.errors import UnknownPath
from .._frames.encoder import Compress
from .._lazy.in_pieces import for_encoding
from .._storage.destinations import remove
from ._reading.metadata import Metadata


def write_shards(items: Iterable[Any], pattern: str, compress: Compress, *, is_live: bool) -> None:
    """Shards that lack their last ones look whole, so a run that fails removes those that it wrote.

    A live one has no last shard. It keeps them, unless they may hold what was to be dropped.
    """
    writers: list[Any] = []
    try:
        _write(items, functools.partial(_next_writer, writers, pattern, compress, is_live))
    except BaseException as error:
        is_kept = is_live and not isinstance(error, UnknownPath)
        for path in () if is_kept else (path for writer in writers for path in writer.paths):
            with contextlib.suppress(OSError):
                remove(path)
        raise


def _write(items: Iterable[Any], open_writer: Any) -> None:
    """Every shard gets all metadata so far, so new metadata starts a new shard."""
    metadata: dict[str, Any] = {}
    is_stored = False
    news = (item for item in items if type(item) is not Metadata or item.entries)
    for is_metadata, run in itertools.groupby(news, lambda item: type(item) is Metadata):
        is_stored = not is_metadata
        if is_metadata:
            metadata |= {key: value for item in run for key, value in item.entries.items()}
            continue
        with open_writer(metadata) as writer:
            for record in run:
                writer.write(for_encoding(record))
    if not is_stored:
        open_writer(metadata).close()


def _next_writer(
    writers: list[Any], pattern: str, compress: Compress, is_live: bool, metadata: dict[str, Any]
) -> Any:
    from ..datasets import ShardWriter

    options: Any = {"metadata": metadata, "compress": compress, "flush_every": 0 if is_live else None}
    try:
        writers.append(ShardWriter(pattern, "a" if writers else "x", **options))
    except FileExistsError as error:
        raise UserError(
            f"{error.filename} is there already; remove the old shards, or give another name"
        ) from None
    return writers[-1]
