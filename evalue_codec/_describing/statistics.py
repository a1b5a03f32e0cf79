"""A tensor's range, mean and histogram. It is read twice, a piece at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._compare.numbers import chunks, order_for
from .._format.dtypes import Array

BINS = 12


def statistics(tensor: Any) -> dict[str, Any]:
    """Summarize the finite elements, and count the others. Complex numbers count by their magnitude."""
    lows = []
    highs = []
    count = 0
    mean = 0.0
    nans = 0
    others = 0
    for part, finite in _finite_parts(tensor):
        if len(finite) < len(part):
            nans += int(np.isnan(part).sum())
            others += len(part) - len(finite)
        if len(finite):
            lows.append(finite.min())
            highs.append(finite.max())
            count += len(finite)
            mean = mean * (1 - len(finite) / count) + _share(finite, count)
    counts = {"nan": nans, "inf": others - nans}
    if not count:
        return {"min": None, "max": None, "mean": None, **counts, "histogram": []}
    low = min(lows)
    high = max(highs)
    return {
        "min": low.item(),
        "max": high.item(),
        "mean": mean,
        **counts,
        "histogram": _histogram(tensor, low, high, count),
    }


def _finite_parts(tensor: Any) -> Iterator[tuple[Array, Array]]:
    """Each chunk as real numbers, with the finite ones among those."""
    for part in map(_as_real, chunks(tensor, order_for(tensor))):
        is_finite = np.isfinite(part)
        yield part, part if is_finite.all() else part[is_finite]


def _as_real(part: Array) -> Array:
    if part.dtype.kind == "c":
        part = np.abs(part)
    if part.dtype == bool:
        return part.view(np.uint8)
    return part.astype(np.float32) if part.dtype == np.float16 else part


def _share(numbers: Array, count: int) -> float:
    """Divide the numbers' sum by `count`. float64 is divided first, since its sum could overflow."""
    return float(
        (numbers / count).sum() if numbers.dtype == np.float64 else numbers.sum(dtype=np.float64) / count
    )


def _histogram(tensor: Any, low: Any, high: Any, count: int) -> list[int]:
    """`np.histogram` is slower, and refuses a range that is very narrow or very wide."""
    if low == high:
        return [count] + [0] * (BINS - 1)
    edges = _inner_edges(low, high)
    above = np.sum(
        [[np.count_nonzero(finite >= edge) for edge in edges] for _, finite in _finite_parts(tensor)], axis=0
    )
    return [int(size) for size in -np.diff([count, *above, 0])]


def _inner_edges(low: Any, high: Any) -> list[Any]:
    """The borders between a histogram's bins, in the dtype of its ends, since that compares quickest."""
    if low.dtype.kind != "f":
        return [int(low) - (int(low) - int(high)) * step // BINS for step in range(1, BINS)]
    shares = np.arange(1, BINS) / BINS
    return sorted((low * (1 - shares) + high * shares).astype(low.dtype).clip(np.nextafter(low, high), high))
