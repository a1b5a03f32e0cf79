"""From what a user names a file by to the output that writes it."""

import contextlib
import io
import os
from collections.abc import Iterator
from typing import IO

from .durability import Sync, is_durable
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


def remove(name: str, storage_options: StorageOptions = None) -> None:
    """Remove the file at a path or a URL."""
    if (path := local_path(name)) is not None:
        os.unlink(path)
        return
    from .remote import Remote

    remote = Remote(name, storage_options)
    remote.attempt(lambda filesystem: filesystem.rm_file(remote.path))


@contextlib.contextmanager
def replacing(name: str, sync: Sync = "auto", storage_options: StorageOptions = None) -> Iterator[IO[bytes]]:
    """A file for any bytes, which takes the place of `name` only if the block ends without an error."""
    output = output_for(name, "w", storage_options, live=False)
    try:
        output.open()
        file = io.BufferedWriter(output.file) if isinstance(output.file, io.RawIOBase) else output.file
        yield file
        file.flush()
        output.commit(is_durable(sync, replaces=output.replaces), last=True)
        output.close()
    except BaseException:
        output.close()
        raise
