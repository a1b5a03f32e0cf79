"""How far apart the elements of two arrays are."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._format.dtypes import Array, numpy_dtype
from .._format.tensor_bytes import PIECE_SIZE, even_sizes, recut
from .._lazy.chunks import chunks, index_of, order_for
from .._lazy.in_pieces import c_order_pieces, dense_spec
from .._values.arrays import widened


class Tolerance(NamedTuple):
    rtol: float
    atol: float

    @property
    def is_none(self) -> bool:
        return not (self.rtol or self.atol)


class Distance(NamedTuple):
    over: int  # how many elements are over the tolerance
    max_error: Any  # the largest error among those
    place: tuple[int, ...]  # the index of that element
    elements: tuple[Any, Any]  # there, on both sides
    cosine: float | None
    snr: float  # in dB, with the first tensor as the signal
    may_differ_in_bits: bool  # false if they are known to have the same bits


class DifferingBits(NamedTuple):
    elements: int  # how many
    place: tuple[int, ...]  # the index of the first such element
    texts: tuple[str, str]  # that element, on both sides


def differing_bits(a: Any, b: Any) -> DifferingBits | None:
    """Find the elements whose bits differ, in two dense tensors of one dtype and shape."""
    dtype = numpy_dtype(dense_spec(a).code)
    sides = (recut(c_order_pieces(side), even_sizes(side.nbytes, PIECE_SIZE)) for side in (a, b))
    count = seen = 0
    first = None
    for x, y in zip(*sides, strict=True):
        rows = x.reshape(-1, dtype.itemsize), y.reshape(-1, dtype.itemsize)
        places = np.flatnonzero((rows[0] != rows[1]).any(axis=1))
        if first is None and len(places):
            texts = _with_bits(rows[0][places[0]], dtype), _with_bits(rows[1][places[0]], dtype)
            first = index_of(seen + int(places[0]), a.shape, None), texts
        count += len(places)
        seen += len(rows[0])
    return None if first is None else DifferingBits(count, *first)


def _with_bits(element: Array, dtype: np.dtype[Any]) -> str:
    number = widened(element.view(dtype))[0]
    return f"{number} (0x{element[::-1].tobytes().hex()})" if np.isnan(number) else str(number)


def _have_same_bits(x: Array, y: Array) -> bool:
    if x.dtype != y.dtype or x.dtype.kind == "b":
        return x.dtype == y.dtype and bool((x == y).all())
    words = np.dtype(f"u{min(x.itemsize, 8)}")
    return bool((np.ascontiguousarray(x).view(words) == np.ascontiguousarray(y).view(words)).all())


def distance(a: Any, b: Any, tolerance: Tolerance) -> Distance:
    """Measure how far apart two dense tensors of one shape are, a part at a time."""
    over = 0
    max_error = 0
    position = 0
    elements = (0, 0)
    seen = 0
    may_differ_in_bits = False
    sums = np.zeros(4)  # of the products that `_products` gives
    order = order_for(a, b)
    with np.errstate(all="ignore"):
        for x, y in zip(chunks(a, order), chunks(b, order), strict=True):
            seen += len(x)
            wide_x = x.astype(np.result_type(x, np.float64))
            if _have_same_bits(x, y) and math.isfinite(energy := np.vdot(wide_x, wide_x).real):
                sums[:3] += energy
                continue
            may_differ_in_bits = x.dtype.kind in "fc"
            wide_y = y.astype(np.result_type(y, np.float64))
            errors = _errors(x, y, wide_x, wide_y)
            allowed = tolerance.atol + tolerance.rtol * np.where(np.isfinite(wide_y), np.abs(wide_y), 0)
            places = np.flatnonzero(errors > allowed)
            worst = places[errors[places].argmax()] if len(places) else None
            if worst is not None and errors.item(worst) > max_error:
                max_error = errors.item(worst)
                position = seen - len(x) + int(worst)
                elements = (x[worst], y[worst])
            over += len(places)
            sums += _products(wide_x, wide_y)
        cosine = float(sums[0] / np.sqrt(sums[1]) / np.sqrt(sums[2]))
    bounded = max(-1.0, min(cosine, 1.0)) if math.isfinite(cosine) else None
    return Distance(
        over,
        max_error,
        index_of(position, a.shape, order),
        elements,
        bounded,
        decibels(sums[1], sums[3]),
        may_differ_in_bits,
    )


def decibels(signal: float, noise: float) -> float:
    """The ratio of two sums of squares. Equal tensors agree perfectly, all-zero ones too."""
    if not noise or not signal or math.isinf(noise):
        return -math.inf if noise else math.inf
    return 10 * (math.log10(signal) - math.log10(noise))


def _errors(x: Array, y: Array, wide_x: Array, wide_y: Array) -> Array:
    """Give each pair's absolute difference, exactly between integers.

    NaN is no distance from NaN, and infinitely far from all else.
    """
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
    """The sums of xy, xx, yy and the squared errors, over the places where both are finite."""
    finite = np.isfinite(x) & np.isfinite(y)
    x, y = (x, y) if finite.all() else (x[finite], y[finite])
    errors = x - y
    return [
        float(np.vdot(first, second).real) for first, second in ((x, y), (x, x), (y, y), (errors, errors))
    ]
