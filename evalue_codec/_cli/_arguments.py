"""Turns what is named on the command line into an input. `-` is standard input."""

import contextlib
import sys
from typing import IO

import click

from .._format.errors import UserError
from .._format.limits import Limits
from .._jobs.inputs import InputOptions
from .._sources.base import Unfinished
from . import _signals
from ._terminal import say


def input_named(name: str) -> str | IO[bytes]:
    if name != "-":
        return name
    if sys.stdin.isatty():
        raise UserError("standard input is a terminal; give a file, or pipe one in")
    return sys.stdin.buffer


def warn_of_unfinished(file: Unfinished) -> None:
    why = ", so records may be missing from its end" if file.cut else ": its writer is still at work"
    say(f"warning: {file.name}: the file is unfinished{why}")


def limits() -> Limits:
    found: Limits = click.get_current_context().obj
    return found


def stopping_in_good_order(how: InputOptions) -> contextlib.AbstractContextManager[None]:
    """While a log is followed, the first Ctrl-C or SIGTERM only ends the following."""
    return _signals.put_off() if how.source.follow else contextlib.nullcontext()
