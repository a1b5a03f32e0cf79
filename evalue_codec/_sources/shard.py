"""One of several files that are read as one. It gives the records that it had when it was sealed."""

import contextlib
import functools
import hashlib
import socket
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._file_formats import CONVERTED
from .._format.errors import Error
from .._format.paths import printable
from .._frames.decoder import RecordDecoder
from .._helpers.spelling import either
from .._log.record_table import RecordTable
from .._storage.locations import is_url, local_path, without_secrets
from .._storage.opening import open_seekable
from .._storage.retrying import Refusal, changed
from .._storage.sources import Source
from .base import Indexed, Unfinished, about
from .file import EvFile
from .one_file import records_in
from .options import SourceOptions
from .partitions import with_partition

T = TypeVar("T")


class Seal(NamedTuple):
    """What a shard was when it was first opened."""

    format: str
    records: int
    size: int
    version: object
    host: str  # a copy on another machine has another time
    content: bytes = b""  # a hash of the records' sizes, and of the last one's checksum
    bindings: bytes = b""  # of the indexes that have one, each of which stands for all of its records
    had_writer: bool = False
    unfinished: Sequence[Unfinished] = ()
    columns: Sequence[str] = ()
    has_skipped: bool = False  # frames of a skippable kind


class Shard:
    """A file that is opened when it is needed. `given` is its name as the user would give it."""

    seal: Seal

    def __init__(self, path: str, given: str, options: SourceOptions, partition: dict[str, Any]) -> None:
        self.path = path
        self.given = given
        self.shown = without_secrets(given)
        self.is_remote = local_path(path) is None and is_url(path)
        self._options = options
        self._partition = partition
        self._in_errors = either(python=f" (in {printable(self.shown)})", command="")
        self._known: tuple[object, RecordTable] | None = None  # a version of the file, and its table

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": None}

    @property
    def table(self) -> RecordTable:
        """Where its records lie. The shard must have been opened with `keeps_indexes`."""
        assert self._known
        return self._known[1]

    @property
    def may_have_metadata(self) -> bool:
        """Whether its format has a place for that. To open a text file again is to parse all of it."""
        return CONVERTED[self.seal.format].holds_metadata

    @property
    def must_be_scanned(self) -> bool:
        """Whether it holds many records and no index of them, so that it is costly to open again."""
        return self.seal.format != "ev" and CONVERTED[self.seal.format].holds_many

    def make_seal(self, decoder: RecordDecoder) -> Indexed | None:
        """Note what the file holds now. Give it open, unless that would keep a cache from its job."""
        source = self._open_source()
        try:
            direct = source.for_indexes()
            if direct is not source:
                with contextlib.suppress(Refusal):  # a server that has no ranges is why some use a cache
                    self._remember(None, self._sealed(direct, decoder))
                    return None
            records = self._sealed(source, decoder)
            self._remember((source.size, source.version), records)
            return records
        except BaseException:
            source.close()
            raise

    def open(self, decoder: RecordDecoder) -> Indexed:
        """Open the file again. Raise an `OSError` if it no longer has the records that it was sealed with."""
        source = self._open_source()
        try:
            version = source.size, source.version
            if self._known is not None and self._known[0] == version:
                records: Indexed = EvFile(self.shown, source, decoder, self._known[1])
            else:
                records = self._records_in(source, decoder, self._options._replace(format=self.seal.format))
                self._require_unchanged(records, source)
                self._remember(version, records)
            records.paths = [self.given]
            return records
        except BaseException:
            source.close()
            raise

    def is_current(self, records: Indexed) -> bool:
        """Say whether an open file has not been written to since it was checked."""
        if self._known is None or not isinstance(records, EvFile):
            return True
        return self._known[0] == (records.source.size, records.source.version)

    def naming(self, action: Callable[..., T], *arguments: Any) -> T:
        """Call a function, and name this file in any error of ours."""
        try:
            return action(*arguments)
        except Error as error:
            self.name_in(error)
            raise

    def name_in(self, error: Error) -> None:
        vars(error).setdefault("file_name", self.shown)
        if not error.reason.endswith(self._in_errors):
            error.reason += self._in_errors

    def _open_source(self) -> Source:
        with about(self.shown):
            source = open_seekable(self.path, self._options.storage_options)
        source.name = self.shown
        source.tail_size = 8 << 10
        return source

    def _records_in(self, source: Source, decoder: RecordDecoder, options: SourceOptions) -> Indexed:
        with about(self.shown):
            records = records_in(source, self.shown, self.shown, decoder, options)
        records.paths = [self.given]
        if self._partition and CONVERTED[records.format].is_table:
            records.change_rows(functools.partial(with_partition, columns=self._partition))
        return records

    def _remember(self, version: object, records: Indexed) -> None:
        if self._options.keeps_indexes and isinstance(records, EvFile):
            self._known = version, records.table

    def _sealed(self, source: Source, decoder: RecordDecoder) -> Indexed:
        had_writer = source.has_writer()
        records = self._records_in(source, decoder, self._options)
        unfinished = records.unfinished_files()
        for file in unfinished:
            if file.cut:
                self.name_in(file.cut)
        count = len(records)
        self.seal = Seal(
            records.format,
            count,
            source.size,
            source.version,
            socket.gethostname(),
            *_fingerprint(records, count),
            had_writer=had_writer or source.has_writer(),
            unfinished=unfinished,
            columns=records.columns,
            has_skipped=records.has_skipped_frames(),
        )
        return records

    def _require_unchanged(self, records: Indexed, source: Source) -> None:
        """Raise unless the file has the records of its seal. A .ev file may have more after them."""
        seal = self.seal
        was_appended_to = records.has_frames and source.size > seal.size
        is_copy = seal.host != socket.gethostname()
        is_touched = source.version != seal.version and (self.is_remote or not (was_appended_to or is_copy))
        if is_touched or (records.has_frames and len(records) < seal.records):
            raise changed(self.shown)
        content, bindings = _fingerprint(records, seal.records)
        if content != seal.content or not bindings.startswith(seal.bindings):
            raise changed(self.shown)


def _fingerprint(records: Indexed, count: int) -> tuple[bytes, bytes]:
    """Give the `content` of a seal for the first `count` records, and its `bindings`."""
    if not isinstance(records, EvFile):
        return b"", b""
    frames = records.table.frame_of(count)
    offsets, sizes = (column[:frames].astype(np.int64) for column in records.table[:2])
    checksum = records.source.read(int(offsets[-1] + sizes[-1]) - 4, 4) if frames else b""
    content = hashlib.blake2b(sizes.tobytes() + checksum, digest_size=16).digest()
    return content, np.array([binding.crc for binding in records.table.bindings], "<u4").tobytes()
