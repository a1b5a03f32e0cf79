"""The records of any source, as the pieces of a table.

The core takes the frames of .ev files as they are stored, on several threads. Any other records, and those
that the core declines, are first decoded as usual. That also finds out what is wrong with a damaged one.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._convert.tables.pieces import Place
from .._convert.tables.shredding import Cut, assembled, pieces_of
from .._engine import Shredder
from .._format.dtypes import Array
from .._format.errors import DecodeError
from .._format.frames import SMALL_FRAME
from .._helpers.threads import in_order, spare_threads
from .._log.binding import BindingCheck, closings_at
from .._paths.children import is_plain_key
from .base import Indexed, Records, about
from .choice import Choice
from .file import EvFile
from .query.base import QueriedRecords
from .query.indexed import Queried
from .stored import WORTH_SKIPPING

_PIECE_BYTES = 8 << 20  # of frames
_PIECE_PACKS = 256
_FEWEST_ROWS = 4096  # that the core can be held to, since it takes a pack whole


class _Span(NamedTuple):
    """Consecutive frames of one file."""

    file: EvFile
    frames: range
    records: range  # by their numbers in the whole source
    chosen: Array | None  # the numbers of those that are wanted, unless all are


_Shredded = tuple[Place, bytes]
"""A piece, and the closing CRCs of its frames."""


class SourcePieces:
    """Each call gives the pieces of the same records, which must be in stored form."""

    def __init__(self, records: Indexed, choice: Choice = None) -> None:
        self._records = records
        self._choice = choice
        query = records.query if isinstance(records, Queried) else None
        self._files = records.stored if isinstance(records, Queried) else records
        self._kept, self._dropped = (query.kept, query.dropped) if query else ([], [])
        self._chooses = choice is not None or bool(query and query.chooses)
        paths = [*self._kept, *self._dropped]
        self._suits_core = (
            records.has_frames
            and self._files.is_as_stored
            and all(path and all(map(_is_key, path)) for path in paths)
            and not (query and query.wanted.kept == [])
            and not (isinstance(records, Queried) and records.is_capture)
        )

    def __call__(self, cut: Cut) -> Iterator[Place]:
        if self._suits_core and cut.most_rows >= _FEWEST_ROWS:
            numbers = np.asarray(self._records.chosen(self._choice), np.int64) if self._chooses else None
            if numbers is None or (numbers[1:] > numbers[:-1]).all():
                return self._from_frames(None if numbers is None else numbers[cut.first :], cut)
        return pieces_of(self._records.each(self._choice), cut)

    def _from_frames(self, numbers: Array | None, cut: Cut) -> Iterator[Place]:
        threads = 1 + spare_threads()
        jobs = (
            (2 * _PIECE_BYTES, functools.partial(self._shred, span, cut))
            for span in self._spans(numbers, cut)
        )
        side_by_side = threads > 1 and self._files.size > SMALL_FRAME
        check: BindingCheck | None = None
        for span, found in in_order(jobs, side_by_side=side_by_side, threads=threads):
            yield from [found[0]] if found else pieces_of(self._decoded(span), cut._replace(first=0))
            if span.chosen is None and not cut.first:  # or else the first pass has checked the bindings
                source, table = span.file.source, span.file.table
                with about(span.file.name):
                    if check is None or not span.frames.start:
                        check = BindingCheck(source, table, range(len(span.file)))
                    check.add(found[1] if found else closings_at(source, _extents(span)[1].tolist()))

    def _spans(self, numbers: Array | None, cut: Cut) -> Iterator[_Span]:
        """Cut the files into spans, and leave out those that have no record that is wanted."""
        first = 0
        for file, inside in self._files.parts(range(len(self._files) if numbers is None else _stop(numbers))):
            assert isinstance(file, EvFile)
            for frames, records in _cut_file(file, len(inside), cut.most_rows):
                records = range(first + records.start, first + records.stop)
                chosen = numbers
                if numbers is not None:
                    chosen = numbers[slice(*numbers.searchsorted([records.start, records.stop]))]
                elif records.start < cut.first:
                    chosen = np.arange(cut.first, records.stop)
                if chosen is None or len(chosen):
                    yield _Span(file, frames, records, chosen)
            first += len(inside)

    def _shred(self, span: _Span, cut: Cut) -> tuple[_Span, _Shredded | None]:
        """Give a span to the core, a block at a time, so that its bytes stay in cache."""
        starts, ends = _extents(span)
        are_large = ends[-1] - starts[0] >= WORTH_SKIPPING * len(span.records)
        if are_large or (ends - starts).max() > SMALL_FRAME:
            return span, None
        source, limits = span.file.source, self._records.decoder.limits
        shredder = Shredder(self._kept, self._dropped, cut.opaque, limits, _mask_of(span))
        most = _PIECE_BYTES if source.is_remote else source.batch_bytes
        memory = np.empty(min(most + SMALL_FRAME, ends[-1] - starts[0]), np.uint8)
        for start, end in _blocks(starts, ends, most):
            source.read_into(start, block := memory[: end - start])
            if not shredder.add_frames(block):
                return span, None
        nodes, closings = shredder.finish()
        try:
            piece = assembled(nodes, limits)
        except DecodeError:
            return span, None
        is_as_listed = piece.size == len(span.records if span.chosen is None else span.chosen)
        return span, (piece, bytes(closings)) if is_as_listed else None

    def _decoded(self, span: _Span) -> Iterator[object]:
        return self._records.at(span.records if span.chosen is None else span.chosen.tolist())


def named_paths(records: Records) -> list[Sequence[str]]:
    """Return the paths of a source's `fields`, each as far as it consists of keys."""
    if not isinstance(records, QueriedRecords):
        return []
    if not records.query.trims:
        return named_paths(records.source)
    return [tuple(itertools.takewhile(_is_key, path)) for path in records.query.kept]


def _is_key(step: object) -> bool:
    return is_plain_key(step) and not any("\ud800" <= letter <= "\udfff" for letter in str(step))


def _stop(numbers: Array) -> int:
    return int(numbers[-1]) + 1 if len(numbers) else 0


def _cut_file(file: EvFile, count: int, most_rows: int) -> Iterator[tuple[range, range]]:
    """Give the frames and the records of each span among the first `count` records of a file."""
    table = file.table
    packs_so_far = None if table.packing is None else np.cumsum(table.packing.counts > 0)
    start = 0
    while (first := table.first_in(start)) < count:
        stop = (
            table.frame_of(first + most_rows) if first + most_rows < count else table.frame_of(count - 1) + 1
        )
        stop = min(stop, int(table.offsets.searchsorted(table.offsets[start] + _PIECE_BYTES)))
        if packs_so_far is not None:
            stop = min(stop, int(packs_so_far.searchsorted(packs_so_far[start] + _PIECE_PACKS)))
        yield range(start, stop), range(first, min(table.first_in(stop), count))
        start = stop


def _extents(span: _Span) -> tuple[Array, Array]:
    """Return where each frame of a span starts, and where it ends."""
    starts = span.file.table.offsets[span.frames.start : span.frames.stop]
    return starts, starts + span.file.table.sizes[span.frames.start : span.frames.stop]


def _blocks(starts: Array, ends: Array, most: int) -> Iterator[tuple[int, int]]:
    """Join frames into blocks of about `most` bytes. An index or metadata between two frames ends a block."""
    gaps = (np.flatnonzero(starts[1:] != ends[:-1]) + 1).tolist()
    for first, stop in itertools.pairwise([0, *gaps, len(starts)]):
        while first < stop:
            following = min(int(starts.searchsorted(starts[first] + most)), stop)
            yield int(starts[first]), int(ends[following - 1])
            first = following


def _mask_of(span: _Span) -> Array | None:
    if span.chosen is None:
        return None
    mask = np.zeros(len(span.records), np.uint8)
    mask[span.chosen - span.records.start] = 1
    return mask
