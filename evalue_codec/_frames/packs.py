"""Packs: frames that hold many small records, compressed together. spec/packs.md has the rules."""

import itertools
import threading
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from .._engine import pack_content, read_pack
from .._format.dtypes import Array
from .._format.errors import DecodeError
from .._format.frames import HEADER_SIZE, PACK
from .._format.pack_content import read_values
from .._format.zstd_frames import expanded_pack, library
from .frame import Frame
from .layout import frame_around

PACK_BYTES = 40 << 10
"""The bytes of values in a usual pack. A larger pack mostly shrinks little more, and slows a random read."""

_HIGH_RATIO = 64
_contexts = threading.local()


class Pack(Protocol):
    """The bare values of a pack's records."""

    largest: int  # no value has more bytes

    def __len__(self) -> int: ...
    def __getitem__(self, number: int, /) -> bytes: ...


class _Values(list[bytes]):
    """A `Pack` that was read without the core."""

    def __init__(self, values: list[bytes]) -> None:
        super().__init__(values)
        self.largest = max(map(len, values))


def open_pack(frame: Frame) -> Pack:
    """Verify and expand a pack. An error inside its content has the offset at which that starts."""
    data = frame.read(0, frame.header.frame_size) if frame.data is None else frame.data
    if (pack := read_pack(data)) is not None:
        return pack
    with frame.place:
        content = expanded_pack(frame.head.value)
        try:
            return _Values(read_values(content, frame.header.pack_count))
        except DecodeError as error:
            error.offset = HEADER_SIZE
            raise


def estimated_bytes(frame_sizes: Array) -> Array:
    """Guess how many bytes of values are in packs of these sizes, to plan work before they are read."""
    sizes: Array = np.maximum(frame_sizes, np.minimum(_HIGH_RATIO * frame_sizes, PACK_BYTES))
    return sizes


def pack_frame(content: bytes, count: int, block_starts: Sequence[int] = ()) -> bytes:
    """Compress a pack's content, and frame it."""
    return frame_around(PACK, _compressed(content, block_starts), count=count)


def packed(values: Sequence[bytes]) -> bytes:
    """Build the pack of some bare values, which must be within a pack's bounds."""
    return pack_of(b"".join(values), list(map(len, values)))


def pack_of(values: Any, sizes: Sequence[int]) -> bytes:
    """Build the pack of the bare values that fill a block."""
    content, block_starts = pack_content(values, sizes)
    return pack_frame(content, len(sizes), block_starts)


def _compressed(content: bytes, block_starts: Sequence[int]) -> bytes:
    """Compress with zstd's level 1, since higher levels gain almost nothing on columns."""
    zstandard = library()
    # The context is taken out while it is used, so that a signal handler that writes gets another.
    context = vars(_contexts).pop("one", None) or zstandard.ZstdCompressor(level=1)
    if block_starts:
        stream = context.compressobj(size=len(content))
        *earlier, last = itertools.pairwise(sorted({0, *block_starts, len(content)}))
        parts: list[bytes] = []
        for start, end in earlier:
            parts += stream.compress(content[start:end]), stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        stored = b"".join([*parts, stream.compress(content[last[0] :]), stream.flush()])
    else:
        stored = context.compress(content)
    _contexts.one = context
    return stored
