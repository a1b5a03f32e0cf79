"""How far apart the elements of two arrays are."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._format.dtypes import Array
from .._values.arrays import widened

_CHUNK = 1 << 18  # elements; bounds the memory that widening takes


class Tolerance(NamedTuple):
    rtol: float
    atol: float


class Distance(NamedTuple):
    over: int  # how many elements are over the tolerance
    max_error: Any  # the largest error among those
    position: int  # of that element, in C order
    cosine: float | None
    snr: float  # in dB, with the first array as the signal


def chunks(array: Array) -> Iterator[Array]:
    """The elements in C order, a part at a time, in dtypes that numpy can compute with."""
    array = np.asarray(array)
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    for start in range(0, array.size, _CHUNK):
        yield widened(flat[start : start + _CHUNK]).reshape(-1)


def distance(a: Array, b: Array, tolerance: Tolerance) -> Distance:
    over, max_error, position, seen, sums = 0, 0, 0, 0, np.zeros(4)
    with np.errstate(all="ignore"):
        for x, y in zip(chunks(a), chunks(b), strict=True):
            wide_x, wide_y = (part.astype(np.result_type(part, np.float64)) for part in (x, y))
            errors = _errors(x, y, wide_x, wide_y)
            allowed = tolerance.atol + tolerance.rtol * np.where(np.isfinite(wide_y), np.abs(wide_y), 0)
            places = np.flatnonzero(errors > allowed)
            if len(places) and errors.item(worst := places[errors[places].argmax()]) > max_error:
                max_error, position = errors.item(worst), seen + int(worst)
            over, seen = over + len(places), seen + len(x)
            sums += _products(wide_x, wide_y)
        cosine = float(sums[0] / np.sqrt(sums[1]) / np.sqrt(sums[2]))
    bounded = max(-1.0, min(cosine, 1.0)) if math.isfinite(cosine) else None
    return Distance(over, max_error, position, bounded, decibels(sums[1], sums[3]))


def decibels(signal: float, noise: float) -> float:
    """The ratio of two sums of squares. Equal tensors agree perfectly, all-zero ones too."""
    if not noise or not signal or math.isinf(noise):
        return -math.inf if noise else math.inf
    return 10 * (math.log10(signal) - math.log10(noise))


def _errors(x: Array, y: Array, wide_x: Array, wide_y: Array) -> Array:
    """Exact between integers. NaN is no distance from NaN, and infinitely far from all else."""
    is_whole = [part.dtype.kind in "biu" for part in (x, y)]
    errors: Array
    if all(is_whole) and np.result_type(x, y).kind == "f":  # uint64 against a signed type
        errors = np.abs(x.astype(object) - y.astype(object))
    elif all(is_whole):
        errors = np.maximum(x, y).astype(np.uint64) - np.minimum(x, y).astype(np.uint64)
    else:
        errors = np.nan_to_num(np.abs(wide_x - wide_y), nan=np.inf, posinf=np.inf)
        errors[(wide_x == wide_y) | (np.isnan(wide_x) & np.isnan(wide_y))] = 0
        for at in np.flatnonzero((errors == 0) & (np.abs(wide_x) >= 2**53)) if any(is_whole) else ():
            errors[at] = abs(int(x[at].real) - int(y[at].real))  # float64 may have rounded the integer
    return errors


def _products(x: Array, y: Array) -> list[float]:
    finite = np.isfinite(x) & np.isfinite(y)
    x, y = (x, y) if finite.all() else (x[finite], y[finite])
    errors = x - y
    return [
        float(np.vdot(first, second).real) for first, second in ((x, y), (x, x), (y, y), (errors, errors))
    ]
