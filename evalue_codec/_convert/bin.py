"""The raw files of device runners: a tensor's little-endian memory, in its own dim order, and nothing else.

A value with several tensors is a folder, with one numbered file for each.
"""

import os
import re
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from .._format.dtypes import Array, code_of
from .._format.paths import format_path
from .._format.tensor_bytes import StoredTensor
from .._values.tree import leaves, rebuild
from . import ReadOptions, UserError
from ._fitting import only_tensor, safe_file_name


def read(file: IO[bytes], options: ReadOptions) -> list[Any]:
    count = len(file_names(_like(options)))
    if count != 1:
        raise UserError(f"--like has {count} tensors, and a .bin file holds one; give a folder, or pick one")
    return [rebuild(lambda leaf: _read_like(leaf, file.read()) if is_raw(leaf) else leaf, options.like)]


def read_folder(folder: str, options: ReadOptions) -> list[Any]:
    """The .bin files in the order of the numbers in their names, as the tensors of `--like`."""
    names = sorted((name for name in os.listdir(folder) if name.endswith(".bin")), key=_natural_order)
    if len(names) != (count := len(file_names(_like(options)))):
        raise UserError(f"it has {len(names)} .bin files, and --like has {count} tensors")

    def contents() -> Iterator[bytes]:
        for name in names:
            with open(os.path.join(folder, name), "rb") as file:
                yield file.read()

    files = contents()
    return [rebuild(lambda leaf: _read_like(leaf, next(files)) if is_raw(leaf) else leaf, options.like)]


def write(records: list[Any], file: IO[bytes]) -> None:
    _, array = only_tensor(records[0], "a .bin file, unlike a folder of them,")
    if not is_raw(array):
        raise UserError("a .bin file cannot hold strings")
    for piece in StoredTensor(array).pieces():
        file.write(piece.data)


def is_raw(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray) and code_of(leaf.dtype) is not None


def file_names(value: Any) -> dict[str, Array]:
    found = [
        (safe_file_name(".".join(map(str, steps))), leaf) for steps, leaf in leaves(value) if is_raw(leaf)
    ]
    return {f"{number:03}-{name or 'value'}.bin": leaf for number, (name, leaf) in enumerate(found)}


def losses(value: Any) -> list[str]:
    return [
        f"{format_path(steps)} (no tensor)"
        for steps, leaf in leaves(value)
        if not is_raw(leaf) and leaf is not None
    ]


def _like(options: ReadOptions) -> Any:
    if options.like is None:
        raise UserError("raw bytes have no dtype or shape; give --like FILE, whose tensors have them")
    return options.like


def _read_like(like: Array, data: bytes) -> Array:
    spec = StoredTensor(like).spec
    if len(data) != spec.nbytes:
        raise UserError(f"{len(data)} bytes are not the {spec.nbytes} of --like's {spec}")
    return spec.over(data)


def _natural_order(name: str) -> list[Any]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", name))]
