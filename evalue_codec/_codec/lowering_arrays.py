"""Lowering the tensors of numpy and of other libraries."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._format.dtypes import code_of
from .._format.engine import Lower
from .._format.errors import EncodeError
from .._format.sparse import Scans, validate
from .._integrations import arrow, scipy, transformers
from . import names
from .classes import is_subclass, type_name
from .sparse_tensor import SparseTensor, checked_parts

Handler = Callable[[Any], Any]

_HAVE_LABELS_OR_UNITS = {"pandas", "polars", "xarray", "pint", "astropy"}


def array_handler(kind: type) -> Handler | None:
    """Find how to lower a class from one of the array libraries that we know by name."""
    packages = {str(base.__module__).partition(".")[0] for base in kind.__mro__}
    if kind is SparseTensor:
        return _lower_sparse
    if issubclass(kind, np.generic) and not issubclass(kind, str | bytes):
        return _lower_numpy_scalar
    if is_subclass(kind, "numpy.ma", "MaskedArray"):
        return refusal("the mask would be lost; store .filled() and .mask")
    if packages & _HAVE_LABELS_OR_UNITS:
        return refusal("its labels or units would be lost; store the arrays that you need")
    if is_subclass(kind, "torch", "Tensor"):
        return _torch_handler(kind)
    if is_subclass(kind, "scipy.sparse", "sparray") or is_subclass(kind, "scipy.sparse", "spmatrix"):
        return lambda matrix: _lower_sparse(SparseTensor(*scipy.members(matrix)))
    if is_subclass(kind, "jax", "Array"):
        return _lower_jax_array
    return transformers.handler_for(kind) if "transformers" in packages else None


def refusal(reason: str) -> Handler:
    def refuse(value: Any) -> None:
        raise EncodeError(f"cannot encode {type_name(type(value))}: {reason}")

    return refuse


def lower_array(array: Any, *, scalar: bool = False) -> Any:
    if code_of(array.dtype) is not None:
        return names.lower_scalar(array) if scalar else array
    if array.dtype.kind in "USTO":
        return names.lower_strings_with_dtype(array)
    if array.dtype.kind in "Mm" or array.dtype.names is not None:
        from .everyday import arrays

        return arrays.lower_array(array, scalar=scalar)
    raise EncodeError(
        f"cannot encode {'a scalar' if scalar else 'an array'} of {array.dtype}; convert it with astype()"
    )


def lower_array_like(value: Any, lower: Lower) -> Any:
    """Lower anything with `__array__` or `__dlpack__`, unless that would leave part of it out."""
    if lost := arrow.lost_from(value) or _lost_attribute(value):
        return refusal(lost)(value)
    array = _exported(value)
    if array is not value and type(array) is not np.ndarray:  # it may have turned out to be masked
        return lower(array)
    return lower_array(np.asarray(array))


def _lost_attribute(value: Any) -> str | None:
    kept_apart = (name for name in ("mask", "units", "unit") if getattr(value, name, None) is not None)
    found = next((name for name in kept_apart if not callable(getattr(value, name))), None)
    return found and f"its {found} would be lost; store that beside the array"


def _exported(value: Any) -> Any:
    if hasattr(value, "__array__"):
        try:
            return np.asanyarray(value)
        except (TypeError, RuntimeError):  # as the arrays of a GPU do, rather than copy themselves unasked
            if not hasattr(value, "__dlpack__"):
                raise
    is_on_host = not hasattr(value, "__dlpack_device__") or value.__dlpack_device__()[0] == 1
    return np.from_dlpack(value) if is_on_host else np.from_dlpack(value, device="cpu")


def _lower_numpy_scalar(scalar: Any) -> Any:
    return lower_array(np.asarray(scalar), scalar=True)


def _lower_sparse(tensor: SparseTensor) -> Any:
    return names.lower_sparse(checked_parts(tensor))


def _torch_handler(kind: type) -> Handler:
    import torch

    from .._integrations import torch_sparse, torch_values
    from .._integrations.torch import has_own_dispatch, lower_tensor

    def lower(tensor: Any) -> Any:
        if tensor.layout is torch.strided:
            return torch_values.lower_quantized(tensor) if tensor.is_quantized else lower_tensor(tensor)
        if tensor.is_mkldnn:
            return lower_tensor(tensor.to_dense())
        parts = torch_sparse.members(tensor)
        validate(torch_sparse.viewed(parts), Scans())
        return names.lower_sparse(parts)

    def lower_subclass(tensor: Any) -> Any:
        if tensor.layout is torch.jagged:
            return torch_values.lower_jagged(tensor)
        if is_subclass(kind, "torch.distributed.tensor", "DTensor"):
            return refusal("this rank has only a part of it; call ev.distributed.save on every rank")(tensor)
        reason = "its values are not in its storage; convert it to plain tensors, or register the type"
        return refusal(reason)(tensor)

    return lower_subclass if has_own_dispatch(kind) else lower


def _lower_jax_array(array: Any) -> Any:
    from .._integrations import jax

    return lower_array(jax.lower_array(array))
