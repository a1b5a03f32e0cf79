"""One pass along the frames of a .ev file, which can go on when more of it has come."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from ..._format.errors import DecodeError, LimitError
from ..._format.frames import METADATA, RECORD
from ..._format.limits import Limits
from ..._format.named import SPARSE
from ..._frames.chain import Chain
from ..._frames.file_frame import FileFrame
from ..._lazy.in_pieces import LARGE, read_tensors
from ..._lazy.references import read_lazily, read_outline
from ..._records.decoder import plain_decoder
from ..._records.metadata import merged_metadata
from ..._records.position import Position
from ..._storage.sources import Source

WORTH_SKIPPING = 32 << 10
"""Bytes. Of a smaller record, reading a part is no quicker than reading all."""

BATCH = 512
"""Records. More of them would not stay in the processor's cache."""


class FrameReader:
    """A small record is read whole, which is quicker. A large one's tensors stay in the file."""

    def __init__(self, limits: Limits) -> None:
        self.any = plain_decoder(limits)
        # How far compressed data expands shows only when it is decoded.
        most = min(limits.max_record_bytes, LARGE)
        self.small = plain_decoder(Limits(max_record_bytes=most, max_keys=limits.max_keys))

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
        chain = Chain(source)
        chain.position = self.position
        while True:
            run = chain.small_records(self._reader.small)
            with self.position.passing(run):
                yield from batched(run, BATCH)
            if (frame := chain.next_frame(whole=not in_part)) is None:
                break
            if frame.header.kind == RECORD:
                yield [self._reader.record(frame, in_part=in_part)]
            elif frame.header.kind == METADATA:
                self._new_metadata |= merged_metadata([frame], self._reader.any.decoding)
        self.torn = chain.torn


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
