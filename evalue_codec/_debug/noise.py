"""How far a tensor is from its reference, in the terms in which layers are judged."""

import itertools
import math
import re
from typing import Any, NamedTuple

import numpy as np

from .._compare.numbers import decibels
from .._format.dtypes import Array, code_of
from .._lazy.chunks import chunks, order_for
from .._values.arrays import dtype_code, range_of

EXACT_BITS = 52
FLOAT32_BITS = 23
_DECIBELS_A_BIT = 0.75 * 6.02  # a layer rounds many times, so a quarter of the bits may go
_NORM_SNR = 116  # dB
_NAMED_BITS = {"tf32": 10, "int8": 4, "qint8": 4, "quint8": 4, "uint8": 4}  # outliers take most of int8's
_OLD_MASK_FILLS = (-1e4, -9984.0)  # the second is the first in bfloat16


class Noise(NamedTuple):
    snr: float = math.inf  # in dB
    max_error: float = 0.0
    nonfinite: int = 0  # places where only one side has a NaN or an infinity


def noise_between(reference: Any, found: Any, counted: Array | None = None) -> Noise:
    """Measure how `found` differs from `reference`, which has as many elements, at the `counted` places.

    For integers, the noise is the share that differ. What both sides mask out does not count.
    """
    signal = noise = largest = 0.0
    nonfinite = 0
    order = order_for(reference, found) if reference.shape == found.shape else None
    places = itertools.repeat(None) if counted is None else chunks(counted, order)
    with np.errstate(all="ignore"):
        for x, y, counts in zip(chunks(reference, order), chunks(found, order), places, strict=False):
            if counts is not None:
                x = x[counts]
                y = y[counts]
            if is_whole(reference.dtype):
                signal += len(x)
                noise += int((x != y).sum())
                largest = max(largest, float(np.abs(x.astype(np.float64) - y).max(initial=0)))
                continue
            x, errors, unmatched = _finite_errors(x, y, reference.dtype, found.dtype)
            nonfinite += unmatched
            largest = max(largest, float(errors.max(initial=0)))
            signal += float(np.vdot(x, x).real)
            noise += float(errors @ errors)
    return Noise(decibels(signal, noise), largest, nonfinite)


def is_whole(dtype: np.dtype[Any]) -> bool:
    return range_of(code_of(dtype) or 0).whole


def precision_of(dtype: np.dtype[Any]) -> float:
    """The bits after the point. Integers are exact."""
    return _bits_of(code_of(dtype) or 0)


def stated_bits(precision: Any) -> float:
    """The bits that a user's `precision` stands for: a dtype or its name, or a ratio in dB."""
    if precision is None:
        return EXACT_BITS
    if isinstance(precision, int | float):
        return precision / _DECIBELS_A_BIT
    name = getattr(precision, "__name__", None) or str(precision).removeprefix("torch.")
    try:
        bits = _NAMED_BITS.get(name) or _bits_of(dtype_code(precision))
    except TypeError:
        bits = EXACT_BITS + 1
    if bits >= EXACT_BITS and name != "float64":
        raise ValueError(
            f"precision must be a dtype of floats, 'tf32', 'int8' or a number of dB, not {name!r}"
        )
    return bits


def expected_snr(bits: float, dtype: np.dtype[Any]) -> float:
    """What rounding to this many bits stays above. It explains no wrong integer."""
    return math.inf if is_whole(dtype) else _DECIBELS_A_BIT * bits


def bits_for_layer(kind: str, bits: float) -> float:
    """The precision to which a layer of that class is held, if it works with numbers of so many bits.

    A norm adds up no long row of products, so it rounds far less. That shows a wrong epsilon in float32.
    """
    is_norm = re.search(r"Norm([123]d)?$", kind) is not None
    return _NORM_SNR / _DECIBELS_A_BIT if is_norm and bits == FLOAT32_BITS else bits


def may_be_ties(noise: Noise, bits: float, dtype: np.dtype[Any]) -> bool:
    """Whether so few integers differ that coarse rounding may have turned a choice, as of an expert."""
    one_in_a_hundred = 20  # dB
    return is_whole(dtype) and bits < FLOAT32_BITS and one_in_a_hundred <= noise.snr < math.inf


def _bits_of(code: int) -> float:
    slack = range_of(code).slack
    return -math.log2(4 * slack) if slack else EXACT_BITS


def _finite_errors(x: Array, y: Array, *dtypes: np.dtype[Any]) -> tuple[Array, Array, int]:
    """The reference and the errors where both count; and how many places are finite on only one side."""
    x, y = (part.astype(np.result_type(part, np.float64), copy=False) for part in (x, y))
    errors = np.abs(x - y)
    if math.isfinite(errors.sum()) and x.real.min(initial=0) > max(_OLD_MASK_FILLS):
        return x, errors, 0
    is_masked = _is_mask_fill(x.real, dtypes[0]) & _is_mask_fill(y.real, dtypes[1])
    is_finite = np.isfinite(x) & np.isfinite(y)
    is_matched = is_finite | is_masked | (x == y) | (np.isnan(x) & np.isnan(y))
    counts = is_finite & ~is_masked
    return x[counts], errors[counts], int((~is_matched).sum())


def _is_mask_fill(numbers: Array, dtype: np.dtype[Any]) -> Array:
    """A mask holds its dtype's lowest number, or one such as -1e9, perhaps with something small added."""
    exponents = np.log10(-numbers)
    is_round = (exponents > 7.5) & (np.abs(exponents - np.round(exponents)) < 0.003)
    is_lowest = numbers <= float(range_of(code_of(dtype) or 0).low) / 2
    found: Array = is_round | is_lowest | np.isin(numbers, _OLD_MASK_FILLS)
    return found
