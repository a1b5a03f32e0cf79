"""Writes records in any format, for `convert` and `get`."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from .. import _convert
from .._convert import UserError, bin, bpte
from .._convert._tables.columns import TableOptions
from .._convert.losses import Losses, write_checked
from .._convert.pte import Method
from .._format.foreign import CONVERTED
from .._format.paths import Steps
from .._frames.encoder import Compress, EncodedFrame, RecordEncoder
from .._lazy.in_pieces import for_encoding, read_tensors
from .._log.frame_log import MetadataFrame, save_frames
from ._options import Reading
from ._outputs import about_output, growing, is_folder, is_pattern, writing
from ._raw import write_raw
from ._reading.metadata import Metadata
from ._shards import write_shards

Passes = Callable[[], Iterator[Any]]
"""Each call gives the records again."""


def holds_many(name: str, format: str) -> bool:
    if format == "bin":
        return is_folder(name)
    return format in CONVERTED and CONVERTED[format].holds_many


def write_records(
    records: Passes, name: str, losses: Losses, how: Reading, compress: Compress = None
) -> None:
    """Write records in the format that `losses` names, and note there what that format cannot hold.

    A format that has no place for the `Metadata` among them leaves it out, and that is no loss.
    """
    if is_pattern(name):
        with about_output(name):
            write_shards(records(), name, compress, is_live=how.follow)
    elif losses.format == "ev":
        is_file = name != "-" and not how.follow
        with (
            about_output(name),
            contextlib.nullcontext(name) if is_file else opened(name, "ev", how) as target,
        ):
            save_frames(_frames(records(), RecordEncoder(compress=compress)), target)
    else:
        with opened(name, losses.format, how) as file:
            _write_other(records, file, losses, how)


def opened(name: str, format: str, how: Reading) -> contextlib.AbstractContextManager[IO[bytes]]:
    return growing(name) if how.follow else writing(name, streams=CONVERTED[format].streams)


def flushing(items: Iterable[Any], file: IO[bytes], how: Reading) -> Iterator[Any]:
    """With --follow, what was written for one item is in the file before the next is waited for."""
    return _each_flushed(items, file) if how.follow else iter(items)


def _each_flushed(items: Iterable[Any], file: IO[bytes]) -> Iterator[Any]:
    for item in items:
        yield item
        file.flush()


def write_text(items: Iterable[Any], file: IO[bytes], abridge: Any = None) -> None:
    from .._text.writing import HEADER, write_metadata, write_record

    file.write(HEADER)
    for item in items:
        if type(item) is Metadata:
            write_metadata(item.entries, file, abridge)
        else:
            write_record(item, file, abridge)


def _frames(items: Iterable[Any], encoder: RecordEncoder) -> Iterator[EncodedFrame | MetadataFrame]:
    for item in items:
        if type(item) is not Metadata:
            yield encoder.encode(for_encoding(item))
        elif frame := encoder.metadata(item.entries):
            yield MetadataFrame(frame)


def _write_other(items: Passes, file: IO[bytes], losses: Losses, how: Reading) -> None:
    if losses.format == "evt":
        write_text(flushing(items(), file, how), file)
        return

    def records() -> Iterator[Any]:
        return (item for item in flushing(items(), file, how) if type(item) is not Metadata)

    format = CONVERTED[losses.format]
    first = next(items(), None) if format.holds_metadata else None
    metadata = first.entries if type(first) is Metadata else {}
    if format.is_table:
        options = TableOptions(losses.add if how.lossy else None, how.tensor_lists, metadata)
        _convert.module_for(losses.format).write_all(records, file, options)
    else:
        write_checked(records(), file, losses, metadata)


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
