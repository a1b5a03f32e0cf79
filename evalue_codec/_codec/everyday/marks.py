"""`ev.tensor` and `ev.container`, which say what class a value had. The classes are a fixed list."""

import collections
import re
from typing import Any

import numpy as np

from ..._format import named
from ..._format.dtypes import carrier_code, code_of, numpy_dtype
from ..._format.engine import Deferred, Tagged, Wrap, under, with_wrap
from ..._format.reading import NameContext, StaysNamed, expect, fields
from ..._format.tensor_bytes import Raw
from ..sparse_tensor import SparseTensor, parts_of

NDARRAY = "numpy.ndarray"
SCALAR = "numpy.generic"
JAX_ARRAY = "jax.Array"
TORCH_TENSOR = "torch.Tensor"
PARAMETER = "torch.nn.Parameter"
_OWN_SPARSE = "evalue_codec.SparseTensor"
_OF_SCIPY = {
    f"scipy.sparse.{layout}_{kind}" for layout in ("coo", "csr", "csc", "bsr") for kind in ("array", "matrix")
}
TENSOR_CLASSES = frozenset({JAX_ARRAY, TORCH_TENSOR, PARAMETER, _OWN_SPARSE, *_OF_SCIPY})

_TENSOR_ATTRIBUTES = {"type", "dtype", "requires_grad"}

_FACTORIES = {
    f"collections.defaultdict[{getattr(factory, '__name__', '')}]": factory
    for factory in (None, bool, int, float, str, list, dict, set)
}
_CONTAINERS: dict[str, type] = {
    "collections.OrderedDict": dict,
    "builtins.bytearray": bytes,
    "torch.Size": tuple,
    **dict.fromkeys(_FACTORIES, dict),
}
"""Each class, with the type of its content."""
_DTYPE = re.compile(r"[<>|](?:[iufc][0-9]{1,2}|[SU][0-9]{1,9}|O)")


def class_name(kind: type) -> str:
    """The name under which users know a class, without the private modules that it lies in."""
    modules = (
        part for part in kind.__module__.split(".") if not part.startswith("_") and part != "parameter"
    )
    return ".".join([*modules, kind.__qualname__])


def container_name(value: Any) -> str | None:
    if type(value) is collections.defaultdict:
        return next((name for name, factory in _FACTORIES.items() if factory is value.default_factory), None)
    return name if (name := class_name(type(value))) in _CONTAINERS else None


def container_mark(content: Any, name: str) -> Tagged:
    return under(named.CONTAINER, (content, {"type": name}))


def tensor_mark(content: Any, name: str, *, dtype: str | None = None, requires_grad: bool = False) -> Tagged:
    return under(named.TENSOR, (content, {"type": name, "dtype": dtype, "requires_grad": requires_grad}))


def unmarked(mark: named.Named) -> Any:
    """Return the value that a checked mark stands for, as it would have been stored without `exact=True`.

    A mark with a type or attributes of a newer version stays, since those may change what it means.
    """
    content, attributes = mark.value
    name = attributes["type"]
    if mark.name == named.CONTAINER:
        is_known = attributes.keys() == {"type"} and name in _CONTAINERS
    else:
        is_known = attributes.keys() == _TENSOR_ATTRIBUTES and name in (NDARRAY, SCALAR, *TENSOR_CLASSES)
    if not is_known:
        return mark
    return content[()] if name == SCALAR and type(content) is np.ndarray else content


def read_container(value: Any, context: NameContext) -> Any:
    content, (name,) = _opened(value, type=str)
    if name not in _CONTAINERS or (isinstance(content, named.Named) and content.name == named.DICT):
        raise StaysNamed
    expect(type(content) is _CONTAINERS[name], f"{_CONTAINERS[name].__name__} as the content")
    if name == "torch.Size":
        expect(all(type(dim) is int and abs(dim) < 1 << 63 for dim in content), "Ints")
        return context.library("torch").Size(content)
    if name in _FACTORIES:
        return collections.defaultdict(_FACTORIES[name], content)
    return bytearray(content) if type(content) is bytes else collections.OrderedDict(content)


