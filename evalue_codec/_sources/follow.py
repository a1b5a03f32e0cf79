"""The records of a file or a folder that is still being written: those so far, and then each new one.

A file is known by its inode, and not by its name, so a log that is renamed is not read again. The files that
changed last stay open, so the end of one that is renamed out of sight is not lost.
"""

import contextlib
import copy
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

from .._format.errors import TruncatedError, UserError
from .._frames.checksums import CRC
from .._frames.decoder import RecordDecoder
from .._frames.frame import Frame
from .._frames.metadata import metadata_entries
from .._frames.position import Position
from .._helpers.spelling import option
from .._log.chain import Chain
from .._query.columns import Column, column_of
from .._storage.finding import find_files, is_several
from .._storage.gaps import MissingShard
from .._storage.sources import LocalSource
from .base import about
from .choice import Choice, from_start, is_forward
from .metadata import Metadata, Span, differing_keys
from .one_pass import OnePass
from .options import SourceOptions
from .scanning import scan_batches
from .stored import load_stored, stored_decoder

_PAUSE = 0.1  # seconds between two looks
_MOST_OPEN = 64
_MOST_VANISHED = 1024  # files that are remembered, since a listing can miss one while it is renamed
_MOST_SPANS = 40_000  # more than the records that a query may hold back

