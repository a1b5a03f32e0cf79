"""Writes a whole file from a sequence of frames, as `save` and the conversions do."""

import operator
from collections.abc import Callable, Iterable
from typing import NamedTuple

from .._frames.encoder import EncodedRecord, RecordEncoder
from .._storage.destinations import output_for
from .._storage.durability import Sync
from .._storage.locations import File, StorageOptions, named_file
from .frame_log import FrameLog
from .keeper import Keeper


class MetadataFrame(NamedTuple):
    """Marks a frame of metadata among those of records."""

    frame: bytes


class Unencoded(NamedTuple):
    """Records among the frames. The small ones are encoded straight into the log's backlog."""

    values: Iterable[object]
    encoder: RecordEncoder


def save_frames(
    frames: Iterable[EncodedRecord | MetadataFrame | Unencoded],
    file: File,
    sync: Sync = "auto",
    storage_options: StorageOptions = None,
    metadata: bytes | None = None,
    *,
    is_timed: bool = False,
) -> None:
    """Write a finished file, which takes the place of `file` only if nothing fails.

    With `is_timed`, a record that waits for a pack is written within a second, even if `frames` blocks.
    """
    log = FrameLog(output_for(file, "w", storage_options, live=False), sync, live=False, metadata=metadata)
    keeper = Keeper(log, named_file(file), 1.0, packs=True) if is_timed else None
    run: Callable[..., None] = keeper.run if keeper else operator.call
    close = keeper.close_log if keeper else log.close
    try:
        log.open()
        for frame in frames:
            if isinstance(frame, MetadataFrame):
                run(log.append_metadata, frame.frame)
            elif isinstance(frame, Unencoded):
                _append_each(frame, log, run)
            else:
                run(log.append, frame)
        close(finish=True)
    except BaseException:
        close(finish=False)
        raise


def _append_each(records: Unencoded, log: FrameLog, run: Callable[..., None]) -> None:
    try_encode = records.encoder.try_encode
    for value in records.values:
        if (encoded := try_encode(value, log.backlog)) is not None:
            run(log.append, records.encoder.finish_for_log(encoded))
