"""torch's dtypes, devices, and quantized and jagged tensors. They are checked without torch."""

import math
import re
import warnings
from typing import Any

import numpy as np

from .._format import named
from .._format.dtypes import Array, code_of, dtype_name
from .._format.engine import Tagged, under
from .._format.errors import EncodeError
from .._format.reading import NameContext, StaysNamed, expect, fields, keep_unless_written_as

_QUANTIZED = {"uint8": "quint8", "int8": "qint8", "int32": "qint32"}


def lower_dtype(dtype: Any) -> Tagged:
    return under(named.TORCH_DTYPE, str(dtype).removeprefix("torch."))


def read_dtype(value: Any, context: NameContext) -> Any:
    expect(type(value) is str and re.fullmatch("[a-z][a-z0-9_]{0,39}", value), "the name of a dtype")
    torch = context.library("torch")
    if not isinstance(dtype := vars(torch).get(value), torch.dtype):  # `getattr` would import submodules
        raise StaysNamed
    keep_unless_written_as(str(dtype), f"torch.{value}")  # "float" is an alias of "float32"
    return dtype


def lower_device(device: Any) -> Tagged:
    return under(named.DEVICE, str(device))


def read_device(value: Any, context: NameContext) -> Any:
    expect(type(value) is str and re.fullmatch("[a-z_]{1,40}(:(0|[1-9][0-9]{0,3}))?", value), "a device")
    torch = context.library("torch")
    try:
        device = torch.device(value)
    except RuntimeError:  # a backend that this build lacks
        raise StaysNamed from None
    keep_unless_written_as(str(device), value)
    return device


def lower_quantized(tensor: Any) -> Tagged:
    if str(tensor.dtype).removeprefix("torch.") not in _QUANTIZED.values():
        raise EncodeError(f"cannot encode a tensor of {tensor.dtype}; store its int_repr() and its scale")
    if "per_tensor" in str(tensor.qscheme()):
        parts = {"scale": tensor.q_scale(), "zero_point": tensor.q_zero_point(), "axis": None}
    else:
        scale = tensor.q_per_channel_scales()
        zero_point = tensor.q_per_channel_zero_points()
        parts = {"scale": scale, "zero_point": zero_point, "axis": tensor.q_per_channel_axis()}
    return under(named.QUANTIZED, {"values": tensor.int_repr()} | parts)


def read_quantized(value: Any, context: NameContext) -> Any:
    values, scale, zero_point, axis = fields(
        value, values=np.ndarray, scale=(float, np.ndarray), zero_point=(int, np.ndarray), axis=(int, None)
    )
    expect(dtype_name(values.dtype) in _QUANTIZED, "values of uint8, int8 or int32")
    if axis is None:
        expect(
            type(scale) is float and type(zero_point) is int and abs(zero_point) < 1 << 63,
            "a Double and an Int",
        )
    else:
        expect(0 <= axis < values.ndim, "an axis of the values")
        expect(
            np.shape(scale) == np.shape(zero_point) == (values.shape[axis],),
            "one scale and zero point a channel",
        )
        dtypes = dtype_name(scale.dtype), dtype_name(zero_point.dtype)
        expect(
            dtypes in (("float64", "int64"), ("float32", "float32")), "float64 and int64, or float32 for both"
        )
    context.allocate(values.nbytes)
    torch, to_torch = _torch(context)
    if axis is None:
        return _quantized(torch, to_torch(values), scale, zero_point)
    return _quantized(torch, to_torch(values), to_torch(scale), to_torch(zero_point), axis)


def _quantized(torch: Any, values: Any, scale: Any, zero_point: Any, axis: int | None = None) -> Any:
    """torch's public functions take only floats, and would round the integers again."""
    with warnings.catch_warnings(action="ignore"):  # that quantized tensors are deprecated
        if axis is None:
            return torch._make_per_tensor_quantized_tensor(values, scale, zero_point)
        return torch._make_per_channel_quantized_tensor(values, scale, zero_point, axis)


def lower_jagged(tensor: Any) -> Tagged:
    tensor = tensor.detach()
    dim = next(at for at, size in enumerate(tensor.shape) if not isinstance(size, int))
    parts = {"values": tensor.values(), "offsets": tensor.offsets(), "lengths": tensor.lengths()}
    return under(named.JAGGED, parts | {"dim": dim})


def read_jagged(value: Any, context: NameContext) -> Any:
    values, offsets, lengths, dim = fields(
        value, values=np.ndarray, offsets=np.ndarray, lengths=(np.ndarray, None), dim=int
    )
    expect(
        code_of(values.dtype) is not None and 1 <= dim <= values.ndim,
        "numbers, and a dim from 1 to their rank",
    )
    indices = [offsets] if lengths is None else [offsets, lengths]
    expect(
        all(dtype_name(index.dtype) in ("int32", "int64") and index.ndim == 1 for index in indices),
        "int vectors",
    )
    expect(
        len(offsets) and (lengths is None or len(lengths) == len(offsets) - 1), "one more offset than rows"
    )
    expect(
        context.scans.once(_end_of_rows, *indices) <= values.shape[dim - 1], "rows that lie within the values"
    )
    torch, to_torch = _torch(context)
    return torch.nested.nested_tensor_from_jagged(to_torch(values), *map(to_torch, indices), jagged_dim=dim)


def _end_of_rows(offsets: Array, lengths: Array | None = None) -> float:
    """Infinite unless every row starts at 0 or later and has a length of 0 or more.

    torch checks none of it.
    """
    if offsets.min() < 0 or (offsets[1:] < offsets[:-1] if lengths is None else lengths < 0).any():
        return math.inf
    ends = offsets if lengths is None else offsets[:-1].astype(np.uint64) + lengths.astype(np.uint64)
    return max(int(ends.max(initial=0)), int(offsets.max()))


def _torch(context: NameContext) -> tuple[Any, Any]:
    torch = context.library("torch")
    from .torch import to_torch

    return torch, to_torch
