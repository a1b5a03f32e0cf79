"""The records of a pipe, each as soon as its last byte has come."""

import contextlib
import io
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from ... import _convert
from ..._convert import ForeignOptions
from ..._format.errors import DecodeError
from ..._format.frames import HEADER_SIZE, MAGIC
from ..._frames.layout import parse_header
from ..._lazy.in_pieces import LARGE
from ..._log.unfinished import cut_short
from ..._query.query import Query
from ..._storage.sources import FileObjectSource, Source
from .arriving import Arriving, before_waiting
from .scanning import FrameReader, Scan

_PIECE = 1 << 20


class PipedFrames(Arriving):
    """A .ev file. A large frame waits in a temporary file, so that its tensors are never in memory whole."""

    def __init__(
        self,
        name: str,
        pipe: io.BufferedReader,
        options: ForeignOptions,
        query: Query | None,
        *,
        unfinished: bool,
    ) -> None:
        super().__init__(name, "ev", query)
        self._pipe = pipe
        self._scan = Scan(FrameReader(options.limits, keeps_marks=options.keeps_marks))
        self._may_be_unfinished = unfinished
        self.predates_metadata = pipe.peek().startswith(MAGIC + b"\1")

    def take_metadata(self) -> dict[str, Any]:
        return self._scan.take_metadata()

    def _arrivals(self, *, in_part: bool) -> Iterator[list[Any]]:
        position = self._scan.position
        window = _Window(0, b"")
        has_ended = False
        while not has_ended:
            has_ended = not window.fill(self._pipe)
            yield from self._scan.batches(window, in_part=in_part)
            if position.offset > window.start:  # references to its tensors keep the old one
                window = _Window(position.offset, window.read(position.offset, window.size))
        self.size = window.size
        self.is_finished = position.finished and not self._scan.torn
        if not (self.is_finished or self._may_be_unfinished):
            raise cut_short(window.size, self._scan.torn)


class PipedText(Arriving):
    """JSON Lines, or the text form."""

    def __init__(
        self, name: str, format: str, pipe: io.BufferedReader, options: ForeignOptions, query: Query | None
    ) -> None:
        super().__init__(name, format, query)
        self._file = io.BufferedReader(_Announced(pipe), _PIECE)
        self._options = options

    def _arrivals(self, *, in_part: bool) -> Iterator[list[Any]]:
        read = _convert.module_for(self.format).read_each
        for record in read(self._file, self._options, lambda entries: self._new_metadata.update(entries)):
            yield [record]


class _Announced(io.RawIOBase):
    """A pipe that says when it may have to wait."""

    def __init__(self, pipe: io.BufferedReader) -> None:
        self._pipe = pipe

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        before_waiting()
        data = self._pipe.read1(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class _Window(Source):
    """The bytes of a pipe from `start` on, at the offsets that they have in all of it."""

    def __init__(self, start: int, data: bytes) -> None:
        self.start = start
        self.size = start
        self._file: IO[bytes] = tempfile.SpooledTemporaryFile(LARGE)  # noqa: SIM115
        self._bytes = FileObjectSource(self._file)
        self._append(data)

    def fill(self, pipe: io.BufferedReader) -> bool:
        """Read until it is worth looking for records again. Say whether the pipe goes on."""
        wanted = self.size + 1
        if self.size - self.start >= HEADER_SIZE:
            wanted = max(wanted, self.start + self._first_frame_size())
        while self.size < wanted:
            before_waiting()
            if not (data := pipe.read1(_PIECE)):
                return False
            self._append(data)
        return True

    def read_some(self, offset: int, buffer: memoryview) -> int:
        return self._bytes.read_some(offset - self.start, buffer)

    def _append(self, data: bytes) -> None:
        self._file.seek(0, io.SEEK_END)
        self._file.write(data)
        self.size += len(data)

    def _first_frame_size(self) -> int:
        """With no header there are only zeros so far. Doubling keeps the looks at those from adding up."""
        with contextlib.suppress(DecodeError):
            return parse_header(self.read(self.start, HEADER_SIZE)).frame_size
        return 2 * (self.size - self.start)
