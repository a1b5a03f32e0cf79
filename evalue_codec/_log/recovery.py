"""Checks every byte of a file, and goes on past damage."""

import bisect
import contextlib
import functools
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32

from .._format import frames
from .._format.dtypes import Array
from .._format.engine import Deferred
from .._format.errors import ChecksumError, DecodeError, LimitError, TruncatedError, UnsupportedError
from .._format.frames import (
    ALIGNMENT,
    FIRST_SKIPPABLE,
    HEADER_SIZE,
    INDEX,
    MAGIC,
    METADATA,
    PACK,
    UNCOMPRESSED,
)
from .._format.limits import Limits, within
from .._format.named import MADE_OF_TENSORS
from .._frames.checksums import bound
from .._frames.decoder import plain_decoder
from .._frames.frame import Place
from .._frames.index import entry_for, index_frame, listed_entries, no_sizes
from .._frames.layout import claimed_size, written_at
from .._frames.packs import open_pack
from .._frames.small_frames import Run
from .._storage.sources import Source
from .blob_stream import verify_blob
from .chain import Chain
from .file_frame import FileFrame, header_at
from .packed_records import packed_record
from .record_table import listings_from_end, read_record_table
from .scan import scan

_SEARCH_BLOCK = 1 << 20
_MOST_EXPANDED = 16 << 20  # bytes, for a compressed record in a run


class Finding(NamedTuple):
    """What a stretch of the file turned out to be."""

    offset: int
    size: int
    errors: list[DecodeError]
    record: FileFrame | None = None  # set if it is a record that can be copied as it is
    lost: bool = False  # whether it held, or may have held, a record that cannot
    uncertain: bool = False  # found by searching, so it may be part of a file that a record contained
    other: FileFrame | None = None  # set if it is intact, and is metadata or of a skippable kind
    run: tuple[Run, memoryview] | None = None  # set, with their bytes, if it is several such records
    is_newer: bool = False  # whether its header is intact, but only a newer version understands it

    @property
    def record_count(self) -> int:
        """How many records it has that can be copied."""
        return (
            self.run[0].records - self.run[0].in_pack
            if self.run
            else self.record.header.records
            if self.record
            else 0
        )


def copy_intact(survey: "Survey", file: IO[bytes]) -> Iterator[Finding]:
    """Write a finished file, and yield the findings. Intact frames are copied verbatim.

    It raises at a frame that only a newer version understands, since no index of ours can list that.
    """
    entries = no_sizes()
    binding = 0
    size = 0
    for finding in survey:
        if finding.is_newer:
            finding.errors[0].reason += "; recover the file with that version"
            raise finding.errors[0]
        if finding.other and finding.other.header.kind >= FIRST_SKIPPABLE and survey.has_losses:
            finding = _left_out(finding, finding.other)
        if frame := finding.record or finding.other:
            file.writelines(piece.data for piece in frame.pieces(0, finding.size))
            entries.append(entry_for(frame.header))
            binding = crc32(frame.closing, binding)
            size += finding.size
        elif finding.run:
            run, data = finding.run
            file.write(data)
            entries.extend(run.entries)
            binding = bound(binding, run.binding, len(run.entries))
            size += finding.size
        yield finding
    file.write(index_frame(entries, binding, size))


def _left_out(finding: Finding, frame: FileFrame) -> Finding:
    """Give the finding for a skippable frame of a file that has lost something."""
    error = UnsupportedError("it is intact, but may describe records that are lost", 0)
    return finding._replace(errors=[frame.place.locate(error)], other=None, lost=True)


