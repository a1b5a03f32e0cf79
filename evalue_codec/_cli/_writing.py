"""Writes records in any format, for `convert` and `get`."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from .. import _convert
from .._convert import UserError, bin, bpte
from .._convert._tables.columns import TableOptions
from .._convert.losses import Losses, write_checked
from .._convert.pte import Method
from .._format.foreign import CONVERTED
from .._format.paths import Steps
from .._frames.frame_log import save_frames
from .._lazy.in_pieces import for_encoding, read_tensors
from .._records.encoder import Compress, RecordEncoder
from .._storage.destinations import remove
from ._options import Reading
from ._outputs import is_folder, is_pattern, writing
from ._raw import write_raw

Passes = Callable[[], Iterator[Any]]
"""Each call gives the records again."""


def holds_many(name: str, format: str) -> bool:
    if format == "bin":
        return is_folder(name)
    return format in CONVERTED and CONVERTED[format].holds_many


def write_records(
    records: Passes,
    name: str,
    losses: Losses,
    how: Reading,
    compress: Compress = None,
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Write records in the format that `losses` names, and note there what that format cannot hold.

    A format that has no place for `metadata` leaves it out, and that is no loss.
    """
    metadata = metadata or {}
    if is_pattern(name):
        _write_shards(records(), name, compress, metadata)
        return
    if losses.format == "ev":
        encoder = RecordEncoder(compress=compress)
        frames = (encoder.encode(for_encoding(record)) for record in records())
        with writing(name) if name == "-" else contextlib.nullcontext(name) as target:
            save_frames(frames, target, metadata=encoder.metadata(metadata))
        return
    with writing(name) as file:
        if CONVERTED[losses.format].is_table:
            options = TableOptions(losses.add if how.lossy else None, how.tensor_lists, metadata)
            _convert.module_for(losses.format).write_all(records, file, options)
        else:
            write_checked(records(), file, losses, metadata)


def _write_shards(
    records: Iterable[Any], pattern: str, compress: Compress, metadata: Mapping[str, Any]
) -> None:
    """Shards that lack their last ones look whole, so a run that fails removes those that it wrote."""
    from ..datasets import ShardWriter

    try:
        writer = ShardWriter(pattern, metadata=metadata, flush_every=None, compress=compress)
    except FileExistsError as error:
        raise UserError(
            f"{error.filename} is there already; remove the old shards, or give another name"
        ) from None
    try:
        with writer:
            for record in records:
                writer.write(for_encoding(record))
    except BaseException:
        for path in writer.paths:
            with contextlib.suppress(OSError):
                remove(path)
        raise


def write_for_device(
    values: Iterable[Any],
    name: str,
    losses: Losses,
    model: Method | None = None,
    *,
    is_several: bool,
    is_layout_known: bool,
) -> None:
    """Write raw files or a .bpte."""

    def leaves_of(value: Any) -> dict[Steps, Any]:
        if model:
            return model.fit_inputs(read_tensors(value), losses.add, keeps_shapes=False)
        losses.add(*bin.losses(value))
        tensors = bin.raw_tensors(value)
        if not is_layout_known:
            bin.require_c_order(tensors)
        return tensors

    if losses.format == "bin":
        write_raw(map(leaves_of, values), name, is_several=is_several)
    elif model:
        with writing(name) as file:
            bpte.write_cases(map(read_tensors, values), model, file, losses.add)
    else:
        raise UserError("a .bpte holds a model too; give --like model.pte")
