"""A file on its way to a URL."""

import contextlib
import ctypes
import errno
import os
import shutil
import tempfile
import uuid
from typing import Any

from .._helpers.extras import require
from .locations import StorageOptions
from .outputs import Output
from .remote import Remote


class Upload(Output):
    """A file being written to a URL.

    It appears when it is closed: by a rename, by a transaction, or else from a local temporary file.
    """

    def __init__(self, url: str, mode: str, storage_options: StorageOptions) -> None:
        super().__init__()
        self._url, self._mode, self._options = url, mode, storage_options
        self._end: Any = None
        self._committed = False

    def open(self) -> None:
        if self._mode == "a":
            raise ValueError("cannot append to a URL, which has no lock; write another file beside it")
        # A transaction takes in all that its file system opens, so this upload has one to itself.
        self._remote = remote = Remote(self._url, {**(self._options or {}), "skip_instance_cache": True})
        try:
            if remote.is_http:
                raise NotImplementedError
            if self._mode == "x" and remote.attempt(lambda filesystem: filesystem.exists(remote.path)):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), self._url)
            self._begin(remote.filesystem, remote.path)
        except NotImplementedError:
            raise OSError(errno.EROFS, "this kind of URL is read-only", self._url) from None

    def commit(self, durable: bool = False, *, last: bool = False) -> None:
        self._committed = True

    def close(self) -> None:
        end, self._end = self._end, None
        if end is not None and self.file is not None:
            end()

    def after_fork(self) -> None:
        """Finalizing the child's copy of the file would upload its buffer again, so it is never freed."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.file))
        self._end = None

    def _begin(self, filesystem: Any, path: str) -> None:
        can_rename = type(filesystem).mv is not require("fsspec", "a URL").AbstractFileSystem.mv
        if can_rename and not filesystem.async_impl:
            with contextlib.suppress(Exception):  # it exists, or else opening will say what is wrong
                filesystem.mkdir(filesystem._parent(path))
            temporary = f"{path}.{uuid.uuid4().hex[:8]}.tmp"
            self._end = lambda: self._rename(filesystem, temporary, path)
            self.file = filesystem.open(temporary, "wb", block_size=8 << 20)
            return
        try:
            transaction = filesystem.start_transaction()
        except NotImplementedError:
            self._end, self.file = self._send_copy, tempfile.TemporaryFile()  # noqa: SIM115
            return
        self._end = lambda: self._complete(transaction)
        self.file = filesystem.open(path, "wb")

    def _rename(self, filesystem: Any, temporary: str, path: str) -> None:
        try:
            self.file.close()
            if self._committed:
                filesystem.mv(temporary, path)
                return
        except BaseException:
            self._committed = False
            raise
        finally:
            if not self._committed:
                with contextlib.suppress(Exception):
                    filesystem.rm_file(temporary)

    def _complete(self, transaction: Any) -> None:
        try:
            self.file.close()
        except BaseException:
            self._committed = False
            raise
        finally:
            transaction.complete(commit=self._committed)

    def _send_copy(self) -> None:
        def send(filesystem: Any) -> None:
            self.file.seek(0)
            with filesystem.open(self._remote.path, "wb") as target:
                shutil.copyfileobj(self.file, target, 1 << 20)

        with self.file:
            if self._committed:
                self._remote.attempt(send)
