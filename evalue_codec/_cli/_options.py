"""Options that several commands share."""

from typing import Any

import click

from .._convert import FORMATS

record = click.option(
    "--record", "-r", type=int, metavar="N", help="One record, counted from 0; -1 is the last."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
input_format = click.option(
    "--format",
    "input_format",
    type=click.Choice(FORMATS),
    help="The input's format, if its name does not say.",
)


def _parse_layout(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None or text in ("C", "channels-last"):
        return text
    axes = tuple(int(axis) if axis.strip().isdecimal() else -1 for axis in text.split(","))
    if sorted(axes) != list(range(len(axes))):
        raise click.BadParameter("give C, channels-last, or each axis once, as in 0,2,3,1")
    return axes


like = click.option(
    "--like",
    metavar="FILE",
    help="For raw files: a file with the dtypes and shapes, or an ExecuTorch model.pte.",
)
layout = click.option(
    "--layout",
    metavar="ORDER",
    callback=_parse_layout,
    help="How tensors lie in the output, or in raw input: C, channels-last, or axes such as 0,2,3,1.",
)
