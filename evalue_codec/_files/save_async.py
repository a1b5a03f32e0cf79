"""Saves a value in the background."""

import os
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from .._codec.registry import Registry
from .._frames.encoder import Compress, RecordEncoder
from .._helpers.public import public
from .._log.saving import save_frames
from .._storage.durability import Sync, check_sync
from .._storage.locations import File, StorageOptions, local_path, place_of, refuse_other_formats, shown_file
from .background import saves
from .snapshots import snapshot


@public
def save_async(
    value: Any,
    file: File,
    *,
    metadata: Mapping[str, Any] | None = None,
    exact: bool = False,
    compress: Compress = None,
    sync: Sync = "auto",
    registry: Registry | None = None,
    storage_options: StorageOptions = None,
) -> Future[None]:
    """Take a snapshot of a value, and `save` that in the background. The value may change once this returns.

    Saves finish in the order of their calls. Python's exit waits for them, and so does a read of the same
    path. If two large ones are pending, a third waits before it takes its snapshot.

    Args:
        value, file, metadata, exact, compress, sync, registry, storage_options: As for `save`.

    Returns:
        A Future, which gets any error of the writing. An error that nobody asks about is printed, and
        gives the process a failing exit status unless a later `save_async` to that file succeeds.

    Raises:
        EncodeError: Some part of the value has no form in the format.

    >>> weights = np.zeros(1000)
    >>> future = ev.save_async({"w": weights}, "checkpoint.ev")
    >>> weights += 1
    >>> future.result()
    >>> float(ev.load("checkpoint.ev")["w"].max())
    0.0
    """
    check_sync(sync)
    refuse_other_formats(file)
    encoder = RecordEncoder(compress=compress, registry=registry, exact=exact)
    metadata_frame = encoder.metadata(metadata)
    path = local_path(file)
    target = file if path is None else os.path.join(os.getcwd(), path)  # the program may change its folder
    saves.make_room()
    data, tensors = encoder.split(value)
    copies = snapshot(tensors)

    def write() -> None:
        save_frames([encoder.frame(data, copies)], target, sync, storage_options, metadata_frame)

    return saves.submit(
        write, place_of(file), shown_file(file), len(data) + sum(one.nbytes for one in copies)
    )
