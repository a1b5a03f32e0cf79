"""How far a pass over a file or a stream has come. Every reader counts its frames here."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from .._format.errors import DecodeError
from .._format.frames import HEADER_SIZE, INDEX, RECORD
from .frame import Frame, Place
from .index import listed_sizes, no_sizes
from .small_frames import Run


class Position:
    """Counts bytes and records, and holds each index to the records before it.

    A channel has no indexes, so with `has_indexes=False` no sizes pile up.
    """

    def __init__(self, *, has_indexes: bool = True) -> None:
        self.offset = self.records = 0
        self.unlisted = no_sizes()  # of the records since the last index
        self.finished = False  # whether the last frame was an index
        self.has_indexes = has_indexes

    def place(self, kind: int = RECORD) -> Place:
        """The place of the frame that starts here."""
        return Place(self.offset, self.records, self.has_indexes and kind == INDEX)

    def pass_records(self, sizes: Sequence[int], total: int | None = None) -> None:
        if sizes:
            self.offset = self.offset + (total or sum(sizes))
            self.records = self.records + len(sizes)
            self.finished = False
            if self.has_indexes:
                self.unlisted.extend(sizes)

    @contextlib.contextmanager
    def passing(self, run: Run) -> Iterator[None]:
        """Go past the records that `run` gives in the block, and name the one that it fails at."""
        try:
            yield
        except DecodeError as error:
            self.pass_records(run.sizes, run.at)
            self.place().locate(error)
            raise
        self.pass_records(run.sizes, run.at)

    def pass_index(self, index: Frame, *, compare: bool = True) -> None:
        """Go past an index, and then raise if it is damaged or lists other records than were passed."""
        found = self.unlisted
        self.unlisted = no_sizes()
        self.finished = True
        self.offset += index.header.frame_size
        with index.place:
            listed = listed_sizes(index.head)
            if compare and not np.array_equal(listed, found):
                reason = f"it lists {len(listed)} records, which are not the {len(found)} before it"
                raise DecodeError(reason, HEADER_SIZE)
