"""Allocates large arrays side by side, so that all of them can have huge pages."""

import itertools

import numpy as np

from ..._format.dtypes import Array
from .pages import Pages


def side_by_side(sizes: list[int]) -> list[Array]:
    """Return a byte array of each size, from one allocation. Each gives its pages back when it is freed."""
    import mmap  # which would add to every program's start

    spans = [size + -size % mmap.PAGESIZE for size in sizes]
    whole = np.empty(sum(spans) + mmap.PAGESIZE, np.uint8)
    edges = itertools.accumulate(spans, initial=-whole.ctypes.data % mmap.PAGESIZE)
    parts = (Pages(whole[start:end]) for start, end in itertools.pairwise(edges))
    return [np.frombuffer(part, np.uint8, size) for part, size in zip(parts, sizes, strict=True)]
