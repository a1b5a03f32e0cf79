"""Copies results out of shared memory, into buffers that are used again once a result has been dropped.

The C allocator gives a batch of dropped results back to the system. The next batch would then pay for a page
fault on every page, which takes ten times as long as the copy itself.
"""

import collections
import sys

import numpy as np

from ..._format.dtypes import Array

_LEAST_BYTES = 64 << 10  # of an array that is worth a buffer
_MOST_BYTES = 64 << 20  # of all the buffers that one `Copier` remembers


class Copier:
    """Copies arrays, for one thread. It remembers the buffers of its latest copies, oldest first."""

    def __init__(self) -> None:
        self._remembered: collections.deque[Array] = collections.deque()
        self._bytes = 0

    def copy(self, array: Array) -> Array:
        """Copy an array whose elements have no gaps, and keep its layout."""
        if not _LEAST_BYTES <= array.nbytes <= _MOST_BYTES:
            return array.copy("K")
        copy = np.ndarray(array.shape, array.dtype, self._buffer_of(array.nbytes), strides=array.strides)
        copy[...] = array
        return copy

    def _buffer_of(self, size: int) -> Array:
        is_free = self._remembered and _references_to_oldest(self._remembered) == _WHEN_UNUSED
        buffer = self._forget_oldest() if is_free else None
        if buffer is None or len(buffer) != size:
            buffer = np.empty(size, np.uint8)
        self._remembered.append(buffer)
        self._bytes += size
        while self._bytes > _MOST_BYTES:
            self._forget_oldest()
        return buffer

    def _forget_oldest(self) -> Array:
        buffer = self._remembered.popleft()
        self._bytes -= len(buffer)
        return buffer


def _references_to_oldest(buffers: collections.deque[Array]) -> int:
    """Count the references to a buffer. Every view of it holds one, directly or through another view."""
    return sys.getrefcount(buffers[0])


_WHEN_UNUSED = _references_to_oldest(collections.deque([np.empty(0)]))
