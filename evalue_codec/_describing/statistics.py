"""Computes the range, mean and histogram of some tensors. They are read twice, a piece at a time.

An array of objects stands for integers of more than 64 bits.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from .._format.dtypes import Array
from .._lazy.chunks import chunks, order_for

BINS = 12


def statistics(tensor: Any) -> dict[str, Any]:
    """Summarize the finite elements, and count the others. Complex numbers count by their magnitude."""
    summary = Summary()
    summary.measure(tensor)
    summary.sort_into_bins(tensor)
    return summary.result()


class Summary:
    """Give it every tensor to `measure`, and then every one again to `sort_into_bins`."""

    def __init__(self) -> None:
        self._ends: list[Any] = []  # the least and the greatest, as numpy's scalars or as long integers
        self._count = 0
        self._mean = 0.0
        self._nans = 0
        self._infinities = 0
        self._above = np.zeros(BINS - 1, np.int64)  # how many are at or above each inner edge

    def measure(self, tensor: Any) -> None:
        for part, finite in _finite_parts(tensor):
            if len(finite) < len(part):
                nans = int(np.isnan(part).sum())
                self._nans += nans
                self._infinities += len(part) - len(finite) - nans
            if len(finite):
                ends = sorted([*self._ends, finite.min(), finite.max()], key=_exact)
                self._ends = [ends[0], ends[-1]]
                self._count += len(finite)
                self._mean = self._mean * (1 - len(finite) / self._count) + _share(finite, self._count)

    def sort_into_bins(self, tensor: Any) -> None:
        """`np.histogram` is slower, and refuses a range that is very narrow or very wide."""
        if not self._ends or _exact(self._ends[0]) == _exact(self._ends[1]):
            return
        edges = _inner_edges(*self._ends)
        for _, finite in _finite_parts(tensor):
            with np.errstate(over="ignore"):
                self._above += [np.count_nonzero(finite >= _edge_for(finite, edge)) for edge in edges]

    def result(self) -> dict[str, Any]:
        counts = {"nan": self._nans, "inf": self._infinities}
        if not self._count:
            return {"min": None, "max": None, "mean": None, **counts, "histogram": []}
        histogram = (-np.diff([self._count, *self._above, 0])).tolist()
        low, high = map(_exact, self._ends)
        return {"min": low, "max": high, "mean": self._mean, **counts, "histogram": histogram}


def _finite_parts(tensor: Any) -> Iterator[tuple[Array, Array]]:
    """Yield each chunk as real numbers, with the finite ones among those."""
    if isinstance(tensor, np.ndarray) and tensor.dtype == object:
        yield tensor, tensor
        return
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
    if numbers.dtype == object:
        return _as_float(Fraction(numbers.sum(), count))
    return float(
        (numbers / count).sum() if numbers.dtype == np.float64 else numbers.sum(dtype=np.float64) / count
    )


def _exact(end: Any) -> int | float:
    number: int | float = end.item() if isinstance(end, np.generic) else end
    return number


def _as_float(number: Fraction | int) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _edge_for(numbers: Array, edge: Any) -> Any:
    """numpy cannot compare floats with an integer that is too large for a float."""
    return np.float64(_as_float(edge)) if numbers.dtype.kind == "f" and type(edge) is int else edge


def _inner_edges(low: Any, high: Any) -> list[Any]:
    """Return the borders between a histogram's bins, in the dtype of its ends, which compares quickest."""
    if int in (type(low), type(high)) or "f" not in (low.dtype.kind, high.dtype.kind):
        return [int(low) - (int(low) - int(high)) * step // BINS for step in range(1, BINS)]
    low, high = np.array([low, high])  # which may be from tensors of two dtypes
    shares = np.arange(1, BINS) / BINS
    return sorted((low * (1 - shares) + high * shares).astype(low.dtype).clip(np.nextafter(low, high), high))
