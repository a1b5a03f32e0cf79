"""Turns the bare values that a writer has collected into frames: packs, wherever those save space."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from .._format.frames import ALIGNMENT, COMPRESSED_VALUE, HEADER_SIZE, MAX_PACK_RECORDS, RECORD
from .checksums import CRC
from .compression import Compressor
from .layout import aligned, frame_around
from .packs import PACK_BYTES, pack_of


class Packable:
    """The bare value of a record that may go into a pack."""

    __slots__ = ("value",)

    def __init__(self, value: bytes) -> None:
        self.value = value

    def __len__(self) -> int:
        """The most bytes that it adds to a file."""
        return _size_alone(len(self.value))


def frames_for(values: memoryview, sizes: Sequence[int]) -> Iterator[bytes]:
    """Give the frames for the values that fill a block. They take no more bytes than a frame for each would.

    The same values always give the same bytes, so a write that was interrupted can be repeated.
    """
    if len(sizes) == 1:
        yield record_frame(bytes(values))
        return
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    packs = -(-len(values) // PACK_BYTES)
    share = -(-len(values) // packs)
    start = 0
    while start < len(sizes):
        end = min(int(bounds.searchsorted(bounds[start] + share)), start + MAX_PACK_RECORDS, len(sizes))
        yield from _pack_or_records(values[bounds[start] : bounds[end]], sizes[start:end])
        start = end


def record_frame(value: bytes) -> bytes:
    """Build the frame of a record that is in no pack."""
    stored = _compressor().value(value)
    return frame_around(RECORD, stored or value, flags=COMPRESSED_VALUE if stored else 0)


def _pack_or_records(values: memoryview, sizes: Sequence[int]) -> list[bytes]:
    if len(sizes) > 1:
        pack = pack_of(values, sizes)
        if len(pack) <= max(len(values), ALIGNMENT * len(sizes)) or len(pack) <= sum(map(_size_alone, sizes)):
            return [pack]
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [record_frame(bytes(values[start:end])) for start, end in bounds]


def _size_alone(value_size: int) -> int:
    return aligned(HEADER_SIZE + value_size + 2 * CRC.size)


@functools.cache
def _compressor() -> Compressor:
    return Compressor()
