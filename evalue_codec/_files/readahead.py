"""Reads ahead while small frames follow one another, and not past large ones."""

from .._records.splitter import SMALL_FRAME
from .sources import Source

_FIRST_BLOCK, _LARGEST_BLOCK = 4 << 10, 256 << 10


class Blocks:
    """For one pass from front to back."""

    def __init__(self, source: Source) -> None:
        self._source, self._block, self._start = source, b"", 0

    def holding(self, offset: int, size: int) -> tuple[bytes, int]:
        """A block with these bytes, as far as the file has them, and where in it they start."""
        end = self._start + len(self._block)
        if offset + size > end:
            ahead = min(2 * len(self._block), _LARGEST_BLOCK) if offset < end + SMALL_FRAME else 0
            self._block, self._start = self._source.read(offset, max(size, ahead, _FIRST_BLOCK)), offset
        return self._block, offset - self._start

    def small_frame(self, offset: int, size: int) -> bytes | None:
        if size > SMALL_FRAME:
            return None
        block, at = self.holding(offset, size)
        return block[at : at + size]
