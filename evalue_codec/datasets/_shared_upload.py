"""A shard at a URL whose pattern other writers may be using too."""

import os
import shutil
import tempfile

from .._storage.locations import StorageOptions
from .._storage.outputs import Output
from .._storage.uploads import Upload
from ._naming import ShardNames


class SharedUpload(Output):
    """Collects a shard in a temporary file, and uploads it under the first free number when it is finished.

    A store shows a file only once it is complete, so a writer cannot reserve a number beforehand.
    """

    def __init__(self, names: ShardNames, number: int, storage_options: StorageOptions) -> None:
        super().__init__()
        self.number = number
        self._names = names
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
        while last and not self.is_stored:
            self._upload.close()
            self._upload.stay_usable_at_exit()
            self.number = self._names.free_from(self.number)
            try:
                self._send()
            except FileExistsError:
                self.number += 1

    def keep_unfinished(self) -> None:
        if os.fstat(self.file.fileno()).st_size:
            self.commit(last=True)

    def close(self) -> None:
        try:
            self._upload.close()
        finally:
            if self.file is not None:
                self.file.close()

    def _send(self) -> None:
        self._upload = upload = Upload(self._names[self.number], "x", self._storage_options)
        upload.open()
        self.file.seek(0)
        shutil.copyfileobj(self.file, upload, 1 << 20)
        upload.commit(last=True)
