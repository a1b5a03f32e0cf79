"""Options that several commands share."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import click

from .._format.foreign import CONVERTED
from ._records import Choice


class Reading(NamedTuple):
    """How to read the inputs of a command that takes any format."""

    record: Choice = None
    format: str | None = None
    like: str | None = None
    layout: Any = None
    lossy: bool = False
    unfinished: bool = False
    tensor_lists: bool = False


def _parse_record(context: click.Context, option: click.Parameter, text: str | None) -> Choice:
    try:
        if text is None or ":" not in text:
            return None if text is None else int(text)
        choice = slice(*(int(part) if part else None for part in text.split(":")))
        if choice.indices(0)[2] > 0:
            return choice
    except (TypeError, ValueError):
        pass
    raise click.BadParameter("give a number, or a range such as 5:25 or ::10")


def _parse_layout(context: click.Context, option: click.Parameter, text: str | None) -> Any:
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
    callback=_parse_record,
    help="One record, counted from 0, where -1 is the last; or a range, such as 5:25.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
no_metadata = click.option(
    "--no-metadata",
    is_flag=True,
    help="Leave out the files' metadata, so that only the records remain.",
)
_READING = (
    record,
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
        help="Read the complete records of a .ev file that was cut short, or whose writer was stopped.",
    ),
    click.option(
        "--tensor-lists",
        is_flag=True,
        help="In Parquet and Arrow, read every list of numbers as a tensor, and write a tensor of one dim "
        "as a list.",
    ),
)


def reading(command: Callable[..., Any]) -> Any:
    """Adds the options of `Reading`, which the command gets together, as `how`."""

    @functools.wraps(command)
    def run(**options: Any) -> Any:
        how = Reading(*map(options.pop, Reading._fields))
        return command(how=how, **options)

    return functools.reduce(lambda decorated, option: option(decorated), reversed(_READING), run)
