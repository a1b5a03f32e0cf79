"""The records of a file that is read once, from front to back."""

from collections.abc import Callable, Iterator
from typing import Any

from .._format.errors import DecodeError, TruncatedError
from .._format.limits import NO_LIMITS
from .._frames.decoder import RecordDecoder
from .._frames.frame import Frame
from .._frames.metadata import merged_metadata
from .._frames.position import Position
from .._frames.splitter import Splitter
from .._log.blob_reading import maps_for
from .._log.unfinished import cut_short
from .._storage.sources import Stream


class StreamReader(Iterator[Any]):
    """Reads a stream's records in one pass, shared by all who iterate. An error is raised again and again.

    Unless it may be `unfinished`, a stream with no index at its end raises after its last record.
    """

    def __init__(self, stream: Stream, decoder: RecordDecoder, *, unfinished: bool = False) -> None:
        self._may_be_unfinished = unfinished
        maps_for(stream, decoder)
        self._read_some = stream.read_some
        self._decoder = decoder
        self.position = Position()
        self._splitter = Splitter(NO_LIMITS if stream.has_end else decoder.limits, self.position)
        self._failure: DecodeError | None = None
        self._total = 0
        self.has_ended = False

    def __next__(self) -> Any:
        return self._keeping_failure(self._next_value)

    def metadata(self) -> dict[str, Any]:
        """What has come of it so far. Before any record has been taken, this waits for the first."""
        if not (self.position.records or self.has_ended):
            self._keeping_failure(self._next_frame)
        return merged_metadata(self._splitter.metadata, self._decoder.decoding)

    def _keeping_failure(self, action: Callable[[], Any]) -> Any:
        if self._failure:
            raise self._failure
        try:
            return action()
        except DecodeError as error:
            self._failure = error
            raise

    def _next_value(self) -> Any:
        frame = self._next_frame()
        if frame is None:
            raise StopIteration
        self._splitter.drop(frame)
        frame.is_in_file = True
        return self._decoder.decode(frame)

    def _next_frame(self) -> Frame | None:
        """The next record's frame, until that is dropped."""
        while not isinstance(step := self._splitter.next_step(self._total), Frame):
            if not (count := self._read_some(step)):
                self._end()
                return None
            self._total += count
        return step

    def _end(self) -> None:
        self.has_ended = True
        torn = None
        try:
            self._splitter.end(self._total)
        except TruncatedError as error:
            torn = error
            self.position.finished = False
        if not (self.position.finished or self._may_be_unfinished):
            raise cut_short(self._total, torn)
