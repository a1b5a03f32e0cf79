"""Element types. Codes below 128 are PyTorch's `ScalarType` numbers."""

import functools
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


class DType(NamedTuple):
    name: str  # the same in numpy, ml_dtypes and torch
    size: int
    in_numpy: bool = False
    mask: int = 0  # of the bits in use, for the integers narrower than a byte


FLOAT4_PAIR = 45

DTYPES = {
    0: DType("uint8", 1, in_numpy=True),
    1: DType("int8", 1, in_numpy=True),
    2: DType("int16", 2, in_numpy=True),
    3: DType("int32", 4, in_numpy=True),
    4: DType("int64", 8, in_numpy=True),
    5: DType("float16", 2, in_numpy=True),
    6: DType("float32", 4, in_numpy=True),
    7: DType("float64", 8, in_numpy=True),
    8: DType("complex32", 4),
    9: DType("complex64", 8, in_numpy=True),
    10: DType("complex128", 16, in_numpy=True),
    11: DType("bool", 1, in_numpy=True),
    15: DType("bfloat16", 2),
    23: DType("float8_e5m2", 1),
    24: DType("float8_e4m3fn", 1),
    25: DType("float8_e5m2fnuz", 1),
    26: DType("float8_e4m3fnuz", 1),
    27: DType("uint16", 2, in_numpy=True),
    28: DType("uint32", 4, in_numpy=True),
    29: DType("uint64", 8, in_numpy=True),
    31: DType("uint2", 1, mask=0x03),
    33: DType("uint4", 1, mask=0x0F),
    38: DType("int2", 1, mask=0x03),
    40: DType("int4", 1, mask=0x0F),
    44: DType("float8_e8m0fnu", 1),
    FLOAT4_PAIR: DType("float4_e2m1fn_x2", 1),
    128: DType("float4_e2m1fn", 1),
    129: DType("float6_e2m3fn", 1),
    130: DType("float6_e3m2fn", 1),
    131: DType("float8_e3m4", 1),
    132: DType("float8_e4m3", 1),
    133: DType("float8_e4m3b11fnuz", 1),
}
CODES = {dtype.name: code for code, dtype in DTYPES.items()}

INT_LIST_CODES = tuple(
    CODES[name] for name in ("uint8", "int8", "uint16", "int16", "uint32", "int32", "int64")
)
"""What an IntList may be packed as, in the order that writers try."""

_codes_by_scalar_type: dict[type, int | None] = {}


@functools.cache
def numpy_dtype(code: int) -> np.dtype[Any]:
    """The little-endian numpy dtype of a code."""
    name = DTYPES[code].name
    if DTYPES[code].in_numpy:
        return np.dtype(np.dtype(name).newbyteorder("<").str)
    if code == FLOAT4_PAIR:
        return np.dtype([(name, "u1")])
    import ml_dtypes

    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


def carrier_code(code: int) -> int:
    """A dtype of the same size that numpy has itself, since importing ml_dtypes takes up to a second."""
    return code if DTYPES[code].in_numpy else CODES[f"uint{8 * DTYPES[code].size}"]


def code_of(dtype: np.dtype[Any]) -> int | None:
    """The code of a numpy dtype in either byte order, or None if the format lacks it."""
    if dtype.names is not None:
        return FLOAT4_PAIR if dtype == numpy_dtype(FLOAT4_PAIR) else None
    # `dtype.str` does not tell the ml_dtypes apart, and `dtype.name` takes microseconds.
    if dtype.type not in _codes_by_scalar_type:
        _codes_by_scalar_type[dtype.type] = CODES.get(dtype.name)
    return _codes_by_scalar_type[dtype.type]


def dtype_name(dtype: np.dtype[Any]) -> str:
    code = code_of(dtype)
    return {"T": "str", "O": "bytes"}.get(dtype.kind, str(dtype)) if code is None else DTYPES[code].name


def int_list_code(low: int, high: int) -> int:
    """The code that a writer packs an IntList with, given its extremes."""
    return next(code for code, least, most in _int_list_ranges() if least <= low and high <= most)


@functools.cache
def _int_list_ranges() -> list[tuple[int, int, int]]:
    bounds = {code: np.iinfo(numpy_dtype(code)) for code in INT_LIST_CODES}
    return [(code, of_code.min, of_code.max) for code, of_code in bounds.items()]


def same_elements(a: Array, b: Array) -> bool:
    """Whether shapes and values are equal, with NaN equal to NaN."""
    return a.shape == b.shape and bool(((a == b) | ((a != a) & (b != b))).all())
