"""The records of several files, numbered in one sequence.

It gives every record that the files held when they were opened, or an error that names a file.
"""

import collections
import contextlib
import copy
import functools
import itertools
import operator
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, SupportsIndex, cast

import numpy as np

from .._format.dtypes import Array
from .._format.errors import DecodeError, Error, RecordError
from .._frames.decoder import RecordDecoder
from .._helpers.forks import ForkAware
from .._helpers.threads import in_order
from .._log.only_record import require_count_of_one
from .._paths.fields import FieldDecoder
from .._paths.selecting import Selection
from .._query.columns import Column
from .base import Indexed, Unfinished
from .choice import Choice
from .file import EvFile
from .metadata import Metadata, Span, shared_metadata
from .numbering import Numbering
from .shard import Shard
from .stored import load_stored, stored_decoder

if TYPE_CHECKING:
    from .._query.query import Query
    from .temporary_copy import TemporaryCopy

_MOST_OPEN_FILES = 64
_REQUEST_BYTES = 4 << 20
_MOST_IN_A_GROUP = 16384

Job = tuple[int, Callable[[], Any]]
"""The bytes that some records take, and a function that reads them."""


class Shards(Indexed):
    """Several files as one source. Threads can share it, it works after a fork, and it can be pickled."""

    def __init__(self, name: str, shards: list[Shard], decoder: RecordDecoder, *, keeps_open: bool) -> None:
        self.name = name
        self.paths = [shard.given for shard in shards]
        self.decoder = decoder
        self.all = shards
        self.is_remote = any(shard.is_remote for shard in shards)
        self._files = _OpenFiles(_MOST_OPEN_FILES if keeps_open else 1)
        sealing = [(0, functools.partial(shard.naming, self._files.seal, shard, decoder)) for shard in shards]
        collections.deque(in_order(sealing, side_by_side=self.is_remote), 0)
        self.seals = [shard.seal for shard in shards]
        self._numbering = Numbering(seal.records for seal in self.seals)
        self.format = ", ".join(dict.fromkeys(seal.format for seal in self.seals)) or "ev"
        self.has_frames = self.format == "ev"
        self.columns = next((seal.columns for seal in self.seals if seal.columns), ())
        self.mean_size = self.size // (len(self) or 1) or 1
        self._last_read = -1
        self._copy: TemporaryCopy | None = None
        if keeps_open and len(shards) > 1 and any(shard.must_be_scanned for shard in shards):
            from . import temporary_copy

            self._copy = temporary_copy.TemporaryCopy()

    @property
    def size(self) -> int:
        return sum(seal.size for seal in self.seals)

    @property
    def is_finished(self) -> bool:
        return not self.unfinished_files()

    @property
    def bytes_read(self) -> int:
        return self._files.bytes_read

    @property
    def metadata(self) -> Metadata:
        if not self.all:
            return {}
        stored = self.decoder if self.decoder.gives_stored_form else stored_decoder(self.decoder.limits, True)
        view = self.with_decoder(stored)
        each = [Span(0, view._metadata_of(shard), "") for shard in self.all]
        return dict(load_stored(shared_metadata(each), self.decoder.untyped()))

    def group_size(self, *, only_heads: bool) -> int:
        """Say how many records are worth reading at a time. Of each, a query may need only the head."""
        most_bytes = 8 * _REQUEST_BYTES if only_heads and not self.is_remote else _REQUEST_BYTES
        return min(max(1, most_bytes // self.mean_size), _MOST_IN_A_GROUP)

    def spans(self) -> Sequence[Span]:
        found = []
        for shard, first in self._with_starts():
            spans = self._spans_of(shard)
            known = (span for span in spans if not span.start or span.start < shard.seal.records)
            found += [Span(first + span.start, span.metadata, span.file) for span in known]
        return found or [Span(0, {}, self.name)]

    def unfinished_files(self) -> Sequence[Unfinished]:
        return [file for seal in self.seals for file in seal.unfinished]

    def has_skipped_frames(self) -> bool:
        return any(seal.has_skipped for seal in self.seals)

    def add_line(self, error: DecodeError | RecordError, number: int) -> None:
        shard, inside = self._locate(number)
        self._open(shard).add_line(error, inside)
        shard.name_in(error)

    def facts(self, choice: Choice) -> dict[str, Any]:
        return super().facts(choice) | {"files": len(self.all)}

    def with_decoder(self, decoder: RecordDecoder) -> Self:
        other = copy.copy(self)
        other.decoder = decoder
        return other

    def __len__(self) -> int:
        return self._numbering.count

    def read(self, index: SupportsIndex) -> Any:
        shard, number = self._locate(index)
        if self._copy is not None and (file := self._copy_for(shard, self.number(index))) is not None:
            with contextlib.suppress(DecodeError):  # the shard itself gives the error with its name and line
                return file.with_decoder(self.decoder).read(index)
        return shard.naming(lambda: self._open(shard).read(number))

    def lazy(self, index: SupportsIndex, *, read_sparse: bool = False) -> Any:
        shard, number = self._locate(index)
        return shard.naming(lambda: self._open(shard).lazy(number, read_sparse=read_sparse))

    def outline(self, number: int) -> Any:
        shard, inside = self._locate(number)
        return shard.naming(lambda: self._open(shard).outline(inside))

    def selection(self) -> Selection:
        self.require_finished()
        require_count_of_one(len(self))
        return self._open(self._locate(0)[0]).selection()

    def values(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(map(self._values_of, self.all))

    def scan(self, *, in_part: bool = False) -> Iterator[list[Any]]:
        for shard in self.all:
            left = shard.seal.records  # a live shard may have grown since the records were numbered
            with _naming(shard):
                for batch in self._open(shard).scan(in_part=in_part):
                    if left:
                        yield batch[:left]
                    left = max(0, left - len(batch))

    def matching(self, choice: Choice, query: "Query", *, keeps_encoded: bool = False) -> Iterator[Column]:
        if choice:
            yield from super().matching(choice, query)
            return
        for shard, first in self._with_starts():
            with _naming(shard):
                for batch in self._open(shard).matching(None, query, keeps_encoded=keeps_encoded):
                    known = batch.where(batch.owners < shard.seal.records)
                    yield Column(known.values, known.owners + first)

    def run(self, numbers: range, *, in_part: bool = False) -> Iterator[list[Any]]:
        if self._copy is not None and len(numbers) == 1:  # which is how a query reads at random
            yield [self.read(numbers[0])]
            return
        for file, inside in self._numbering.split(numbers):
            with _naming(self.all[file]):
                yield from self._open(self.all[file]).run(inside, in_part=in_part)

    def parts(self, numbers: range) -> Iterator[tuple[Indexed, range]]:
        return ((self._open(self.all[file]), inside) for file, inside in self._numbering.split(numbers))

    def take(self, indices: Iterable[SupportsIndex]) -> list[Any]:
        if self._copy is not None:
            return super().take(indices)
        numbers = np.fromiter(map(operator.index, indices), np.int64)
        if len(numbers) and not 0 <= numbers.min() <= numbers.max() < len(self):
            numbers = np.array(list(map(self.number, numbers)), np.int64)
        return list(next(self._take_each([numbers], len(self) or 1)))

    def take_each(self, groups: Iterable[Array]) -> Iterator[Iterable[Any]]:
        """The records are read in the files' order, and ahead if they are remote."""
        return self._take_each(groups, self.group_size(only_heads=isinstance(self.decoder, FieldDecoder)))

    def close(self) -> None:
        self._files.close()
        if self._copy is not None:
            self._copy.close()

    def _open(self, shard: Shard) -> Indexed:
        return self._files.get(shard, self.decoder)

    def _copy_for(self, shard: Shard, number: int) -> EvFile | None:
        """Count the cost of a jump to a shard that must be scanned, and give the copy if there is one."""
        assert self._copy
        is_jump = number != self._last_read + 1 and not self._files.is_open(shard)
        self._last_read = number
        if is_jump and shard.must_be_scanned and self._copy.file is None:
            stored = self.with_decoder(stored_decoder(self.decoder.limits, keeps_marks=True))
            self._copy.add_cost(shard.seal.size / self.size, lambda: stored.each(None))
        return self._copy.file

    def _metadata_of(self, shard: Shard) -> Metadata:
        return shard.naming(lambda: self._open(shard).metadata) if shard.may_have_metadata else {}

    def _spans_of(self, shard: Shard) -> Sequence[Span]:
        return (
            shard.naming(self._open(shard).spans) if shard.may_have_metadata else [Span(0, {}, shard.shown)]
        )

    def _with_starts(self) -> Iterator[tuple[Shard, int]]:
        return zip(self.all, self._numbering.starts.tolist(), strict=False)

    def _locate(self, index: SupportsIndex) -> tuple[Shard, int]:
        file, inside = self._numbering.locate(self.number(index))
        return self.all[file], inside

    def _values_of(self, shard: Shard) -> Iterator[Any]:
        with _naming(shard):
            records = self._open(shard)
            has_grown = records.has_frames and len(records) > shard.seal.records
            yield from (
                itertools.islice(records.values(), shard.seal.records) if has_grown else records.values()
            )

    def _take_each(self, groups: Iterable[Array], most: int) -> Iterator[Iterable[Any]]:
        if self.mean_size >= 32 << 10 and not (self.is_remote or isinstance(self.decoder, FieldDecoder)):
            # One at a time, so that each large record is used while it is still in cache.
            yield from (map(self.read, group.tolist()) for group in groups)
            return
        orders = ((group, group.argsort()) for group in groups)
        plans, ahead = itertools.tee((order, self._jobs(group[order], most)) for group, order in orders)
        results = in_order((job for _, jobs in ahead for job in jobs.values()), side_by_side=self.is_remote)
        for order, jobs in plans:
            yield _in_asked_order(list(itertools.islice(results, len(jobs))), list(jobs), order)

    def _jobs(self, numbers: Array, most: int) -> dict[int, Job]:
        """Cut sorted numbers by shard, or if remote by run. Give each part's job, by its start."""
        owners = self._numbering.files_of(numbers)
        is_first = np.diff(owners, prepend=-1) != 0
        if self.is_remote and most < len(self):
            is_first |= np.diff(numbers, prepend=0) != 1
        jobs: dict[int, Job] = {}
        for start, end in itertools.pairwise([*np.flatnonzero(is_first).tolist(), len(numbers)]):
            shard = self.all[owners[start]]
            for first in range(start, end, most):
                part = numbers[first : min(first + most, end)] - self._numbering.starts[owners[start]]
                size = len(part) * (shard.seal.size // shard.seal.records)
                jobs[first] = size, functools.partial(shard.naming, self._take, shard, part)
        return jobs

    def _take(self, shard: Shard, numbers: Array) -> Any:
        """Remote records are decoded at once, on the thread that waited for them."""
        records = self._open(shard)
        if not isinstance(records, EvFile):
            return records.take(numbers.tolist())
        defers = not (shard.is_remote or self.decoder.gives_stored_form)
        return (records.reader.fetch if defers else records.reader.take_or_defer)(numbers, shard.naming)


class _OpenFiles(ForkAware):
    """The shards that are open. One that drops out closes itself, once nothing uses it or its tensors."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._local: collections.OrderedDict[Shard, Indexed] = collections.OrderedDict()
        self._remote: dict[Shard, Indexed] = {}  # which hold no descriptors
        self._read_before = 0
        self._is_closed = False
        self.after_fork()

    def __reduce__(self) -> tuple[Any, ...]:
        return _OpenFiles, (self._most,)

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    @property
    def bytes_read(self) -> int:
        return self._read_before + sum(records.bytes_read for records in self._all())

    def is_open(self, shard: Shard) -> bool:
        return shard in self._local or shard in self._remote

    def seal(self, shard: Shard, decoder: RecordDecoder) -> None:
        records = shard.make_seal(decoder)
        if records is not None and self._stays_open(shard):
            self._remote[shard] = records

    def get(self, shard: Shard, decoder: RecordDecoder) -> Indexed:
        if self._is_closed:
            raise ValueError("the Reader is closed")
        if self._stays_open(shard):
            known = self._remote.get(shard)
            records = self._remote[shard] = (
                shard.open(decoder) if known is None else known.with_decoder(decoder)
            )
            return records
        with self._lock:
            known = self._local.pop(shard, None)
            is_usable = known is not None and shard.is_current(known)
            records = cast(Indexed, known).with_decoder(decoder) if is_usable else shard.open(decoder)
            self._local[shard] = records
            # A file of another format may be in memory whole, so only one of those stays open.
            while len(self._local) > (self._most if records.has_frames else 1):
                self._read_before += self._local.popitem(last=False)[1].bytes_read
        return records

    def close(self) -> None:
        self._is_closed = True
        for records in self._all():
            records.close()

    def _stays_open(self, shard: Shard) -> bool:
        return shard.is_remote and self._most > 1 and shard.seal.format == "ev"

    def _all(self) -> list[Indexed]:
        return [*list(self._local.values()), *list(self._remote.values())]


@contextlib.contextmanager
def _naming(shard: Shard) -> Iterator[None]:
    try:
        yield
    except Error as error:
        shard.name_in(error)
        raise


def _in_asked_order(parts: list[Any], starts: list[int], order: Array) -> Iterator[Any]:
    """Undo a sort. `order` did it, and each part holds the sorted records from its start on."""
    places = np.empty_like(order)
    firsts = np.array(starts, np.int64)
    places[order] = np.arange(len(order))
    owners = np.repeat(np.arange(len(parts)), np.diff(firsts, append=len(order)))[places]
    part_of_each = map(parts.__getitem__, owners.tolist())
    places_in_parts = (places - firsts[owners]).tolist()
    return map(operator.getitem, part_of_each, places_in_parts)  # in C, since it runs for every record
