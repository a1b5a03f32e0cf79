"""A tensor's range, mean and histogram. It is read twice, a piece at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._debug.numbers import chunks, order_for
from .._format.dtypes import Array

BINS = 12


def statistics(tensor: Any) -> dict[str, Any]:
    """Over the finite elements, beside the counts of the others. Complex numbers count by their magnitude."""
    lows, highs, count, mean, nans, others = [], [], 0, 0.0, 0, 0
    for part, finite in _finite_parts(tensor):
        if len(finite) < len(part):
            nans, others = nans + int(np.isnan(part).sum()), others + len(part) - len(finite)
        if len(finite):
            lows.append(finite.min().item())
            highs.append(finite.max().item())
            count += len(finite)
            mean = mean * (1 - len(finite) / count) + float(np.divide(finite, count, dtype=np.float64).sum())
    counts = {"nan": nans, "inf": others - nans}
    if not count:
        return {"min": None, "max": None, "mean": None, **counts, "histogram": []}
    low, high = min(lows), max(highs)
    histogram = np.sum([_bin_counts(finite, low, high) for _, finite in _finite_parts(tensor)], axis=0)
    return {"min": low, "max": high, "mean": mean, **counts, "histogram": histogram.tolist()}


def _finite_parts(tensor: Any) -> Iterator[tuple[Array, Array]]:
    for part in chunks(tensor, order_for(tensor)):
        real = np.abs(part) if part.dtype.kind == "c" else part.view(np.uint8) if part.dtype == bool else part
        yield real, real if (is_finite := np.isfinite(real)).all() else real[is_finite]


def _bin_counts(finite: Array, low: float, high: float) -> Array:
    """`np.histogram` refuses a range that is very narrow or very wide."""
    levels = np.multiply(finite, 0.5, dtype=np.float64)
    levels -= low / 2
    levels /= (high / 2 - low / 2) or 1
    levels *= BINS
    return np.bincount(levels.clip(0, BINS - 1, out=levels).astype(np.intp), minlength=BINS)
