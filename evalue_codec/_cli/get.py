"""`evalue get`."""

import sys
from typing import Any

import click
import numpy as np

from .. import _convert
from .._convert import FORMATS, SUFFIXES
from .._convert._fitting import only_tensor, with_layout
from .._files.selecting import select
from .._files.writer import save
from .._format.dtypes import code_of
from .._values.arrays import widened
from .._values.tree import rebuild
from . import _options
from ._inputs import open_records, read_tensors
from ._outputs import is_folder, output_format, writing
from ._terminal import about, progress, say, show, show_json
from .convert import for_device, losses_in


@click.command("get")
@click.argument("file")
@click.argument("path")
@click.option(
    "--output", "-o", metavar="OUT", help="Write to a file: .ev, .npy, .json, .bin, .png and others."
)
@click.option(
    "--to", type=click.Choice([*FORMATS, "png"]), help="The format of OUT, if its name does not say."
)
@_options.record
@_options.as_json
@_options.input_format
@_options.like
@_options.layout
def command(
    file: str,
    path: str,
    output: str | None,
    to: str | None,
    record: int | None,
    as_json: bool,
    input_format: str | None,
    like: str | None,
    layout: Any,
) -> None:
    """Print the part of FILE at PATH as JSON, or write it to a file.

    PATH is as the other commands print it, such as kwargs.input_ids or '["layer.0.weight"][3]'.
    """
    format = output_format(output or "-", to, SUFFIXES | {".png": "png"}) if output or to else None
    records = open_records(file, input_format, like, record, layout)
    value = records.lazy(records.only(record), read_sparse=True)
    with progress("reading", records.sources), about(records.name):
        part = read_tensors(select(value, path)[1])
    if format:
        _write(with_layout(part, layout), output or "-", format)
    elif (
        isinstance(part, np.ndarray)
        and code_of(part.dtype) is not None
        and sys.stdout.isatty()
        and not as_json
    ):
        show([(line, "")] for line in np.array2string(widened(part), separator=", ").splitlines())
    else:
        show_json(part, indent=2 if isinstance(part, dict) and sys.stdout.isatty() else None)


def _write(part: Any, name: str, format: str) -> None:
    if format == "bin" and not is_folder(name):
        for_device(
            [only_tensor(part, "a .bin file, unlike a folder of them,")[1]],
            name,
            format,
            None,
            False,
            lossy=False,
        )
    elif format in ("bin", "bpte"):
        numbers_too = rebuild(
            lambda leaf: np.asarray(leaf) if isinstance(leaf, int | float | np.generic) else leaf, part
        )
        if lost := for_device([numbers_too], name, format, None, False, lossy=True):
            say(f"warning: lost {lost}")
    elif format in ("ev", "json", "jsonl", "png"):  # which keep everything, or plainly do not
        with writing(name) as file:
            save(part, file) if format == "ev" else _convert.module_for(format).write([part], file)
    elif lost := losses_in([part], name, format, lossy=True):
        say(f"warning: {name} differs: {lost}")
