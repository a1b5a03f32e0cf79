"""`save_async`."""

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np

from .._codec.registry import Registry
from .._format.dtypes import Array
from .._format.tensor_bytes import StoredTensor
from .._frames.frame_log import save_frames
from .._helpers.public import public
from .._helpers.threads import on_all_cores
from .._records.encoder import Compress, RecordEncoder
from .._storage.durability import Sync, check_sync
from .._storage.locations import File, StorageOptions, local_path, place_of, refuse_other_formats, shown_file
from .background import saves

_BLOCK = 4 << 20  # bytes that one thread copies at a time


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

    Saves land in the order of their calls, and Python's exit waits for them. If two large ones are still to
    land, a third waits before it takes its snapshot.

    Args:
        value, file, metadata, exact, compress, sync, registry, storage_options: As for `save`.

    Returns:
        A Future, which gets any error of the writing. One that nobody asks about is printed.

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


def snapshot(tensors: Sequence[StoredTensor]) -> list[StoredTensor]:
    """Tensors that nothing else can change, and are stored just as these would be."""
    copies = {id(one): one.spec.over(np.empty(one.nbytes, np.uint8)) for one in tensors if not one.is_private}
    jobs = (job for one in tensors if id(one) in copies for job in _copying(one, copies[id(one)]))
    on_all_cores(jobs, sum(copy.nbytes for copy in copies.values()))
    return [StoredTensor(copies[id(one)]) if id(one) in copies else one for one in tensors]


def _copying(tensor: StoredTensor, copy: Array) -> Iterator[Any]:
    source = tensor.array().transpose(tensor.spec.order or range(copy.ndim))
    target = copy.transpose(tensor.spec.order or range(copy.ndim))
    if source.flags.c_contiguous:
        source = source.reshape(-1)
        target = target.reshape(-1)
    rows = max(1, _BLOCK * len(target) // (target.nbytes or 1))
    for start in range(0, len(target), rows):
        yield functools.partial(np.copyto, target[start : start + rows], source[start : start + rows])
