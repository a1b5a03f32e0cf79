"""`evalue convert`."""

from collections.abc import Iterator
from typing import Any

import click

from .._convert import UserError
from .._convert._fitting import with_layout
from .._convert.losses import Losses
from .._convert.safetensors import METADATA, split_metadata
from .._debug.layer_records import is_layer
from .._format.foreign import CONVERTED
from .._format.paths import quoted
from . import _options
from ._options import Reading
from ._outputs import output_format
from ._overwriting import refuse_to_follow_output, refuse_to_replace
from ._reading.base import Input, Records
from ._reading.metadata import Metadata, among_the_weights, with_metadata
from ._reading.opening import open_arriving, open_model, open_records, says_layout
from ._terminal import progress, say
from ._unused import refuse_unused
from ._writing import holds_many, write_for_device, write_records


@click.command("convert")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@click.option("--to", type=click.Choice(CONVERTED), help="The format of OUT, if its name does not say.")
@click.option("--compress", is_flag=True, help="Compress .ev output, with zstd.")
@_options.no_metadata
@_options.follow
@_options.reading
def command(
    source: str, target: str, to: str | None, compress: bool, no_metadata: bool, how: Reading
) -> None:
    """Convert IN to the format that the name of OUT implies.

    The formats are .ev, its text form .evt, .npy, .npz, .safetensors, .pt, ONNX's .pb, .json, .jsonl,
    .parquet, .arrow, raw .bin (one tensor, or a folder/ of them), ExecuTorch's .bpte, and with --to, its
    Android bytes and a bare value.

    Metadata goes along between .ev, .evt, .safetensors, .parquet and .arrow.

    An OUT such as 'part-*.ev' becomes shards of up to 256 MiB.

    With --like model.pte, raw files and a .bpte get that model's inputs: in its order, dtypes and layouts.
    """
    format = output_format(target, to)
    if compress and format != "ev":
        raise UserError("--compress is for .ev output")
    if how.follow and not CONVERTED[format].streams:
        raise UserError("--follow can write .ev, .evt and .jsonl, since the other formats need an end")
    records = (open_arriving if CONVERTED[format].streams else open_records)(
        source, _options.for_output(how, format)
    )
    model = open_model(how.like) if format in ("bin", "bpte") and records.format != "bin" else None
    refuse_unused(how, [records], format, uses_model=model is not None)
    is_whole_copy = format == records.format == "ev" and _keeps_all(records, how) and not no_metadata
    refuse_to_replace(target, [how.like] if is_whole_copy else [how.like, *records.paths])
    if how.follow:
        refuse_to_follow_output(target, source)
    losses = Losses(format, are_allowed=how.lossy)
    if isinstance(records, Input):
        _check_count(records, target, losses, how)

    def values() -> Iterator[Any]:
        return _for_output(records, format, how, no_metadata=no_metadata, has_model=model is not None)

    with progress("converting", [records], prints=target == "-"):
        if format in ("bin", "bpte") and isinstance(records, Input):
            is_several = len(records.chosen(how.record)) != 1
            write_for_device(
                values(), target, losses, model, is_several=is_several, is_layout_known=says_layout(how)
            )
        else:
            write_records(values, target, losses, how, "zstd" if compress else None)
    if str(losses):
        say(f"warning: lost {losses}")


def _check_count(records: Input, target: str, losses: Losses, how: Reading) -> None:
    if not holds_many(target, losses.format):
        records.only(how.record)
    if records.columns and not len(records):
        losses.add(f"the columns {', '.join(map(quoted, records.columns[:8]))}, since there is no row")


def _for_output(
    records: Records, format: str, how: Reading, *, no_metadata: bool, has_model: bool
) -> Iterator[Any]:
    """The records for the output, with any `Metadata` that it is to have."""
    has_metadata = CONVERTED[format].holds_metadata and not no_metadata
    keeps_all = not has_model and how.layout is None
    for value in with_metadata(records, how.record) if has_metadata else records.each(how.record):
        if keeps_all and type(value) is dict and METADATA not in value:
            yield value
        elif type(value) is Metadata:
            older = (
                among_the_weights(records) if format == "safetensors" and isinstance(records, Input) else {}
            )
            yield Metadata(older | value.entries)
        elif not (has_model and is_layer(value)):
            weights, texts = split_metadata(value)
            if format == "pt" and texts and not no_metadata:
                say(f"warning: load_state_dict will refuse the key {METADATA}; --no-metadata leaves it out")
            yield with_layout(weights if no_metadata or format == "safetensors" else value, how.layout)


def _keeps_all(records: Records, how: Reading) -> bool:
    """Whether a file may be rewritten in place, as to compress it."""
    if not isinstance(records, Input) or how.query or len(records.paths) > 1 or not records.is_finished:
        return False
    return how.record is None or len(set(records.chosen(how.record))) == len(records)
