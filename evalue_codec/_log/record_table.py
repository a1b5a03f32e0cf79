"""Where a file's records lie: from its indexes if they hold, and from the chain otherwise."""

import bisect
import contextlib
from collections.abc import Iterator, Sequence, Sized
from typing import NamedTuple

import numpy as np

from .._format.dtypes import Array
from .._format.errors import DecodeError
from .._format.frames import ALIGNMENT, INDEX, MAGIC, METADATA
from .._frames.frame import Place
from .._frames.index import (
    MARKS,
    METADATA_MARK,
    PACK_MARK,
    SKIPPABLE_MARK,
    highest,
    listed_entries,
    no_sizes,
    pack_counts,
    stated_binding,
    without_counts,
)
from .._frames.layout import INDEX_ENDING, written_at
from .._storage.sources import Source
from .chain import Chain
from .file_frame import FileFrame, header_at

_FIRST_BLOCK = 64 << 10
_LARGEST_BLOCK = 8 << 20
_GROWTH = 4
_MAGIC_AND_KIND = int.from_bytes(b"\xff\xff\xff\xff\0\xff", "little")  # of a header's first 8 bytes
_INDEX_START = int.from_bytes(MAGIC + bytes([0, INDEX]), "little")


class Extent(NamedTuple):
    """Where a frame lies that is no record."""

    offset: int
    size: int
    records_before: int
    data: bytes | None = None  # if it has been read already


class Binding(NamedTuple):
    """What one index says of the frames that it lists."""

    records: range
    others: tuple[Extent, ...]
    crc: int
    index_offset: int


class Packing(NamedTuple):
    """Which records are in each of a table's frames."""

    counts: Array  # of each pack, and 0 for a record's own frame
    firsts: Array  # the number of each frame's first record, and then the number of all records


def _packing(counts: Array) -> Packing:
    return Packing(counts, np.concatenate([[0], np.cumsum(np.maximum(counts, 1))]))


class RecordTable(NamedTuple):
    """The frames that hold a file's records. Without packs, a record's number is also that of its frame."""

    offsets: Array
    sizes: Array
    finished: bool
    damage: DecodeError | None = None  # what keeps the records after these from being found
    torn: DecodeError | None = None  # the incomplete frame that follows them
    is_indexed: bool = False  # whether intact indexes account for every byte
    metadata: Sequence[Extent] = ()
    bindings: Sequence[Binding] = ()  # of the indexes that have one, and list a record
    is_joined: bool = False  # whether another file follows an unfinished one
    has_skipped: bool = False  # whether it has a frame of a skippable kind
    packing: Packing | None = None  # if it has a pack

    @property
    def record_count(self) -> int:
        return len(self.offsets) if self.packing is None else int(self.packing.firsts.item(-1))

    def frame_of(self, number: int) -> int:
        """Return the place in `offsets` and `sizes` of the frame that holds a record."""
        return number if self.packing is None else bisect.bisect(self.packing.firsts.data, number) - 1

    def frames_of(self, numbers: Array) -> Array:
        return numbers if self.packing is None else self.packing.firsts.searchsorted(numbers, "right") - 1

    def first_in(self, frame: int) -> int:
        """Return the number of a frame's first record."""
        return frame if self.packing is None else int(self.packing.firsts.item(frame))


