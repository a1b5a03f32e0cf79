"""One pass along the frames of a .ev file, which can go on when more of it has come."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._format.errors import DecodeError, LimitError
from ..._format.frames import METADATA, RECORD
from ..._format.limits import Limits, within
from ..._format.named import SPARSE
from ..._frames.decoder import plain_decoder
from ..._frames.frame import Place
from ..._frames.metadata import merged_metadata
from ..._frames.peeks import peek_at
from ..._frames.position import Position
from ..._frames.small_frames import decode_record
from ..._lazy.in_pieces import LARGE, read_tensors
from ..._lazy.references import read_lazily, read_outline
from ..._log.chain import Chain
from ..._log.file_frame import FileFrame
from ..._query.columns import Column, column_of
from ..._storage.sources import Source

if TYPE_CHECKING:
    from ..._query.query import Query

WORTH_SKIPPING = 32 << 10
"""Bytes. Of a smaller record, reading a part is no quicker than reading all."""

BATCH = 512
"""Records. More of them would not stay in the processor's cache."""


class FrameReader:
    """A small record is read whole, which is quicker. A large one's tensors stay in the file."""

    def __init__(self, limits: Limits, *, keeps_marks: bool = False) -> None:
        self.any = plain_decoder(limits, keeps_marks=keeps_marks)
        # How far compressed data expands shows only when it is decoded.
        self.small = plain_decoder(within(limits, LARGE), keeps_marks=keeps_marks)
        self.tiny = plain_decoder(within(limits, 2 * LARGE // BATCH), keeps_marks=keeps_marks)  # in batches

    def record(self, frame: FileFrame, *, in_part: bool = False) -> Any:
        if frame.header.frame_size < (WORTH_SKIPPING if in_part else LARGE):
            with contextlib.suppress(LimitError):
                return self.small.decode(frame)
        if in_part:
            return read_lazily(frame, self.any, read_now=frozenset({SPARSE}))
        return read_tensors(read_outline(frame, self.any), below=1024)


class Scan:
    """Gives the complete records from where it last stopped, and verifies all that it passes."""

    def __init__(self, reader: FrameReader) -> None:
        self._reader = reader
        self.position = Position()
        self.torn: DecodeError | None = None  # the incomplete frame at which it stopped
        self._new_metadata: dict[str, Any] = {}

    def take_metadata(self) -> dict[str, Any]:
        """What it has passed since the last call."""
        taken = self._new_metadata
        self._new_metadata = {}
        return taken

    def batches(self, source: Source, *, in_part: bool = False) -> Iterator[list[Any]]:
        return (
            batch.values for batch in self._along(source, self._whole_run, lambda one: one, in_part=in_part)
        )

    def matching(self, source: Source, query: "Query") -> Iterator[Column]:
        """The records that meet a condition. Of the others, only what it asks about is decoded."""
        return self._along(source, functools.partial(self._sifted_run, query), query.chosen, in_part=True)

    def _along(
        self,
        source: Source,
        read_run: Callable[[memoryview], Iterator[Column]],
        choose: Callable[[Column], Column],
        *,
        in_part: bool,
    ) -> Iterator[Column]:
        """Small frames go through the core, a block at a time. Whatever stops such a run is read alone."""
        chain = Chain(source)
        chain.position = self.position
        while True:
            with contextlib.suppress(LimitError):
                yield from read_run(chain.block_here())
            if (frame := chain.next_frame(whole=not in_part)) is None:
                break
            if frame.header.kind == RECORD:
                yield choose(
                    column_of([self._reader.record(frame, in_part=in_part)], self.position.records - 1)
                )
            elif frame.header.kind == METADATA:
                self._new_metadata |= merged_metadata([frame], self._reader.any.decoding)
        self.torn = chain.torn

    def _whole_run(self, block: memoryview) -> Iterator[Column]:
        run = self._reader.tiny.decode_run(block)
        with self.position.passing(run):
            for batch in batched(run, BATCH):
                yield column_of(batch, self.position.records + len(run.sizes) - len(batch))

    def _sifted_run(self, query: "Query", block: memoryview) -> Iterator[Column]:
        """Decode only the records that a look at their bytes does not rule out."""
        run = self._reader.tiny.decode_run(block)
        peeks = peek_at(run, query.sieve.paths) if query.sieve else None
        if not (query.sieve and peeks and run.sizes):  # as where they are compressed
            yield from map(query.chosen, self._whole_run(block))
            return
        places = np.flatnonzero(query.sieve.may_hold(peeks))
        ends = np.cumsum(run.sizes)[places]
        sizes = np.asarray(run.sizes)[places]
        numbers = places + self.position.records
        frames = zip((ends - sizes).tolist(), numbers.tolist(), strict=True)
        done = 0
        for batch in batched((self._record_at(block, *frame) for frame in frames), BATCH):
            yield query.chosen(Column(batch, numbers[done : done + len(batch)]))
            done += len(batch)
        self.position.pass_run(run)

    def _record_at(self, block: memoryview, start: int, number: int) -> Any:
        try:
            found = decode_record(block[start:], self._reader.any.decoding, True)
        except DecodeError as error:
            raise Place(self.position.offset + start, number).locate(error) from None
        assert found
        return found[0]


def batched(records: Iterable[Any], count: int) -> Iterator[list[Any]]:
    """Give records in lists. Those before a damaged one come before its error."""
    rest = iter(records)
    while True:
        batch: list[Any] = []
        try:
            batch.extend(itertools.islice(rest, count))
        except DecodeError:
            if batch:
                yield batch
            raise
        if not batch:
            return
        yield batch
