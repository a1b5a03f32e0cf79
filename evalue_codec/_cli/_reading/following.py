"""The records of a file or a folder that is still being written: those so far, and then each new one."""

import contextlib
import os
import time
from collections.abc import Iterator
from typing import Any

from ..._convert import UserError
from ..._format.errors import TruncatedError
from ..._query.columns import Column
from ..._query.query import Query
from ..._storage.finding import find_files, is_several
from ..._storage.gaps import MissingShard
from ..._storage.opening import open_seekable
from .. import _signals
from .._terminal import about, say
from .arriving import Arriving, before_waiting
from .choice import Choice, from_start, is_forward
from .scanning import FrameReader, Scan

_PAUSE = 0.1  # seconds between two looks


class Followed(Arriving):
    """Ends at Ctrl-C or SIGTERM, between two records. It numbers its records as they come."""

    def __init__(self, name: str, path: str, reader: FrameReader, query: Query | None) -> None:
        super().__init__(name, "ev", query)
        self._path = path
        self._is_several = is_several(path)
        self._reader = reader
        self._files: dict[str, _Growing] = {}
        self._end = 0
        self.paths = self._listing()

    def count_back_from(self, count: int) -> None:
        """Let a negative number in a choice count from the end of that many records."""
        self._end = count

    def batches(self, choice: Choice, *, in_part: bool = False) -> Iterator[Column]:
        forward = choice and tuple(from_start(pick, self._end) for pick in choice)
        if not is_forward(forward):
            raise UserError("with --follow, --record must name records in the order in which they come")
        return super().batches(forward, in_part=in_part)

    def _arrivals(self, *, in_part: bool) -> Iterator[list[Any]]:
        with _signals.put_off():
            while not _signals.received:
                yield from self._one_round(in_part=in_part)
                before_waiting()
                time.sleep(_PAUSE)

    def _one_round(self, *, in_part: bool) -> Iterator[list[Any]]:
        """A shard is complete before the next appears, so listing them first keeps the records in order."""
        self._files = {
            path: self._files.get(path) or _Growing(path, self._reader) for path in self._listing()
        }
        for file in self._files.values():
            for batch in file.new_records(in_part=in_part):
                self._new_metadata |= file.take_metadata()
                yield batch
                if _signals.received:
                    return

    def _listing(self) -> list[str]:
        """A folder or a glob may have no file yet."""
        if not self._is_several:
            return [self._path]
        try:
            return find_files(self._path)
        except MissingShard:  # a listing may miss a file that appears while it is made
            return find_files(self._path)
        except FileNotFoundError:
            return []


class _Growing:
    """One file. It is open only while there is something to read, since a folder may have thousands."""

    def __init__(self, path: str, reader: FrameReader) -> None:
        self._path = path
        self._reader = reader
        self._scan = Scan(reader)
        self._seen: os.stat_result | None = None

    def take_metadata(self) -> dict[str, Any]:
        return self._scan.take_metadata()

    def new_records(self, *, in_part: bool) -> Iterator[list[Any]]:
        """Old shards may be removed at any moment, and a writer that starts again cuts a torn tail."""
        with contextlib.suppress(FileNotFoundError, TruncatedError), about(self._path):
            if self._seen and _is_unchanged(os.stat(self._path), self._seen):
                return
            source: Any = open_seekable(self._path)  # it closes with the last reference to a tensor in it
            now = os.fstat(source.file.fileno())
            source.size = now.st_size
            self._check_that_it_goes_on(now)
            self._seen = now
            yield from self._scan.batches(source, in_part=in_part)

    def _check_that_it_goes_on(self, now: os.stat_result) -> None:
        if self._seen and not os.path.samestat(now, self._seen):
            say(f"{self._path} has been replaced; following the new file from its start")
            self._scan = Scan(self._reader)
        elif now.st_size < self._scan.position.offset:
            raise UserError("it has shrunk, so records that were given are no longer in it")


def _is_unchanged(now: os.stat_result, before: os.stat_result) -> bool:
    return os.path.samestat(now, before) and (now.st_size, now.st_mtime_ns) == (
        before.st_size,
        before.st_mtime_ns,
    )
