"""`evalue convert`."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterable
from typing import Any

import click

from .. import _convert
from .._convert import FORMATS, HOLD_MANY_RECORDS, ReadOptions, UserError, bin
from .._debug.diff import Difference, differences
from .._debug.numbers import Tolerance
from .._files.saving import save_frames
from .._format.dtypes import Array
from .._format.layout import layout_name
from .._format.limits import NO_LIMITS
from .._format.tensor_bytes import StoredTensor
from .._records.encoder import Compress, RecordEncoder
from . import _options
from ._inputs import open_records
from ._outputs import is_folder, output_format, scratch, writing
from ._terminal import progress, say

_LOSSES_SHOWN = 4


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
@click.option("--lossy", is_flag=True, help="Convert even if OUT cannot hold everything.")
@click.option(
    "--compress",
    type=click.Choice(["zstd"]),
    is_flag=False,
    flag_value="zstd",
    help="Compress large tensors in .ev.",
)
@_options.record
@_options.input_format
@_options.like
def command(
    source: str,
    target: str,
    to: str | None,
    lossy: bool,
    compress: Compress,
    record: int | None,
    input_format: str | None,
    like: str | None,
) -> None:
    """Convert IN to the format that the name of OUT implies.

    The formats are .ev, .npy, .npz, .safetensors, .pt, ONNX's .pb, .json, .jsonl, raw .bin (one tensor,
    or a folder/ of them), and with --to, ExecuTorch's bytes and a bare value.
    """
    format = output_format(target, to)
    if compress and format != "ev":
        raise UserError("--compress is for .ev output")
    records = open_records(source, input_format, like, record)
    with progress("converting", records.sources):
        takes_all = record is None and (format in HOLD_MANY_RECORDS or len(records) == 1)
        values: Iterable[Any] = records if takes_all else [records.read(records.only(record))]
        if format == "ev":
            with writing(target) if target == "-" else contextlib.nullcontext(target) as file:
                save_frames(map(RecordEncoder(compress=compress).encode, values), file)
            return
        convert = _write_raw if format == "bin" else losses_in
        lost = convert(list(iter(values)), target, format, lossy=lossy)
    if lost:
        say(f"warning: lost {lost}")


def losses_in(values: list[Any], name: str, format: str, *, lossy: bool) -> str:
    """Write `values`, and return what reading them back shows to be lost: an error, unless `lossy`."""
    with scratch() as trial:
        _convert.module_for(format).write(values, trial)
        trial.seek(0)
        pairs = zip(values, _convert.read(format, trial, ReadOptions(NO_LIMITS)), strict=True)
        found = (difference for pair in pairs for difference in differences(*pair, Tolerance(0, 0)))
        lost = _allowed((_as_loss(difference) for difference in found if difference.first), format, lossy)
        trial.seek(0)
        with writing(name) as file:
            shutil.copyfileobj(trial, file)
    return lost


def tell_raw_layout(name: str, array: Array) -> None:
    """Nothing in the file says this, and a runner that assumes otherwise gives wrong numbers silently."""
    spec = StoredTensor(array).spec
    say(f"{name}: {spec}, little-endian, layout {layout_name(spec.order)}")


def _write_raw(values: list[Any], name: str, format: str, *, lossy: bool) -> str:
    (value,) = values
    lost, files = _allowed(bin.losses(value), format, lossy), bin.file_names(value)
    if not files:
        raise UserError("there is no tensor to write")
    if is_folder(name):
        os.makedirs(name, exist_ok=True)
        if stale := [entry for entry in os.listdir(name) if entry.endswith(".bin") and entry not in files]:
            raise UserError(f"{name} already has {stale[0]}, which would be taken for one of these tensors")
    elif len(files) > 1:
        raise UserError(f"a .bin file holds one tensor, and there are {len(files)}; give a folder/ as OUT")
    paths = {os.path.join(name, entry) if is_folder(name) else name: array for entry, array in files.items()}
    with contextlib.ExitStack() as all_or_none:
        for path, array in paths.items():
            bin.write([array], file := all_or_none.enter_context(writing(path)))
            file.flush()
    for path, array in paths.items():
        tell_raw_layout(path, array)
    return lost


def _as_loss(difference: Difference) -> str:
    place = "the value" if difference.path == "." else difference.path
    if difference.second is None:
        return f"{place} (renamed or left out)"
    return f"the {difference.kind} of {place} ({difference.first} becomes {difference.second})"


def _allowed(losses: Iterable[str], format: str, lossy: bool) -> str:
    first = list(itertools.islice(losses, _LOSSES_SHOWN + 1))
    summary = "; ".join(first[:_LOSSES_SHOWN]) + ("; and more" if first[_LOSSES_SHOWN:] else "")
    if summary and not lossy:
        raise UserError(f"{format} would lose {summary}. Give --lossy to convert anyway")
    return summary
