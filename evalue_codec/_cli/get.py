"""`evalue get`."""

import functools
import io
import sys
from collections.abc import Iterator
from typing import IO, Any

import click
import numpy as np

from .. import _convert
from .._convert import SUFFIXES, UserError, bin, json, npy
from .._convert._fitting import only_tensor, with_layout
from .._convert.losses import Losses, write_checked
from .._describing.sampling import edges_as_text
from .._format.errors import found_text
from .._format.foreign import CONVERTED
from .._format.paths import format_path, printable
from .._lazy.in_pieces import read_tensors
from .._lazy.references import TensorRef
from .._values.arrays import as_numbers
from .._values.tree import leaves, rebuild, replace_all, unnamed
from . import _options
from ._options import Reading
from ._outputs import growing, is_folder, output_format, writing
from ._overwriting import refuse_to_follow_output, refuse_to_replace
from ._reading.arriving import Arriving
from ._reading.base import Input, Records
from ._reading.opening import open_arriving, open_records, says_layout
from ._reading.parts import parts_at
from ._terminal import progress, say, show
from ._unused import refuse_unused
from ._writing import Passes, flushing, holds_many, opened, write_for_device, write_records


@click.command("get")
@click.argument("file")
@click.argument("path")
@click.option(
    "--output", "-o", metavar="OUT", help="Write to a file: .ev, .npy, .json, .bin, .png and others."
)
@click.option(
    "--to", type=click.Choice([*CONVERTED, "png"]), help="The format of OUT, if its name does not say."
)
@click.option("--raw", is_flag=True, help="Give bytes as they are, and text with no quotes.")
@_options.as_json
@_options.follow
@_options.reading
def command(
    file: str, path: str, output: str | None, to: str | None, raw: bool, as_json: bool, how: Reading
) -> None:
    """Print the part of FILE at PATH as JSON, or write it to a file.

    PATH is as the other commands print it, such as kwargs.input_ids or '["layer.0.weight"][3, 10:20]'.
    Of many records it takes that part of each: as a line of JSON, a record of OUT, or a row of a .npy file.
    If OUT cannot hold the part as it is, that takes --lossy.
    """
    if (as_json and (output or to or raw)) or (raw and to):
        raise UserError("--json, --raw and the format of OUT each say what to write; give one of them")
    name = output or "-"
    format = output_format(name, to, SUFFIXES | {".png": "png"}) if (output or to) and not raw else None
    streams = format is None or (format in CONVERTED and CONVERTED[format].streams)
    if how.follow and not streams:
        raise UserError("--follow can write .ev, .evt and .jsonl, since the other formats need an end")
    records = (open_arriving if streams else open_records)(file, _options.for_output(how, format))
    refuse_unused(how, [records], format)
    refuse_to_replace(output, [how.like, *records.paths])
    if how.follow:
        refuse_to_follow_output(output, file)
    is_several = _is_several(records, name, format, how, streams=streams)

    def parts() -> Iterator[Any]:
        found = parts_at(records, how.record, path, is_several=is_several)
        return (with_layout(part, how.layout) for part in found) if how.layout else found

    with progress("reading", [records], prints=name == "-"):
        if raw:
            with growing(name) if how.follow else writing(name, streams=True) as target:
                _write_raw(
                    flushing(parts(), target, how), target, is_printed=name == "-", is_several=is_several
                )
        elif format:
            _write(parts, name, format, how, is_several)
        else:
            is_for_people = sys.stdout.isatty() and (not is_several or isinstance(records, Arriving))
            _print(parts(), is_for_people=is_for_people and not how.follow, as_json=as_json)


def _is_several(records: Records, name: str, format: str | None, how: Reading, *, streams: bool) -> bool:
    """Whether there may be several parts. A condition is run to find out only if OUT needs to know."""
    if not isinstance(records, Input) or (streams and how.has_condition):
        return True
    count = len(records.chosen(how.record)) or records.only(how.record)
    if count > 1 and format and format != "npy" and not holds_many(name, format):
        raise UserError(f"{name} can hold the part of one record, not of {count}; pick one with --record N")
    return count > 1


