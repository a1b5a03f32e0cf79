"""Options that several commands share."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from .._format.foreign import CONVERTED
from ._reading.choice import Choice, parse_choice

if TYPE_CHECKING:
    from .._query.query import Query


class Reading(NamedTuple):
    """How to read the inputs of a command that takes any format."""

    record: Choice = None
    format: str | None = None
    like: str | None = None
    layout: Any = None
    lossy: bool = False
    unfinished: bool = False
    tensor_lists: bool = False
    follow: bool = False
    query: "Query | None" = None  # what --where, --fields and --drop say
    keeps_marks: bool = False  # those of `exact=True`

    @property
    def takes_all_whole(self) -> bool:
        return self.record is None and self.query is None

    @property
    def has_condition(self) -> bool:
        return self.query is not None and self.query.chooses


def for_output(how: Reading, format: str | None) -> Reading:
    """Only our own formats can hold the marks. To all others they are no loss, as a framework is none."""
    return how._replace(keeps_marks=format in ("ev", "evt", "value"))


def query_for(where: Sequence[str], fields: Sequence[str] = (), drop: Sequence[str] = ()) -> "Query | None":
    if not (where or fields or drop):
        return None
    from .._query.query import Query

    return Query(where, fields, drop)


def _parse_record(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Choice:
    try:
        return parse_choice(texts)
    except (TypeError, ValueError):
        raise click.BadParameter("give numbers or ranges, such as 7, 5:25, ::10 or 3,7,-1") from None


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
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
no_metadata = click.option(
    "--no-metadata",
    is_flag=True,
    help="Leave out the files' metadata, so that only the records remain.",
)
_READING = (
    record,
    where,
    click.option(
        "--fields", metavar="PATHS", multiple=True, help="Keep only these paths, such as id,user.id."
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
        query = query_for(*map(options.pop, ("where", "fields", "drop")))
        how = Reading(query=query, **{name: options.pop(name) for name in Reading._fields if name in options})
        return command(how=how, **options)

    return functools.reduce(lambda decorated, option: option(decorated), reversed(_READING), run)
