"""Any tensor as a numpy array, and any dtype as one that numpy can compute with."""

import functools
import importlib
from typing import Any, NamedTuple

import numpy as np

from .._codec.lowering import lowerer
from .._format.dtypes import CODES, DTYPES, FLOAT4_PAIR, Array, code_of, numpy_dtype
from .._format.errors import EncodeError
from .._format.named import Named
from .._format.tensor_bytes import Raw
from .tree import leaves

_lower = lowerer(None)


class Range(NamedTuple):
    """The finite real numbers that a dtype holds."""

    low: Any
    high: Any
    whole: bool  # only whole numbers, and those exactly
    slack: float = 0.0  # how far past an end a number may lie, as a ratio, and still round to it


def as_array(value: Any) -> Array:
    """A numpy, torch or jax tensor, or anything that stands for one, without a copy. It may be read-only."""
    try:
        lowered = np.asarray(value) if isinstance(value, np.generic) else _lower(value)
    except EncodeError as error:
        raise TypeError(error.reason.replace("cannot encode", "cannot use")) from None
    if isinstance(lowered, Raw):
        return lowered.array()
    if not isinstance(lowered, np.ndarray):
        raise TypeError(f"expected a dense tensor of numbers, not {type(value).__name__}")
    return lowered


def as_numbers(value: Any) -> Array | None:
    """A number, or lists of numbers that form a tensor, as an array."""
    if isinstance(value, dict | Named) or not all(
        isinstance(leaf, int | float | complex | np.generic) for _, leaf in leaves(value)
    ):
        return None
    try:
        array = np.array(value)
    except ValueError:  # ragged
        return None
    return None if array.dtype == object else array


def dtype_code(dtype: Any) -> int:
    """The code of a dtype's name, of a numpy dtype or scalar type, or of a torch dtype."""
    name = str(dtype).removeprefix("torch.")
    code = CODES[name] if name in CODES else code_of(np.dtype(dtype))
    if code is None:
        raise TypeError(f"the format has no dtype {np.dtype(dtype)}")
    return code


def widened(array: Array) -> Array:
    """The same numbers in a dtype of numpy's own. Code 45 gains a last axis, for its two numbers."""
    code = code_of(array.dtype)
    if code is None or DTYPES[code].in_numpy:
        return array
    if code == FLOAT4_PAIR:
        packed = array.view(np.uint8)
        array = np.stack([packed & 0x0F, packed >> 4], axis=-1).view(numpy_dtype(CODES["float4_e2m1fn"]))
    if DTYPES[code].mask:  # an integer of a few bits
        return array.astype(np.int8)
    return array.astype(np.complex64 if is_complex(code) else np.float32)


def is_complex(code: int) -> bool:
    return DTYPES[code].name.startswith("complex")


@functools.cache
def range_of(code: int) -> Range:
    name = DTYPES[code].name
    dtype = numpy_dtype(code)
    if name == "bool" or code == FLOAT4_PAIR:  # a pair is given as its packed byte
        return Range(0, 1 if name == "bool" else 0xFF, whole=True)
    library: Any = np if DTYPES[code].in_numpy else importlib.import_module("ml_dtypes")
    if "int" in name:
        return Range(int(library.iinfo(dtype).min), int(library.iinfo(dtype).max), whole=True)
    info = library.finfo(np.float16 if name == "complex32" else dtype)
    return Range(float(info.min), float(info.max), whole=False, slack=float(info.eps) / 4)
