"""The records of a pipe or any other stream, each given as soon as its last byte has arrived."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from .._format.errors import DecodeError
from .._format.frames import HEADER_SIZE
from .._format.limits import NO_LIMITS, Limits
from .._frames.decoder import RecordDecoder
from .._frames.frame import Frame
from .._frames.metadata import metadata_entries
from .._log.blob_reading import maps_for
from .._log.only_record import require_one_record
from .._log.scan import scan_runs
from .._log.stream_chain import StreamChain
from .._log.unfinished import cut_short
from .._query.columns import Column
from .._storage.streams import CompressedFile, Stream
from .base import Indexed
from .captures import implied_metadata, predates_metadata
from .file import EvFile
from .metadata import History, Metadata, Span, extend
from .one_pass import OnePass, raise_again
from .scanning import scan_batches
from .stored import StoredDecoder


class EvStream(OnePass):
    """A .ev file that cannot seek. Unless it may be `unfinished`, one with no index raises at its end.

    A compressed file object is read from its start by every pass, and can be copied for random access.
    """

    format = "ev"

    def __init__(
        self, name: str, stream: Stream, decoder: RecordDecoder, limits: Limits, *, unfinished: bool
    ) -> None:
        maps_for(stream, decoder)
        self.name = name
        self.paths = [name]
        self.decoder = decoder
        self.can_be_indexed = isinstance(stream, CompressedFile)
        self._may_be_unfinished = unfinished
        self._given = stream
        self._pass = _Pass(stream, limits)
        self._harmless_error: BaseException | None = None  # the exception after which `values` can go on

    @property
    def size(self) -> int:
        return self._pass.stream.offset

    @property
    def is_finished(self) -> bool:
        return self._pass.chain.position.finished

    @property
    def metadata(self) -> Metadata:
        """What has arrived of it. Before any record has been read, this waits for the first."""
        self._pass.read_leading_metadata()
        return self._pass.history(self.decoder).merged()

    def spans(self) -> Sequence[Span]:
        return self._pass.spans(self.decoder, self.name)

    def final_span(self, span: Span | None) -> Span:
        history = self._pass.history(self.decoder)
        count = self._pass.chain.position.records
        return Span(count, history.at(span.start, count) if span else history.merged(), self.name)

    def has_skipped_frames(self) -> bool:
        return self._pass.chain.position.has_skipped

    def with_decoder(self, decoder: RecordDecoder) -> Self:
        other = type(self)(self.name, self._given, decoder, NO_LIMITS, unfinished=self._may_be_unfinished)
        other._pass = self._pass
        return other

    def indexed(self) -> Indexed:
        if not isinstance(self._given, CompressedFile):
            return super().indexed()
        copy = EvFile(self.name, self._given.from_start().copied(), self.decoder)
        if not self._may_be_unfinished:
            copy.require_finished()
        return copy

    def arrivals(self, *, in_part: bool) -> Iterator[Column]:
        current = self._begin()
        is_silent = predates_metadata(bytes(current.stream.peek(HEADER_SIZE)[:HEADER_SIZE]))
        decoder = self.decoder.in_part() if in_part else self.decoder
        for batch in scan_batches(current.chain, decoder, current.frames.append):
            if is_silent and not batch.owners[0]:
                current.implied = implied_metadata(batch.values[0])
            yield batch
        self._end(current)

    def values(self) -> Iterator[Any]:
        return self._remaining() if self.can_be_indexed else super().values()

    def only_value(self) -> Any:
        self._may_be_unfinished = True  # which gets a message of its own
        values = list(itertools.islice(self._remaining(), 2))
        require_one_record(self._pass.chain.position)
        return values[0]

    def close(self) -> None:
        self._given.close()

    def _parts(self) -> Iterator[Iterable[Any]]:
        current = self._begin()
        position = current.chain.position
        position.was_stopped_in_run = False
        try:
            yield from scan_runs(current.chain, self.decoder, current.frames.append)
        except DecodeError:  # which leaves the position true
            raise
        except BaseException as error:
            if error is current.stream.harmless_error or position.was_stopped_in_run:
                self._harmless_error = error
            else:
                current.failure = error
            raise
        self._end(current)

    def _resume(self, failure: BaseException) -> Iterator[Any]:
        """Go on if the exception came during a wait for bytes, or while the core was decoding a record.

        At any other moment a record may have been taken from the stream. It cannot be decoded a second time
        either, since a registered decoder may have changed its tensors in place.
        """
        if failure is not self._harmless_error:
            raise_again(failure)
        self._harmless_error = None
        return self._remaining()

    def _begin(self) -> "_Pass":
        if isinstance(self._given, CompressedFile):
            self._pass = _Pass(self._given.from_start(), NO_LIMITS)
        self._pass.require_intact()
        self._pass.chain.spools = isinstance(self.decoder, StoredDecoder)
        return self._pass

    def _end(self, current: "_Pass") -> None:
        if not (current.chain.position.finished or self._may_be_unfinished):
            raise cut_short(current.stream.offset, current.chain.torn)


class _Pass:
    """How far a stream has been read, and the metadata that has come. Every decoder's view shares it."""

    def __init__(self, stream: Stream, limits: Limits) -> None:
        self.stream = stream
        self.chain = StreamChain(stream, limits)
        self.frames: list[Frame] = []  # of metadata
        self.implied: Metadata = {}
        self.failure: BaseException | None = None  # one that may have lost a frame, or a part of one
        self._spans: list[Span] = []
        self._frames_in_spans = 0

    def require_intact(self) -> None:
        if self.failure is not None:
            raise_again(self.failure)

    def read_leading_metadata(self) -> None:
        if self.chain.position.records:
            return
        self.require_intact()
        try:
            self.frames += self.chain.metadata_before_next_record()
        except BaseException as error:
            if error is not self.stream.harmless_error:
                self.failure = error
            raise

    def history(self, decoder: RecordDecoder) -> History:
        history = History()
        history.add(0, self.implied)
        for frame in self.frames:
            history.add(frame.place.record or 0, metadata_entries(frame, decoder.decoding))
        return history

    def spans(self, decoder: RecordDecoder, name: str) -> list[Span]:
        """Each span has the metadata that had come before its records."""
        if not self._spans:
            self._spans.append(Span(0, self.implied, name))
        for frame in self.frames[self._frames_in_spans :]:
            entries = self._spans[-1].metadata | metadata_entries(frame, decoder.decoding)
            extend(self._spans, Span(frame.place.record or 0, entries, name))
        self._frames_in_spans = len(self.frames)
        return self._spans
