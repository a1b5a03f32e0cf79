"""Reading the frames that a table lists, with few requests."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._format.engine import Decoding
from .._format.errors import DecodeError
from .._format.frames import HEADER_SIZE, METADATA, PACK, RECORD
from .._frames.checksums import CRC
from .._frames.frame import Frame, Place
from .._frames.layout import Header, parse_header
from .._frames.metadata import metadata_entries
from .._storage.sources import Source
from .record_table import RecordTable, read_record_table


def listed_header(start: bytes, size: int, kind: int = RECORD) -> Header:
    header = parse_header(start)
    if header.kind != kind or header.frame_size != size:
        what = {RECORD: "a record", PACK: "a pack", METADATA: "metadata"}[kind]
        raise DecodeError(f"the index lists {what} of {size} bytes here, and the header differs")
    return header


def metadata_frames(source: Source, table: RecordTable) -> Iterator[Frame]:
    """Those that the table does not hold already are fetched together."""
    unread = {extent.offset: np.empty(extent.size, np.uint8) for extent in table.metadata if not extent.data}
    if unread:
        source.read_many(list(unread.items()))
    for extent in table.metadata:
        data = extent.data or unread[extent.offset].data
        place = Place(extent.offset, extent.records_before, METADATA)
        with place:
            header = listed_header(bytes(data[:HEADER_SIZE]), extent.size, METADATA)
        yield Frame(header, place, data)


def read_metadata(source: Source, decoding: Decoding) -> dict[str, Any]:
    """Read all of a file's metadata, in which the last value of each key wins."""
    frames = metadata_frames(source, read_record_table(source))
    return {key: value for frame in frames for key, value in metadata_entries(frame, decoding).items()}


def batch_slices(sizes: list[int], largest: int, most: int) -> Iterator[slice]:
    """Group records for reading: each of more than `largest` bytes alone, and others up to `most` bytes."""
    start = total = 0
    if sum(sizes) > most or max(sizes, default=0) > largest:
        for at, size in enumerate(sizes):
            cost = size if size <= largest else most
            if total + cost > most:
                yield slice(start, at)
                start = at
                total = 0
            total += cost
    if sizes:
        yield slice(start, None)


def closings_in(block: Any, sizes: list[int]) -> bytes:
    """The closing CRCs of the frames that fill a block."""
    last_words = np.cumsum(sizes) // CRC.size - 1
    closings: bytes = np.frombuffer(block, np.uint32).take(last_words).tobytes()
    return closings


def read_starts(
    source: Source, offsets: list[int], sizes: list[int], most: int, closings: bytearray | None
) -> list[memoryview]:
    """The first `most` bytes of some frames, and into `closings`, their closing CRCs.

    One frame's closing CRC lies just before the next one's start, so it costs no read of its own.
    """
    lengths = np.minimum(sizes, most)
    if closings is None:
        block = memoryview(source.gather(offsets, lengths.tolist()))
        return [block[start:end] for start, end in itertools.pairwise([0, *np.cumsum(lengths).tolist()])]
    before_closings = np.subtract(sizes, CRC.size)
    firsts = np.minimum(lengths, before_closings)
    all_offsets = np.stack([offsets, offsets + before_closings], axis=1)
    all_sizes = np.stack([firsts, np.full_like(firsts, CRC.size)], axis=1)
    block = memoryview(source.gather(all_offsets.ravel().tolist(), all_sizes.ravel().tolist()))
    taken = firsts + CRC.size
    closings += closings_in(block, taken.tolist())
    starts = np.cumsum(taken) - taken
    return [block[start:end] for start, end in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)]
