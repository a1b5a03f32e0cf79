"""What a query does to any source: it trims records, and loads those that remain."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Generic, Self, TypeVar

import numpy as np

from ..._engine import decode
from ..._file_formats import TABLE_KEYS
from ..._format.dtypes import Array
from ..._format.errors import DecodeError, RecordError
from ..._frames.decoder import RecordDecoder
from ..._paths.selecting import TreeSelection
from ..._query.columns import Column
from ..._query.query import Query
from ..._values.plain import is_plain
from .. import captures
from ..base import Records, Unfinished
from ..metadata import Metadata, Span
from ..stored import bytes_of, decoded, load_stored, stored_decoder

R = TypeVar("R", bound=Records)


class QueriedRecords(Records, Generic[R]):
    """What a query does to any source. `source` has the caller's decoder, and `stored` the query's."""

    def __init__(self, source: R, query: Query) -> None:
        self.name = source.name
        self.format = source.format
        self.paths = source.paths
        self.decoder = source.decoder
        self.has_condition = query.chooses or source.has_condition
        self.query = query
        self.source = source
        self.stored = source
        if not self.decoder.gives_stored_form:
            self.stored = source.with_decoder(stored_decoder(self.decoder.limits, keeps_marks=True))
        self._dropped_from_calls = captures.part_of_a_call(query.dropped)
        self._trimmed_spans: dict[Span, Span] = {}  # since spans are told apart by identity

    @property
    def size(self) -> int:
        return self.stored.size

    @property
    def is_finished(self) -> bool:
        return self.stored.is_finished

    @property
    def bytes_read(self) -> int:
        return self.stored.bytes_read

    @property
    def metadata(self) -> Metadata:
        span = self._without_removed_columns(Span(0, self.stored.metadata, self.name))
        return dict(load_stored(span.metadata, self.decoder.untyped()))

    def spans(self) -> Sequence[Span]:
        spans = self.stored.spans()
        return list(map(self._trimmed_span, spans)) if self.query.trims else spans

    def unfinished_files(self) -> Sequence[Unfinished]:
        return self.stored.unfinished_files()

    def add_line(self, error: DecodeError | RecordError, number: int) -> None:
        self.stored.add_line(error, number)

    def with_decoder(self, decoder: RecordDecoder) -> Self:
        return type(self)(self.source.with_decoder(decoder), self.query)

    def close(self) -> None:
        self.source.close()
        self.stored.close()

    def _trimmed_span(self, span: Span) -> Span:
        """Return the same trimmed span each time that it is asked for."""
        if span not in self._trimmed_spans and (trimmed := self._without_removed_columns(span)) is not span:
            self._trimmed_spans[span] = trimmed
        return self._trimmed_spans.get(span, span)

    def _without_removed_columns(self, span: Span) -> Span:
        """Remove from a table's metadata what the query removes from its records."""
        if not self.query.trims or TABLE_KEYS.isdisjoint(span.metadata):
            return span
        from ..._convert.tables.trimming import trimmed_metadata

        metadata, losses = trimmed_metadata(
            span.metadata, self.query.wanted, lambda: self._sample(span.start)
        )
        return Span(span.start, metadata, span.file, span.losses + losses)

    def _sample(self, number: int) -> Any:
        """Return the untrimmed outline of a record, or None if it cannot be read out of turn."""
        return None

    def _trimmed(self, batch: Column, *, is_capture: bool) -> Column:
        trimmed = self.query.all_trimmed(batch)
        if is_capture and self._dropped_from_calls:
            captures.refuse_copies(self._dropped_from_calls, trimmed.values)
        return trimmed

    def _loaded(self, batch: Column, *, is_capture: bool, is_fresh: bool) -> Iterator[Column]:
        """Trim and load records. Plain ones may need no loading, if the batch is shared with nobody."""
        trimmed = self._trimmed(batch, is_capture=is_capture)
        if self.decoder.gives_stored_form:
            yield trimmed
            return
        needs_nothing = is_fresh and self.decoder.keeps_plain_values and is_plain(trimmed.values)
        if needs_nothing and not self._takes_apart_a_class(batch):
            yield trimmed
        elif (encoded := bytes_of(trimmed.values)) and not self._takes_apart_a_class(batch):
            yield from self._decoded(encoded, batch.owners)
        else:
            yield from self._loaded_one_by_one(batch, trimmed)

    def _decoded(self, encoded: list[bytes], numbers: Array) -> Iterator[Column]:
        """Decode records' bytes. Those before one that is refused come before its error."""
        records: list[Any] = []
        try:
            records.extend(map(decode, encoded, itertools.repeat(self.decoder.decoding)))
        except DecodeError as error:
            error.record = int(numbers[len(records)])
            error.offset = None  # which is of bytes that are in no file
            if self.format != "ev":
                self.add_line(error, error.record)
            yield Column(records, numbers[: len(records)])
            raise
        yield Column(records, numbers)

    def _loaded_one_by_one(self, batch: Column, trimmed: Column) -> Iterator[Column]:
        for number, whole, kept in zip(batch.owners.tolist(), batch.values, trimmed.values, strict=True):
            record = decoded(kept, self.stored.decoder)
            if self._takes_apart_a_class(Column([whole], _only(number))):
                selection = TreeSelection(whole, self.decoder)
                yield Column([selection.checked(selection.trimmed(self.query.wanted), ())], _only(number))
            else:
                yield Column([self.naming_line(load_stored, record, self.decoder, number)], _only(number))

    def _takes_apart_a_class(self, records: Column) -> bool:
        return self.query.trims and not is_plain(records.values) and self.query.takes_apart_a_class(records)


def _only(number: int) -> Array:
    return np.array((number,))
