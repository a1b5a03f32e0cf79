"""The scan of a .ev file or stream, as batches of numbered records."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._format.dtypes import Array
from .._format.errors import DecodeError
from .._frames.decoder import RecordDecoder
from .._frames.frame import Frame
from .._frames.peeks import by_mark, peek_at
from .._frames.small_frames import Run
from .._log.scan import Frames, OnMetadata, scan_records
from .._query.columns import Column, column_of
from .stored import BATCH

if TYPE_CHECKING:
    from .._query.sifting import Sieve

_UNSIFTED_RUNS = 16  # after one in which the sieve has left most records undecided


class Candidates(NamedTuple):
    """Records that may meet a condition."""

    numbers: Array
    are_matches: bool  # whether all of them are known to


def scan_batches(
    frames: Frames, decoder: RecordDecoder, on_metadata: OnMetadata | None = None
) -> Iterator[Column]:
    """Decode every record."""
    batches = _Batches(frames, decoder)
    return scan_records(frames, decoder, batches.from_run, batches.from_record, on_metadata)


def scan_candidates(frames: Frames, decoder: RecordDecoder, sieve: "Sieve") -> Iterator[Column | Candidates]:
    """Verify every record, and give the numbers of those that a look at their bytes does not rule out.

    Records whose bytes cannot be looked at, such as compressed ones, are given decoded. So are
    records for which the look does not pay.
    """
    batches = _Batches(frames, decoder)
    sought = by_mark(sieve.texts)
    unsifted = 0

    def from_run(run: Run, block: memoryview) -> Iterable[Column | Candidates]:
        nonlocal unsifted
        if unsifted:
            unsifted -= 1
            return batches.from_run(run, block)
        peeks = peek_at(run, sieve.paths, sought)
        if not run.records:
            return batches.from_run(run, block)
        holds, _, is_out = sieve.verdicts(peeks)
        if np.count_nonzero(holds | is_out) < len(holds) // 4:
            unsifted = _UNSIFTED_RUNS
        left = np.flatnonzero(~is_out)
        parts = (left[start : start + BATCH] for start in range(0, len(left), BATCH))
        first = frames.position.records
        return (Candidates(first + part, bool(holds[part].all())) for part in parts)

    return scan_records(frames, decoder, from_run, batches.from_record)


class _Batches:
    def __init__(self, frames: Frames, decoder: RecordDecoder) -> None:
        self._position = frames.position
        self._decoder = decoder

    def from_run(self, run: Run, block: memoryview) -> Iterator[Column]:
        for batch in batched(run, BATCH):
            yield column_of(batch, self._position.records + run.records - len(batch))

    def from_record(self, frame: Frame) -> Column:
        return column_of([self._decoder.decode(frame)], self._position.records - 1)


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
