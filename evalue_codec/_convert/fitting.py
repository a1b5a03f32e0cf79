"""Ways to fit a value into a format that holds less."""

import re
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from .._codec.decoding import rebuilt
from .._codec.sparse_tensor import SparseTensor
from .._format.dtypes import FLOAT4_PAIR, code_of
from .._format.errors import UserError
from .._format.layout import Shape
from .._format.named import DATETIME64, STRUCTURED, TIMEDELTA64, Named
from .._format.paths import Steps
from .._format.tensor_bytes import PIECE_SIZE, StoredTensor
from .._helpers.spelling import either
from .._lazy.in_pieces import converted
from .._lazy.references import TensorRef, pieces_of, spec_of
from .._values.arrays import as_numbers, widened
from .._values.plain import is_plain
from .._values.tree import leaves, rebuild, replace_all, sparse_fields, unnamed


def tensors_in(value: Any) -> list[tuple[Steps, Any]]:
    return [(steps, leaf) for steps, leaf in leaves(value) if isinstance(leaf, np.ndarray | TensorRef)]


def only_tensor(value: Any, holder: str) -> tuple[Steps, Any]:
    if isinstance(value, np.generic):
        return (), np.asarray(value)
    found = tensors_in(value)
    if not found and (numbers := as_numbers(value)) is not None:
        return (), numbers
    if len(found) != 1:
        advice = either(python="save one of them alone", command="pick one with `evalue get`")
        raise UserError(f"{holder} holds one dense tensor, and there are {len(found)}; {advice}")
    return found[0]


def flat_arrays(value: Any, rename: Callable[[str], str] = str) -> dict[str, Any]:
    """Every tensor, number and list of numbers, under its steps joined by dots."""
    arrays: dict[str, Any] = {}
    for name, leaf in value.items() if is_dict_of_arrays(value) else _named_leaves(value):
        name = rename(name)
        while name in arrays:
            name += "_"
        if isinstance(leaf, np.ndarray | TensorRef):
            arrays[name] = leaf
    return arrays


def is_dict_of_arrays(value: Any) -> bool:
    """Whether it has nothing but numpy's arrays, under keys that are text."""
    is_dict = type(value) is dict and {str}.issuperset(map(type, value))
    return is_dict and {np.ndarray}.issuperset(map(type, value.values()))


def _named_leaves(value: Any) -> Iterator[tuple[str, Any]]:
    for steps, leaf in leaves(rebuild(_as_arrays, value)):
        yield ".".join(map(str, steps)) if steps else "value", leaf


def laid_out(array: Any, order: Shape | None) -> Any:
    """The same tensor in that dim order, or else in C order. It is a copy only if need be."""
    if isinstance(array, TensorRef):
        return converted(array, order)
    if not order and type(array) is np.ndarray and array.flags.c_contiguous:
        return array
    axes = order or range(array.ndim)
    return np.asarray(array.transpose(axes), order="C").transpose(np.argsort(axes))


def widened_lazily(array: Any) -> Any:
    if not isinstance(array, TensorRef) or spec_of(array).code == FLOAT4_PAIR:
        return widened(np.asarray(array))
    return converted(array, spec_of(array).order, code_of(widened(np.empty(0, array.dtype)).dtype))


def write_elements(array: Any, file: IO[bytes]) -> None:
    """Little-endian, in the tensor's own dim order."""
    if is_plain(array) and array.nbytes <= PIECE_SIZE:
        file.write(array.tobytes())
        return
    for piece in pieces_of(array) if isinstance(array, TensorRef) else StoredTensor(array).pieces():
        file.write(piece.data)


def with_layout(value: Any, layout: str | Shape | None) -> Any:
    """Every tensor in C order; or each that has the dims for it, channels-last or in a given order."""

    def change(node: Any) -> Any:
        if layout == "channels-last" and node.ndim > 3:
            return laid_out(node, (0, *range(2, node.ndim), 1))
        return laid_out(node, layout if isinstance(layout, tuple) and len(layout) == node.ndim else None)

    return value if layout in (None, "stored") else replace_all((np.ndarray, TensorRef), change, value)


def safe_file_name(text: str) -> str:
    """`text` with nothing in it that could name another folder, or a hidden file."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", text).strip(".")[:100]


def with_numpy_arrays(value: Any) -> Any:
    """Rebuild the arrays of dates, durations and records, which numpy's own formats can hold."""

    def as_array(node: Any) -> Any:
        is_array = isinstance(node, Named) and node.name in (DATETIME64, TIMEDELTA64, STRUCTURED)
        return np.asarray(rebuilt(node)) if is_array else node

    return value if is_plain(value) else rebuild(as_array, value)


def _as_arrays(node: Any) -> Any:
    node = unnamed(node)
    if isinstance(node, SparseTensor):
        return sparse_fields(node)
    array = as_numbers(node)
    return node if array is None else array
