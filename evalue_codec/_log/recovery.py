"""Checks every byte of a file, and goes on past damage."""

import bisect
import contextlib
import functools
from collections.abc import Iterator
from typing import NamedTuple

from .._format import frames
from .._format.errors import ChecksumError, DecodeError, TruncatedError, UnsupportedError
from .._format.faults import plural
from .._format.frames import ALIGNMENT, HEADER_SIZE, INDEX, MAGIC, METADATA, PACK
from .._format.limits import Limits, within
from .._frames.decoder import plain_decoder
from .._frames.frame import Place
from .._frames.index import MARKS, PACK_MARK, listed_entries
from .._frames.layout import claimed_size, parse_header, written_at
from .._frames.small_frames import Run
from .._storage.sources import Source
from .chain import Chain
from .file_frame import FileFrame, header_at
from .findings import Finding, RecordChecks, is_worth_keeping, name_packed_records
from .record_table import RecordTable, listings_from_end, read_record_table
from .scan import scan

_KIND_AT = 5  # in a header
_SEARCH_BLOCK = 1 << 20
_MOST_EXPANDED = 16 << 20  # bytes, for a compressed record in a run


class _Listed(NamedTuple):
    """What an index says of one frame."""

    end: int
    records: int
    is_pack: bool


class _Indexes:
    """The frames that the intact indexes at the end of a file list."""

    def __init__(self, source: Source) -> None:
        self._listings = list(listings_from_end(source))[::-1]
        self._offsets = [listing.offsets() for listing in self._listings]
        self._starts = [listing.start for listing in self._listings]

    def frame_at(self, offset: int) -> _Listed | None:
        number = bisect.bisect(self._starts, offset) - 1
        if number < 0:
            return None
        listing, offsets = self._listings[number], self._offsets[number]
        at = int(offsets.searchsorted(offset))
        if at >= len(listing.entries) or offsets.item(at) != offset:
            return None
        count = 0 if listing.counts is None else listing.counts.item(at)
        return _Listed(offsets.item(at + 1), count or int(not listing.entries.item(at) & MARKS), count > 0)


