"""A shard at a URL whose pattern other writers may be using too."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Callable

from .._storage.locations import StorageOptions, without_secrets
from .._storage.opening import open_seekable
from .._storage.outputs import Output
from .._storage.uploads import Upload
from ._naming import ShardNames

_BLOCK = 8 << 20


class SharedUpload(Output):
    """Collects a shard in a temporary file, and uploads it under the first free number when it is finished.

    A store shows a file only once it is complete, so a writer cannot reserve a number beforehand.
    """

    def __init__(
        self, names: ShardNames, number: int, storage_options: StorageOptions, has_records: Callable[[], bool]
    ) -> None:
        super().__init__()
        self.number = number
        self._names = names
        self._has_records = has_records
        self._storage_options = storage_options
        self._upload = Upload(names[number], "w", storage_options)

    @property
    def is_stored(self) -> bool:  # type: ignore[override]
        return self._upload.is_stored

    @property
    def is_in_place(self) -> bool:
        return self.is_stored

    def open(self) -> None:
        self._upload.open()  # only to refuse a read-only URL before any record is accepted
        self._upload.close()
        # With no buffer, which a forked child would write out again
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def sync(self) -> None:
        """Nobody can see the shard yet, so there is nothing to gain."""

    def commit(self, durable: bool = False, *, last: bool = False) -> None:
        lowest = self.number
        while last and not self.is_stored:
            self._upload.close()
            self._upload.stay_usable_at_exit()
            if self._upload.may_be_stored and self._is_at(url := self._names[self.number]):
                self._settle_lost_reply(url)
                return
            self.number = self._names.free_from(lowest)
            try:
                self._send()
            except FileExistsError:
                lowest = self.number + 1

    def keep_unfinished(self) -> None:
        if os.fstat(self.file.fileno()).st_size:
            self.commit(last=True)

    def close(self) -> None:
        try:
            self._upload.close()
        finally:
            if self.file is not None:
                self.file.close()

    def _is_at(self, url: str) -> bool:
        """Return whether the file at a URL has this shard's bytes."""
        try:
            stored = open_seekable(url, self._storage_options)
        except FileNotFoundError:
            return False
        with contextlib.closing(stored):
            if stored.size != os.fstat(self.file.fileno()).st_size:
                return False
            self.file.seek(0)
            return all(
                stored.read(at, _BLOCK) == self.file.read(_BLOCK) for at in range(0, stored.size, _BLOCK)
            )

    def _settle_lost_reply(self, url: str) -> None:
        """Report a doubtful upload, since another try could store the records twice.

        The file is probably this shard, but it may be that of another writer with the same records.
        """
        if self._has_records():
            reason = (
                "the upload failed, but its records are probably stored, since the file has the same bytes"
            )
            raise OSError(errno.EIO, reason, without_secrets(url))
        self._upload.is_stored = True

    def _send(self) -> None:
        self._upload = upload = Upload(self._names[self.number], "x", self._storage_options)
        upload.open()
        self.file.seek(0)
        shutil.copyfileobj(self.file, upload, _BLOCK)
        upload.commit(last=True)
