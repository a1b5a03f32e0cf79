"""The raw files of device runners: a tensor's little-endian memory, in its own dim order, and nothing else.

A value with several tensors is a folder, with one numbered file for each.
"""

import functools
import os
import struct
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from .._file_formats import CONVERTED
from .._format.dtypes import code_of
from .._format.errors import UserError
from .._format.faults import plural
from .._format.layout import TensorSpec, layout_name
from .._format.paths import Steps, format_path
from .._format.tensor_bytes import StoredTensor
from .._helpers.spelling import either, option
from .._lazy.in_pieces import RangeRef
from .._lazy.references import TensorRef, spec_of
from .._storage.opening import open_seekable
from .._storage.sources import Source
from .._values.tree import leaves, rebuild
from . import raw_names as _raw_names
from .fitting import write_elements
from .options import ForeignOptions

SUFFIXES = CONVERTED["bin"].suffixes
_NUMBERS = {int: "<q", float: "<d", bool: "<?"}  # as ExecuTorch's runner reads them


def open_lazily(source: Source, options: ForeignOptions) -> list[Any]:
    if (count := _count(options)) != 1:
        raise UserError(f"{_like()} has {count} tensors, and a .bin file holds one; give a folder instead")
    return [_filled(options.like, iter([(source.size, lambda: source)]))]


def read_folder(folder: str, options: ForeignOptions) -> list[Any]:
    """The files, matched by the keys or numbers in their names, as each record's tensors of `like`."""
    names = [name for name in os.listdir(folder) if name.endswith(SUFFIXES)]
    if not (count := _count(options)) or not names or len(names) % count:
        raise UserError(f"it has {len(names)} .bin files, and {_like()} has {plural(count, 'tensor')}")
    paths = (
        os.path.join(folder, name) for name in _raw_names.in_order(names, list(raw_tensors(options.like)))
    )
    contents = ((os.path.getsize(path), functools.partial(open_seekable, path)) for path in paths)
    return [_filled(options.like, contents) for _ in range(len(names) // count)]


def write_leaf(leaf: Any, file: IO[bytes]) -> None:
    if is_raw(leaf):
        write_elements(leaf, file)
    elif leaf is not None:
        file.write(struct.pack(_NUMBERS[type(leaf)], leaf))


def is_raw(leaf: Any) -> bool:
    return isinstance(leaf, TensorRef) or (isinstance(leaf, np.ndarray) and code_of(leaf.dtype) is not None)


def raw_tensors(value: Any) -> dict[Steps, Any]:
    return {steps: leaf for steps, leaf in leaves(value) if is_raw(leaf)}


def require_c_order(tensors: dict[Steps, Any], whose: str = "") -> None:
    """Raw bytes do not say how they lie. So unless someone does, both sides must mean the usual order."""
    for steps, leaf in tensors.items():
        if is_raw(leaf) and (order := stored_spec(leaf).order):
            name = whose + (format_path(steps) if steps else "the tensor")
            advice = either(
                python='Reader and convert take layout="C", layout="stored" or like="model.pte"',
                command="give --layout C, or --layout stored, or --like model.pte",
            )
            raise UserError(
                f"{name} has the layout {layout_name(order)}, and raw bytes do not say how they lie; {advice}"
            )


def losses(value: Any) -> list[str]:
    others = (steps for steps, leaf in leaves(value) if not is_raw(leaf) and leaf is not None)
    return [f"{format_path(steps)} (no tensor)" for steps in others]


def _like() -> str:
    return option("like")


def _count(options: ForeignOptions) -> int:
    if options.like is None:
        like = option("like", "FILE", of="Reader and convert")
        raise UserError(f"raw bytes have no dtype or shape; give {like}, whose tensors have them")
    tensors = raw_tensors(options.like)
    if not options.is_layout_known:
        require_c_order(tensors, f"in {_like()}, ")
    return len(tensors)


def _filled(like: Any, contents: Iterator[tuple[int, Callable[[], Source]]]) -> Any:
    return rebuild(lambda leaf: _read_like(leaf, *next(contents)) if is_raw(leaf) else leaf, like)


def stored_spec(tensor: Any) -> TensorSpec:
    return spec_of(tensor) if isinstance(tensor, TensorRef) else StoredTensor(tensor).spec


def _read_like(like: Any, size: int, source: Callable[[], Source]) -> TensorRef:
    spec = stored_spec(like)
    if size != spec.nbytes and getattr(like, "is_dynamic", False):
        raise UserError(
            f"the model's output has a dynamic shape, at most {spec}, and a raw file of {size} bytes "
            f"does not say which; as {_like()}, give a file with an output of the real shape"
        )
    if size != spec.nbytes:
        raise UserError(f"{size} bytes are not the {spec.nbytes} of the {spec} in {_like()}")
    return RangeRef(source, 0, spec)
