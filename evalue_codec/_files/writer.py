"""Writing files: `save` for one record, and `Writer` for many."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

from .._codec.registry import Registry
from .._engine import QuickWriter
from .._frames.encoder import Compress, RecordEncoder
from .._frames.small_frames import Split
from .._helpers.exits import is_failure
from .._helpers.public import public
from .._log.frame_log import FrameLog
from .._log.keeper import Keeper, Log, check_flush_every
from .._log.saving import save_frames
from .._log.small_files import try_to_create
from .._storage.destinations import output_for
from .._storage.durability import Sync, check_sync, is_durable
from .._storage.locations import (
    File,
    StorageOptions,
    TakesValues,
    format_to_write,
    named_file,
    refuse_other_formats,
    shown_file,
)
from .._storage.pending import wait_for_saves


@public
def save(
    value: Any,
    file: File,
    *,
    format: str | None = None,
    lossy: bool = False,
    metadata: Mapping[str, Any] | None = None,
    exact: bool = False,
    compress: Compress = None,
    sync: Sync = "auto",
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
) -> None:
    """Write a value as a file of one record. If anything fails, a file at that path stays as it was.

    Args:
        value: Tensors, scalars, text and containers of those, nested in any way.
        file: A path, a URL or a binary file object. A name such as `x.safetensors` or `x.json` chooses that
            format, and `.gz` or `.zst` after that of a text format compresses it. A name with no known
            suffix, and a file object, gets .ev.
        format: The format, if the name does not say.
        lossy: Write another format even if a key, a type, a dtype, a layout or a value would change.
        metadata: Facts about the file, such as what wrote it: any values, under text keys. It is no part of
            the value. `Reader.metadata` gives it.
        exact: Let a plain `load` give every part back as the type that it is, and each tensor in its own
            framework. A part for which that cannot be promised is an `EncodeError`.
        compress: With "zstd", the value and each large tensor are compressed, where that makes them smaller.
        sync: Whether to wait for the disk. "auto" waits when a file is being replaced.
        registry: The registered types to use, in place of those of `register`.
        storage_options: Passed to fsspec for a URL.

    Raises:
        EncodeError: Some part of the value has no form in the format, or would be lost in it.
        BlockingIOError: A `Writer` has the file open.
        ValueError: The name is that of a format that cannot be written, such as `x.h5` or `x.ev.gz`,
            or that of another format than `format`.

    >>> ev.save({"image": np.zeros((3, 224, 224), "float32"), "label": "cat"}, "sample.ev")
    >>> ev.load("sample.ev")["label"]
    'cat'
    """
    check_sync(sync)
    encoder = RecordEncoder(compress=compress, registry=registry, exact=exact)
    format = format_to_write(file, format)
    if format != "ev":
        from .._outputs.value import destination_for, save_value

        output = destination_for(file, format, lossy, compress, sync, storage_options)
        save_value(value, metadata, encoder, output, exact=exact)
        return
    wait_for_saves(file)
    frame = encoder.encode(value)
    metadata_frame = encoder.metadata(metadata)
    if metadata_frame or is_durable(sync, replaces=False) or not try_to_create(file, frame):
        save_frames([frame], file, sync, storage_options, metadata_frame)


class BaseWriter(QuickWriter, TakesValues):
    """What `Writer` and `ShardWriter` have in common."""

    def _start(
        self,
        file: Any,
        encoder: RecordEncoder,
        log: Log,
        open_log: Callable[[], object],
        flush_every: float | None,
    ) -> None:
        check_flush_every(flush_every)
        self._encoder = encoder
        self._lower = encoder.lower
        self._packs = encoder.packs
        self._log = log
        self._file = file
        self._keeper = Keeper(log, named_file(file), flush_every, packs=encoder.packs)
        try:
            open_log()
            self._keeper.watch(self)
        except BaseException:
            self._keeper.discard()
            raise

    def _append(self, encoded: bytes | Split) -> None:
        self._keeper.run(self._log.append, self._encoder.finish_for_log(encoded))
        self._backlog = self._log.backlog

    def flush(self) -> None:
        """Make the records so far visible to readers, and safe from a crash of this process.

        In mode "w", they take the place of the old file. At a URL, nothing appears before `close`.
        """
        self._keeper.run(self._log.flush)

    def close(self) -> None:
        """Write the index, which finishes the file. Closing again does nothing.

        Raises:
            OSError: Some records could not be stored. It says which, counting this writer's from 0.
        """
        self._keeper.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._keeper.close(error if is_failure(error) else None)

    def __repr__(self) -> str:
        state = ", closed" if self._keeper.is_closed else ""
        return f"<{type(self).__name__} {shown_file(self._file)}{state}>"


def close_unless_empty(writer: BaseWriter) -> bool:
    """Finish the file, and say so. With no record, leave all as if the writer had never been opened."""
    try:
        if not writer._keeper.is_closed and writer._log.output.can_rewind:
            write_out(writer)  # an interrupted record then counts, or is gone
    finally:
        if writer._log.accepted:
            writer.close()
        else:
            writer._keeper.discard()
    return writer._log.accepted > 0


def write_out(writer: BaseWriter) -> None:
    """Do now what the timed flush would, which never replaces an old file."""
    writer._keeper.run(writer._log.write_out)


@public
class Writer(BaseWriter):
    """Writes records one at a time, and an index when it is closed.

    The file is locked against other writers. Threads can share a Writer; a forked child cannot use it, and
    does it no harm. One that is dropped, or is open when the program ends, closes itself. If a `with` block
    raises, or nothing catches an exception, the records are kept but the file stays unfinished.

    Args:
        file: A path, a URL or a binary file object.
        mode: "x" for a new file, "a" to append, or "w" to replace any old one at `close` or `flush`. Until
            then, and for good if the run fails, the records are beside it in `<name>.unfinished-<time>`.
        metadata: As for `save`. It goes before the records. In mode "a", its keys win over earlier ones.
        flush_every: A record reaches a local file within so many seconds, even if no other follows. With
            None, small records wait until there are 512 KiB of them.
        compress: With "zstd", small records are compressed together, in packs, and each large one alone.
            Small records then also wait for a pipe or a file object, as `flush_every` says.
        exact, registry, storage_options: As for `save`.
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
        metadata: Mapping[str, Any] | None = None,
        exact: bool = False,
        flush_every: float | None = 1.0,
        compress: Compress = None,
        sync: Sync = "auto",
        registry: Registry | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        if mode not in ("x", "w", "a"):
            raise ValueError(f"mode must be 'x', 'w' or 'a', not {mode!r}")
        check_sync(sync)
        refuse_other_formats(file)
        encoder = RecordEncoder(compress=compress, registry=registry, exact=exact, of_a_log=True)
        wait_for_saves(file)
        log = FrameLog(
            output_for(file, mode, storage_options, live=True), sync, metadata=encoder.metadata(metadata)
        )
        self._start(file, encoder, log, lambda: log.open(append=mode == "a"), flush_every)
