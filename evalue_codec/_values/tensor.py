"""`ev.tensor`: an array from Python data, with every value checked against the dtype."""

import array as stdlib_array
import math
import mmap
import numbers
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._format.dtypes import CODES, DTYPES, FLOAT4_PAIR, Array, code_of, numpy_dtype
from .._format.engine import Lowerable
from .._format.layout import Shape
from .._helpers.public import public
from .arrays import as_array, dtype_code, is_complex, range_of, widened

_EXACT_IN_FLOAT64 = 2**53


@public
def tensor(data: Any, shape: int | Sequence[int] | None = None, dtype: Any = None) -> Array:
    """Make a new numpy array in C order, and check that its dtype can hold every value.

    Args:
        data: Nested sequences, flat data, a buffer or another tensor. Plain bytes are taken as the
            little-endian memory of `dtype`. All else is converted by value, and floats are rounded.
        shape: What to reshape it to. One dim may be -1.
        dtype: A name such as "bfloat16", or a numpy or torch dtype. By default the data decides.

    Raises:
        ValueError: A value would overflow or be cut, or the data is ragged or does not fit the shape.
        TypeError: The data is not numbers.

    >>> ev.tensor([1, 2, 3, 4], (2, -1), "int8").tolist()
    [[1, 2], [3, 4]]
    >>> ev.tensor([300], dtype="int8")
    Traceback (most recent call last):
    ValueError: int8 cannot hold 300, at [0]
    """
    code = None if dtype is None else dtype_code(dtype)
    source = _as_source(data, code)
    result = _convert(source, _inferred_code(source) if code is None else code)
    return result if shape is None else result.reshape(_fitted(as_shape(shape), result.size))


def as_shape(shape: Any) -> Shape:
    return (int(shape),) if isinstance(shape, numbers.Integral) else tuple(map(operator.index, shape))


def _fitted(shape: Shape, count: int) -> Shape:
    """`shape`, with a -1 in it worked out."""
    known = math.prod(dim for dim in shape if dim != -1)
    full = shape
    if known and shape.count(-1) == 1:
        full = tuple(count // known if dim == -1 else dim for dim in shape)
    if min(full, default=0) < 0 or math.prod(full) != count:
        raise ValueError(f"{count} elements do not fit shape {shape}")
    return full


def _as_source(data: Any, code: int | None) -> Array:
    if isinstance(data, bytes | bytearray | mmap.mmap) or (
        isinstance(data, memoryview) and data.format == "B"
    ):
        return _from_bytes(memoryview(data), CODES["uint8"] if code is None else code)
    if isinstance(data, stdlib_array.array | memoryview):
        return np.asarray(data)
    is_objects = isinstance(data, np.ndarray) and data.dtype == object
    if (hasattr(data, "__array__") or isinstance(data, Lowerable)) and not is_objects:
        return as_array(data)
    return _from_nested(data)


def _from_bytes(view: memoryview, code: int) -> Array:
    name, size = DTYPES[code][:2]
    if view.nbytes % size:
        raise ValueError(f"{view.nbytes} bytes are not a whole number of {name} elements")
    flat = np.ascontiguousarray(view).reshape(-1).view(numpy_dtype(code))
    return flat.reshape(view.shape or ()) if size == 1 else flat


def _from_nested(data: Any) -> Array:
    try:
        source = np.array(data)
    except ValueError as error:
        raise ValueError(f"the data is ragged, or nested too deeply: {error}") from None
    if source.dtype == np.float64 and (np.abs(source) >= _EXACT_IN_FLOAT64).any():
        return np.array(data, object)  # ints among these may have been rounded on the way
    if code_of(source.dtype) is None and source.dtype != object:
        raise TypeError(f"the data must be numbers, not {source.dtype}")
    return source


def _inferred_code(source: Array) -> int:
    if source.dtype != object:
        return dtype_code(source.dtype)
    kinds = {"int64": numbers.Integral, "float64": numbers.Real, "complex128": object}
    return next(
        CODES[name] for name, kind in kinds.items() if all(isinstance(item, kind) for item in source.flat)
    )


def _convert(source: Array, code: int) -> Array:
    dtype = numpy_dtype(code)
    if code_of(source.dtype) == code:
        return np.array(source, dtype, order="C")
    source = _from_objects(source, code) if source.dtype == object else widened(source)
    if source.dtype.kind == "c" and not is_complex(code):
        _require(source.imag == 0, source, code)
        source = source.real
    with np.errstate(all="ignore"):
        return (_to_whole if range_of(code).whole else _to_float)(source, code)


def _to_whole(source: Array, code: int) -> Array:
    low, high = range_of(code)[:2]
    if source.dtype.kind == "f":  # `high + 1` is a power of two, which float64 holds exactly
        wide = source.astype(np.float64)
        _require((wide >= low) & (wide < high + 1) & (wide == np.floor(wide)), source, code)
    elif source.dtype != bool:
        _require((source >= low) & (source <= high), source, code)
    if code == FLOAT4_PAIR:
        return source.astype(np.uint8, order="C").view(numpy_dtype(code))
    return (source.astype(np.int8) if DTYPES[code].mask else source).astype(numpy_dtype(code), order="C")


def _to_float(source: Array, code: int) -> Array:
    result = source.astype(numpy_dtype(code), order="C")
    low, high, _, slack = range_of(code)
    for part in (np.real, np.imag) if source.dtype.kind == "c" else (np.real,):
        given = part(source).astype(np.float64)
        held = part(widened(result))
        # Some small floats have no infinity, and turn whatever is too large into their largest number.
        in_range = np.isfinite(held) & (given >= low - abs(low) * slack) & (given <= high + high * slack)
        _require(in_range | (given == held) | (np.isnan(given) & np.isnan(held)), source, code)
    return result


def _from_objects(source: Array, code: int) -> Array:
    """Python numbers that no one numpy dtype holds exactly, such as 2**63 beside -1."""
    low, high, whole, _ = range_of(code)
    for item in source.flat:
        if not isinstance(item, numbers.Number | np.bool_):
            raise TypeError(f"the data must be numbers in sequences, not {type(item).__name__}")
    if whole:
        fits = [item.imag == 0 and low <= item.real <= high and item.real % 1 == 0 for item in source.flat]
        _require(np.reshape(fits, source.shape), source, code)
        whole_numbers = [int(item.real) for item in source.flat]
        return np.array(whole_numbers, np.int64 if low else np.uint64).reshape(source.shape)
    fits = [not isinstance(item, int) or item.bit_length() < 1024 for item in source.flat]
    _require(np.reshape(fits, source.shape), source, code)
    return source.astype(
        np.complex128 if any(isinstance(item, complex) for item in source.flat) else np.float64
    )


def _require(holds: Any, source: Array, code: int) -> None:
    if not holds.all():
        index = tuple(map(int, np.unravel_index(np.argmin(holds), source.shape)))
        value = source[index]
        shown = (
            f"an int of {value.bit_length()} bits" if isinstance(value, int) and abs(value) >> 128 else value
        )
        raise ValueError(
            f"{DTYPES[code].name} cannot hold {shown}" + (f", at {list(index)}" if index else "")
        )
