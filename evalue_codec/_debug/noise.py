"""How far a tensor is from its reference, in the terms in which layers are judged."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._format.dtypes import code_of
from .._values.arrays import range_of
from .numbers import chunks, decibels, order_for

EXACT_BITS = 52
_TIES = 13.0  # dB: one integer in twenty, such as the expert that a token goes to, may turn on rounding


class Noise(NamedTuple):
    snr: float = math.inf  # in dB
    max_error: float = 0.0
    nonfinite: int = 0  # places where only one side has a NaN or an infinity


def noise_between(reference: Any, found: Any) -> Noise:
    """Measure how `found` differs from `reference`.

    For integers, the noise is the share that differ. What both sides mask out does not count.
    """
    signal = noise = largest = 0.0
    nonfinite, floors = 0, [_mask_floor(side.dtype) for side in (reference, found)]
    with np.errstate(all="ignore"):
        for x, y in zip(
            *(chunks(side, order_for(reference, found)) for side in (reference, found)), strict=True
        ):
            x, y = (part.astype(np.result_type(part, np.float64), copy=False) for part in (x, y))
            errors = np.abs(x - y)
            if not math.isfinite(errors.sum()) or x.real.min() <= floors[0]:
                is_masked = (x.real <= floors[0]) & (y.real <= floors[1])
                is_finite = np.isfinite(x) & np.isfinite(y)
                nonfinite += int((~(is_finite | is_masked | (x == y) | (np.isnan(x) & np.isnan(y)))).sum())
                x, errors = x[is_finite & ~is_masked], errors[is_finite & ~is_masked]
            largest = max(largest, float(errors.max(initial=0)))
            if is_whole(reference.dtype):
                x, errors = np.ones_like(x), np.sign(errors)
            signal, noise = signal + float(np.vdot(x, x).real), noise + float(errors @ errors)
    return Noise(decibels(signal, noise), largest, nonfinite)


def is_whole(dtype: np.dtype[Any]) -> bool:
    return range_of(code_of(dtype) or 0).whole


def precision_of(dtype: np.dtype[Any]) -> float:
    """The bits after the point. Integers are exact."""
    slack = range_of(code_of(dtype) or 0).slack
    return -math.log2(4 * slack) if slack else EXACT_BITS


def expected_snr(bits: float, dtype: np.dtype[Any]) -> float:
    """Rounding to this many bits stays above it. A layer rounds many times, so a quarter of them may go."""
    return _TIES if is_whole(dtype) and bits < 23 else 0.75 * 6.02 * bits


def _mask_floor(dtype: np.dtype[Any]) -> float:
    """A mask holds its dtype's lowest number, perhaps with something small added."""
    return -math.inf if is_whole(dtype) else float(range_of(code_of(dtype) or 0).low) / 2
