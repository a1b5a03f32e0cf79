"""`cast=True`. A float may be rounded; no number may leave its range, and no whole one may change."""

from typing import Any

import numpy as np

from .._format.dtypes import DTYPES, FLOAT4_PAIR, Array, numpy_dtype
from .._lazy.chunks import chunks, order_for
from .._lazy.references import TensorRef, spec_of
from .._values.arrays import is_complex, range_of, widened


def can_cast(source: int, target: int) -> bool:
    return FLOAT4_PAIR not in (source, target) and (is_complex(target) or not is_complex(source))


def misfit(stored: TensorRef, code: int) -> str | None:
    """Why a tensor cannot become that dtype. It is read only if some number of its own dtype could not."""
    if _holds_all(code, spec_of(stored).code):
        return None
    for piece in chunks(stored, order_for(stored)):
        if (bad := ~_fit(piece, code)).any():
            return f"{DTYPES[code].name} cannot hold its {piece[bad][0]}"
    return None


def _holds_all(target: int, source: int) -> bool:
    if DTYPES[target].name in (
        "float64",
        "complex128",
        "float32",
        "complex64",
    ):  # which have NaN and infinity
        return not range_of(source).whole and range_of(source).high <= range_of(target).high
    ours = range_of(target)
    theirs = range_of(source)
    return ours.whole and theirs.whole and ours.low <= theirs.low and theirs.high <= ours.high


def _fit(numbers: Array, code: int) -> Any:
    limits = range_of(code)
    with np.errstate(all="ignore"):
        back = widened(numbers.astype(numpy_dtype(code)))
        if limits.whole or numbers.dtype.kind in "biu":
            return (back.astype(numbers.dtype) == numbers) & ((back < 0) == (numbers < 0))
        magnitudes = np.maximum(np.abs(numbers.real), np.abs(numbers.imag))
        is_within = magnitudes <= np.float64(limits.high * (1 + limits.slack))
        return (is_within & np.isfinite(back)) | (back == numbers) | (np.isnan(back) & np.isnan(numbers))
