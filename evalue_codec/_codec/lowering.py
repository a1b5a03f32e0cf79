"""What the encoder takes: any supported object, turned into something that an engine knows."""

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._format import named
from .._format.dtypes import code_of
from .._format.engine import Lower, Lowerable, Tagged, stands_for, under
from .._format.errors import DecodeError, EncodeError
from .._format.named import Named
from .._format.sparse import Scans, validate
from .._integrations import scipy, transformers
from . import names
from .decoding import READERS, read_spec_name
from .registry import DEFAULT_REGISTRY, Registry, type_name
from .sparse_tensor import SparseTensor, checked_parts

Handler = Callable[[Any], Any]

_KNOWN_TO_ENGINES = (type(None), bool, float, str, bytes, tuple, list, Tagged)
_HAVE_LABELS_OR_UNITS = {"pandas", "polars", "xarray", "pint", "astropy"}


def lowerer(registry: Registry | None) -> Lower:
    """The `lower` hook that an engine calls for whatever it does not know."""
    registered = (DEFAULT_REGISTRY if registry is None else registry)._by_type

    def lower(value: Any) -> Any:
        kind = type(value)
        try:
            if kind in registered:
                return under(registered[kind].name, registered[kind].encode(value))
            if isinstance(value, Lowerable):
                return lower(stands_for(value))
            return _handler_for(kind)(value)
        except (EncodeError, DecodeError, MemoryError, OSError):  # the last three come from lazy values
            raise
        except Exception as error:
            raise EncodeError(f"cannot encode {type_name(kind)}: {type(error).__name__}: {error}") from error

    return lower


def _find_handler(kind: type) -> Handler:
    if kind in _KNOWN_TO_ENGINES:
        return lambda value: value
    return _OWN.get(kind) or _framework_handler(kind) or _handler_by_shape(kind)


_handler_for: Callable[[type], Handler] = functools.lru_cache(maxsize=512)(_find_handler)


def _framework_handler(kind: type) -> Handler | None:
    """Nothing is imported to find out: an instance exists only if its library is already loaded."""
    packages = {str(base.__module__).partition(".")[0] for base in kind.__mro__}
    if issubclass(kind, np.generic) and not issubclass(kind, str | bytes):
        return _lower_numpy_scalar
    if _is_subclass(kind, "numpy.ma", "MaskedArray"):
        return _refusal("the mask would be lost; store .filled() and .mask")
    if packages & _HAVE_LABELS_OR_UNITS:
        return _refusal("its labels or units would be lost; store the arrays that you need")
    if _is_subclass(kind, "torch", "Tensor"):
        return _torch_handler(kind)
    if _is_subclass(kind, "scipy.sparse", "sparray") or _is_subclass(kind, "scipy.sparse", "spmatrix"):
        return lambda matrix: _lower_sparse(SparseTensor(*scipy.members(matrix)))
    if _is_subclass(kind, "jax", "Array"):
        return _lower_jax_array
    return transformers.handler_for(kind) if "transformers" in packages else None


def _handler_by_shape(kind: type) -> Handler:
    if issubclass(kind, Mapping):
        return lambda mapping: names.lower_entries(mapping.items())
    if issubclass(kind, tuple):
        return tuple
    if hasattr(kind, "__dataclass_fields__"):
        import dataclasses

        return lambda value: {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    for base, as_base in names.AS_BASE.items():
        if issubclass(kind, base):
            return (lambda number: names.lower_int(int.__int__(number))) if base is int else as_base
    if issubclass(kind, list):
        return list
    if issubclass(kind, bytearray | memoryview):
        return _lower_buffer
    if hasattr(kind, "columns"):
        return _refusal("its column names would be lost; store a dict of arrays")
    if hasattr(kind, "__array__") or hasattr(kind, "__dlpack__"):
        return _lower_array_like
    return _lower_unknown


def _is_subclass(kind: type, module: str, name: str) -> bool:
    base = getattr(sys.modules.get(module), name, None)
    return base is not None and issubclass(kind, base)


def _refusal(reason: str) -> Handler:
    def refuse(value: Any) -> None:
        raise EncodeError(f"cannot encode {type_name(type(value))}: {reason}")

    return refuse


def _lower_array(array: Any) -> Any:
    if code_of(array.dtype) is not None:
        return array
    if array.dtype.kind in "USTO":
        return names.lower_strings(array)
    advice = "store its fields in a dict" if array.dtype.names else "convert it with astype()"
    raise EncodeError(f"cannot encode an array of {array.dtype}; {advice}")


def _lower_array_like(value: Any) -> Any:
    if not hasattr(value, "__array__"):
        return _lower_array(np.from_dlpack(value))
    array = np.asanyarray(value)
    if array is not value and type(array) is not np.ndarray:  # it may have turned out to be masked
        return _handler_for(type(array))(array)
    return _lower_array(np.asarray(array))


def _lower_numpy_scalar(scalar: Any) -> Any:
    if code_of(scalar.dtype) is None:
        raise EncodeError(f"cannot encode a numpy scalar of {scalar.dtype}; convert it with astype()")
    return names.lower_scalar(scalar)


def _lower_buffer(buffer: Any) -> bytes:
    view = memoryview(buffer)
    if view.format not in ("B", "c") or view.ndim != 1:
        raise EncodeError("cannot encode a memoryview that is not of plain bytes; use numpy.asarray() on it")
    return view.tobytes()


def _lower_sparse(tensor: SparseTensor) -> Any:
    return names.lower_sparse(checked_parts(tensor))


def _lower_named(value: Named) -> Any:
    if not isinstance(value.name, str):
        raise EncodeError(f"the name of a Named must be a str, not {type(value.name).__name__}")
    name = str.__str__(value.name)
    if name not in READERS:
        return under(name, value.value)
    try:  # by way of the object that it stands for, so that nothing malformed is written
        meant = read_spec_name(name, value.value, sys.maxsize, Scans())
    except DecodeError as error:
        raise EncodeError(error.reason) from None
    return names.lower_sparse(meant) if name == named.SPARSE else _handler_for(type(meant))(meant)


def _torch_handler(kind: type) -> Handler:
    import torch

    from .._integrations import torch_sparse as sparse
    from .._integrations.torch import has_own_dispatch, lower_tensor

    def lower(tensor: Any) -> Any:
        if tensor.layout is torch.strided or tensor.is_nested:
            return lower_tensor(tensor)
        if tensor.is_mkldnn:
            return lower_tensor(tensor.to_dense())
        parts = sparse.members(tensor)
        validate(sparse.viewed(parts), Scans())
        return names.lower_sparse(parts)

    if has_own_dispatch(kind):
        return _refusal(
            "its values are not in its storage; convert it to plain tensors, or register the type"
        )
    return lower


def _lower_jax_array(array: Any) -> Any:
    from .._integrations import jax

    return _lower_array(jax.lower_array(array))


def _lower_unknown(value: Any) -> Any:
    if "jax" in sys.modules:
        from .._integrations import jax

        if jax.is_node(value) and not callable(value):
            return jax.lower_node(value)
    advice = "convert it to a list or register" if hasattr(value, "__iter__") else "convert it or register"
    raise EncodeError(f"cannot encode {type_name(type(value))}; {advice} the type")


_OWN: dict[type, Handler] = {
    int: names.lower_int,
    complex: names.lower_complex,
    dict: lambda entries: names.lower_entries(entries.items()),
    np.ndarray: _lower_array,
    Named: _lower_named,
    SparseTensor: _lower_sparse,
}
