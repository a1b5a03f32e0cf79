"""The records of a file of another format, or of a folder that holds one value."""

import collections
import contextlib
import copy
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, SupportsIndex

from .._codec.registry import AS_STORED
from .._convert.formats import module_for
from .._convert.options import ForeignOptions
from .._convert.scanning import Scanned
from .._convert.text_files import read_each
from .._file_formats import CONVERTED
from .._format.errors import CutShort, DecodeError, FormatError, RecordError, UserError
from .._format.limits import MAX_DEPTH
from .._frames.decoder import RecordDecoder
from .._frames.round_trip import as_loaded
from .._helpers.forks import ForkAware
from .._lazy.in_pieces import as_loaded_lazily
from .._log.only_record import require_count_of_one
from .._paths.selecting import Selection, TreeSelection
from .._query.columns import Column, column_of
from .._storage.sources import Source
from .._storage.streams import Stream
from .._values.plain import is_plain
from .base import Indexed, Unfinished, about
from .metadata import History, Metadata, Span, extend
from .one_pass import OnePass
from .stored import BATCH, load_lazily, load_stored
from .temporary_copy import TemporaryCopy

_LINES_KEPT = 16_384  # of a pipe's latest records. A query holds fewer than that back.


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    """Make every complaint about a file's contents a `DecodeError`, as it is for a .ev file."""
    with about(name):
        try:
            yield
        except UserError as error:
            if isinstance(error, DecodeError):
                raise
            raise FormatError(str(error)) from error


class Foreign(Indexed):
    """Records that a module of `_convert/` has given in stored form. It reads from `sources`."""

    def __init__(
        self, name: str, format: str, records: Sequence[Any], decoder: RecordDecoder, sources: list[Source]
    ) -> None:
        self.name = name
        self.paths = [name]
        self.format = format
        self.decoder = decoder
        self.columns = getattr(records, "columns", ())
        self.stored_metadata: Metadata = getattr(records, "metadata", {})
        self.known_size = sum(source.size for source in sources)
        self._records = records
        self._metadata_entries: Sequence[tuple[int, Metadata]] = getattr(records, "metadata_entries", ())
        self._cut: CutShort | None = getattr(records, "cut", None)
        self._line_of: Callable[[int], int] | None = getattr(records, "line_of", None)
        if self._cut:
            vars(self._cut)["file_name"] = name
        self._sources = sources
        self._access = _RandomAccess(records)
        self._has_marks = decoder.keeps_marks and format in CONVERTED and CONVERTED[format].holds_marks

    @property
    def size(self) -> int:
        return self.known_size

    @property
    def is_finished(self) -> bool:
        return self._cut is None

    @property
    def bytes_read(self) -> int:
        return sum(source.bytes_read for source in self._sources)

    @property
    def metadata(self) -> Metadata:
        return self._loaded_metadata(self.stored_metadata)

    def spans(self) -> Sequence[Span]:
        if len(self._metadata_entries) < 2:
            return [Span(0, self.metadata, self.name)]
        history = History()
        for records_before, entries in self._metadata_entries:
            history.add(records_before, self._loaded_metadata(entries))
        return history.spans(len(self), self.name)

    def with_decoder(self, decoder: RecordDecoder) -> Self:
        other = copy.copy(self)
        other.decoder = decoder
        return other

    def unfinished_files(self) -> Sequence[Unfinished]:
        return [Unfinished(self.name, self._cut)] if self._cut else ()

    def add_line(self, error: DecodeError | RecordError, number: int) -> None:
        error.line = self._line_of(number) if self._line_of else None

    def change_rows(self, change: Callable[[Any], Any]) -> None:
        """Pass each row of a table through a function."""
        assert isinstance(self._records, Scanned)
        self._records = self._records.changed(change)
        self._access = _RandomAccess(self._records)

    def __len__(self) -> int:
        with reading(self.name):
            return len(self._records)

    def read(self, index: SupportsIndex) -> Any:
        number = self.number(index)
        return self._loaded(self._stored(number), number)

    def lazy(self, index: SupportsIndex, *, read_sparse: bool = False) -> Any:
        record = self._unmarked(self._stored(self.number(index)))
        return load_lazily(record, self.decoder, read_sparse=read_sparse)

    def selection(self) -> Selection:
        self.require_finished()
        require_count_of_one(len(self))
        return TreeSelection(self._stored(0), self.decoder)

    def scan(self, *, in_part: bool = False) -> Iterator[list[Any]]:
        """Give records in batches, where they are in memory anyway or are known to be small."""
        with reading(self.name):
            if self.decoder.gives_stored_form and not self._drops_marks:
                yield from self._stored_batches()
                return
            first = 0
            for batch in self._stored_batches():
                if self._keeps_plain_text and is_plain(batch):
                    yield as_loaded(batch, copy=True)
                else:  # one at a time, since any of them may be refused
                    yield from ([self._loaded(record, number)] for number, record in enumerate(batch, first))
                first += len(batch)

    def close(self) -> None:
        for source in self._sources:
            source.close()

    def _stored_batches(self) -> Iterator[list[Any]]:
        records = self._records
        if isinstance(records, list):
            return (records[at : at + BATCH] for at in range(0, len(records), BATCH))
        return records.batches() if isinstance(records, Scanned) else ([record] for record in records)

    @property
    def _keeps_plain_text(self) -> bool:
        """Whether this is a text format, and the decoder can neither change nor refuse a plain record."""
        is_text = self.format in CONVERTED and CONVERTED[self.format].is_text
        return is_text and self.decoder.keeps_plain_values and self.decoder.limits.max_depth >= MAX_DEPTH

    def _loaded_metadata(self, entries: Metadata) -> Metadata:
        return dict(load_stored(self._unmarked(entries), self.decoder.untyped()))

    def _stored(self, number: int) -> Any:
        with reading(self.name):
            return self._access.read(number)

    def _loaded(self, record: Any, number: int) -> Any:
        return self.naming_line(load_stored, self._unmarked(record), self.decoder, number)

    @property
    def _drops_marks(self) -> bool:
        """Whether the file was parsed with the marks of `exact=True`, and this decoder wants none."""
        return self._has_marks and self.decoder.gives_stored_form and not self.decoder.keeps_marks

    def _unmarked(self, record: Any) -> Any:
        return as_loaded_lazily(record, AS_STORED) if self._drops_marks and not is_plain(record) else record


