"""The files of a dataset.

It gives every record that they held when it was made, or an error that names one.
"""

import collections
import contextlib
import functools
import hashlib
import itertools
import operator
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._codec.registrations import Registrations
from .._files.numbering import Numbering
from .._files.seeking_reader import SeekingReader
from .._format.dtypes import Array
from .._format.errors import Error, TruncatedError
from .._format.faults import plural
from .._format.paths import printable
from .._frames.decoder import RecordDecoder
from .._helpers.forks import ForkAware
from .._helpers.threads import in_order
from .._log.record_table import RecordTable
from .._log.unfinished import accepted_table, warn_of_writer
from .._paths.fields import record_decoder
from .._storage.finding import Files, find_files
from .._storage.locations import is_url, local_path, without_secrets
from .._storage.opening import open_seekable
from .._storage.retrying import Refusal, changed
from .._storage.sources import Source

T = TypeVar("T")

_MOST_OPEN_FILES = 64
_REQUEST_BYTES = 4 << 20
_OF_THE_FILE = ("storage_options", "unfinished")  # options that are not the decoder's


class Seal(NamedTuple):
    """What a shard was when the dataset was made."""

    records: int
    size: int
    content: bytes  # a hash of the records' sizes, and of the last one's checksum
    bindings: bytes  # of the indexes that have one, each of which stands for all of its records
    version: Any
    host: str  # a copy on another machine has another time


class Shard:
    """One file. Its index is read once in each process."""

    def __init__(self, path: str, options: dict[str, Any]) -> None:
        self.path = path
        self._options = options
        self.is_remote = local_path(path) is None and is_url(path)
        self.shown = without_secrets(path)
        self.seal: Seal | None = None
        self.had_writer = False  # when it was sealed
        self._known: tuple[Any, RecordTable] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": None}

    @property
    def offsets(self) -> Array:
        """Where each record starts. The shard must have been opened."""
        assert self._known
        return self._known[1].offsets

    def make_seal(self) -> SeekingReader | None:
        """Note what the file holds now. Give the open file, unless that would keep a cache from its job."""
        source = self._open_source()
        try:
            direct = source.for_indexes()
            if direct is not source:
                with contextlib.suppress(Refusal):  # a server that has no ranges is why some use a cache
                    self._known = None, self._seal(direct).table
                    return None
            reader = self._seal(source)
            self._known = (source.size, source.version), reader.table
            return reader
        except BaseException:
            source.close()
            raise

    def open(self) -> SeekingReader:
        source = self._open_source()
        try:
            version = source.size, source.version
            if self._known is not None and self._known[0] == version:
                return SeekingReader(source, self._decoder(), self._known[1])
            reader = SeekingReader(source, self._decoder())
            self._require_unchanged(reader)
            self._known = version, reader.table
            return reader
        except BaseException:
            source.close()
            raise

    def is_current(self, reader: SeekingReader) -> bool:
        """Whether the open file has not been written to since it was checked."""
        return self._known is not None and self._known[0][1] == reader.source.version

    def naming(self, action: Callable[..., T], *arguments: Any) -> T:
        try:
            return action(*arguments)
        except Error as error:
            error.reason += f" (in {printable(self.shown)})"
            raise

    def _open_source(self) -> Source:
        source = open_seekable(self.path, self._options.get("storage_options"))
        source.tail_size = 8 << 10
        return source

    def _decoder(self) -> RecordDecoder:
        return record_decoder(
            **{name: value for name, value in self._options.items() if name not in _OF_THE_FILE}
        )

    def _seal(self, source: Source) -> SeekingReader:
        had_writer = source.has_writer()
        table = accepted_table(source, unfinished=self._options.get("unfinished", False))
        reader = SeekingReader(source, self._decoder(), table)
        count = len(reader)
        self.had_writer = had_writer or source.has_writer()
        self.seal = Seal(
            count,
            source.size,
            _content(reader, count),
            _bindings(reader),
            source.version,
            socket.gethostname(),
        )
        return reader

    def _require_unchanged(self, reader: SeekingReader) -> None:
        assert self.seal
        source = reader.source
        count = len(reader)
        was_appended_to = source.size > self.seal.size
        is_copy = self.seal.host != socket.gethostname()
        is_touched = source.version != self.seal.version and (
            self.is_remote or not (was_appended_to or is_copy)
        )
        if (
            is_touched
            or count < self.seal.records
            or _content(reader, self.seal.records) != self.seal.content
            or not _bindings(reader).startswith(self.seal.bindings)
        ):
            raise changed(self.shown)


def _content(reader: SeekingReader, count: int) -> bytes:
    offsets, sizes = (column[:count].astype(np.int64) for column in reader.table[:2])
    checksum = reader.source.read(int(offsets[-1] + sizes[-1]) - 4, 4) if count else b""
    return hashlib.blake2b(sizes.tobytes() + checksum, digest_size=16).digest()


def _bindings(reader: SeekingReader) -> bytes:
    return np.array([binding.crc for binding in reader.table.bindings], "<u4").tobytes()


