"""`evalue convert`."""

import itertools
from collections.abc import Iterator
from typing import Any

import click

from .._convert import FORMATS, UserError
from .._convert._fitting import with_layout
from .._convert.losses import Losses
from .._convert.safetensors import METADATA, has_metadata, without_metadata
from .._debug.layer_records import is_layer
from .._records.encoder import Compress
from . import _options
from ._inputs import open_model, open_records
from ._options import Reading
from ._outputs import output_format
from ._terminal import progress, say
from ._writing import holds_many, write_for_device, write_records


class _Convert(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--compress` may name its codec, but click would also take a file name after it for one."""
        pairs = itertools.zip_longest(args, args[1:])
        spelled = [
            "--compress=zstd" if arg == "--compress" and then != "zstd" else arg for arg, then in pairs
        ]
        return super().parse_args(ctx, spelled)


@click.command("convert", cls=_Convert)
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@click.option("--to", type=click.Choice(FORMATS), help="The format of OUT, if its name does not say.")
@click.option(
    "--compress",
    type=click.Choice(["zstd"]),
    is_flag=False,
    flag_value="zstd",
    help="Compress large tensors in .ev.",
)
@_options.no_metadata
@_options.reading
def command(
    source: str, target: str, to: str | None, compress: Compress, no_metadata: bool, how: Reading
) -> None:
    """Convert IN to the format that the name of OUT implies.

    The formats are .ev, .npy, .npz, .safetensors, .pt, ONNX's .pb, .json, .jsonl, .parquet, .arrow, raw .bin
    (one tensor, or a folder/ of them), ExecuTorch's .bpte, and with --to, its Android bytes and a bare value.

    With --like model.pte, raw files and a .bpte get that model's inputs: in its order, dtypes and layouts.
    """
    format = output_format(target, to)
    if compress and format != "ev":
        raise UserError("--compress is for .ev output")
    records, losses = open_records(source, how), Losses(format, are_allowed=how.lossy)
    model = open_model(how.like) if format in ("bin", "bpte") and records.format != "bin" else None
    if not holds_many(target, format):
        records.only(how.record)

    def values() -> Iterator[Any]:
        for value in (value for value in records.each(how.record) if not (model and is_layer(value))):
            if format == "pt" and has_metadata(value) and not no_metadata:
                say(f"warning: load_state_dict will refuse the key {METADATA}; --no-metadata leaves it out")
            yield with_layout(without_metadata(value) if no_metadata else value, how.layout)

    with progress("converting", [records]):
        if format in ("bin", "bpte"):
            write_for_device(values(), target, losses, model, is_several=len(records.chosen(how.record)) != 1)
        else:
            write_records(values, target, losses, compress)
    if str(losses):
        say(f"warning: lost {losses}")
