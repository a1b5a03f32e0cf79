"""Checks every byte of a file, and goes on past damage."""

import bisect
import contextlib
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from .._codec.decoding import NO_NAMES, decoding_for
from .._format import frames
from .._format.errors import DecodeError, LimitError, TruncatedError, UnsupportedError, relocate
from .._format.frames import HEADER_SIZE, MAGIC, RECORD, UNCOMPRESSED
from .._format.limits import Limits
from .._records.header import Header, is_foreign
from .._records.index import Tally, index_frame, listed_sizes, no_sizes
from .chain import complete_header, read_outline, zero_tail
from .directory import read_directory, runs_from_end
from .file_record import StoredRecord
from .lazy import read_lazily
from .sources import Source

_SEARCH_BLOCK = 1 << 20


class Finding(NamedTuple):
    """What a stretch of the file turned out to be."""

    offset: int
    size: int
    errors: list[DecodeError]
    record: StoredRecord | None = None  # set if it is a record that can be copied as it is
    lost: bool = False  # whether it held, or may have held, a record that cannot
    uncertain: bool = False  # found by searching, so it may be part of a file that a record contained


def copy_intact(source: Source, file: IO[bytes], limits: Limits | None = None) -> Iterator[Finding]:
    """Write a finished file, and yield the findings. Records are copied verbatim, checksums too."""
    sizes = no_sizes()
    for finding in Survey(source, limits):
        if finding.record:
            file.writelines(piece.data for piece in finding.record.pieces(0, finding.size))
            sizes.append(finding.size)
        yield finding
    file.write(index_frame(sizes, sum(sizes)))


class Survey:
    """Iterates over findings that cover the whole file."""

    def __init__(self, source: Source, limits: Limits | None = None) -> None:
        self._source, self._decoding = source, decoding_for("numpy", limits, NO_NAMES)
        runs = list(runs_from_end(source))[::-1]
        self._indexed = np.concatenate([run.offsets() for run in runs]) if runs else np.empty(0, np.int64)
        self._tally = Tally()
        self._uncertain = False
        self._lost_count = False  # after a skip, the next index cannot be held to the records that were seen
        self.finished = False

    def __iter__(self) -> Iterator[Finding]:
        offset, search_from = 0, 1
        while offset < self._source.size:
            try:
                header = self._header_at(offset)
            except DecodeError as error:
                finding, offset = self._skip(error, offset, search_from)
                self.finished, search_from = False, offset + 1
            else:
                finding = self._check_frame(offset, header)
                self.finished = header.kind != RECORD
                # If bytes are missing from a frame, the next one starts inside the size that it claims.
                search_from = 1 + (offset if finding.errors else offset + header.frame_size)
                offset += header.frame_size
            yield finding

    def record(self, number: int) -> Finding:
        """Check only one record, found by the index."""
        offsets = read_directory(self._source).offsets
        if not -len(offsets) <= number < len(offsets):
            raise DecodeError(f"there is no record {number} among the {len(offsets)} that can be found")
        offset = int(offsets[number])
        try:
            return self._check_record(offset, self._header_at(offset), number % len(offsets))
        except DecodeError as error:
            relocate(error, offset, number % len(offsets))
            raise

    def _header_at(self, offset: int) -> Header:
        return complete_header(self._source.read(offset, HEADER_SIZE), self._source.size - offset)

    def _check_frame(self, offset: int, header: Header) -> Finding:
        if header.kind != RECORD:
            return self._check_index(offset, header)
        self._tally.unlisted.append(header.frame_size)
        return self._check_record(offset, header, self._tally.records - 1)

    def _check_record(self, offset: int, header: Header, number: int) -> Finding:
        record = StoredRecord(self._source, offset, header, number)
        try:
            errors = record.check_checksums(self._decoding)
        except DecodeError as error:
            errors = [error]
        for found in errors:
            relocate(found, offset, record.number)
        intact = not errors
        if intact and (invalid := self._check_contents(record)):
            # A record that a newer version or larger limits can read is still worth keeping.
            errors, intact = [invalid], isinstance(invalid, UnsupportedError | LimitError)
        return Finding(
            offset, header.frame_size, errors, record if intact else None, not intact, self._uncertain
        )

    def _check_contents(self, record: StoredRecord) -> DecodeError | None:
        try:
            read_lazily(record, self._decoding)
            with record.located():
                for index, blob in enumerate(record.outline.blobs):
                    if blob.codec != UNCOMPRESSED:
                        record.read_named_blob(index, self._decoding)
        except DecodeError as error:
            return error
        return None

    def _check_index(self, offset: int, header: Header) -> Finding:
        listed = None
        try:
            outline = read_outline(self._source, offset, header)
            self._uncertain &= outline.written_at != offset  # only the outer file's index knows its place
            listed = listed_sizes(outline)
            self._tally.add_index(None if self._lost_count else listed)
            errors = []
        except DecodeError as error:
            self._tally.add_index(None)
            self._tally.blame_index(error)
            relocate(error, offset)
            errors = [error]
        self._lost_count = self._uncertain
        return Finding(offset, header.frame_size, errors, lost=bool(errors) and listed is not None)

    def _skip(self, error: DecodeError, offset: int, search_from: int) -> tuple[Finding, int]:
        """Get past a header that cannot be used: by the index if it knows the way, or else by searching."""
        source, known = self._source, bisect.bisect(self._indexed, offset)
        if zeros := zero_tail(source, offset):
            error, resume = zeros, source.size
        elif 0 < known < len(self._indexed) and self._indexed[known - 1] == offset:
            resume = int(self._indexed[known])
        elif isinstance(error, TruncatedError) and not self._uncertain:
            resume = source.size
        else:
            resume, self._uncertain = self._search(search_from), True
        start = source.read(0, HEADER_SIZE)
        if offset == 0 and resume == source.size and is_foreign(start) and any(start):
            raise frames.not_ev_file(start)
        relocate(error, offset, self._tally.records)
        if resume > offset:
            self._tally.unlisted.append(resume - offset)
        self._lost_count = True
        return Finding(offset, max(0, resume - offset), [error], lost=True), resume

    def _search(self, start: int) -> int:
        """The offset of the next valid header, or the end of the file."""
        for block_at in range(start, self._source.size, _SEARCH_BLOCK):
            block, at = self._source.read(block_at, _SEARCH_BLOCK + HEADER_SIZE), -1
            while 0 <= (at := block.find(MAGIC, at + 1)) < _SEARCH_BLOCK:
                with contextlib.suppress(DecodeError):
                    complete_header(block[at : at + HEADER_SIZE], self._source.size - block_at - at)
                    return block_at + at
        return self._source.size
