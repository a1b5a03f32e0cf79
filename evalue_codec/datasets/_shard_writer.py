"""A writer that rolls over to a new file at a given size."""

import functools
from typing import Any, Self

from .._codec.lowering import lowerer
from .._codec.registry import Registry
from .._files.locations import StorageOptions
from .._files.writer import Compress, Writer
from .._records.compression import make_compressor
from .._records.encoder import record_frame, split
from ._shards import Pattern, shard_names

_INDEX_BASE, _INDEX_ENTRY = 128, 8  # bytes, at most


class ShardWriter:
    """Writes `train-*.ev` as train-00000.ev, train-00001.ev and so on, and refuses to replace a file.

    No shard is larger than `max_bytes`, unless one record alone is. `paths` lists the shards so far.
    """

    def __init__(
        self,
        pattern: Pattern,
        *,
        max_bytes: int = 256 << 20,
        compress: Compress = None,
        registry: Registry | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        if max_bytes <= 0:
            raise ValueError("max_bytes must be positive")
        self._compressor, self._lower = make_compressor(compress), lowerer(registry)
        self._names, self._max_bytes = shard_names(pattern), max_bytes
        self._open = functools.partial(Writer, storage_options=storage_options)
        self.paths: list[str] = []
        self._start_shard()

    def write(self, value: Any) -> None:
        self._writer._require_usable()
        frame = record_frame(*split(value, self._lower), self._compressor)
        if self._size > _INDEX_BASE and self._size + frame.size + _INDEX_ENTRY > self._max_bytes:
            self._writer.close()
            self._start_shard()
        self._writer._write_frame(*frame)
        self._size += frame.size + _INDEX_ENTRY

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        self._writer.__exit__(kind)

    def _start_shard(self) -> None:
        path = next(self._names)
        self._writer, self._size = self._open(path), _INDEX_BASE
        self.paths.append(path)
