"""`evalue convert`."""

import contextlib
import itertools
import shutil
from collections.abc import Iterable
from typing import Any

import click

from .. import _convert
from .._convert import FORMATS, HOLD_MANY_RECORDS, ReadOptions, UserError, bin, bpte
from .._convert._fitting import with_layout
from .._convert.pte import Method
from .._debug.differences import Difference, differences
from .._debug.layer_records import is_layer
from .._debug.rules import Rules
from .._files.saving import save_frames
from .._format.limits import NO_LIMITS
from .._format.paths import Steps
from .._records.encoder import Compress, RecordEncoder
from . import _options
from ._inputs import open_model, open_records
from ._outputs import is_folder, output_format, scratch, writing
from ._raw import write_raw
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
@_options.layout
def command(
    source: str,
    target: str,
    to: str | None,
    lossy: bool,
    compress: Compress,
    record: int | None,
    input_format: str | None,
    like: str | None,
    layout: Any,
) -> None:
    """Convert IN to the format that the name of OUT implies.

    The formats are .ev, .npy, .npz, .safetensors, .pt, ONNX's .pb, .json, .jsonl, raw .bin (one tensor,
    or a folder/ of them), ExecuTorch's .bpte, and with --to, its Android bytes and a bare value.

    With --like model.pte, raw files and a .bpte get that model's inputs: in its order, dtypes and layouts.
    """
    format = output_format(target, to)
    if compress and format != "ev":
        raise UserError("--compress is for .ev output")
    records = open_records(source, input_format, like, record, layout)
    model = open_model(like) if format in ("bin", "bpte") and records.format != "bin" else None
    holds_many = format in HOLD_MANY_RECORDS or (format == "bin" and is_folder(target))
    takes_all = record is None and (holds_many or len(records) == 1)
    with progress("converting", records.sources):
        chosen: Iterable[Any] = records if takes_all else [records.read(records.only(record))]
        values = (with_layout(value, layout) for value in chosen if not (model and is_layer(value)))
        if format == "ev":
            with writing(target) if target == "-" else contextlib.nullcontext(target) as file:
                save_frames(map(RecordEncoder(compress=compress).encode, values), file)
            return
        if format in ("bin", "bpte"):
            lost = for_device(values, target, format, model, takes_all and len(records) != 1, lossy=lossy)
        else:
            lost = losses_in(list(values), target, format, lossy=lossy)
    if lost:
        say(f"warning: lost {lost}")


def for_device(
    values: Iterable[Any], name: str, format: str, model: Method | None, is_several: bool, *, lossy: bool
) -> str:
    """Write raw files or a .bpte, and return what is lost: an error, unless `lossy`."""
    losses: list[str] = []

    def lose(*found: str) -> None:
        losses.extend(found)
        _allowed(losses, format, lossy)

    def leaves_of(value: Any) -> dict[Steps, Any]:
        if model:
            return model.fit_inputs(value, lose)
        lose(*bin.losses(value))
        return bin.raw_tensors(value)

    if format == "bin":
        write_raw(map(leaves_of, values), name, is_several=is_several, is_for_model=bool(model))
    elif model:
        with writing(name) as file:
            bpte.write_cases(values, model, file, lose)
    else:
        raise UserError("a .bpte holds a model too; give --like model.pte")
    return _allowed(losses, format, lossy)


def losses_in(values: list[Any], name: str, format: str, *, lossy: bool) -> str:
    """Write `values`, and return what reading them back shows to be lost: an error, unless `lossy`."""
    with scratch() as trial:
        _convert.module_for(format).write(values, trial)
        trial.seek(0)
        pairs = zip(values, _convert.read(format, trial, ReadOptions(NO_LIMITS)), strict=True)
        found = (difference for pair in pairs for difference in differences(*pair, Rules()))
        lost = _allowed((_as_loss(difference) for difference in found if difference.first), format, lossy)
        trial.seek(0)
        with writing(name) as file:
            shutil.copyfileobj(trial, file)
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