Inode = tuple[int, int]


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
        self._files = _Files(path, options.follow.notify)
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
                    self._note_metadata(file)
                    yield column_of(batch.values, self._files.records_passed)
                    self._files.records_passed += len(batch.values)
                    if self._should_stop():
                        return
            if self._before_waiting:
                self._before_waiting()
            time.sleep(_PAUSE)

    def close(self) -> None:
        self._files.is_closed = True

    def _should_stop(self) -> bool:
        return self._files.is_closed or self._following.should_stop()

    def _note_metadata(self, file: "_Growing") -> None:
        last = self._spans[-1]
        if last.metadata is file.metadata:
            return
        span = Span(self._files.records_passed, file.metadata, file.origin)
        if last.file == span.file and not differing_keys([last, span]):
            return
        self._spans.append(span)
        if len(self._spans) > _MOST_SPANS:
            del self._spans[: _MOST_SPANS // 2]


class _Files:
    """The files that have been seen, in the order in which they appeared."""

    def __init__(self, path: str, notify: Callable[[str], object]) -> None:
        self._path = path
        self._is_several = is_several(path)
        self._notify = notify
        self._known: dict[Inode, _Growing] = {}
        self._open: dict[Inode, None] = {}  # the one that changed last comes last
        self._has_looked = False
        self.is_closed = False
        self.records_passed = 0
        self.bytes_passed = 0

    def listing(self) -> list[str]:
        """A folder or a glob may have no file yet."""
        if not self._is_several:
            return [self._path]
        try:
            return find_files(self._path)
        except MissingShard:  # a listing may miss a file that appears while it is made
            return find_files(self._path)
        except FileNotFoundError:
            return []

    def changed(self) -> Iterator["_Growing"]:
        """Give each file that may have new records, open.

        A shard is complete before the next one appears. So the records stay in order if the files are listed
        first, and the known ones are read before the new ones.
        """
        present = _by_inode(self.listing())
        self._add_new(present | self._rotated_away(present))
        for inode, file in list(self._known.items()):
            if file.open_if_changed(present.get(inode)):
                self._keep_open(inode)
                yield file
        self._forget_vanished(present)

    def _add_new(self, found: dict[Inode, "_Found"]) -> None:
        new = [one for inode, one in found.items() if not self._is_known(inode, one)]
        if self._has_looked:
            new.sort(key=lambda one: one.status.st_mtime_ns)
        for one in new:
            if self._has_looked and one.path == self._path:
                self._notify(f"{one.path} has been replaced; following the new file from its start")
            self._known.pop(one.inode, None)
            self._known[one.inode] = _Growing(one)
        self._has_looked = True

    def _is_known(self, inode: Inode, found: "_Found") -> bool:
        """The inode of a removed file may have gone to a new one, unless the old one is still open here."""
        file = self._known.get(inode)
        return file is not None and (inode in self._open or file.may_be(found))

    def _rotated_away(self, present: dict[Inode, "_Found"]) -> dict[Inode, "_Found"]:
        """Find the logs that were both begun and renamed out of sight since the last look.

        They are named as the log before them was: `log.ev.8` comes after `log.ev.7`.
        """
        missed: dict[Inode, _Found] = {}
        for inode in self._open.keys() - present.keys():
            file = self._known[inode]
            if file.is_listed:
                siblings = _named_alike(os.path.dirname(file.found.path), inode)
                since = siblings[inode].status.st_mtime_ns if inode in siblings else 0
                missed |= {key: one for key, one in siblings.items() if one.status.st_mtime_ns >= since}
        return missed

    def _keep_open(self, inode: Inode) -> None:
        self._open.pop(inode, None)
        self._open[inode] = None
        if len(self._open) > _MOST_OPEN:
            self._release(next(iter(self._open)))

    def _release(self, inode: Inode) -> None:
        del self._open[inode]
        self._known[inode].release()

    def _forget_vanished(self, present: dict[Inode, "_Found"]) -> None:
        vanished = [inode for inode in self._known if inode not in present]
        for inode in vanished:
            self._known[inode].is_listed = False
            if inode in self._open and self._known[inode].is_over():
                self._release(inode)  # so that the space of a removed file is freed
        for inode in vanished[:-_MOST_VANISHED]:
            if inode not in self._open:
                del self._known[inode]


class _Found(NamedTuple):
    path: str
    status: os.stat_result

    @property
    def inode(self) -> Inode:
        return self.status.st_dev, self.status.st_ino


class _Growing:
    """One file, and how far it has been read."""

    def __init__(self, found: _Found) -> None:
        self.found = found
        self.origin = found.path
        self.is_listed = True
        self.metadata: Metadata = {}
        self._source: LocalSource | None = None
        self._position = Position()
        self._read_at: tuple[int, int] | None = None  # its size and time when it was last read
        self._closing = b""  # the last bytes that have been read
        self._reported = 0

    def may_be(self, found: _Found) -> bool:
        """Say whether a file of the same inode still has the last bytes that were read of this one."""
        if not self._closing or _stamp(found.status) == self._read_at:
            return True
        try:
            with open(found.path, "rb") as file:
                file.seek(self._position.offset - CRC.size)
                return file.read(CRC.size) == self._closing
        except FileNotFoundError:  # it has been renamed again, and the next look will tell
            return True

    def open_if_changed(self, found: _Found | None) -> bool:
        if found:
            self.found = found
            self.is_listed = True
        elif self._source is None and self._read_at:
            return False
        status = os.fstat(self._source.file.fileno()) if self._source else self.found.status
        if _stamp(status) == self._read_at:
            return False
        self._source = self._source or self._opened()
        return self._source is not None

    def new_records(self, decoder: RecordDecoder) -> Iterator[Column]:
        source = self._source
        assert source
        status = os.fstat(source.file.fileno())
        source.size = status.st_size
        chain = Chain(source)
        chain.position = self._position
        # A writer that starts again cuts off a torn tail, perhaps while that is being read.
        with about(self.found.path), contextlib.suppress(TruncatedError):
            self._require_no_rewrite(source)
            yield from scan_batches(chain, decoder, lambda frame: self._add_metadata(frame, decoder))
        self._read_at = _stamp(status)
        self._closing = self._last_bytes(source)

    def take_progress(self) -> int:
        """Count the bytes that have been passed since the last call."""
        before, self._reported = self._reported, self._position.offset
        return self._reported - before

    def is_over(self) -> bool:
        """Say whether its writer is gone, and all that it wrote has been read."""
        assert self._source
        has_writer = self._source.has_writer()
        return not has_writer and _stamp(os.fstat(self._source.file.fileno())) == self._read_at

    def release(self) -> None:
        self._source = None  # it closes with the last reference to a tensor in it

    def _opened(self) -> LocalSource | None:
        """Give None if the name has been removed, or has gone to another file, since it was listed."""
        try:
            source = LocalSource(open(self.found.path, "rb", buffering=0))  # noqa: SIM115
        except FileNotFoundError:
            return None
        return source if os.path.samestat(os.fstat(source.file.fileno()), self.found.status) else None

    def _require_no_rewrite(self, source: LocalSource) -> None:
        if source.size < self._position.offset:
            raise UserError("it has shrunk, so records that were given are no longer in it")
        if self._closing and self._last_bytes(source) != self._closing:
            raise UserError("it has been overwritten, so records that were given are no longer in it")

    def _last_bytes(self, source: LocalSource) -> bytes:
        return source.read(self._position.offset - CRC.size, CRC.size) if self._position.offset else b""

    def _add_metadata(self, frame: Frame, decoder: RecordDecoder) -> None:
        stored = decoder if decoder.gives_stored_form else stored_decoder(decoder.limits, keeps_marks=True)
        self.metadata = self.metadata | metadata_entries(frame, stored.decoding)


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _by_inode(paths: Sequence[str]) -> dict[Inode, _Found]:
    found = {}
    for path in paths:
        with contextlib.suppress(FileNotFoundError):  # old shards may be removed at any moment
            one = _Found(path, os.stat(path))
            found[one.inode] = one
    return found


def _named_alike(folder: str, inode: Inode) -> dict[Inode, _Found]:
    """The files of a folder whose names differ only in their digits from that of the file with this inode."""
    with os.scandir(folder or ".") as entries:
        inodes = {entry.name: entry.inode() for entry in entries}
    shapes = {name: re.sub(r"\d+", "0", name) for name in inodes}
    wanted = {shapes[name] for name in inodes if inodes[name] == inode[1]}
    return _by_inode([os.path.join(folder, name) for name in sorted(inodes) if shapes[name] in wanted])
