"""Copies what a survey finds intact to a new, finished file."""

from collections.abc import Iterator, Sequence
from typing import IO

from zlib_ng.zlib_ng import crc32

from .._format.errors import UnsupportedError
from .._format.frames import FIRST_SKIPPABLE, HEADER_SIZE, RECORD
from .._frames.checksums import CRC, bound
from .._frames.index import entry_for, index_frame, no_sizes
from .._frames.layout import Header, frame_around, parse_header
from .._frames.packs import PACK_BYTES, packed
from .file_frame import FileFrame
from .findings import Finding
from .recovery import Survey


def copy_intact(survey: Survey, file: IO[bytes]) -> Iterator[Finding]:
    """Write a finished file, and yield the findings. Intact frames, packs too, are copied verbatim.

    It raises at a frame that only a newer version understands, since no index of ours can list that.
    """
    copy = _Copy(file)
    for finding in survey:
        if finding.is_newer:
            finding.errors[0].reason += "; recover the file with that version"
            raise finding.errors[0]
        if finding.frame and finding.frame.header.kind >= FIRST_SKIPPABLE and survey.has_losses:
            finding = _left_out(finding, finding.frame)
        copy.add(finding)
        yield finding
    copy.finish()


class _Copy:
    """A file that is being written, and what its index needs."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._entries = no_sizes()
        self._binding = 0
        self._size = 0

    def add(self, finding: Finding) -> None:
        if frame := finding.frame:
            self._file.writelines(piece.data for piece in frame.pieces(0, finding.size))
            self._list(frame.header, frame.closing)
        elif finding.run:
            run, data = finding.run
            self._file.write(data)
            self._entries.extend(run.entries)
            self._binding = bound(self._binding, run.binding, len(run.entries))
            self._size += finding.size
        else:
            for built in _frames_for(finding.values):
                self._file.write(built)
                self._list(parse_header(built[:HEADER_SIZE]), built[-CRC.size :])

    def finish(self) -> None:
        self._file.write(index_frame(self._entries, self._binding, self._size))

    def _list(self, header: Header, closing: bytes) -> None:
        self._entries.append(entry_for(header))
        self._binding = crc32(closing, self._binding)
        self._size += header.frame_size


def _frames_for(values: Sequence[bytes]) -> Iterator[bytes]:
    """Frame some values of one pack again. Smaller packs stay within the bounds, however they compress."""
    start = size = 0
    for end, value in enumerate(values, 1):
        size += len(value)
        if end == len(values) or size + len(values[end]) > PACK_BYTES:
            yield packed(values[start:end]) if end - start > 1 else frame_around(RECORD, value)
            start, size = end, 0


def _left_out(finding: Finding, frame: FileFrame) -> Finding:
    """Give the finding for a skippable frame of a file that has lost something."""
    error = UnsupportedError("it is intact, but may describe records that are lost", 0)
    return finding._replace(errors=[frame.place.locate(error)], frame=None, lost=True)
