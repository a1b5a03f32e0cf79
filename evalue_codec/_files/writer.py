"""Writing files: `save` for one record, and `Writer` for many."""

import contextlib
import threading
from collections.abc import Iterable
from typing import Any, Literal, Self

from .._codec.lowering import lowerer
from .._codec.registry import Registry
from .._format.tensor_bytes import PIECE_SIZE
from .._records.compression import make_compressor
from .._records.encoder import record_frame, split
from .._records.index import index_frame, no_sizes
from .._records.small_frames import plain_frame
from .appending import prepare_append
from .locations import File, StorageOptions
from .outputs import check_sync, is_durable, open_output, replacing

Sync = bool | Literal["auto"]
Compress = Literal["zstd"] | None


def save(
    value: Any,
    file: File,
    *,
    compress: Compress = None,
    sync: Sync = "auto",
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
) -> None:
    """Write a finished file of one record. If anything fails, a file at that path stays as it was.

    `sync` says whether to wait for the disk; "auto" waits when a file is being replaced.
    """
    check_sync(sync)
    compressor = make_compressor(compress)
    frame = record_frame(*split(value, lowerer(registry)), compressor)
    index = index_frame([frame.size], frame.size)
    with replacing(file, sync, storage_options) as output:
        output.reserve(frame.size + len(index))
        for piece in frame.pieces:
            output.write(piece)
        output.write(index)


class Writer:
    """Writes records one at a time, and an index when it is closed.

    `mode` is "x" (a new file), "w" (replace any old one, once there is a record) or "a" (append).
    The file is locked against other writers. If a `with` block raises, its records are kept, with no index.
    With `sync=True`, `flush` and `close` wait for the disk; "auto" waits only when it replaces a file.
    """

    def __init__(
        self,
        file: File,
        mode: Literal["x", "w", "a"] = "x",
        *,
        compress: Compress = None,
        sync: Sync = "auto",
        registry: Registry | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        if mode not in ("x", "w", "a"):
            raise ValueError(f"mode must be 'x', 'w' or 'a', not {mode!r}")
        check_sync(sync)
        self._compressor, self._lower = make_compressor(compress), lowerer(registry)
        self._lock, self._sync = threading.Lock(), sync
        self._unusable: str | None = None
        self._committed = self._closed = False
        self._output = open_output(file, mode, storage_options, live=True)
        try:
            self._run_start, self._unlisted = (
                prepare_append(self._output.file) if mode == "a" else (0, no_sizes())
            )
        except BaseException:
            self._output.close()
            raise
        self._durable = is_durable(sync, self._output)

    def write(self, value: Any) -> None:
        """Add one record. If the value cannot be encoded, nothing is written and the Writer stays usable."""
        data, tensors = split(value, self._lower)
        with self._lock:
            if tensors or len(data) > PIECE_SIZE:
                self._write_frame(*record_frame(data, tensors, self._compressor))
            else:  # as `record_frame` would, without its calls: this is most records of a dataset
                self._write_frame(len(frame := plain_frame(data)), (frame,))

    def flush(self) -> None:
        """Make the records so far visible to readers, and safe from a crash of this process."""
        with self._lock:
            self._require_usable()
            self._commit()
            self._output.sync() if self._sync is True else self._output.flush()

    def close(self) -> None:
        """Write the index, which finishes the file."""
        self._close(finish=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        self._close(finish=kind is None)

    def _write_frame(self, size: int, pieces: Iterable[Any]) -> None:
        if self._unusable:
            self._require_usable()
        try:
            for piece in pieces:
                self._output.write(piece)
            self._unlisted.append(size)
        except BaseException:
            self._unusable = "an earlier write failed part of the way; open the file in mode 'a' to go on"
            raise
        if not self._committed:
            self._commit()

    def _commit(self) -> None:
        if not self._committed:
            self._output.commit(self._durable)
            self._committed = True

    def _require_usable(self) -> None:
        if self._unusable:
            raise ValueError(self._unusable)

    def _close(self, finish: bool) -> None:
        with self._lock:
            if self._closed:
                return
            finish = finish and not self._unusable
            self._closed, self._unusable = True, "the Writer is closed"
            with contextlib.closing(self._output):
                if finish:
                    self._finish()

    def _finish(self) -> None:
        # The records reach the disk first, so that a crash cannot leave an index that lists lost ones.
        wait = self._output.sync if self._durable else self._output.flush
        wait()
        self._output.write(index_frame(self._unlisted, self._run_start + sum(self._unlisted)))
        wait()
        self._commit()
