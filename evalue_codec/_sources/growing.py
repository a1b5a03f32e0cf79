"""One file of a live log, and how far it has been read."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

from .._format.errors import TruncatedError, UserError
from .._frames.checksums import CRC
from .._frames.decoder import RecordDecoder
from .._frames.frame import Frame
from .._frames.metadata import metadata_entries
from .._frames.position import Position
from .._log.chain import Chain
from .._query.columns import Column
from .._storage.sources import LocalSource
from .base import about
from .metadata import Metadata
from .scanning import scan_batches
from .stored import stored_decoder

Inode = tuple[int, int]


class Found(NamedTuple):
    """A file as a listing has shown it."""

    path: str
    status: os.stat_result

    @property
    def inode(self) -> Inode:
        return self.status.st_dev, self.status.st_ino


class Growing:
    """Gives the records that have been added to a file, and notices if earlier ones are gone."""

    def __init__(self, found: Found) -> None:
        self.found = found
        self.origin = found.path
        self.is_listed = True
        self.metadata: Metadata = {}
        self._source: LocalSource | None = None
        self._position = Position()
        self._read_at: tuple[int, int] | None = None  # its size and time when it was last read
        self._closing = b""  # the last bytes that have been read
        self._reported = 0

    @property
    def has_skipped(self) -> bool:
        """Whether a frame of a skippable kind has been passed."""
        return self._position.has_skipped

    def may_be(self, found: Found) -> bool:
        """Say whether a file of the same inode still has the last bytes that were read of this one."""
        if not self._closing or _stamp(found.status) == self._read_at:
            return True
        try:
            with open(found.path, "rb") as file:
                file.seek(self._position.offset - CRC.size)
                return file.read(CRC.size) == self._closing
        except FileNotFoundError:  # it has been renamed again, and the next look will tell
            return True

    def open_if_changed(self, found: Found | None) -> bool:
        """Say whether it may have new records, and open it if so. `found` is None if it was not listed."""
        source = self._source
        if found:
            self.found = found
            self.is_listed = True
        elif source is None and self._read_at:
            return False
        status = os.fstat(source.file.fileno()) if source else self.found.status
        if _stamp(status) == self._read_at:
            return False
        self._source = source or self._opened()
        return self._source is not None

    def new_records(self, decoder: RecordDecoder) -> Iterator[Column]:
        """Give the complete records that have not been given yet."""
        if (source := self._source) is None:  # another thread has closed the log
            return
        status = os.fstat(source.file.fileno())
        source.size = status.st_size
        chain = Chain(source)
        chain.position = self._position
        ending = b""
        # A writer that starts again cuts off a torn tail, perhaps while that is being read.
        with about(self.found.path), contextlib.suppress(TruncatedError):
            self._require_no_rewrite(source)
            ending = _bytes_before(source, source.size)  # now, since the caller may take long over a batch
            yield from scan_batches(chain, decoder, lambda frame: self._add_metadata(frame, decoder))
        self._read_at = _stamp(status)
        is_at_end = ending and self._position.offset == source.size
        self._closing = ending if is_at_end else _bytes_before(source, self._position.offset)

    def take_progress(self) -> int:
        """Count the bytes that have been passed since the last call."""
        before, self._reported = self._reported, self._position.offset
        return self._reported - before

    def is_over(self) -> bool:
        """Say whether its writer is gone, and all that it wrote has been read."""
        if (source := self._source) is None:
            return True
        return not source.has_writer() and _stamp(os.fstat(source.file.fileno())) == self._read_at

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
        if self._closing and _bytes_before(source, self._position.offset) != self._closing:
            raise UserError("it has been overwritten, so records that were given are no longer in it")

    def _add_metadata(self, frame: Frame, decoder: RecordDecoder) -> None:
        stored = decoder if decoder.gives_stored_form else stored_decoder(decoder.limits, keeps_marks=True)
        self.metadata = self.metadata | metadata_entries(frame, stored.decoding)


def _bytes_before(source: LocalSource, offset: int) -> bytes:
    """The closing CRC of a frame that ends there."""
    return source.read(offset - CRC.size, CRC.size) if offset >= CRC.size else b""


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns
