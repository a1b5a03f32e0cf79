"""The memory that a record's blobs are read into.

Most of the time of a large load goes to faults on fresh pages. numpy asks Linux for huge ones, but only the
aligned 2 MiB that lie wholly inside an allocation can be one, so separate tensors get few. Side by side in
one allocation, they all do. Each still gives its memory back when it is freed.
"""

import mmap
import sys
from collections.abc import Sequence

import numpy as np

from .._engine import side_by_side
from .._format.dtypes import Array

_WORTH_SHARING = 32 << 20  # below this, malloc may have pages that need no fault at all
_SMALLEST_PART = 64 * mmap.PAGESIZE  # each starts on a page, so rounding up must waste little


def empty_blobs(sizes: Sequence[int]) -> list[Array]:
    """A byte array of each size."""
    large = [size for size in sizes if size >= _SMALLEST_PART]
    if len(large) < 2 or sum(large) < _WORTH_SHARING or sys.platform != "linux":
        return [np.empty(size, np.uint8) for size in sizes]
    parts = iter(side_by_side(large))
    return [next(parts) if size >= _SMALLEST_PART else np.empty(size, np.uint8) for size in sizes]
