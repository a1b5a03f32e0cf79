"""Turns what is named on the command line into an output. `-` is standard output."""

import sys
from collections.abc import Mapping

from .._convert.losses import Losses
from .._file_formats import CONVERTED, SUFFIXES
from .._format.errors import UserError
from .._frames.encoder import Compress
from .._jobs.inputs import InputOptions
from .._outputs.targets import Destination, Target, output_format
from ._terminal import say


def target_named(name: str) -> Target:
    return sys.stdout.buffer if name == "-" else name


def format_of_output(name: str, given: str | None, suffixes: Mapping[str, str] = SUFFIXES) -> str:
    format = output_format(target_named(name), given, suffixes)
    if name == "-" and sys.stdout.isatty() and not (format in CONVERTED and CONVERTED[format].is_text):
        raise UserError("standard output is a terminal; give a file, or redirect it")
    return format


def destination(name: str, format: str, how: InputOptions, compress: Compress = None) -> Destination:
    losses = Losses(format, are_allowed=how.source.lossy)
    is_live = how.source.follow is not None
    return Destination(target_named(name), losses, compress, how.source.tensor_lists, is_live, notify=say)


def report_losses(output: Destination) -> None:
    if str(output.losses):
        say(f"warning: lost {output.losses}")
