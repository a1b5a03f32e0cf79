"""`evalue convert`."""

import click

from .._file_formats import CONVERTED
from .._jobs.conversion import Conversion
from .._jobs.inputs import InputOptions
from . import _options
from ._arguments import input_named
from ._output import destination, format_of_output, report_losses
from ._terminal import progress


@click.command("convert")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@click.option("--to", type=click.Choice(CONVERTED), help="The format of OUT, if its name does not say.")
@_options.compress
@_options.no_metadata
@_options.follow
@_options.reading
def command(
    source: str, target: str, to: str | None, compress: bool, no_metadata: bool, how: InputOptions
) -> None:
    """Convert IN to the format that the name of OUT implies.

    The formats are .ev, its text form .evt, .npy, .npz, .safetensors, .pt, ONNX's .pb, .json, .jsonl,
    .parquet, .arrow, raw .bin (one tensor, or a folder/ of them), ExecuTorch's .bpte, and with --to, its
    Android bytes and a bare value.

    Metadata goes along between .ev, .evt, .safetensors, .parquet and .arrow.

    An OUT such as 'part-*.ev' becomes shards of up to 256 MiB.

    With --like model.pte, raw files and a .bpte get that model's inputs: in its order, dtypes and layouts.
    """
    output = destination(target, format_of_output(target, to), how, "zstd" if compress else None)
    conversion = Conversion(input_named(source), how, output, no_metadata=no_metadata)
    with progress("converting", [conversion.records], prints=target == "-"):
        conversion.run()
    report_losses(output)
