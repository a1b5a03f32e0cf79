"""`ev.convert`."""

import contextlib
import os
from collections.abc import Iterable
from typing import IO, Any

from .._convert.losses import Losses
from .._files.reader import Reader
from .._files.reader_access import files_behind, followed_by, unread_records
from .._format.limits import DEFAULT_LIMITS, Limits
from .._frames.encoder import Compress
from .._helpers.public import public
from .._outputs.targets import Destination, output_format
from .._paths.wanted import Paths
from .._sources.choice import Pick, choice_of
from .._sources.opening import Input, query_for, warn_of_writer
from .._sources.options import Layout, SourceOptions
from .._storage.locations import StorageOptions, file_object
from .conversion import Conversion, OpenInput
from .inputs import InputOptions


@public
def convert(
    source: Input | Reader[Any],
    target: str | os.PathLike[str] | IO[bytes],
    *,
    record: Pick | Iterable[Pick] | None = None,
    where: str | Iterable[str] | None = None,
    fields: Paths | None = None,
    drop: Paths | None = None,
    format: str | None = None,
    to: str | None = None,
    lossy: bool = False,
    compress: Compress = None,
    no_metadata: bool = False,
    unfinished: bool = False,
    tensor_lists: bool = False,
    like: str | os.PathLike[str] | None = None,
    layout: Layout = None,
    limits: Limits | None = None,
    storage_options: StorageOptions = None,
) -> None:
    """Convert records from one format to another, as `evalue convert` does.

    Records and large tensors pass through one piece at a time. If anything fails, a file at `target` stays
    as it was.

    Args:
        source: Anything that `Reader` opens, or a `Reader`. With one that has `follow=True`, the target must
            be new and can be read as it grows. It is finished when another thread closes the Reader.
        target: A path, a URL or a binary file object. Its name gives the format. A name such as
            `part-*.ev` becomes shards.
        record: The records to convert, by their numbers: an int, a slice, or a list of those.
        where, fields, drop, format, unfinished, like, limits, storage_options: As for `Reader`.
        to: The format of `target`, if its name does not say.
        lossy: Convert even if a key, a type, a dtype, a layout or a value would change.
        compress: As for `save`.
        no_metadata: Leave out the input's metadata. The columns of a table keep their types.
        tensor_lists: In Parquet and Arrow, read each list of numbers as a tensor, and write a tensor of one
            dim as a list.
        layout: How tensors lie in the output, or in raw input: "C", "channels-last", "stored", or a tuple
            of axes.

    Raises:
        EncodeError: The output cannot hold something, and `lossy` is not set.
        DecodeError: The input is damaged, cut short or not of its format.
        PathError: No record has a path of `where`, `fields` or `drop`.
        ValueError: An option would have no effect, or `target` is an input and would lose records.

    >>> with ev.Writer("log.ev") as writer:
    ...     for number in range(4):
    ...         writer.write({"id": number, "email": "someone@example.org"})
    >>> ev.convert("log.ev", "log.jsonl", where="id >= 2", drop="email")
    >>> list(ev.Reader("log.jsonl"))
    [{'id': 2}, {'id': 3}]
    """
    place = os.fsdecode(target) if isinstance(target, str | os.PathLike) else file_object(target, "write")
    losses = Losses(output_format(place, to), are_allowed=lossy)
    output = Destination(place, losses, compress, tensor_lists, storage_options=storage_options)
    options = SourceOptions(
        format=format,
        unfinished=unfinished,
        storage_options=storage_options,
        lossy=lossy,
        tensor_lists=tensor_lists,
        like=None if like is None else os.fsdecode(like),
        layout=layout,
    )
    inputs = InputOptions(
        options,
        choice_of(record),
        query_for(where, fields, drop),
        limits or DEFAULT_LIMITS,
        lambda file: None if unfinished else warn_of_writer(file),
    )
    if isinstance(source, Reader):
        opened = OpenInput(unread_records(source), files_behind(source), followed_by(source))
        inputs = inputs._replace(limits=limits or opened.records.decoder.limits)
        output = output._replace(is_live=opened.followed is not None)
        Conversion(opened, inputs, output, no_metadata=no_metadata).run()
        return
    conversion = Conversion(source, inputs, output, no_metadata=no_metadata)
    with contextlib.closing(conversion.records):
        conversion.run()
