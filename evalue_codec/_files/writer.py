"""Writing files: `save` for one record, and `Writer` for many."""

import atexit
import os
import threading
import warnings
import weakref
from collections.abc import Callable
from typing import Any, Literal, Protocol, Self

from .._codec.registry import Registry
from .._helpers.forks import ForkAware
from .._helpers.public import public
from .._records.encoder import Compress, EncodedFrame, RecordEncoder
from .._records.small_frames import Backlog
from .durability import Sync, check_sync
from .frame_log import FrameLog
from .locations import File, StorageOptions, TakesValues, shown_file
from .saving import output_for, save_frames

_OTHER_SUFFIXES = {
    *(".safetensors", ".pt", ".pth", ".npy", ".npz", ".pb", ".onnx", ".gguf", ".h5"),
    *(".json", ".jsonl", ".parquet", ".arrow", ".pkl", ".pickle"),
}


@public
def save(
    value: Any,
    file: File,
    *,
    compress: Compress = None,
    sync: Sync = "auto",
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
) -> None:
    """Write a value as a file of one record. If anything fails, a file at that path stays as it was.

    Args:
        value: Tensors, scalars, text and containers of those, nested in any way.
        file: A path, a URL or a binary file object.
        compress: With "zstd", each tensor of 4 KiB or more is compressed, if that makes it smaller.
        sync: Whether to wait for the disk. "auto" waits when a file is being replaced.
        registry: The registered types to use, in place of those of `register`.
        storage_options: Passed to fsspec for a URL.

    Raises:
        EncodeError: Some part of the value has no form in the format. The error has its path.
        BlockingIOError: A `Writer` has the file open.

    >>> ev.save({"image": np.zeros((3, 224, 224), "float32"), "label": "cat"}, "sample.ev")
    >>> ev.load("sample.ev")["label"]
    'cat'
    """
    check_sync(sync)
    _warn_of_another_format(file)
    frame = RecordEncoder(compress=compress, registry=registry).encode(value)
    save_frames([frame], file, sync, storage_options)


def _warn_of_another_format(file: File) -> None:
    name = os.fspath(file) if isinstance(file, str | os.PathLike) else ""
    if (suffix := os.path.splitext(name)[1].lower()) in _OTHER_SUFFIXES:
        advice = "name it .ev, and use `evalue convert` for other formats"
        warnings.warn(
            f"{name} will hold .ev bytes, which no reader of {suffix} files opens; {advice}", stacklevel=3
        )


class Log(Protocol):
    """Where a writer's frames go: a `FrameLog`, or a row of them."""

    @property
    def backlog(self) -> Backlog: ...
    @property
    def buffers(self) -> bool: ...
    def append(self, frame: EncodedFrame) -> None: ...
    def flush(self) -> None: ...
    def close(self, *, finish: bool) -> None: ...
    def stop_buffering(self) -> None: ...


class _Turns(ForkAware):
    """Lets one caller at a time at a log, and none that could not be served safely."""

    def __init__(self, log: Log) -> None:
        self.log, self._lock = log, threading.RLock()
        self._is_busy = self.is_inherited = False

    def run(self, action: Callable[..., None], *arguments: Any) -> None:
        with self._lock:
            if self._is_busy:
                raise RuntimeError(_INHERITED if self.is_inherited else _REENTERED)
            try:
                self._is_busy = True
                action(*arguments)
            finally:
                self._is_busy = self.is_inherited

    def close(self, finish: bool) -> None:
        if not self.is_inherited:
            self.run(lambda: self.log.close(finish=finish))

    def after_fork(self) -> None:
        self._lock = threading.RLock()  # another thread of the parent may have held it
        self._is_busy = self.is_inherited = True


_INHERITED = "this writer belongs to the process that opened it; a forked child must open a file of its own"
_REENTERED = "a signal handler cannot use a writer in the middle of a write; set a flag there, or raise"
_all_turns: weakref.WeakSet[_Turns] = weakref.WeakSet()


@atexit.register
def _keep_the_records_of_open_writers() -> None:
    """Flush open writers at exit. They stay open, since a later `atexit` function may still write."""
    for turns in list(_all_turns):
        if turns.log.buffers and not turns.is_inherited:
            turns.run(turns.log.stop_buffering)


class BaseWriter(TakesValues):
    """What `Writer` and `ShardWriter` have in common."""

    def _start(self, file: Any, encoder: RecordEncoder, log: Log, open_log: Callable[[], None]) -> None:
        self._encoder, self._log, self._turns = encoder, log, _Turns(log)
        self._shown, self._is_closed = shown_file(file), False
        try:
            open_log()
            weakref.finalize(self, self._turns.close, False).atexit = False
            _all_turns.add(self._turns)
        except BaseException:
            log.close(finish=False)
            raise

    def write(self, value: Any) -> None:
        """Add one record. If the value cannot be encoded, nothing is written and the writer stays usable."""
        if (encoded := self._encoder.try_encode(value, self._log.backlog)) is not None:
            self._turns.run(self._log.append, self._encoder.finish(encoded))

    def flush(self) -> None:
        """Make the records so far visible to readers, and safe from a crash of this process."""
        self._turns.run(self._log.flush)

    def close(self) -> None:
        """Write the index, which finishes the file. Closing again does nothing."""
        self._close(finish=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        self._close(finish=kind is None)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._shown}{', closed' * self._is_closed}>"

    def _close(self, finish: bool) -> None:
        try:
            self._is_closed = True
            self._turns.close(finish)
        except (KeyboardInterrupt, SystemExit):  # which may have come before the closing began
            self._turns.close(finish)
            raise


@public
class Writer(BaseWriter):
    """Writes records one at a time, and an index when it is closed.

    The file is locked against other writers. Threads can share a Writer; a forked child cannot use it, and
    does it no harm. If a `with` block raises, its records are kept, with no index.

    Args:
        file: A path, a URL or a binary file object.
        mode: "x" for a new file, "w" to replace any old one once there is a record, or "a" to append.
        compress, registry, storage_options: As for `save`.
        sync: With True, `flush` and `close` wait for the disk. "auto" waits only when it replaces a file.

    Raises:
        FileExistsError: The mode is "x", and the file exists.
        BlockingIOError: Another writer has the file open.

    >>> with ev.Writer("log.ev") as writer:
    ...     for step in range(3):
    ...         writer.write({"step": step})
    >>> writer
    <Writer 'log.ev', closed>
    >>> with ev.Reader("log.ev") as reader:
    ...     [record["step"] for record in reader]
    [0, 1, 2]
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
        _warn_of_another_format(file)
        encoder = RecordEncoder(compress=compress, registry=registry)
        log = FrameLog(output_for(file, mode, storage_options, live=True), sync)
        self._start(file, encoder, log, lambda: log.open(append=mode == "a"))
