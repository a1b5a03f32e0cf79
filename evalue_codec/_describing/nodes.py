"""A value's structure as nested dicts: what `inspect --json` prints, and what its tree is drawn from."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._format.dtypes import CODES, DTYPES, Array, code_of, dtype_name, numpy_dtype
from .._format.layout import layout_name, order_of
from .._format.named import SPARSE, Named
from .._format.paths import Steps, format_path
from .._format.text import brief
from .._lazy.in_pieces import is_compressed
from .._lazy.references import BlobRef, TensorRef, read_carrier, spec_of
from .._values.arrays import widened
from .._values.tree import attributes, branches, content, sparse_fields
from .statistics import statistics

Node = dict[str, Any]

PREVIEW = 8  # elements
_MOST_ITEMS = 32
_MOST_KEYS = 1000
_LARGEST_VERIFIED = 1 << 20  # bytes, for the sake of a preview
_SCALARS = (type(None), bool, int, float, complex, str, bytes, np.generic)


class Detail(NamedTuple):
    everything: bool = False
    stats: bool = False
    previews: bool = True
    keeps_tensors: bool = False  # each tensor of numbers itself, under "tensor"


def node_for(value: Any, steps: Steps, detail: Detail) -> Node:
    """Describe a value that lies at `steps`, and all that is in it."""
    if isinstance(value, SparseTensor):
        value = Named(SPARSE, sparse_fields(value))
    if isinstance(value, Named):
        return node_for(content(value), steps, detail) | _name(value)
    node: Node = {"path": format_path(steps), "label": format_path(steps[-1:])}
    if isinstance(value, np.ndarray | TensorRef):
        return node | _tensor(value, detail)
    inside = branches(value)
    if inside is None:
        return node | _scalar(value)
    node |= {"type": type(value).__name__, "length": len(inside)}
    is_dict = isinstance(value, dict)
    if not (is_dict or detail.everything) and all(isinstance(item, _SCALARS) for item in value):
        return node | {"preview": [_short(item) for item in value[:PREVIEW]]}
    most = _MOST_KEYS if is_dict else _MOST_ITEMS
    shown = itertools.islice(inside.items(), None if detail.everything else most)
    return node | {"children": [node_for(child, (*steps, step), detail) for step, child in shown]}


def _name(value: Named) -> Node:
    facts = {key: item for key, item in attributes(value).items() if type(item) in (int, str)}
    return {"name": value.name, "attributes": facts} if facts else {"name": value.name}


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.get("children", ()):
        yield from walk(child)


def _scalar(value: Any) -> Node:
    if isinstance(value, np.generic):
        return {"type": "scalar", "dtype": dtype_name(value.dtype), "preview": _short(value)}
    node = {"type": "None" if value is None else type(value).__name__, "preview": _short(value)}
    return node | ({"length": len(value)} if isinstance(value, str | bytes) else {})


def _short(value: Any) -> Any:
    if isinstance(value, np.generic):
        return widened(np.asarray(value)).tolist()
    if isinstance(value, str):
        return value if len(value) <= 200 else value[:200] + "…"
    is_huge_int = isinstance(value, int) and value.bit_length() > 128
    return brief(value) if is_huge_int or isinstance(value, bytes) else value


def _tensor(tensor: Array | TensorRef, detail: Detail) -> Node:
    is_ref = isinstance(tensor, TensorRef)
    if isinstance(tensor, TensorRef):  # whose `dtype` might import ml_dtypes
        code: int | None = spec_of(tensor).code
        order = spec_of(tensor).order
    else:
        code = code_of(tensor.dtype)
        order = order_of(tensor)
    node: Node = {
        "type": "tensor",
        "dtype": dtype_name(tensor.dtype) if code is None else DTYPES[code].name,
        "shape": list(tensor.shape),
        "layout": layout_name(order),
        "nbytes": tensor.nbytes if is_ref or code is not None else sum(map(len, np.asarray(tensor).flat)),
    }
    if isinstance(tensor, BlobRef) and is_compressed(tensor):
        node |= {"compression": "zstd", "stored_bytes": tensor.blob.stored_size}
    elif _is_costly_to_verify(tensor) and not detail.stats:
        node["no_preview"] = "format version 1"
    elif detail.previews:
        node["preview"] = _first_elements(tensor, code) if math.prod(tensor.shape) else []
    if detail.keeps_tensors and code is not None:
        node["tensor"] = tensor
    if detail.stats and code is not None:
        node["stats"] = statistics(tensor)
    return node


def _is_costly_to_verify(tensor: Array | TensorRef) -> bool:
    """A blob of version 1 has one checksum, so its first elements cost as much as all of them."""
    return isinstance(tensor, BlobRef) and not tensor.blob.in_pieces and tensor.nbytes > _LARGEST_VERIFIED


def _first_elements(tensor: Array | TensorRef, code: int | None) -> list[Any]:
    index: Any = [...]
    wanted = PREVIEW
    for dim in reversed(tensor.shape):
        index.insert(0, slice(wanted))
        wanted = -(-wanted // dim)
    part = read_carrier(tensor, tuple(index)) if isinstance(tensor, TensorRef) else tensor[tuple(index)]
    part = part.reshape(-1)[:PREVIEW]
    if code == CODES["bfloat16"]:  # the top half of a float32; importing ml_dtypes would take a second
        part = (part.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    elif code is not None:
        part = widened(part.view(numpy_dtype(code)))
    return list(map(_short, part.reshape(-1).tolist()))
