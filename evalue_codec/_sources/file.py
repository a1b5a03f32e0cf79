"""The records of a .ev file that can seek."""

import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

from .._format.dtypes import Array
from .._format.frames import HEADER_SIZE
from .._frames.decoder import RecordDecoder
from .._frames.metadata import metadata_entries
from .._log.blob_reading import maps_for
from .._log.chain import Chain
from .._log.only_record import only_record
from .._log.record_table import RecordTable
from .._log.unfinished import cut_short, latest_table
from .._storage.sources import Source
from .base import Indexed, Unfinished, about
from .choice import Choice
from .metadata import History, Metadata, Span

if TYPE_CHECKING:
    from .._paths.selecting import Selection
    from .._query.columns import Column
    from .._query.query import Query
    from .seeking_reader import SeekingReader

# What `only_value` does not need is imported where it is used, to keep the first `load` short.


class EvFile(Indexed):
    """Reads all of a local file along its chain of frames, and anything else by its index.

    The index is read when it is first needed. `only_value` and `selection` do without it.
    """

    format = "ev"
    has_frames = True

    def __init__(
        self, name: str, source: Source, decoder: RecordDecoder, table: RecordTable | None = None
    ) -> None:
        self.name = name
        self.paths = [name]
        self.source = source
        self.decoder = decoder
        self._maps = maps_for(source, decoder)
        self._reader = self._reader_with(table) if table else None
        self._is_cut = False

    @property
    def reader(self) -> "SeekingReader":
        if self._reader is None:
            with about(self.name):
                table, self._is_cut = latest_table(self.source)
            self._reader = self._reader_with(table)
        return self._reader

    @property
    def table(self) -> RecordTable:
        return self.reader.table

    @property
    def size(self) -> int:
        return self.source.size

    @property
    def is_finished(self) -> bool:
        return self.table.finished

    @property
    def bytes_read(self) -> int:
        return self.source.bytes_read

    @property
    def record_sizes(self) -> Array | None:
        """A packed record has no size of its own."""
        return self.table.sizes if self.table.packing is None else None

    @property
    def metadata(self) -> Metadata:
        return self._history().merged()

    def spans(self) -> Sequence[Span]:
        return self._history().spans(len(self), self.name)

    def unfinished_files(self) -> Sequence[Unfinished]:
        if self.table.finished or self.table.damage:
            return ()
        if not self._is_cut:
            return [Unfinished(self.name, None)]
        cut = cut_short(self.source.size, self.table.torn)
        vars(cut)["file_name"] = self.name
        return [Unfinished(self.name, cut)]

    def has_skipped_frames(self) -> bool:
        return self.table.has_skipped

    def with_decoder(self, decoder: RecordDecoder) -> Self:
        if decoder is self.decoder:
            return self
        other = type(self)(self.name, self.source, decoder, self.table)
        other.paths = self.paths
        other._is_cut = self._is_cut
        return other

    def __len__(self) -> int:
        with about(self.name):
            return len(self.reader)

    def reachable(self) -> int:
        return self.table.record_count

    def read(self, index: SupportsIndex) -> Any:
        return self.reader.read(index)

    def take(self, indices: Iterable[SupportsIndex]) -> list[Any]:
        return self.reader.take(indices)

    def take_each(self, groups: Iterable[Array]) -> Iterator[Iterable[Any]]:
        return (itertools.chain.from_iterable(self.reader.take_in_lists(group)) for group in groups)

    def lazy(self, index: SupportsIndex, *, read_sparse: bool = False) -> Any:
        with about(self.name):
            return self.reader.lazy(index, read_sparse=read_sparse)

    def outline(self, number: int) -> Any:
        from .._lazy.references import structure_of

        with about(self.name):
            return structure_of(self.reader.frame(number), self.decoder)

    def only_value(self) -> Any:
        return self.decoder.decode(only_record(self.source, self._maps, whole=True))

    def selection(self) -> "Selection":
        from .._paths.selecting import Selection

        return Selection(only_record(self.source, self._maps), self.decoder)

    def values(self) -> Iterator[Any]:
        from .._log.scan import scan_runs

        if self._goes_by_index(in_part=False):
            return itertools.chain.from_iterable(self.reader.between(0, len(self)))
        # These maps are the pass's own. An appender may cut a torn tail, so such a file's runs are read.
        run_maps = self._maps.renewed() if self._maps and not self.table.torn else None
        chain = Chain(self.source, self._maps, run_maps)
        runs = itertools.chain(scan_runs(chain, self.decoder), self._refuse_new_tear(chain))
        return itertools.chain.from_iterable(runs)

    def scan(self, *, in_part: bool = False) -> Iterator[list[Any]]:
        from .scanning import scan_batches

        if self._goes_by_index(in_part=in_part):
            yield from self.run(range(len(self)), in_part=in_part)
            return
        chain = Chain(self.source)
        with about(self.name):
            for batch in scan_batches(chain, self.decoder.in_part() if in_part else self.decoder):
                yield batch.values
            yield from self._refuse_new_tear(chain)

    def run(self, numbers: range, *, in_part: bool = False) -> Iterator[list[Any]]:
        reader = self.with_decoder(self.decoder.in_part()).reader if in_part else self.reader
        with about(self.name):
            if numbers.step == 1:
                yield from reader.between(numbers.start, numbers.stop)
            else:
                yield from ([reader.read(number)] for number in numbers)

    def matching(self, choice: Choice, query: "Query", *, keeps_encoded: bool = False) -> "Iterator[Column]":
        """Where it can, this decodes only the records that a look at their bytes does not rule out."""
        from .._query.columns import Column
        from .scanning import scan_candidates
        from .stored import with_detail

        if choice or not query.sieve or self._goes_by_index(in_part=True):
            yield from super().matching(choice, query)
            return
        in_part = self.with_decoder(self.decoder.in_part())
        for_matches = self.with_decoder(with_detail(in_part.decoder, "encoded")) if keeps_encoded else in_part
        chain = Chain(self.source)
        with about(self.name):
            for found in scan_candidates(chain, in_part.decoder, query.sieve):
                if isinstance(found, Column):
                    yield query.chosen(found)
                elif found.are_matches:
                    yield from for_matches._candidates(found.numbers)
                else:
                    yield from map(query.chosen, in_part._candidates(found.numbers))
            yield from self._refuse_new_tear(chain)

    def close(self) -> None:
        self.source.close()
        self._maps = None
        if self._reader is not None:
            self._reader.close()

    def _reader_with(self, table: RecordTable) -> "SeekingReader":
        from .seeking_reader import SeekingReader

        if table.packing is not None:
            from .packed_reader import PackedReader

            return PackedReader(self.source, self.decoder, table, table.packing)
        return SeekingReader(self.source, self.decoder, table)

    def _candidates(self, numbers: Array) -> "Iterator[Column]":
        from .._query.columns import Column

        numbers = numbers[numbers < self.reachable()]  # if the index lists fewer, the scan will say so
        done = 0
        for records in self.reader.take_in_lists(numbers):
            yield Column(records, numbers[done : done + len(records)])
            done += len(records)

    def _goes_by_index(self, *, in_part: bool) -> bool:
        """Say whether it pays to plan the reads. Intact indexes prove as much as the chain does."""
        skips_tensors = self.reader.reads_fields
        if in_part and not skips_tensors:
            from .stored import WORTH_SKIPPING

            skips_tensors = self.table.sizes.max(initial=0) >= WORTH_SKIPPING
        return self.table.is_indexed and (self.source.is_remote or skips_tensors)

    def _refuse_new_tear(self, chain: Chain) -> Iterator[Any]:
        """End a pass. Only a torn tail that was known when the file was opened has been accepted."""
        if chain.torn and not self.table.torn:
            raise chain.torn
        yield from ()

    def _history(self) -> History:
        from .._log.listed import metadata_frames
        from .captures import implied_metadata

        history = History()
        with about(self.name):
            if self.table.damage:  # which may hide later keys
                raise copy.copy(self.table.damage)
            for frame in metadata_frames(self.source, self.table):
                history.add(frame.place.record or 0, metadata_entries(frame, self.decoder.decoding))
            if self._may_hide_a_capture():
                history.add(0, implied_metadata(self.outline(0)))
        return history

    def _may_hide_a_capture(self) -> bool:
        from .captures import predates_metadata

        has_none_in_front = all(extent.offset for extent in self.table.metadata)
        return has_none_in_front and len(self) > 0 and predates_metadata(self.source.read(0, HEADER_SIZE))