class Listing(NamedTuple):
    """The frames that one index lists."""

    start: int
    entries: Array  # each frame's size plus its mark
    counts: Array | None  # as in a `Packing`, if a pack is among them
    index_offset: int
    binding: int | None
    first_frame: bytes | None = None  # if it is metadata, and came at no cost

    def offsets(self) -> Array:
        """Where each frame starts, and then where the index does."""
        offsets = np.empty(len(self.entries) + 1, np.int64)
        offsets[0] = self.start
        offsets[1:] = self.entries
        offsets &= ~MARKS
        return np.add.accumulate(offsets, out=offsets)

    def others(self, records_before: int) -> list[tuple[int, Extent]]:
        """Return the frames that hold no records, each with its mark."""
        marks = self.entries & MARKS
        places = (marks if self.counts is None else marks % PACK_MARK).nonzero()[0].tolist()
        if not places:
            return []
        offsets = self.offsets()
        in_packs = None if self.counts is None else np.cumsum(np.maximum(self.counts - 1, 0))
        found = []
        for count, at in enumerate(places):
            entry = self.entries.item(at)
            data = None if at else self.first_frame
            before = records_before + at - count + (0 if in_packs is None else in_packs.item(at))
            extent = Extent(offsets.item(at), entry & ~MARKS, before, data)
            found.append((entry & MARKS, extent))
        return found

    def record_count(self, others: Sized) -> int:
        """Count its records, given its `others`."""
        frames = len(self.entries) - len(others)
        return (
            frames if self.counts is None else frames + int(self.counts.sum() - np.count_nonzero(self.counts))
        )

    def bindings(self, records_before: int, others: list[tuple[int, Extent]]) -> list[Binding]:
        """Its own, if it has one that is of any record."""
        records = range(records_before, records_before + self.record_count(others))
        if self.binding is None or not records:
            return []
        return [Binding(records, tuple(extent for _, extent in others), self.binding, self.index_offset)]


def read_record_table(source: Source) -> RecordTable:
    listings = list(listings_from_end(source))[::-1]
    if not listings or listings[0].start:
        return _follow_chain(source)
    offsets = []
    sizes = []
    counts = []
    has_packs = any(listing.counts is not None for listing in listings)
    metadata: list[Extent] = []
    bindings: list[Binding] = []
    count = 0
    has_skipped = False
    for listing in listings:
        others = listing.others(count)
        are_records = (listing.entries & MARKS) % PACK_MARK == 0 if others else slice(None)
        offsets.append(listing.offsets()[:-1][are_records])
        sizes.append((listing.entries if listing.counts is None else listing.entries & ~MARKS)[are_records])
        if has_packs:
            no_packs = np.zeros(len(sizes[-1]), np.int64)
            counts.append(no_packs if listing.counts is None else listing.counts[are_records])
        metadata += (extent for mark, extent in others if mark == METADATA_MARK)
        has_skipped |= any(mark == SKIPPABLE_MARK for mark, _ in others)
        bindings += listing.bindings(count, others)
        count += listing.record_count(others)
    all_offsets = np.concatenate(offsets) if len(listings) > 1 else offsets[0]
    return RecordTable(
        all_offsets,
        np.concatenate(sizes),
        finished=True,
        is_indexed=True,
        metadata=metadata,
        bindings=bindings,
        has_skipped=has_skipped,
        packing=_packing(np.concatenate(counts)) if has_packs else None,
    )


def listings_from_end(source: Source) -> Iterator[Listing]:
    """Step back from index to index, for as long as each can be trusted."""
    end = source.size
    earlier = _ReadBehind(source) if source.is_remote else source
    while listing := _listing_ending_at(source if end == source.size else earlier, end):
        yield _with_first_frame(listing, earlier) if source.is_remote and listing.start else listing
        end = listing.start


def _with_first_frame(listing: Listing, source: Source) -> Listing:
    """An append's metadata follows the index before it, so the request for that can bring both."""
    entry = listing.entries.item(0) if len(listing.entries) else 0
    if entry & MARKS != METADATA_MARK or entry > _LARGEST_BLOCK:
        return listing
    return listing._replace(first_frame=source.read(listing.start, entry & ~MARKS))


