"""Writes the part at one path of each record, in a form that the output can hold."""

import functools
import io
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._convert import bin, json, npy
from .._convert.fitting import only_tensor
from .._convert.formats import module_for
from .._convert.losses import Losses, write_checked
from .._format.paths import format_path
from .._lazy.in_pieces import read_tensors
from .._lazy.references import TensorRef
from .._outputs.raw import write_for_device
from .._outputs.records import flushing, one_section
from .._outputs.targets import Destination, is_folder
from .._values.arrays import as_numbers
from .._values.tree import leaves, rebuild, replace_all
from .sharding import write_file_or_shards


def write_parts(
    parts: Callable[[], Iterator[Any]], output: Destination, *, is_several: bool, is_layout_known: bool
) -> None:
    """Write each part as a record, or as a row of a .npy file. Each call of `parts` gives them again."""
    format, losses = output.format, output.losses
    if format in ("bin", "bpte"):
        shaped = (
            _with_numbers_as_tensors if is_folder(output.target) else functools.partial(_alone, losses=losses)
        )
        write_for_device(map(shaped, parts()), output, is_several=is_several, is_layout_known=is_layout_known)
    elif format == "npy" and is_several:
        with output.opened() as file:
            npy.write_stacked((_alone(part, losses) for part in parts()), file, losses.add)
    elif format in ("json", "jsonl", "json-array"):
        _write_as_printed(parts(), output)
    elif format == "png":  # a picture of the part, and no copy
        with output.opened() as file:
            module_for(format).write(read_tensors(next(parts())), file)
    else:
        write_file_or_shards(
            lambda: one_section(_shaped_for(format, part, losses) for part in parts()), output
        )


def _write_as_printed(parts: Iterator[Any], output: Destination) -> None:
    """A tensor becomes the lists of its numbers, as `get` prints it. All else must come back as it is."""
    with output.opened() as file:
        for part in flushing(parts, file, output):
            rest = replace_all((np.ndarray, np.generic, TensorRef), _zero, part)
            write_checked([rest], io.BytesIO(), output.losses, {})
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
