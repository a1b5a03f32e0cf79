"""How far a pass over a file or a stream has come. Every reader counts its frames here."""

from collections.abc import Sequence

import numpy as np
from zlib_ng.zlib_ng import crc32

from .._format.dtypes import Array
from .._format.errors import DecodeError
from .._format.frames import FIRST_SKIPPABLE, HEADER_SIZE, INDEX, METADATA, RECORD
from .checksums import bound
from .frame import Frame, Place
from .index import Sizes, entry_for, entry_size, listed_entries, no_sizes, other_frames, stated_binding
from .layout import Header, written_at
from .metadata import check_metadata
from .small_frames import Run


class Position:
    """Counts bytes and records, and holds each index to the frames before it.

    A channel has no indexes, so with `has_indexes=False` no entries pile up.
    """

    def __init__(self, *, has_indexes: bool = True) -> None:
        self.offset = self.records = 0
        self.in_pack = 0  # how many of those records are in the pack at `offset`
        self.unlisted = no_sizes()  # the entries of the frames since the last index
        self.binding = 0  # of those frames
        self.finished = False  # whether the last frame was an index, and every frame is listed
        self.is_joined = False  # whether another file has followed an unfinished one
        self.has_skipped = False  # whether a frame of a skippable kind has been passed
        self.was_stopped_in_run = False  # whether an exception has ended a run, whose records are all counted
        self.has_indexes = has_indexes

    def place(self, kind: int = RECORD) -> Place:
        """The place of the frame that starts here."""
        return Place(self.offset, self.records - self.in_pack, kind if self.has_indexes else RECORD)

    def pass_records(self, header: Header, closing: bytes) -> None:
        """Go past a record's frame, or past all that remains of a pack."""
        self._advance([entry_for(header)], header.frame_size, header.records - self.in_pack, 0)
        self.binding = crc32(closing, self.binding)

    def pass_packed(self, pack: Frame) -> None:
        """Go past one record of the pack that starts here."""
        if self.in_pack + 1 == pack.header.pack_count:
            self.pass_records(pack.header, pack.closing)
        else:
            self._advance([], 0, 1, self.in_pack + 1)

    def stop_in_run(self, run: Run, error: BaseException) -> None:
        """Go past the records that a run gave before an exception, and name the one that is damaged."""
        self.pass_run(run)
        if isinstance(error, DecodeError):
            Place(self.offset, self.records, is_packed=run.has_open_pack).locate(error)
        else:
            self.was_stopped_in_run = True

    def pass_other(self, frame: Frame) -> None:
        """Go past a frame that holds no record, and then raise if anything is wrong with it."""
        if frame.header.kind == INDEX:
            self.pass_index(frame)
            return
        self.offset += frame.header.frame_size
        self.finished = False
        self.unlisted.append(entry_for(frame.header))
        self.binding = crc32(frame.closing, self.binding)
        if frame.header.kind == METADATA:
            check_metadata(frame)
        self.has_skipped |= frame.header.kind >= FIRST_SKIPPABLE
        with frame.place:
            frame.head  # noqa: B018 - reading it verifies it

    def pass_index(self, index: Frame, *, compare: bool = True, compare_binding: bool = True) -> None:
        """Go past an index, and then raise if it is damaged or lists other frames than were passed."""
        found = self.unlisted
        binding = self.binding
        self.unlisted = no_sizes()
        self.binding = 0
        self.finished = not self.is_joined
        self.offset += index.header.frame_size
        with index.place:
            listed = listed_entries(index.head)
            if compare and not _are_equal(listed, found):
                if _starts_another_file(index, listed, found):
                    self.is_joined = True
                    self.finished = False
                    return
                reason = f"it lists {len(listed)} frames, which are not the {len(found)} before it"
                raise DecodeError(reason, HEADER_SIZE)
            if compare and compare_binding and stated_binding(index.head) not in (None, binding):
                raise other_frames()

    def pass_run(self, run: Run) -> None:
        if run.records:
            self._advance(run.entries, run.at, run.records, run.in_pack)
            self.binding = bound(self.binding, run.binding, len(run.entries))

    def _advance(self, entries: Sequence[int], size: int, records: int, in_pack: int) -> None:
        self.offset += size
        self.records += records
        self.in_pack = in_pack
        self.finished = False
        if self.has_indexes:
            self.unlisted.extend(entries)


def _are_equal(listed: Array, found: Sizes) -> bool:
    return len(listed) == len(found) and not np.count_nonzero(listed != np.frombuffer(found, np.int64))


def _starts_another_file(index: Frame, listed: Array, found: Sizes) -> bool:
    """Whether an index lists only the last frames, and was written in a file that had no others."""
    before = len(found) - len(listed)
    if before <= 0 or not _are_equal(listed, found[before:]):
        return False
    return written_at(index.head.data) == sum(map(entry_size, found[before:]))
