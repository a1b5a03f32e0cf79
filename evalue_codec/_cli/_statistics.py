"""What `inspect --stats` says about a tensor."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._debug.numbers import chunks
from .._format.dtypes import Array

BINS = 12


def statistics(array: Array) -> dict[str, Any]:
    """Over the finite elements, beside the counts of the others. Complex numbers count by their magnitude."""
    lows, highs, count, mean, nans, infinities = [], [], 0, 0.0, 0, 0
    for part, finite in _finite_parts(array):
        nans += int(np.isnan(part).sum())
        infinities += int(np.isinf(part).sum())
        if len(finite):
            lows.append(finite.min().item())
            highs.append(finite.max().item())
            count += len(finite)
            mean = mean * (1 - len(finite) / count) + float((finite.astype(np.float64) / count).sum())
    if not count:
        return {"min": None, "max": None, "mean": None, "nan": nans, "inf": infinities, "histogram": []}
    low, high = min(lows), max(highs)
    histogram = np.sum(
        [_bin_counts(finite, low, high) for _, finite in _finite_parts(array)], axis=0
    ).tolist()
    return {"min": low, "max": high, "mean": mean, "nan": nans, "inf": infinities, "histogram": histogram}


def _finite_parts(array: Array) -> Iterator[tuple[Array, Array]]:
    for part in chunks(array):
        real = (
            np.abs(part) if part.dtype.kind == "c" else part.astype(np.uint8) if part.dtype == bool else part
        )
        yield real, real[np.isfinite(real)]


def _bin_counts(finite: Array, low: float, high: float) -> Array:
    """`np.histogram` refuses a range that is very narrow or very wide."""
    levels = (finite.astype(np.float64) / 2 - low / 2) / ((high / 2 - low / 2) or 1)
    return np.bincount(np.clip((levels * BINS).astype(int), 0, BINS - 1), minlength=BINS)
