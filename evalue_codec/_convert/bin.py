"""The raw files of device runners: a tensor's little-endian memory, in its own dim order, and nothing else.

A value with several tensors is a folder, with one numbered file for each.
"""

import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._files.lazy import TensorRef, spec_of
from .._format.dtypes import Array, code_of
from .._format.faults import plural
from .._format.paths import Steps, format_path
from .._format.tensor_bytes import StoredTensor
from .._values.tree import leaves, rebuild
from . import ReadOptions, UserError
from ._fitting import safe_file_name

SUFFIXES = (".bin", ".raw")
_NUMBERS = {int: "<q", float: "<d", bool: "<?"}  # as ExecuTorch's runner reads them


def read(file: IO[bytes], options: ReadOptions) -> list[Any]:
    if (count := _count(options)) != 1:
        raise UserError(f"--like has {count} tensors, and a .bin file holds one; give a folder, or pick one")
    return [_filled(options.like, iter([file.read()]))]


def read_folder(folder: str, options: ReadOptions) -> list[Any]:
    """The files, in the order of the numbers in their names, as the tensors of `--like` for each record."""
    names = sorted((name for name in os.listdir(folder) if name.endswith(SUFFIXES)), key=_natural_order)
    if not (count := _count(options)) or not names or len(names) % count:
        raise UserError(f"it has {len(names)} .bin files, and --like has {plural(count, 'tensor')}")
    contents = (Path(folder, name).read_bytes() for name in names)
    return [_filled(options.like, contents) for _ in range(len(names) // count)]


def write_leaf(leaf: Any, file: IO[bytes]) -> None:
    if is_raw(leaf):
        file.writelines(piece.data for piece in StoredTensor(np.asarray(leaf)).pieces())
    elif leaf is not None:
        file.write(struct.pack(_NUMBERS[type(leaf)], leaf))


def is_raw(leaf: Any) -> bool:
    return isinstance(leaf, TensorRef) or (isinstance(leaf, np.ndarray) and code_of(leaf.dtype) is not None)


def raw_tensors(value: Any) -> dict[Steps, Any]:
    return {steps: leaf for steps, leaf in leaves(value) if is_raw(leaf)}


def file_name(number: int, steps: Steps) -> str:
    return f"{number:03}-{safe_file_name('.'.join(map(str, steps))) or 'value'}.bin"


def losses(value: Any) -> list[str]:
    others = (steps for steps, leaf in leaves(value) if not is_raw(leaf) and leaf is not None)
    return [f"{format_path(steps)} (no tensor)" for steps in others]


def _count(options: ReadOptions) -> int:
    if options.like is None:
        raise UserError("raw bytes have no dtype or shape; give --like FILE, whose tensors have them")
    return len(raw_tensors(options.like))


def _filled(like: Any, contents: Iterator[bytes]) -> Any:
    return rebuild(lambda leaf: _read_like(leaf, next(contents)) if is_raw(leaf) else leaf, like)


def _read_like(like: Any, data: bytes) -> Array:
    spec = spec_of(like) if isinstance(like, TensorRef) else StoredTensor(like).spec
    if len(data) != spec.nbytes:
        advice = "; that shape is only a bound, so give a capture as --like" * getattr(
            like, "is_dynamic", False
        )
        raise UserError(f"{len(data)} bytes are not the {spec.nbytes} of --like's {spec}{advice}")
    return spec.over(data)


def _natural_order(name: str) -> list[Any]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", name))]
