"""Describes a value's structure as nested dicts. `inspect --json` prints them, and its tree draws them."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._codec.sparse_tensor import SparseTensor
from .._format.dtypes import CODES, DTYPES, Array, code_of, dtype_name, numpy_dtype
from .._format.layout import layout_name, order_of
from .._format.named import DATETIME64, DICT, FROZENSET, IMAGE, SET, SPARSE, Named
from .._format.paths import EACH, Steps, format_path
from .._format.text import brief
from .._lazy.in_pieces import is_compressed
from .._lazy.references import BlobRef, TensorRef, read_carrier, spec_of
from .._paths.children import Children, children_of
from .._paths.resolve import places, select
from .._paths.tensors import TIMES, element_dtype, is_tensor, shape_of
from .._values.arrays import widened
from .._values.tree import attributes, content, sparse_fields, unnamed

Node = dict[str, Any]

PREVIEW = 8  # elements
LONGEST_ROW = 1 << 18  # elements, that is still shown whole
_MOST_ITEMS = 32
_MOST_KEYS = 1000
_MOST_ELEMENTS = 1024  # of a tensor that is shown whole, unless it is one row
_LONGEST_UNCUT = 30  # characters
_LARGEST_VERIFIED = 1 << 20  # bytes, for the sake of a preview
_SCALARS = (type(None), bool, int, float, complex, str, bytes, np.generic)


class Detail(NamedTuple):
    everything: bool = False
    stats: bool = False
    previews: bool = True
    keeps_values: bool = False  # each leaf and image under "value", and each key under "key"


def node_at(record: Any, path: str, detail: Detail) -> Node:
    """Describe the part at a path. If that part is text, a list or a row, it is given whole."""
    steps, part = select(record, path)
    if EACH in steps and shape_of(part) is None:
        found = list(places(record, steps))
        shown = found if detail.everything else found[:_MOST_ITEMS]
        children = [node_for(item, at, detail) | _labelled(format_path(at), detail) for at, item in shown]
        facts = {
            "type": "list" if isinstance(part, list) else "dict",
            "length": len(found),
            "children": children,
        }
        return {"path": format_path(steps), "label": format_path(steps)} | facts
    node = node_for(part, steps, detail)
    if steps and detail.previews and "children" not in node and _is_cut(unnamed(part)):
        from .._text.writing import as_text

        node["text"] = as_text(part)
    return node


def _labelled(label: str, detail: Detail) -> Node:
    return {"label": label, "key": None} if detail.keeps_values else {"label": label}


def _is_cut(value: Any) -> bool:
    """Whether a preview may leave some of it out, and it is not too large to show."""
    if is_tensor(value):
        count = math.prod(value.shape)
        return PREVIEW < count <= (LONGEST_ROW if count in value.shape else _MOST_ELEMENTS)
    if isinstance(value, list | tuple):
        return len(value) > PREVIEW or any(map(_is_cut, value))
    return isinstance(value, str | bytes) and len(value) > _LONGEST_UNCUT


def node_for(value: Any, steps: Steps, detail: Detail) -> Node:
    """Describe a value that lies at `steps`, and all that is in it."""
    if isinstance(value, SparseTensor):
        value = Named(SPARSE, sparse_fields(value))
    if isinstance(value, Named):
        kept = {"value": value} if detail.keeps_values and value.name == IMAGE else {}
        return _under_name(value, steps, detail) | _name(value) | kept
    return _unnamed_node(value, children_of(value), steps, detail)


def _under_name(value: Named, steps: Steps, detail: Detail) -> Node:
    """Describe what is stored under a name, with the paths that lead into the loaded value."""
    inside = children_of(value) if value.name in (DICT, SET, FROZENSET) else None
    if inside is not None:
        return _unnamed_node(inside.values, inside, steps, detail)
    node = node_for(content(value), steps, detail._replace(stats=False) if value.name in TIMES else detail)
    if value.name == DATETIME64 and node.get("preview"):
        node["preview"] = np.array(node["preview"], np.int64).view(element_dtype(value)).astype(str).tolist()
    return node


def _unnamed_node(value: Any, inside: Children | None, steps: Steps, detail: Detail) -> Node:
    node: Node = {"path": format_path(steps), "label": format_path(steps[-1:])}
    if detail.keeps_values:
        node |= {"key": steps[-1] if steps else None, "value": value}
    if isinstance(value, np.ndarray | TensorRef):
        return node | _tensor(value, detail)
    if inside is None:
        return node | _scalar(value)
    node |= {"type": type(value).__name__, "length": len(inside.values)}
    is_dict = isinstance(value, dict)
    if not (is_dict or detail.everything) and all(isinstance(item, _SCALARS) for item in value):
        return node | {"preview": [_short(item) for item in value[:PREVIEW]]}
    most = _MOST_KEYS if is_dict else _MOST_ITEMS
    shown = itertools.islice(inside.steps(), None if detail.everything else most)
    return node | {"children": [node_for(inside[step], (*steps, step), detail) for step in shown]}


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
    if detail.stats and code is not None:
        from .statistics import statistics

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
