"""Turns what is named on the command line into inputs and outputs. `-` is standard input or output."""

import contextlib
import sys
from collections.abc import Mapping
from typing import IO

import click

from .._convert.losses import Losses
from .._file_formats import SUFFIXES
from .._format.errors import UserError
from .._format.limits import Limits
from .._frames.encoder import Compress
from .._jobs.inputs import InputOptions
from .._outputs.targets import Destination, Target, output_format
from .._sources.base import Unfinished
from . import _signals
from ._terminal import say

_TEXT_FORMATS = ("json", "jsonl", "evt")


def input_named(name: str) -> str | IO[bytes]:
    if name != "-":
        return name
    if sys.stdin.isatty():
        raise UserError("standard input is a terminal; give a file, or pipe one in")
    return sys.stdin.buffer


def target_named(name: str) -> Target:
    return sys.stdout.buffer if name == "-" else name


def format_of_output(name: str, given: str | None, suffixes: Mapping[str, str] = SUFFIXES) -> str:
    format = output_format(target_named(name), given, suffixes)
    if name == "-" and sys.stdout.isatty() and format not in _TEXT_FORMATS:
        raise UserError("standard output is a terminal; give a file, or redirect it")
    return format


def destination(name: str, format: str, how: InputOptions, compress: Compress = None) -> Destination:
    losses = Losses(format, are_allowed=how.source.lossy)
    is_live = how.source.follow is not None
    return Destination(target_named(name), losses, compress, how.source.tensor_lists, is_live, notify=say)


def report_losses(output: Destination) -> None:
    if str(output.losses):
        say(f"warning: lost {output.losses}")


def warn_of_unfinished(file: Unfinished) -> None:
    why = ", so records may be missing from its end" if file.cut else ": its writer is still at work"
    say(f"warning: {file.name}: the file is unfinished{why}")


def limits() -> Limits:
    found: Limits = click.get_current_context().obj
    return found


def stopping_in_good_order(how: InputOptions) -> contextlib.AbstractContextManager[None]:
    """While a log is followed, the first Ctrl-C or SIGTERM only ends the following."""
    return _signals.put_off() if how.source.follow else contextlib.nullcontext()
