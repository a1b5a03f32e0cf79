"""`save`, for a name of another format."""

import os
from collections.abc import Mapping
from typing import Any

from .._convert.losses import Losses
from .._file_formats import CONVERTED
from .._frames.encoder import Compress, RecordEncoder, metadata_entries
from .._frames.round_trip import loaded_from
from .._helpers.spelling import option
from .._storage.durability import Sync
from .._storage.locations import File, StorageOptions, file_object
from .raw import write_for_device
from .records import one_section, write_records
from .targets import Destination, output_format


def destination_for(
    file: File, format: str, lossy: bool, compress: Compress, sync: Sync, storage_options: StorageOptions
) -> Destination:
    target = os.fsdecode(file) if isinstance(file, str | os.PathLike) else file_object(file, "write")
    losses = Losses(output_format(target, format), are_allowed=lossy)
    return Destination(target, losses, compress, sync=sync, storage_options=storage_options)


def save_value(
    value: Any,
    metadata: Mapping[str, Any] | None,
    encoder: RecordEncoder,
    output: Destination,
    *,
    exact: bool,
) -> None:
    """Write a value as `convert` would write its .ev file. What the user asked for is never left out."""
    format = CONVERTED[output.format]
    if output.compress:
        raise ValueError(
            f"{option('compress')} is for .ev files; to compress text, end its name in .gz or .zst"
        )
    if exact and not format.holds_marks:
        raise ValueError(
            f"a {format.name} file does not say which types it holds, so exact=True cannot be kept"
        )
    if encoder.metadata(metadata) and not format.holds_metadata:
        output.losses.add("the metadata")
    record = loaded_from(encoder.split(value), keeps_marks=exact)
    entries = loaded_from(encoder.split(metadata_entries(metadata or {})), keeps_marks=exact)
    if format.name in ("bin", "bpte"):
        write_for_device([record], output, is_several=False, is_layout_known=False)
    else:
        write_records(lambda: one_section([record], entries), output)
