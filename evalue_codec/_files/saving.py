"""Writing a file whole or not at all."""

import contextlib
import io
import os
from collections.abc import Iterable, Iterator
from typing import IO

from .._records.encoder import EncodedFrame
from .durability import Sync, is_durable
from .frame_log import FrameLog
from .local_outputs import Device, LocalFile
from .locations import File, StorageOptions, file_object, is_url, local_path
from .outputs import Output


def output_for(file: File, mode: str, storage_options: StorageOptions = None, *, live: bool) -> Output:
    """The output, not yet open. `live` is for a Writer, whose file is visible while it grows."""
    path = local_path(file)
    if path is None and is_url(file):
        from .uploads import Upload

        return Upload(str(file), mode, storage_options)
    if path is None:
        return Output(file_object(file, "write"))
    is_special = os.path.exists(path) and not os.path.isfile(path)
    return Device(path) if is_special else LocalFile(path, mode, live=live)


def save_frames(
    frames: Iterable[EncodedFrame], file: File, sync: Sync = "auto", storage_options: StorageOptions = None
) -> None:
    """Write a finished file, which takes the place of `file` only if nothing fails."""
    log = FrameLog(output_for(file, "w", storage_options, live=False), sync, live=False)
    try:
        log.open()
        for frame in frames:
            log.append(frame)
        log.close(finish=True)
    except BaseException:
        log.close(finish=False)
        raise


def remove(name: str) -> None:
    """Remove the file at a path or a URL."""
    if (path := local_path(name)) is not None:
        os.unlink(path)
        return
    from .remote import Remote

    remote = Remote(name, None)
    remote.attempt(lambda filesystem: filesystem.rm_file(remote.path))


@contextlib.contextmanager
def replacing(name: str) -> Iterator[IO[bytes]]:
    """A file for any bytes, which takes the place of `name` only if the block ends without an error."""
    output = output_for(name, "w", live=False)
    try:
        output.open()
        file = io.BufferedWriter(output.file) if isinstance(output.file, io.RawIOBase) else output.file
        yield file
        file.flush()
        output.commit(is_durable("auto", replaces=output.replaces), last=True)
        output.close()
    except BaseException:
        output.close()
        raise