class Survey:
    """Iterates over findings that cover the whole file. With `each_frame`, none is a run of records."""

    def __init__(self, source: Source, limits: Limits | None = None, *, each_frame: bool = False) -> None:
        self._each_frame = each_frame
        self._run_decoder = plain_decoder(within(limits or Limits(), _MOST_EXPANDED))
        self._source = source
        self._limits = limits
        self._checks = RecordChecks(limits)
        self._chain = Chain(source)
        self._indexes = _Indexes(source)
        self._uncertain = False
        self._search_from = 1  # where to look for a header, if the next one is damaged
        self._lost_count = False  # after a skip, the next index cannot be held to the records that were seen
        self._has_damage = False  # since the last index, which explains a binding that does not hold
        self._knows_numbers = True  # until packs are lost whose counts nothing gives

    @property
    def finished(self) -> bool:
        return self._chain.position.finished

    def __iter__(self) -> Iterator[Finding]:
        return scan(self._chain, self._run_decoder, self._from_run, self._from_next)

    @functools.cached_property
    def has_losses(self) -> bool:
        """Whether anything is lost, other than a torn tail. This takes a separate pass over the file."""
        return any(
            finding.offset + finding.size < self._source.size
            or not isinstance(finding.errors[0], TruncatedError)
            for finding in Survey(self._source, self._limits)
            if finding.lost
        )

    @functools.cached_property
    def table(self) -> RecordTable:
        """The records that the index lists, or else that lie before any damage."""
        return read_record_table(self._source)

    def record(self, number: int) -> Finding:
        """Check one of the records of `table`."""
        at = self.table.frame_of(number)
        offset, first = int(self.table.offsets[at]), self.table.first_in(at)
        with Place(offset, number):
            header = header_at(self._source, offset)
            if header.records != (count := self.table.first_in(at + 1) - first):
                raise DecodeError(f"the index lists {plural(count, 'record')} here, and the header differs")
        return self._checks.of_one(FileFrame(self._source, header, Place(offset, first, header.kind)), number)

    def _from_run(self, run: Run, block: memoryview) -> Iterator[Finding]:
        """Go past the small records that the core finds sound. Any other is looked at alone."""
        if self._each_frame or self._uncertain:
            return
        with contextlib.suppress(DecodeError):
            run.verify()
        if run.at:
            position = self._chain.position
            self._search_from = position.offset + run.at + 1
            count = position.in_pack + run.records - run.in_pack  # a run can stop inside a pack
            whole = run, block[: run.at]
            yield Finding(position.offset, run.at, [], run=whole, record_count=count, readable_count=count)

    def _from_next(self) -> list[Finding] | None:
        """Go past the next frame, or past the damage that stands in its place."""
        position = self._chain.position
        if position.offset >= self._source.size:
            return None
        try:
            frame = self._chain.frame_here(whole=True)
        except DecodeError as error:
            findings = [self._skip(error, self._search_from)]
            self._search_from = position.offset + 1
        else:
            findings = self._pass(frame)
            # If bytes are missing from a frame, the next one starts inside the size that it claims.
            self._search_from = 1 + (frame.place.offset if findings[0].errors else position.offset)
        return findings

    def _pass(self, frame: FileFrame) -> list[Finding]:
        if not self._knows_numbers:
            frame.place = frame.place._replace(record=None)
        if frame.header.kind == INDEX:
            return [self._pass_index(frame)]
        if frame.header.records:
            self._chain.pass_records(frame)
            findings = self._checks.of_frame(frame)
        else:
            findings = [self._pass_other(frame)]
        self._has_damage |= any(isinstance(error, ChecksumError) for error in findings[0].errors)
        return [finding._replace(uncertain=True) for finding in findings] if self._uncertain else findings

    def _pass_other(self, frame: FileFrame) -> Finding:
        finding = Finding(frame.place.offset, frame.header.frame_size, [])
        try:
            self._chain.position.pass_other(frame)
        except DecodeError as error:
            finding = finding._replace(errors=[error])
            if not is_worth_keeping(error):
                return finding._replace(lost=frame.header.kind == METADATA)
        return finding._replace(frame=frame)

    def _pass_index(self, frame: FileFrame) -> Finding:
        errors = []
        is_readable = False
        with contextlib.suppress(DecodeError):
            # Only the outer file's index knows its place.
            self._uncertain &= written_at(frame.head.data) != frame.place.offset
            is_readable = listed_entries(frame.head) is not None
        try:
            self._chain.position.pass_index(
                frame, compare=not self._lost_count, compare_binding=not self._has_damage
            )
        except DecodeError as error:
            errors = [error]
        self._lost_count = self._uncertain
        self._has_damage = False
        return Finding(frame.place.offset, frame.header.frame_size, errors, lost=bool(errors) and is_readable)

    def _skip(self, error: DecodeError, search_from: int) -> Finding:
        """Get past a header that cannot be used, and count the records that are lost with it."""
        position = self._chain.position
        offset = position.offset
        start = self._source.read(offset, HEADER_SIZE)
        listed = self._indexes.frame_at(offset)
        resume = self._resume_at(error, start, listed, search_from)
        if error.record is None:  # the file starts like no .ev file
            if resume == self._source.size:
                raise error
            error = position.place().locate(frames.bad_magic(0, start))
        if not self._knows_numbers:
            error.record = None
        if count := listed.records if listed and listed.is_pack else _stated_pack_count(start):
            name_packed_records(error, error.record, count)
        elif not listed and resume > offset and self._may_be_packs(start, resume):
            self._knows_numbers = False
        position.records += count or (listed.records if listed else int(resume > offset))
        position.offset = resume
        position.finished = False
        self._lost_count = True
        is_newer = isinstance(error, UnsupportedError)
        return Finding(offset, max(0, resume - offset), [error], lost=True, is_newer=is_newer)

    def _resume_at(self, error: DecodeError, start: bytes, listed: _Listed | None, search_from: int) -> int:
        """Find the frame after an unusable header: by an index if possible, or else by searching."""
        size = claimed_size(memoryview(start)) if isinstance(error, UnsupportedError) else 0
        if size and not size % ALIGNMENT:  # every version has this header
            return min(self._chain.position.offset + size, self._source.size)
        if listed:
            return listed.end
        if isinstance(error, TruncatedError) and not self._uncertain:
            return self._source.size
        self._uncertain = True
        return self._search(search_from)

    def _may_be_packs(self, start: bytes, resume: int) -> bool:
        """Say whether the damaged header, the frame before it or the one at `resume` seems to be a pack's."""
        unlisted = self._chain.position.unlisted
        kinds = (
            start[_KIND_AT : _KIND_AT + 1] + self._source.read(resume, HEADER_SIZE)[_KIND_AT : _KIND_AT + 1]
        )
        return PACK in kinds or (bool(unlisted) and unlisted[-1] & MARKS == PACK_MARK)

    def _search(self, start: int) -> int:
        """The offset of the next intact header of any version, or the end of the file."""
        for block_at in range(start, self._source.size, _SEARCH_BLOCK):
            block = self._source.read(block_at, _SEARCH_BLOCK + HEADER_SIZE)
            at = -1
            while 0 <= (at := block.find(MAGIC, at + 1)) < _SEARCH_BLOCK:
                if self._is_header(block_at + at, block[at : at + HEADER_SIZE]):
                    return block_at + at
        return self._source.size

    def _is_header(self, offset: int, start: bytes) -> bool:
        try:
            header_at(self._source, offset, start)
        except DecodeError as error:
            return isinstance(error, UnsupportedError)
        return True


def _stated_pack_count(start: bytes) -> int:
    """Give the count in a pack's intact header, as a torn pack has one. Give 0 for any other bytes."""
    try:
        return parse_header(start).pack_count
    except DecodeError:
        return 0
