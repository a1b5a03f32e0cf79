"""A file on its way to a URL. It appears there whole, or not at all."""

import contextlib
import ctypes
import errno
import os
import posixpath
import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from .._helpers.extras import require
from .._helpers.interrupts import SignalHandlers, suppress_except_interrupts, try_call
from .locations import StorageOptions, without_secrets
from .outputs import Output
from .remote import Remote

# Others accept a transaction too, but some, such as Azure's, write over the old file all the same.
_HAVE_TRANSACTIONS = {"s3", "gcs", "memory"}
_CREATE_IF_ABSENT = {"s3", "gcs", "abfs"}  # in mode "xb", the store itself refuses to replace a file


class Upload(Output):
    """A file being written to a URL. Nothing appears there before the last `commit`."""

    is_stored = False
    may_be_stored = False  # the store has been asked to show the file, and its reply can get lost

    def __init__(self, url: str, mode: str, storage_options: StorageOptions) -> None:
        super().__init__()
        self.replaces = mode == "w"
        self._url = url
        self._mode = mode
        self._options = storage_options
        self._way: _Way | None = None
        self._has_bytes = False

    @property
    def is_in_place(self) -> bool:
        return self.is_stored

    def open(self) -> None:
        if self._mode == "a":
            raise ValueError("cannot append to a URL, which has no lock; write another file beside it")
        # A transaction takes in all that its file system opens, so this upload has one to itself.
        self._remote = Remote(self._url, {**(self._options or {}), "skip_instance_cache": True})
        try:
            if self._remote.is_http:
                raise NotImplementedError
            self._require_free_name()
            self._way = _way_for(self._remote, self._mode)
            self.file = self._way.open()
        except NotImplementedError:
            raise OSError(errno.EROFS, "this kind of URL is read-only", without_secrets(self._url)) from None

    def write(self, data: Any) -> None:
        self.stay_usable_at_exit()
        self._has_bytes = True
        super().write(data)

    def end_frame(self) -> None:
        pass

    def flush(self) -> None:
        """Nobody can see the file yet, so there is nothing to gain."""

    def sync(self) -> None:
        pass

    def commit(self, durable: bool = False, *, last: bool = False) -> None:
        if not last or self._way is None:
            return
        self.stay_usable_at_exit()
        self._require_free_name()
        handlers = SignalHandlers()
        try:
            self.may_be_stored = True
            self._way.publish()
        except Exception as error:
            if not handlers.have_raised(error):
                self._require_free_name()  # each store words that refusal in its own way
            raise
        self.is_stored = True

    def keep_unfinished(self) -> None:
        if self._has_bytes and not self.replaces:
            self.commit(last=True)

    def close(self) -> None:
        if self._way is not None and not self.is_stored:
            self.stay_usable_at_exit()
            self._way.abandon()
        self._way = None

    def after_fork(self) -> None:
        """Finalizing the child's copy of the file would upload its buffer again, so it is never freed."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.file))
        self._way = None

    def _require_free_name(self) -> None:
        if self._mode == "x" and self._remote.exists():
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), without_secrets(self._url))

    def stay_usable_at_exit(self) -> None:
        """An event loop looks up host names on a pool of threads, and pools refuse work by then."""
        if not threading.main_thread().is_alive() and self._remote.filesystem.async_impl:
            self._remote.filesystem.loop.set_default_executor(_Immediate())


class _Immediate(ThreadPoolExecutor):
    """Does its work on the caller's thread. A loop takes only this kind of executor."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*arguments, **options))
        except Exception as error:
            future.set_exception(error)
        return future


class _Way:
    """A way to make a file appear at once."""

    file: Any = None

    def __init__(self, remote: Remote, mode: str) -> None:
        self._remote = remote
        self._mode = "xb" if mode == "x" and remote.protocols & _CREATE_IF_ABSENT else "wb"

    def open(self) -> Any:
        """Give the file object to write to."""
        raise NotImplementedError

    def publish(self) -> None:
        raise NotImplementedError

    def abandon(self) -> None:
        """Undo whatever has been done, as far as the store can be reached."""
        raise NotImplementedError


def _way_for(remote: Remote, mode: str) -> _Way:
    filesystem = remote.filesystem
    if remote.protocols & _HAVE_TRANSACTIONS:
        return _Transaction(remote, mode)
    can_rename = type(filesystem).mv is not require("fsspec", "a URL").AbstractFileSystem.mv
    if can_rename and not filesystem.async_impl and "hf" not in remote.protocols:
        return _Renaming(remote, mode)
    return _Copying(remote, mode)


class _Transaction(_Way):
    """The parts are sent as they come, and the store joins them at the end."""

    def open(self) -> Any:
        self._remote.filesystem.start_transaction()
        self.file = self._remote.filesystem.open(self._remote.path, self._mode)
        return self.file

    def publish(self) -> None:
        self.file.close()
        self.file.commit()

    def abandon(self) -> None:
        if self.file is not None:
            _close_without_sending(self.file)
            with suppress_except_interrupts(Exception):
                self.file.discard()


class _Renaming(_Way):
    """The file is written under another name."""

    def open(self) -> Any:
        filesystem = self._remote.filesystem
        self._draft = f"{self._remote.path}.{uuid.uuid4().hex[:8]}.tmp"
        with suppress_except_interrupts(Exception):  # it exists, or else opening will say what is wrong
            filesystem.mkdir(posixpath.dirname(self._remote.path))
        self.file = filesystem.open(self._draft, "wb", block_size=8 << 20)
        return self.file

    def publish(self) -> None:
        self.file.close()
        if not self._move(self._draft, self._remote.path):
            self._swap()

    def abandon(self) -> None:
        if self.file is not None:
            with suppress_except_interrupts(Exception):
                self.file.close()
            with suppress_except_interrupts(Exception):
                self._remote.filesystem.rm_file(self._draft)

    def _swap(self) -> None:
        """Replace a file where a rename will not. If the process is killed here, the old one is beside it."""
        path = self._remote.path
        aside = f"{self._draft.removesuffix('.tmp')}.old"
        try:
            if not (self._move(path, aside) and self._move(self._draft, path)):
                raise OSError(errno.EIO, "the file system refuses to rename", self._remote.shown)
        except BaseException:
            if not self._remote.exists():
                self._move(aside, path)
            raise
        self._remote.filesystem.rm_file(aside)

    def _move(self, source: str, target: str) -> bool:
        """Say whether it worked. WebHDFS does nothing if the target exists, and says nothing."""
        with contextlib.suppress(FileExistsError):
            self._remote.filesystem.mv(source, target)
        return not self._remote.exists(source)


class _Copying(_Way):
    """The file is written locally, and sent once it is whole. The store shows it when that copy is closed."""

    def open(self) -> Any:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        return self.file

    def publish(self) -> None:
        self._remote.attempt(self._send)
        self.file.close()

    def abandon(self) -> None:
        if self.file is not None:
            try_call(self.file.close)

    def _send(self, filesystem: Any) -> None:
        self.file.seek(0)
        target = filesystem.open(self._remote.path, self._mode)
        try:
            shutil.copyfileobj(self.file, target, 1 << 20)
        except BaseException:
            _close_without_sending(target)
            raise
        target.close()


def _close_without_sending(file: Any) -> None:
    """fsspec's files send what they hold when they are closed or dropped, unless they count as closed."""
    with contextlib.suppress(AttributeError):
        file.closed = True
