"""The records of a file that cannot seek, such as a pipe."""

from collections.abc import Iterator
from typing import Any

from .._format import frames
from .._format.engine import Decoding
from .._format.errors import DecodeError, relocate
from .._format.frames import RECORD
from .._records.decoder import Frame, PlainRecord
from .._records.header import is_foreign
from .._records.index import Tally, listed_sizes
from .._records.splitter import Splitter
from .sources import Stream, read_from


class StreamedRecords(Tally, Iterator[Any]):
    """One pass, shared by all who iterate. After an error it raises that error again."""

    def __init__(self, stream: Stream, decoding: Decoding) -> None:
        super().__init__()
        self._stream, self.decoding = stream, decoding
        self._splitter = Splitter(decoding.limits)
        self._failure: DecodeError | None = None
        self.end = 0  # of the last complete frame

    def __next__(self) -> Any:
        if self._failure:
            raise self._failure
        try:
            return self._next_record()
        except DecodeError as error:
            self._failure = error
            raise

    def _next_record(self) -> Any:
        while frame := self._next_frame():
            header = frame.header
            try:
                if isinstance(frame, Frame) and header.kind != RECORD:
                    self.add_index(listed_sizes(frame.outline))
                    self.end += header.frame_size
                    continue
                value = frame.decode(self.decoding)
            except DecodeError as error:
                raise self._located(error, header.kind) from error.__cause__
            self.unlisted.append(header.frame_size)
            self.end += header.frame_size
            return value
        raise StopIteration

    def _next_frame(self) -> Frame | PlainRecord | None:
        splitter = self._splitter
        try:
            while count := read_from(self._stream.file, splitter.buffer):
                if frame := splitter.advance(count):
                    return frame
            splitter.end()
        except DecodeError as error:
            if not self.end and is_foreign(splitter.first_bytes):
                raise frames.not_ev_file(splitter.first_bytes) from None
            raise self._located(error, splitter.header.kind if splitter.header else RECORD) from None
        return None

    def _located(self, error: DecodeError, kind: int) -> DecodeError:
        if kind != RECORD:
            self.blame_index(error)
        relocate(error, self.end, self.records if kind == RECORD else None)
        return error
