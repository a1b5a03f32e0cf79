"""Options that several commands share."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import click

from .._file_formats import CONVERTED
from .._jobs.inputs import InputOptions
from .._sources.choice import Choice, parse_choice
from .._sources.opening import query_for
from .._sources.options import Following, Layout, SourceOptions
from . import _signals
from ._arguments import limits, stopping_in_good_order, warn_of_unfinished
from ._terminal import say


def _parse_record(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Choice:
    try:
        return parse_choice(texts)
    except (TypeError, ValueError):
        raise click.BadParameter("give numbers or ranges, such as 7, 5:25, ::10 or 3,7,-1") from None


def _parse_layout(context: click.Context, option: click.Parameter, text: str | None) -> Layout:
    if text is None or text in ("C", "channels-last", "stored"):
        return text
    axes = tuple(int(axis) if axis.strip().isdecimal() else -1 for axis in text.split(","))
    if sorted(axes) != list(range(len(axes))):
        raise click.BadParameter("give C, channels-last, stored, or each axis once, as in 0,2,3,1")
    return axes


record = click.option(
    "--record",
    "-r",
    metavar="N",
    multiple=True,
    callback=_parse_record,
    help="Records, counted from 0, where -1 is the last: a number, a range such as 5:25, or a list: 3,7.",
)
where = click.option(
    "--where",
    "-w",
    metavar="CONDITION",
    multiple=True,
    help="Only the records that meet it, such as 'latency > 200 and nonfinite(embedding)'.",
)
follow = click.option(
    "--follow",
    "-f",
    is_flag=True,
    help="Go on with each record that is added to a .ev file or a folder, until Ctrl-C.",
)
compress = click.option("--compress", is_flag=True, help="Compress .ev output, with zstd.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
no_metadata = click.option(
    "--no-metadata",
    is_flag=True,
    help="Leave out the files' metadata, so that only the records remain. A converted table keeps its types.",
)
_FINDING = ("format", "like", "layout", "lossy", "unfinished", "tensor_lists")
_READING = (
    record,
    where,
    click.option(
        "--fields",
        metavar="PATHS",
        multiple=True,
        help="Keep only these paths, such as id,user.id. One that ends in ? need not be in any record.",
    ),
    click.option(
        "--drop", metavar="PATHS", multiple=True, help="Remove these paths, such as 'turns[*].text'."
    ),
    click.option(
        "--format", type=click.Choice(CONVERTED), help="The input's format, if its name does not say."
    ),
    click.option(
        "--like",
        metavar="FILE",
        help="For raw files: a file with the dtypes and shapes, or an ExecuTorch model.pte.",
    ),
    click.option(
        "--layout",
        metavar="ORDER",
        callback=_parse_layout,
        help="How tensors lie in the output, or in raw input: C, channels-last, axes such as 0,2,3,1, or "
        "stored, for each tensor's own order.",
    ),
    click.option(
        "--lossy",
        is_flag=True,
        help="Go on even if something is lost: what the output cannot hold, or a key that is repeated.",
    ),
    click.option(
        "--unfinished",
        is_flag=True,
        help="Read the complete records of a file that was cut short, or whose writer was stopped.",
    ),
    click.option(
        "--tensor-lists",
        is_flag=True,
        help="In Parquet and Arrow, read every list of numbers as a tensor, and write a tensor of one dim "
        "as a list.",
    ),
)


def reading(command: Callable[..., Any]) -> Any:
    """Add the options that say what to read and how. The command gets them together, as `how`."""

    @functools.wraps(command)
    def run(*, where: tuple[str, ...], fields: tuple[str, ...], drop: tuple[str, ...], **options: Any) -> Any:
        finding = {name: options.pop(name) for name in _FINDING}
        follow = Following(lambda: bool(_signals.received), say) if options.pop("follow", False) else None
        # What has come in must have gone out before more is waited for.
        source = SourceOptions(guesses_format=True, follow=follow, before_waiting=sys.stdout.flush, **finding)
        query = query_for(where, fields or None, drop)
        how = InputOptions(source, options.pop("record"), query, limits(), warn_of_unfinished)
        with stopping_in_good_order(how):
            return command(how=how, **options)

    return functools.reduce(lambda decorated, option: option(decorated), reversed(_READING), run)


def choosing(record: Choice, where: tuple[str, ...]) -> InputOptions:
    """The options of a command that looks at the bytes of .ev files, finished or not."""
    source = SourceOptions("ev", unfinished=True)
    return InputOptions(source, record, query_for(where), limits())