class Survey:
    """Iterates over findings that cover the whole file. With `each_frame`, none is a run of records."""

    def __init__(self, source: Source, limits: Limits | None = None, *, each_frame: bool = False) -> None:
        self._each_frame = each_frame
        self._run_decoder = plain_decoder(within(limits or Limits(), _MOST_EXPANDED))
        self._source = source
        self._decoder = plain_decoder(limits)
        self._chain = Chain(source)
        listings = list(listings_from_end(source))[::-1]
        offsets = [listing.offsets() for listing in listings]
        self._indexed = np.concatenate(offsets) if offsets else np.empty(0, np.int64)
        self._uncertain = False
        self._search_from = 1  # where to look for a header, if the next one is damaged
        self._lost_count = False  # after a skip, the next index cannot be held to the records that were seen
        self._has_damage = False  # since the last index, which explains a binding that does not hold
        self._not_records = {extent.offset for listing in listings for _, extent in listing.others(0)}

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
            for finding in Survey(self._source, self._decoder.limits)
            if finding.lost
        )

    @functools.cached_property
    def record_offsets(self) -> Array:
        """Where each record starts that the index lists, or else that lies before any damage."""
        table = read_record_table(self._source)
        return table.offsets[table.frames_of(np.arange(table.record_count))]

    def record(self, number: int) -> Finding:
        """Check one of the records of `record_offsets`."""
        place = Place(int(self.record_offsets[number]), number)
        with place:
            header = header_at(self._source, place.offset)
        return self._check_record(FileFrame(self._source, header, place))

    def _from_run(self, run: Run, block: memoryview) -> Iterator[Finding]:
        """Go past the small records that the core finds sound. Any other is looked at alone."""
        if self._each_frame or self._uncertain:
            return
        with contextlib.suppress(DecodeError):
            run.verify()
        if run.at:
            offset = self._chain.position.offset
            self._search_from = offset + run.at + 1
            yield Finding(offset, run.at, [], run=(run, block[: run.at]))

    def _from_next(self) -> list[Finding] | None:
        """Go past the next frame, or past the damage that stands in its place."""
        position = self._chain.position
        if position.offset >= self._source.size:
            return None
        try:
            frame = self._chain.frame_here(whole=True)
        except DecodeError as error:
            finding = self._skip(error, self._search_from)
            self._search_from = position.offset + 1
        else:
            finding = self._pass(frame)
            # If bytes are missing from a frame, the next one starts inside the size that it claims.
            self._search_from = 1 + (finding.offset if finding.errors else position.offset)
        return [finding]

    def _pass(self, frame: FileFrame) -> Finding:
        if frame.header.kind == INDEX:
            return self._pass_index(frame)
        if frame.header.records:
            self._chain.pass_records(frame)
            finding = self._check_record(frame)
        else:
            finding = self._pass_other(frame)
        self._has_damage |= any(isinstance(error, ChecksumError) for error in finding.errors)
        return finding

    def _pass_other(self, frame: FileFrame) -> Finding:
        finding = Finding(frame.place.offset, frame.header.frame_size, [], uncertain=self._uncertain)
        try:
            self._chain.position.pass_other(frame)
        except DecodeError as error:
            finding = finding._replace(errors=[error])
            if not isinstance(error, UnsupportedError | LimitError):
                return finding._replace(lost=frame.header.kind == METADATA)
        return finding._replace(other=frame)

    def _check_record(self, frame: FileFrame) -> Finding:
        errors = frame.damage()
        intact = not errors
        if intact and (invalid := self._check_contents(frame)):
            # A record that a newer version or larger limits can read is still worth keeping.
            errors = [invalid]
            intact = isinstance(invalid, UnsupportedError | LimitError)
        size = frame.header.frame_size
        return Finding(
            frame.place.offset, size, errors, frame if intact else None, not intact, self._uncertain
        )

    def _check_contents(self, frame: FileFrame) -> DecodeError | None:
        try:
            if frame.header.kind == PACK:
                pack = open_pack(frame)
                first = frame.place.record or 0
                records = (
                    packed_record(self._source, pack[at], frame.place.offset, first + at)
                    for at in range(len(pack))
                )
                return next(filter(None, map(self._check_contents, records)), None)
            self._decoder.check_claims(frame)
            self._decoder.decode_structure(frame, _unread, _unread, read_now=MADE_OF_TENSORS, rebuilds=True)
            for number, blob in enumerate(frame.head.blobs):
                if blob.codec != UNCOMPRESSED:
                    verify_blob(frame, number)
        except DecodeError as error:
            return error
        return None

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
        """Get past a header that cannot be used: by the index if it knows the way, or else by searching."""
        source = self._source
        position = self._chain.position
        offset = self._chain.position.offset
        known = bisect.bisect(self._indexed, offset)
        is_newer = isinstance(error, UnsupportedError)
        size = claimed_size(memoryview(source.read(offset, HEADER_SIZE))) if is_newer else 0
        if size and not size % ALIGNMENT:  # every version has this header
            resume = min(offset + size, source.size)
        elif 0 < known < len(self._indexed) and self._indexed[known - 1] == offset:
            resume = int(self._indexed[known])
        elif isinstance(error, TruncatedError) and not self._uncertain:
            resume = source.size
        else:
            resume = self._search(search_from)
            self._uncertain = True
        if error.record is None:  # the file starts like no .ev file
            if resume == source.size:
                raise error
            error = position.place().locate(frames.bad_magic(0, source.read(0, HEADER_SIZE)))
        position.records += resume > offset and offset not in self._not_records
        position.offset = resume
        position.finished = False
        self._lost_count = True
        return Finding(offset, max(0, resume - offset), [error], lost=True, is_newer=is_newer)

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


def _unread(*tensor: object) -> Deferred:
    """Stands for each tensor of a value that is only being checked."""
    return Deferred()
