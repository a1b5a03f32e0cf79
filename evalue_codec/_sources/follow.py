"""The records of a file or a folder that is still being written: those so far, and then each new one."""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from .._format.errors import UserError
from .._frames.decoder import RecordDecoder
from .._helpers.spelling import option
from .._query.columns import Column, column_of
from .choice import Choice, from_start, is_forward
from .growing import Growing
from .live_files import LiveFiles
from .metadata import Metadata, Span, differing_keys
from .one_pass import OnePass
from .options import SourceOptions
from .stored import load_stored

_PAUSE = 0.1  # seconds between two looks
_MOST_SPANS = 40_000  # more than the records that a query may hold back


class Followed(OnePass):
    """Numbers the records as they come. It ends only when it is closed, or told to stop."""

    format = "ev"
    is_endless = True

    def __init__(
        self,
        name: str,
        path: str,
        decoder: RecordDecoder,
        options: SourceOptions,
        count_before: Callable[[], int],
    ) -> None:
        assert options.follow
        self.name = name
        self.decoder = decoder
        self._following = options.follow
        self._before_waiting = options.before_waiting
        self._count_before = count_before  # the records that are there at the start
        self._files = LiveFiles(path, options.follow.notify)
        self._spans = [Span(0, {}, name)]
        self.paths = self._files.listing()

    @property
    def size(self) -> int:
        return self._files.bytes_passed

    @property
    def is_finished(self) -> bool:
        return False

    @property
    def metadata(self) -> Metadata:
        """That of the latest record."""
        return dict(load_stored(self._spans[-1].metadata, self.decoder.untyped()))

    def spans(self) -> Sequence[Span]:
        return self._spans

    def has_skipped_frames(self) -> bool:
        return self._files.has_skipped

    def with_decoder(self, decoder: RecordDecoder) -> Self:
        other = copy.copy(self)
        other.decoder = decoder
        return other

    def from_start(self, choice: Choice) -> Choice:
        if not is_forward(choice):
            count = self._count_before() if self.paths else 0
            choice = choice and tuple(from_start(pick, count) for pick in choice)
        if not is_forward(choice):
            raise UserError(
                f"with {option('follow', True)}, {option('record')} must name records in the order in which "
                "they come"
            )
        return choice

    def arrivals(self, *, in_part: bool) -> Iterator[Column]:
        decoder = self.decoder.in_part() if in_part else self.decoder
        while not self._should_stop():
            for file in self._files.changed():
                for batch in file.new_records(decoder):
                    self._files.bytes_passed += file.take_progress()
                    self._files.has_skipped |= file.has_skipped
                    self._note_metadata(file)
                    yield column_of(batch.values, self._files.records_passed)
                    self._files.records_passed += len(batch.values)
                    if self._should_stop():
                        return
                self._files.has_skipped |= file.has_skipped
            if self._before_waiting:
                self._before_waiting()
            time.sleep(_PAUSE)

    def close(self) -> None:
        self._files.close()

    def _should_stop(self) -> bool:
        return self._files.is_closed or self._following.should_stop()

    def _note_metadata(self, file: Growing) -> None:
        last = self._spans[-1]
        if last.metadata is file.metadata:
            return
        span = Span(self._files.records_passed, file.metadata, file.origin)
        if last.file == span.file and not differing_keys([last, span]):
            return
        self._spans.append(span)
        if len(self._spans) > _MOST_SPANS:
            del self._spans[: _MOST_SPANS // 2]
