"""Turns the bare values that a writer has collected into frames: packs, wherever those save space."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._engine import pack_content
from .._format.frames import (
    ALIGNMENT,
    COMPRESSED_VALUE,
    HEADER_SIZE,
    MAX_PACK_BYTES,
    MAX_PACK_FRAME,
    MAX_PACK_RECORDS,
    RECORD,
)
from .checksums import CRC
from .compression import Compressor
from .layout import aligned, frame_around
from .packs import PACK_BYTES, pack_frame, pack_of

_LONG_RECORD = 512  # bytes, on average. A usual pack holds too few of such records to gain from repeats.
_GAIN = 0.88


class _Part(NamedTuple):
    """Consecutive bare values."""

    values: memoryview
    sizes: Sequence[int]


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

    The block may have at most `MAX_PACK_BYTES`.
    The same values always give the same bytes, so a write that was interrupted can be repeated.
    """
    if len(sizes) == 1:
        yield record_frame(bytes(values))
        return
    parts = list(_parts(values, sizes))
    first_frames = [frame for part in parts[:2] for frame in _pack_or_records(*part)]
    if _repeat_long_runs(values, sizes, parts, first_frames) and (whole := _one_pack(values, sizes)):
        yield whole
        return
    yield from first_frames
    for part in parts[2:]:
        yield from _pack_or_records(*part)


def record_frame(value: bytes) -> bytes:
    """Build the frame of a record that is in no pack."""
    stored = _compressor().value(value)
    return frame_around(RECORD, stored or value, flags=COMPRESSED_VALUE if stored else 0)


def _parts(values: memoryview, sizes: Sequence[int]) -> Iterator[_Part]:
    """Divide the values evenly into parts of about `PACK_BYTES`."""
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    packs = -(-len(values) // PACK_BYTES)
    share = -(-len(values) // packs)
    start = 0
    while start < len(sizes):
        end = min(int(bounds.searchsorted(bounds[start] + share)), start + MAX_PACK_RECORDS, len(sizes))
        yield _Part(values[bounds[start] : bounds[end]], sizes[start:end])
        start = end


def _repeat_long_runs(
    values: memoryview, sizes: Sequence[int], parts: Sequence[_Part], first_frames: Sequence[bytes]
) -> bool:
    """Say whether long records share much, such as a system prompt, which every pack would store again.

    They do if the first two parts are clearly smaller in one pack than apart, as `first_frames`.
    """
    if len(parts) < 2 or len(values) < _LONG_RECORD * len(sizes):
        return False
    size = len(parts[0].values) + len(parts[1].values)
    apart = sum(map(len, first_frames))
    if apart > size // 2:  # as with embeddings, for which the trial would only cost time
        return False
    return len(pack_of(values[:size], sizes[: len(parts[0].sizes) + len(parts[1].sizes)])) < _GAIN * apart


def _one_pack(values: memoryview, sizes: Sequence[int]) -> bytes | None:
    """Build one pack of all the values, unless it would be out of bounds or slow to read at random."""
    content, block_starts = pack_content(values, sizes)
    pack = pack_frame(content, len(sizes), block_starts)
    fits = len(content) <= MAX_PACK_BYTES and len(pack) <= min(len(values), MAX_PACK_FRAME // 2)
    return pack if fits else None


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
