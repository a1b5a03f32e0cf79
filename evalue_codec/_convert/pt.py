"""What `torch.save` writes. It is read with `weights_only`, so a file cannot run code."""

import bisect
import contextlib
import functools
import pickle
import re
import warnings
import zipfile
from typing import IO, Any

import numpy as np

from .._codec.classes import is_torch_tensor
from .._codec.decoding import rebuilt
from .._codec.everyday.marks import NDARRAY, unmarked
from .._codec.sparse_tensor import SparseTensor
from .._format import named
from .._format.dtypes import CODES, DTYPES, Array, code_of
from .._format.errors import DecodeError, UserError
from .._format.layout import TensorSpec, dim_order
from .._format.named import Named
from .._frames.round_trip import loaded_from
from .._helpers.extras import require
from .._lazy.in_pieces import RangeRef, split_lazily
from .._lazy.references import TensorRef
from .._storage.sources import Source, as_file
from .._values.arrays import widened
from .._values.tree import attributes, rebuild, unnamed
from ._pickled import ALLOWED, KINDS
from .npz import check_archive
from .options import ForeignOptions

_LOADED_SAFELY = {
    named.STATE_DICT,
    named.COUNTER,
    named.SET,
    named.TORCH_DTYPE,
    named.DEVICE,
    named.QUANTIZED,
}
_FROM_TORCH_LOAD = (
    pickle.UnpicklingError,
    EOFError,
    RuntimeError,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    AssertionError,
)
_LONGEST_INT = 2032  # bits; `weights_only` lacks the opcode for longer ones


def open_lazily(source: Source, options: ForeignOptions) -> list[Any] | None:
    """None if it must be read whole: if it is of the older kind, or has sparse or quantized tensors."""
    torch = require("torch", "a .pt file")
    file = as_file(source)
    if not (members := _plain_members(file)):
        return None
    _pickle_start(file, options)
    try:
        with warnings.catch_warnings(action="ignore"), torch.serialization.safe_globals(ALLOWED):
            structure = torch.load(file, map_location="meta", weights_only=True)
        parts = split_lazily(structure, None, functools.partial(_reference, source, members, {}))
        return [loaded_from(parts, keeps_marks=options.keeps_marks)]
    except _FROM_TORCH_LOAD:  # reading it whole will say what is wrong, if anything is
        return None


def _plain_members(file: IO[bytes]) -> list[tuple[int, int]]:
    """The start and the size of each member, if it is an archive whose bytes can be used where they lie."""
    if not zipfile.is_zipfile(file):
        return []
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        orders = [archive.open(one).read(8) for one in members if one.filename.endswith("/byteorder")]
    is_plain = b"big" not in orders and not any(member.compress_type for member in members)
    return sorted((member.header_offset, member.file_size) for member in members) if is_plain else []


def _reference(
    source: Source, members: list[tuple[int, int]], known: dict[Any, TensorRef], tensor: Any
) -> Any:
    """A tensor that torch has left unread, as a reference to its bytes. Tied ones get one reference."""
    if not is_torch_tensor(tensor):
        return tensor
    storage = tensor.untyped_storage()
    is_plain = not (tensor.is_quantized or tensor.is_conj() or tensor.is_neg())
    code = CODES[str(tensor.dtype).removeprefix("torch.")]
    shape = tuple(tensor.shape)
    strides = tuple(stride * tensor.itemsize for stride in tensor.stride())
    spec = TensorSpec(code, shape, dim_order(shape, strides, tensor.itemsize))
    start = tensor.storage_offset() * tensor.itemsize
    if not (is_plain and (spec.order or tensor.is_contiguous()) and start + spec.nbytes <= storage.nbytes()):
        raise ValueError("its elements do not lie one after another")
    offset = storage._checkpoint_offset
    if members[bisect.bisect(members, (offset, 0)) - 1][1] != storage.nbytes():
        raise ValueError("its storage is not of the size that it claims")
    offset += start
    return known.setdefault((offset, spec), RangeRef(lambda: source, offset, spec))


def read(file: IO[bytes], options: ForeignOptions) -> list[Any]:
    torch = require("torch", "a .pt file")
    start = _pickle_start(file, options)
    try:
        with warnings.catch_warnings(action="ignore"), torch.serialization.safe_globals(ALLOWED):
            return [torch.load(file, map_location="cpu", weights_only=True)]
    except pickle.UnpicklingError as error:  # its message advises loading without the guard
        raise UserError(
            "not a file of tensors and plain values, which is all that is safe to load: "
            + _cause(str(error), start)
        ) from None


def _pickle_start(file: IO[bytes], options: ForeignOptions) -> bytes:
    start = file.read(2)
    if zipfile.is_zipfile(file):
        check_archive(file, options)
        with zipfile.ZipFile(file) as archive:
            members = {name.partition("/")[2]: name for name in archive.namelist()}
            if "constants.pkl" in members:
                raise UserError("it is TorchScript, which is a program; save that model's state_dict instead")
            start = archive.open(members["data.pkl"]).read(2) if "data.pkl" in members else b""
    file.seek(0)
    return start


def _cause(message: str, start: bytes) -> str:
    if needs := re.search(r"GLOBAL ([\w.]+)|<class '([\w.]+)'>", message):
        return f"it needs {needs[1] or needs[2]}"
    if start[:1] == b"\x80" and start[1:] > b"\2":
        return f"it has pickle protocol {start[1]}, and torch's safe loader only 2; save it with the default"
    found = re.search(r"WeightsUnpickler error:\s*(.*)", message)
    return f"it is damaged ({found[1]})" if found else "it is damaged"


def write(value: Any, file: IO[bytes]) -> None:
    """Write the nearest value that loads safely. A tensor becomes torch's, unless it is marked as numpy's."""
    torch = require("torch", "a .pt file")
    with warnings.catch_warnings(action="ignore"):
        torch.save(rebuild(_fitted, value), file)


def _fitted(node: Any) -> Any:
    if isinstance(node, Named) and node.name in named.MARKS:
        if (array := _numpy_array(node)) is not None:
            return array
        node = unmarked(node)
    if isinstance(node, Named) and node.name in _LOADED_SAFELY:
        inner = node.value if node.name in named.MADE_OF_TENSORS else rebuild(_fitted, node.value)
        with contextlib.suppress(DecodeError):  # its keys may have had to change
            if not isinstance(found := rebuilt(Named(node.name, inner)), Named):
                return found
    return _fitted_leaf(unnamed(node))


def _numpy_array(mark: Named) -> Array | None:
    """Return the array that a mark asks for, if it is numpy's and can be read back. Empty bytes cannot."""
    array = rebuilt(mark) if attributes(mark)["type"] == NDARRAY else None
    if not (isinstance(array, np.ndarray) and array.nbytes and array.dtype.kind in KINDS):
        return None
    code = code_of(array.dtype)
    return array if code is None or DTYPES[code].in_numpy else None


def _fitted_leaf(leaf: Any) -> Any:
    import torch

    from .._integrations.torch import to_torch

    if isinstance(leaf, SparseTensor):
        return leaf.to_torch()
    if isinstance(leaf, np.generic):
        return widened(np.asarray(leaf)).tolist()
    if not isinstance(leaf, np.ndarray):
        is_too_long = isinstance(leaf, int) and leaf.bit_length() > _LONGEST_INT
        return None if is_too_long or (isinstance(leaf, bytes) and not leaf) else leaf
    if (code := code_of(leaf.dtype)) is None:
        return list(leaf.flat)
    is_saveable = hasattr(torch, DTYPES[code].name) and not DTYPES[code].mask
    return to_torch(leaf if is_saveable else widened(leaf))
