"""Reads ahead while small frames follow one another, and not past large ones."""

import numpy as np

from .sources import Source

_FIRST_BLOCK = 4 << 10
_LARGEST_BLOCK = 512 << 10
_LONGEST_GAP = 32 << 10  # after skipping more than this, reading ahead would mostly be wasted


class Readahead:
    """Reads a source in blocks, for one pass from front to back."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._block = memoryview(b"")
        self._start = 0

    def starting_at(self, offset: int, size: int) -> memoryview:
        """The bytes from `offset` on: at least `size` of them, if the file has that many."""
        kept = self._block[offset - self._start :]
        end = self._start + len(self._block)
        if offset < self._start:  # recovery may step back
            kept = kept[:0]
        if len(kept) >= size:
            return kept
        ahead = min(2 * len(self._block), _LARGEST_BLOCK) if offset < end + _LONGEST_GAP else 0
        block = np.empty(min(max(size, ahead, _FIRST_BLOCK), self._source.size - offset), np.uint8).data
        block[: len(kept)] = kept
        self._source.read_into(offset + len(kept), block[len(kept) :])
        self._block = block
        self._start = offset
        return block

    def slide_to(self, offset: int) -> memoryview | None:
        """Fill the same memory from `offset` on, which keeps it in cache. That spoils all earlier results.

        It gives None while the blocks are still growing, at the end, and if most of this one is unused.
        """
        kept = self._block[offset - self._start :]
        if len(self._block) < _LARGEST_BLOCK or len(kept) > len(self._block) // 2:
            return None
        block = self._block[: self._source.size - offset]
        block[: len(kept)] = kept
        self._source.read_into(offset + len(kept), block[len(kept) :])
        self._block = block
        self._start = offset
        return block