class _RandomAccess(ForkAware):
    """Reads records by their numbers. A format with no index must start again for every step back."""

    def __init__(self, records: Sequence[Any]) -> None:
        self._records = records
        self._copy = TemporaryCopy()
        self._last = 0
        self.after_fork()

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def read(self, number: int) -> Any:
        with self._lock:
            if number < self._last and isinstance(self._records, Scanned):
                self._copy.add_cost(number / len(self._records), self._records.__iter__)
            self._last = number
            return self._records[number] if self._copy.file is None else self._copy.file.read(number)


class ForeignStream(OnePass):
    """A pipe of a text format. Unless it may be `unfinished`, one that is cut raises at its end."""

    def __init__(
        self,
        name: str,
        format: str,
        stream: Stream,
        decoder: RecordDecoder,
        options: ForeignOptions,
        *,
        unfinished: bool,
    ) -> None:
        self.name = name
        self.paths = [name]
        self.format = format
        self.decoder = decoder
        self._stream = stream
        self._spans = [Span(0, {}, name)]
        self._options = options
        self._may_be_unfinished = unfinished
        # Every decoder's view shares these.
        self._lines: collections.deque[tuple[int, int]] = collections.deque(maxlen=_LINES_KEPT)
        self._unfinished: list[Unfinished] = []

    @property
    def size(self) -> int:
        return self._stream.offset

    @property
    def is_finished(self) -> bool:
        return not self._unfinished

    @property
    def metadata(self) -> Metadata:
        return dict(load_stored(self._spans[-1].metadata, self.decoder.untyped()))

    def spans(self) -> Sequence[Span]:
        return self._spans

    def unfinished_files(self) -> Sequence[Unfinished]:
        return self._unfinished

    def add_line(self, error: DecodeError | RecordError, number: int) -> None:
        error.line = dict(self._lines).get(number)

    def final_span(self, span: Span | None) -> Span:
        return self._spans[-1]

    def with_decoder(self, decoder: RecordDecoder) -> Self:
        other = copy.copy(self)
        other.decoder = decoder
        other._options = self._options._replace(keeps_marks=decoder.keeps_marks)
        return other

    def arrivals(self, *, in_part: bool) -> Iterator[Column]:
        count = 0

        def add_metadata(entries: Metadata) -> None:
            extend(self._spans, Span(count, self._spans[-1].metadata | entries, self.name))

        format = module_for(self.format).TEXT
        with reading(self.name):
            try:
                for line, record in read_each(format, self._stream.as_file(), self._options, add_metadata):
                    self._lines.append((count, line))
                    yield column_of([self.naming_line(load_stored, record, self.decoder, count)], count)
                    count += 1
            except CutShort as error:
                self._unfinished.append(Unfinished(self.name, error))
                if not self._may_be_unfinished:
                    raise

    def close(self) -> None:
        self._stream.close()