def _write_raw(parts: Iterator[Any], file: IO[bytes], *, is_printed: bool, is_several: bool) -> None:
    """Text that is printed, or is one of several, ends with a newline. Bytes have nothing to part them by."""
    is_on_terminal = is_printed and sys.stdout.isatty()
    for number, part in enumerate(map(unnamed, parts)):
        if isinstance(part, str):
            text = "\n".join(map(printable, part.split("\n"))) if is_on_terminal else part
            file.write(text.encode() + b"\n" * (is_printed or is_several))
        elif not isinstance(part, bytes):
            raise UserError(f"--raw is for bytes and text, not for {found_text(part)}")
        elif is_on_terminal:
            raise UserError("standard output is a terminal; give -o FILE, or redirect it")
        elif number:
            raise UserError(
                "--raw gives the bytes of one record, and there are more; pick one with --record N"
            )
        else:
            file.write(part)


def _print(parts: Iterator[Any], *, is_for_people: bool, as_json: bool) -> None:
    file = sys.stdout.buffer  # UTF-8, whatever the locale
    for part in parts:
        if is_for_people and not as_json and bin.is_raw(part):
            show([(line, "")] for line in edges_as_text(part).splitlines())
        else:
            json.write(part, file, 2 if is_for_people and isinstance(part, dict) else None)


def _write(parts: Passes, name: str, format: str, how: Reading, is_several: bool) -> None:
    losses = Losses(format, are_allowed=how.lossy)
    if format in ("bin", "bpte"):
        shaped = _with_numbers_as_tensors if is_folder(name) else functools.partial(_alone, losses=losses)
        values = map(shaped, parts())
        write_for_device(values, name, losses, is_several=is_several, is_layout_known=says_layout(how))
    elif format == "npy" and is_several:
        with writing(name) as file:
            npy.write_stacked((_alone(part, losses) for part in parts()), file, losses.add)
    elif format in ("json", "jsonl"):
        _write_as_printed(parts, name, losses, how)
    elif format == "png":  # a picture of the part, and no copy
        with writing(name) as file:
            _convert.module_for(format).write(read_tensors(next(parts())), file)
    else:
        write_records(lambda: (_shaped_for(format, part, losses) for part in parts()), name, losses, how)
    if str(losses):
        say(f"warning: lost {losses}")


def _write_as_printed(parts: Passes, name: str, losses: Losses, how: Reading) -> None:
    """A tensor becomes the lists of its numbers, as `get` prints it. All else must come back as it is."""
    with opened(name, losses.format, how) as file:
        for part in flushing(parts(), file, how):
            write_checked(
                [replace_all((np.ndarray, np.generic, TensorRef), _zero, part)], io.BytesIO(), losses, {}
            )
            json.write(part, file)


def _zero(tensor: Any) -> Any:
    return 0 if bin.is_raw(tensor) or isinstance(tensor, np.generic) else tensor


def _shaped_for(format: str, part: Any, losses: Losses) -> Any:
    """A part need not be a whole file's worth. Numbers may become a tensor, and a tensor may gain a name."""
    if format == "npy" and as_numbers(part) is not None:
        return _alone(part, losses)
    return {"value": part} if format in ("npz", "safetensors") and bin.is_raw(part) else part


def _alone(part: Any, losses: Losses) -> Any:
    """The one tensor in a part, for a file that has room for nothing else."""
    steps, tensor = only_tensor(part, f"a .{losses.format} file")
    if steps:
        losses.add(f"all but the tensor at {format_path(steps)}")
    elif not bin.is_raw(part) and not _has_same_numbers(tensor, part):
        losses.add(f"the exact numbers (they become {tensor.dtype})")
    return tensor


def _has_same_numbers(tensor: Any, numbers: Any) -> bool:
    """A list that has a float too makes floats of its ints, and large ones change."""
    pairs = zip(tensor.reshape(-1).tolist(), (leaf for _, leaf in leaves(numbers)), strict=False)
    return all(found == given for found, given in pairs if type(given) is int)


def _with_numbers_as_tensors(part: Any) -> Any:
    return rebuild(
        lambda leaf: np.asarray(leaf) if isinstance(leaf, int | float | np.generic) else leaf, part
    )