class Shards(ForkAware):
    """Files, with their records numbered in one sequence. Threads may share it."""

    def __init__(self, files: Files, options: dict[str, Any]) -> None:
        if not isinstance(fields := options.get("fields"), str | None):
            options = options | {"fields": tuple(fields)}
        self.all = [Shard(path, options) for path in find_files(files, options.get("storage_options"))]
        self.is_remote = any(shard.is_remote for shard in self.all)
        self._registrations = Registrations()
        self.__setstate__({})
        opening = [(0, functools.partial(shard.naming, self._seal, shard)) for shard in self.all]
        collections.deque(in_order(opening, side_by_side=self.is_remote), 0)
        self.seals = [shard.seal for shard in self.all if shard.seal]
        self._numbering = Numbering(seal.records for seal in self.seals)
        self.count = self._numbering.count
        self.mean_size = sum(seal.size for seal in self.seals) // (self.count or 1) or 1
        has_fields = options.get("fields") is not None
        self._reads_singly = self.mean_size >= 32 << 10 and not (self.is_remote or has_fields)
        self.group_size = min(
            max(1, (8 if has_fields and not self.is_remote else 1) * _REQUEST_BYTES // self.mean_size), 16384
        )
        """How many records are worth reading at a time."""
        self._written = [shard.shown for shard in self.all if shard.had_writer]
        self._may_be_unfinished = options.get("unfinished", False)

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name not in ("_lock", "_local", "_remote")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._local: collections.OrderedDict[Shard, SeekingReader] = collections.OrderedDict()
        self._remote: dict[Shard, SeekingReader] = {}  # which hold no descriptors
        self.after_fork()

    def __str__(self) -> str:
        return f"{plural(self.count, 'record')} in {plural(len(self.all), 'shard')}"

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def check_writers(self, ranks: int | None = None) -> None:
        """Refuse shards that are being written if there are several ranks, and otherwise warn of them."""
        self.refuse_writers(ranks)
        for name in () if self._may_be_unfinished else self._written:
            warn_of_writer(name, 4)

    def refuse_writers(self, ranks: int | None = None) -> None:
        """Ranks that count a growing shard at different moments would share it out differently."""
        if self._written and (ranks or _ranks_in_job()) > 1:
            raise TruncatedError(
                f"the writer of {printable(self._written[0])} is still at work, so ranks could disagree "
                "on its records; close the writer, or give a list of the finished shards"
            )

    def read(self, number: int) -> Any:
        file, inside = self._numbering.locate(number)
        shard = self.all[file]
        return shard.naming(lambda: self._reader(shard).read(inside))

    def take(self, numbers: Array) -> list[Any]:
        return list(next(self.take_each([numbers], self.count or 1)))

    def take_each(self, groups: Iterable[Array], most: int | None = None) -> Iterator[Iterable[Any]]:
        """The records of each group, in its order. They are read in the files' order, and ahead if remote."""
        if self._reads_singly:  # while each is still in cache
            yield from (map(self.read, group.tolist()) for group in groups)
            return
        most = most or self.group_size
        orders = ((group, group.argsort()) for group in groups)
        plans, ahead = itertools.tee((order, self._parts(group[order], most)) for group, order in orders)
        jobs = (job for _, parts in ahead for job in parts.values())
        results = in_order(jobs, side_by_side=self.is_remote)
        for order, parts in plans:
            yield _in_asked_order(list(itertools.islice(results, len(parts))), list(parts), order)

    def _parts(self, numbers: Array, most: int) -> dict[int, tuple[int, Callable[[], Any]]]:
        """Cut sorted numbers by shard, or if remote by run. Give each part's bytes and job, by its start."""
        owners = self._numbering.files_of(numbers)
        is_first = np.diff(owners, prepend=-1) != 0
        if self.is_remote and most < self.count:
            is_first |= np.diff(numbers, prepend=0) != 1
        parts: dict[int, tuple[int, Callable[[], Any]]] = {}
        for start, end in itertools.pairwise([*np.flatnonzero(is_first).tolist(), len(numbers)]):
            at = owners[start]
            shard = self.all[at]
            seal = self.seals[at]
            for first in range(start, end, most):
                part = numbers[first : min(first + most, end)] - self._numbering.starts[at]
                job = functools.partial(shard.naming, self._take, shard, part)
                parts[first] = len(part) * (seal.size // seal.records), job
        return parts

    def _take(self, shard: Shard, numbers: Array) -> Any:
        """Remote records are decoded at once, on the thread that waited for them."""
        reader = self._reader(shard)
        take = reader.take_or_defer if shard.is_remote else reader.fetch
        return take(numbers, shard.naming)

    def _seal(self, shard: Shard) -> None:
        reader = shard.make_seal()
        if reader is not None and shard.is_remote:
            self._remote[shard] = reader

    def _reader(self, shard: Shard) -> SeekingReader:
        """Give an open reader. One that drops out of the cache closes itself, once no thread is using it."""
        if shard.is_remote:
            return (
                self._remote[shard] if shard in self._remote else self._remote.setdefault(shard, shard.open())
            )
        with self._lock:
            reader = self._local.pop(shard, None)
            self._local[shard] = reader = (
                reader if reader is not None and shard.is_current(reader) else shard.open()
            )
            if len(self._local) > _MOST_OPEN_FILES:
                self._local.popitem(last=False)
        return reader


def _ranks_in_job() -> int:
    """What torch.distributed says; or before it has started, what a launcher has told this process."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_world_size())
    told = os.environ.get("WORLD_SIZE", "")
    return int(told) if told.isdecimal() else 1


def transformed(records: Iterator[Any], transform: Callable[[Any], Any] | None) -> Iterator[Any]:
    """Apply a user's transform. With `map`, a StopIteration from it would end the epoch without a word."""
    return (transform(record) for record in records) if transform else records


def _in_asked_order(parts: list[Any], starts: list[int], order: Array) -> Iterator[Any]:
    """Undo a sort. `order` did it, and each part holds the sorted records from its start on."""
    places = np.empty_like(order)
    firsts = np.array(starts, np.int64)
    places[order] = np.arange(len(order))
    owners = np.repeat(np.arange(len(parts)), np.diff(firsts, append=len(order)))[places]
    part_of_each = map(parts.__getitem__, owners.tolist())
    places_in_parts = (places - firsts[owners]).tolist()
    return map(operator.getitem, part_of_each, places_in_parts)  # in C, since it runs for every record