def read_tensor(value: Any, context: NameContext) -> Any:
    content, (name, dtype, requires_grad) = _opened(value, type=str, dtype=(str, None), requires_grad=bool)
    if name not in (NDARRAY, SCALAR, *TENSOR_CLASSES) or (
        isinstance(content, named.Named) and content.name == named.SPARSE
    ):
        raise StaysNamed
    expect(_can_be(content, name), f"a tensor that {name} can hold")
    expect(dtype is None or _DTYPE.fullmatch(dtype), "a type string as the dtype")
    if not context.rebuilds:
        raise StaysNamed
    if isinstance(content, Deferred):
        return with_wrap(content, _wrap_for(name, context))
    if name in (NDARRAY, SCALAR):
        array = content if dtype is None else _with_dtype(content, np.dtype(dtype), context)
        return array[()] if name == SCALAR else array
    if name in _OF_SCIPY:
        return getattr(context.library("scipy.sparse"), name.rpartition(".")[2])(content.to_scipy())
    if name == _OWN_SPARSE:
        return content
    key = name, id(content), requires_grad
    if key not in context.scans:  # so that tied weights are one object
        context.scans[key] = _of_framework(content, name, requires_grad, context), content
    return context.scans[key][0]


def _opened(value: Any, **kinds: Any) -> tuple[Any, list[Any]]:
    expect(type(value) is tuple and len(value) == 2, "a Tuple of content and attributes")
    return value[0], fields(value[1], **kinds)


def _can_be(content: Any, name: str) -> bool:
    if isinstance(content, SparseTensor):
        return name not in (NDARRAY, SCALAR, JAX_ARRAY)
    if name == _OWN_SPARSE or name in _OF_SCIPY:
        return False
    if type(content) is not np.ndarray:
        return isinstance(content, Deferred | Raw)
    return name == NDARRAY or (content.ndim == 0 if name == SCALAR else code_of(content.dtype) is not None)


def _with_dtype(array: Any, dtype: Any, context: NameContext) -> Any:
    """Another byte order, or strings of a fixed width or as objects. No value may change."""
    if code_of(array.dtype) is not None:
        expect(
            dtype.newbyteorder("<") == array.dtype.newbyteorder("<"), "the content's dtype, in any byte order"
        )
        return array.astype(dtype)
    expect(
        not array.size or dtype.kind in ("O", "U" if array.dtype.kind == "T" else "S"),
        "a dtype for those strings",
    )
    context.allocate(array.size * dtype.itemsize)
    items = array.astype(object)
    converted = items.astype(dtype, copy=False)
    expect(converted.tolist() == items.tolist(), "strings that fit the dtype")
    return converted


def _wrap_for(name: str, context: NameContext) -> Wrap | None:
    if name in (NDARRAY, SCALAR):
        return None
    context.library(name.partition(".")[0])
    if name == JAX_ARRAY:
        from ..._integrations import jax

        return jax.wrap
    from ..._integrations import torch

    return torch.wrap


def _of_framework(content: Any, name: str, requires_grad: bool, context: NameContext) -> Any:
    wrap = _wrap_for(name, context)
    code = code_of(content.dtype)
    assert wrap and code is not None
    if isinstance(content, SparseTensor):
        from ..._integrations import torch_sparse

        tensor = torch_sparse.build(parts_of(content), context.scans)
    else:
        array = content if content.flags.writeable else content.copy("K")  # torch would write through it
        tensor = wrap(array.view(numpy_dtype(carrier_code(code))), code)
    if name == PARAMETER:
        return context.library("torch").nn.Parameter(tensor, requires_grad)
    return tensor.requires_grad_() if requires_grad and name == TORCH_TENSOR else tensor
