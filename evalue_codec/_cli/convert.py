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
from ._inputs import open_model, open_records, says_layout
from ._metadata import among_the_weights, carried
from ._options import Reading
from ._outputs import output_format
from ._overwriting import refuse_to_replace
from ._records import Input
from ._terminal import progress, say
from ._writing import holds_many, write_for_device, write_records


@click.command("convert")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@click.option("--to", type=click.Choice(CONVERTED), help="The format of OUT, if its name does not say.")
@click.option("--compress", is_flag=True, help="Compress .ev output, with zstd.")
@_options.no_metadata
@_options.reading
def command(
    source: str, target: str, to: str | None, compress: bool, no_metadata: bool, how: Reading
) -> None:
    """Convert IN to the format that the name of OUT implies.

    The formats are .ev, .npy, .npz, .safetensors, .pt, ONNX's .pb, .json, .jsonl, .parquet, .arrow, raw .bin
    (one tensor, or a folder/ of them), ExecuTorch's .bpte, and with --to, its Android bytes and a bare value.

    Metadata goes along between .ev, .safetensors, .parquet and .arrow.

    An OUT such as 'part-*.ev' becomes shards of up to 256 MiB.

    With --like model.pte, raw files and a .bpte get that model's inputs: in its order, dtypes and layouts.
    """
    format = output_format(target, to)
    if compress and format != "ev":
        raise UserError("--compress is for .ev output")
    records = open_records(source, how)
    losses = Losses(format, are_allowed=how.lossy)
    is_whole_copy = format == records.format == "ev" and _keeps_all(records, how) and not no_metadata
    refuse_to_replace(target, [how.like] if is_whole_copy else [how.like, *records.paths])
    model = open_model(how.like) if format in ("bin", "bpte") and records.format != "bin" else None
    if not holds_many(target, format):
        records.only(how.record)

    if records.columns and not len(records):
        losses.add(f"the columns {', '.join(map(quoted, records.columns[:8]))}, since there is no row")

    def values() -> Iterator[Any]:
        for value in (value for value in records.each(how.record) if not (model and is_layer(value))):
            weights, texts = split_metadata(value)
            if format == "pt" and texts and not no_metadata:
                say(f"warning: load_state_dict will refuse the key {METADATA}; --no-metadata leaves it out")
            yield with_layout(weights if no_metadata or format == "safetensors" else value, how.layout)

    with progress("converting", [records]):
        if format in ("bin", "bpte"):
            is_several = len(records.chosen(how.record)) != 1
            write_for_device(
                values(), target, losses, model, is_several=is_several, is_layout_known=says_layout(how)
            )
        else:
            metadata = {} if no_metadata else _metadata_for(format, records)
            write_records(values, target, losses, how, "zstd" if compress else None, metadata)
    if str(losses):
        say(f"warning: lost {losses}")


def _metadata_for(format: str, records: Input) -> dict[str, Any]:
    if not CONVERTED[format].holds_metadata:
        return {}
    return (among_the_weights(records) if format == "safetensors" else {}) | carried(records)


def _keeps_all(records: Input, how: Reading) -> bool:
    """Whether a file may be rewritten in place, as to compress it."""
    return len(records.paths) == 1 and records.is_finished and len(records.chosen(how.record)) == len(records)
