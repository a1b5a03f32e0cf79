"""`evalue get`."""

import functools
import sys
from collections.abc import Iterator
from typing import Any

import click
import numpy as np

from .. import _convert
from .._convert import FORMATS, SUFFIXES, UserError, bin, npy
from .._convert._fitting import only_tensor, with_layout
from .._convert.losses import Losses
from .._describing.sampling import edges_as_text
from .._files.selecting import select
from .._files.streaming import read_tensors
from .._format.errors import PathError
from .._values.tree import rebuild
from . import _options
from ._inputs import open_records
from ._options import Reading
from ._outputs import is_folder, output_format, writing
from ._records import Input
from ._terminal import about, progress, say, show, show_json
from ._writing import Passes, holds_many, write_for_device, write_records


@click.command("get")
@click.argument("file")
@click.argument("path")
@click.option(
    "--output", "-o", metavar="OUT", help="Write to a file: .ev, .npy, .json, .bin, .png and others."
)
@click.option(
    "--to", type=click.Choice([*FORMATS, "png"]), help="The format of OUT, if its name does not say."
)
@_options.as_json
@_options.reading
def command(file: str, path: str, output: str | None, to: str | None, as_json: bool, how: Reading) -> None:
    """Print the part of FILE at PATH as JSON, or write it to a file.

    PATH is as the other commands print it, such as kwargs.input_ids or '["layer.0.weight"][3]'.
    Of many records it takes that part of each: as a line of JSON, a record of OUT, or a row of a .npy file.
    """
    name = output or "-"
    format = output_format(name, to, SUFFIXES | {".png": "png"}) if output or to else None
    records = open_records(file, how)
    numbers = records.chosen(how.record) or range(records.only(None))
    parts, is_several = functools.partial(_parts, records, numbers, path, how.layout), len(numbers) > 1
    if is_several and format and format != "npy" and not holds_many(name, format):
        raise UserError(
            f"{name} can hold the part of one record, not of {len(numbers)}; pick one with --record N"
        )
    with progress("reading", [records], prints=format is None):
        if format:
            _write(parts, name, format, is_several)
            return
        for part in parts():
            _print(part, is_for_people=sys.stdout.isatty() and not is_several, as_json=as_json)


def _parts(records: Input, numbers: range, path: str, layout: Any) -> Iterator[Any]:
    for number, record in zip(numbers, records.at(numbers, in_part=True), strict=True):
        with about(records.name):
            try:
                part = select(record, path)[1]
            except PathError as error:
                if len(numbers) == 1:
                    raise
                advice = f"It holds {len(records)} records; pick one with --record N, or a range"
                raise UserError(f"record {number}: {error}. {advice}") from None
        yield with_layout(part, layout)


def _print(part: Any, *, is_for_people: bool, as_json: bool) -> None:
    if is_for_people and not as_json and bin.is_raw(part):
        show([(line, "")] for line in edges_as_text(part).splitlines())
    else:
        show_json(part, indent=2 if is_for_people and isinstance(part, dict) else None)


def _write(parts: Passes, name: str, format: str, is_several: bool) -> None:
    losses = Losses(format, are_allowed=True)
    if format == "bin" and not is_folder(name):
        tensor = only_tensor(next(parts()), "a .bin file, unlike a folder of them,")[1]
        write_for_device([tensor], name, losses, is_several=False)
    elif format in ("bin", "bpte"):
        write_for_device(map(_with_numbers_as_tensors, parts()), name, losses, is_several=is_several)
    elif format == "npy" and is_several:
        with writing(name) as file:
            npy.write_stacked(parts(), file)
    elif format in ("json", "jsonl", "png"):  # which plainly do not keep everything
        with writing(name) as file:
            for part in parts():
                _convert.module_for(format).write(read_tensors(part) if format == "png" else part, file)
    else:
        write_records(parts, name, losses)
    if str(losses):
        say(f"warning: lost {losses}" if format == "bin" else f"warning: {name} differs: {losses}")


def _with_numbers_as_tensors(part: Any) -> Any:
    return rebuild(
        lambda leaf: np.asarray(leaf) if isinstance(leaf, int | float | np.generic) else leaf, part
    )