def end_of_last_index(source: Source) -> int:
    """Where the last index that can be trusted ends, or 0. It reads little more than what follows that.

    An index names the offset at which it was written, so one in a file that a record holds is passed over.
    """
    if _listing_ending_at(source, source.size):
        return source.size
    end = source.size - source.size % ALIGNMENT
    size = _FIRST_BLOCK
    while end:
        start = max(0, end - size)
        block = source.read(start, end - start)
        first_words = np.frombuffer(block, "<u8")[:: ALIGNMENT // 8]
        for at in (np.flatnonzero(first_words & _MAGIC_AND_KIND == _INDEX_START) * ALIGNMENT)[::-1].tolist():
            with contextlib.suppress(DecodeError):
                index_end = start + at + header_at(source, start + at, block[at : at + ALIGNMENT]).frame_size
                if _listing_ending_at(source, index_end):
                    return int(index_end)
        end = start
        size = min(_GROWTH * size, _LARGEST_BLOCK)
    return 0


class _ReadBehind(Source):
    """A remote file, for one pass from back to front. Each request also fetches what precedes its bytes.

    That is more and more while the bytes that are wanted lie close together.
    """

    def __init__(self, source: Source) -> None:
        self.size = source.size
        self.whole_frame = source.whole_frame
        self._source = source
        self._block = b""
        self._start = source.size
        self._longest_read = 0

    def read_some(self, offset: int, buffer: memoryview) -> int:
        end = offset + len(buffer)
        self._longest_read = max(self._longest_read, len(buffer))
        if not self._start <= offset <= end <= self._start + len(self._block):
            is_near = self._start - end < len(self._block)
            size = min(_GROWTH * len(self._block), _LARGEST_BLOCK) if is_near else 0
            self._start = max(0, end - max(size, _FIRST_BLOCK, 2 * self._longest_read))
            self._block = self._source.read(self._start, end - self._start)
        buffer[:] = self._block[offset - self._start : end - self._start]
        return len(buffer)


def _listing_ending_at(source: Source, end: int) -> Listing | None:
    if not end or end % ALIGNMENT:
        return None
    offset = written_at(source.read(end - INDEX_ENDING, INDEX_ENDING))
    try:
        # With one request, unless a wrong offset would make that large.
        data = source.read(offset, end - offset) if offset < end <= offset + source.whole_frame else None
        header = header_at(source, offset, data) if offset < end else None
        if header is None or header.kind != INDEX or offset + header.frame_size != end:
            return None
    except DecodeError:
        return None
    return _listing_of(FileFrame(source, header, Place(offset), data))


def _listing_of(index: FileFrame) -> Listing | None:
    try:
        listed = listed_entries(index.head)
    except DecodeError:
        return None
    counts = pack_counts(listed)
    entries = without_counts(listed, counts)
    offset = index.place.offset
    sizes = entries // ALIGNMENT
    may_wrap = highest(sizes) * len(sizes) >> 63
    start = offset - ALIGNMENT * (sum(sizes.tolist()) if may_wrap else int(sizes.sum(dtype=np.int64)))
    return Listing(start, entries, counts, offset, stated_binding(index.head)) if start >= 0 else None


def _follow_chain(source: Source) -> RecordTable:
    chain = Chain(source, passes_damage=True)
    offsets = no_sizes()
    sizes = no_sizes()
    counts = no_sizes()
    metadata = []
    bindings: list[Binding] = []
    damage = None
    try:
        for frame in iter(chain.next_frame, None):
            if frame.header.records:
                counts.append(frame.header.pack_count)
                offsets.append(frame.place.offset)
                sizes.append(frame.header.frame_size)
            elif frame.header.kind == METADATA:
                data = None if frame.data is None else bytes(frame.data)
                metadata.append(
                    Extent(frame.place.offset, frame.header.frame_size, chain.position.records, data)
                )
            elif frame.header.kind == INDEX:
                bindings += _bindings_of(frame, chain.position.records)
    except DecodeError as error:
        if not error.offset:  # nothing about this file looks right
            raise
        damage = error
    finished = chain.position.finished and not chain.torn and not damage
    table = RecordTable(np.asarray(offsets), np.asarray(sizes), finished, damage, chain.torn)
    table = table._replace(is_joined=chain.position.is_joined, has_skipped=chain.position.has_skipped)
    packing = _packing(np.asarray(counts)) if np.any(counts) else None
    return table._replace(metadata=metadata, bindings=bindings, packing=packing)


def _bindings_of(index: FileFrame, records_before: int) -> list[Binding]:
    if (listing := _listing_of(index)) is None:
        return []
    first = records_before - listing.record_count(listing.others(0))
    return listing.bindings(first, listing.others(first))
