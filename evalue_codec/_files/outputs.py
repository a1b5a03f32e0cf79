"""Where frames go. Whatever was at a path stays as it was until `commit`."""

import contextlib
import errno
import io
import os
import stat
import weakref
from collections.abc import Iterator
from typing import IO, Any

from zlib_ng.zlib_ng import crc32

from . import locks
from .locations import File, StorageOptions, file_object, is_url, local_path, remote


class Output:
    """A file object of the caller's, which stays open."""

    replaces = False

    def __init__(self, file: Any) -> None:
        self.file = file
        self.write = self._write_all if isinstance(file, io.RawIOBase) else file.write

    def _write_all(self, data: Any) -> None:
        rest = memoryview(data)
        while rest:  # an unbuffered file may take only a part
            count = self.file.write(rest)
            if count is None:
                raise BlockingIOError("the file is in non-blocking mode; use evalue_codec.ipc for sockets")
            rest = rest[count:]

    def reserve(self, size: int) -> None:
        """A hint that exactly `size` bytes will be written."""

    def flush(self) -> None:
        if hasattr(self.file, "flush"):
            self.file.flush()

    def sync(self) -> None:
        """Flush, and wait for the disk if there is one."""
        self.flush()
        with contextlib.suppress(AttributeError, io.UnsupportedOperation):
            if stat.S_ISREG(os.fstat(self.file.fileno()).st_mode):
                os.fsync(self.file.fileno())

    def commit(self, durable: bool = False) -> None:
        """Keep what is written, in place of what was there."""

    def close(self) -> None:
        self.flush()


class InPlace(Output):
    """A file that this package opened under its final name."""

    def __init__(self, file: IO[bytes], path: str) -> None:
        super().__init__(file)
        self.path, self._process = path, os.getpid()

    def commit(self, durable: bool = False) -> None:
        if durable:
            _sync_folder(os.path.dirname(os.path.abspath(self.path)))

    def close(self) -> None:
        with contextlib.closing(self.file):
            try:
                self.flush()
            finally:
                if self._process == os.getpid():
                    locks.unlock(self.file.fileno())


class Replacement(InPlace):
    """A temporary file that is renamed over `path`. Readers and maps of the old file keep the old file."""

    def __init__(self, path: str, *, exclusive: bool) -> None:
        target = os.path.realpath(path)  # so that a symbolic link stays one
        self._temporary = f"{_temporary_stem(target)}.{os.urandom(6).hex()}.tmp"
        with contextlib.ExitStack() as self._undo:
            old = self._guard_old_file(path, exclusive)
            self.replaces = old is not None
            try:
                super().__init__(self._create(old), target)
            except OSError as error:
                raise type(error)(error.errno, error.strerror, path) from None
            self._undo = self._undo.pop_all()

    def _guard_old_file(self, path: str, exclusive: bool) -> os.stat_result | None:
        """Refuse a file that is read-only or has a writer, and keep writers from it meanwhile."""
        try:
            old = self._undo.enter_context(locks.open_locked(path, 0, shared=not exclusive))
        except FileNotFoundError:
            return None
        status = os.fstat(old.fileno())
        if os.name == "nt":  # Windows has no lock to hold, and cannot rename over an open file
            old.close()
        return status

    def _create(self, old: os.stat_result | None) -> IO[bytes]:
        mode = 0o600 if old else 0o666  # private until it has the old file's mode; or as the umask says
        file = open(self._temporary, "xb", 1 << 16, opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
        self._undo.callback(self._discard, file)
        weakref.finalize(self, _remove_own, self._temporary, os.getpid())  # for a Writer that is never closed
        if old:
            for owner in ((-1, old.st_gid), (old.st_uid, -1)):
                with contextlib.suppress(OSError, AttributeError):
                    os.chown(self._temporary, *owner)
            with contextlib.suppress(PermissionError):  # some file systems have no modes
                os.chmod(self._temporary, stat.S_IMODE(old.st_mode))
        locks.lock(file, self._temporary)
        return file

    def _discard(self, file: IO[bytes]) -> None:
        if self._temporary:
            with contextlib.suppress(OSError):
                file.close()
            os.unlink(self._temporary)

    def reserve(self, size: int) -> None:
        # Only before the rename: after a crash, reserved zeros would read as a complete, damaged frame.
        if size >> 20 and hasattr(os, "posix_fallocate"):
            try:
                os.posix_fallocate(self.file.fileno(), 0, size)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise

    def commit(self, durable: bool = False, *, last: bool = False) -> None:
        if self._temporary:
            self.sync() if durable else self.flush()
            if last:  # a late write error must come before the rename, and Windows renames only closed files
                super().close()
            os.replace(self._temporary, self.path)
            self._temporary = ""
            self._undo.close()
            super().commit(durable)

    def close(self) -> None:
        with self._undo:
            if not self._temporary and not self.file.closed:
                super().close()


class Upload(Output):
    """A file that fsspec makes visible when it is closed."""

    def __init__(self, url: str, mode: str, storage_options: StorageOptions) -> None:
        # A transaction takes in all that its file system opens, so this upload has one to itself.
        filesystem, path = remote(url, {**(storage_options or {}), "skip_instance_cache": True})
        if mode == "a":
            raise ValueError("cannot append to a URL, which has no lock; write another file beside it")
        if mode == "x" and filesystem.exists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), url)
        self._transaction = filesystem.start_transaction()
        try:
            super().__init__(filesystem.open(path, "wb"))
        except NotImplementedError:
            raise OSError(errno.EROFS, "this kind of URL is read-only", url) from None
        self._committed = False

    def commit(self, durable: bool = False) -> None:
        self._committed = True

    def close(self) -> None:
        self.file.close()
        self._transaction.complete(commit=self._committed)


def open_output(file: File, mode: str, storage_options: StorageOptions = None, *, live: bool) -> Output:
    """`live` is for a Writer, whose file is visible and locked while it grows."""
    path = local_path(file)
    if path is None:
        return (
            Upload(str(file), mode, storage_options) if is_url(file) else Output(file_object(file, "write"))
        )
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device; a folder raises
        return InPlace(open(path, "wb"), path)
    if mode == "a":
        return InPlace(locks.open_locked(path, os.O_CREAT), path)
    if live:
        try:
            return InPlace(locks.open_locked(path, os.O_CREAT | os.O_EXCL), path)
        except FileExistsError:
            if mode == "x":
                raise
    return Replacement(path, exclusive=live)


@contextlib.contextmanager
def replacing(
    file: File, sync: bool | str = "auto", storage_options: StorageOptions = None
) -> Iterator[Output]:
    """An output that takes the place of `file` only if the block ends without an error."""
    with contextlib.closing(open_output(file, "w", storage_options, live=False)) as output:
        yield output
        if isinstance(output, Replacement):
            output.commit(is_durable(sync, output), last=True)
            return
        if is_durable(sync, output):
            output.sync()
        output.commit()


def remove_abandoned(paths: list[str]) -> None:
    """Remove the temporary files of replacements of `paths` whose process was killed."""
    stems = {_temporary_stem(os.path.realpath(path)) for path in paths}
    for folder in set(map(os.path.dirname, stems)):
        for name in (os.path.join(folder, name) for name in os.listdir(folder)):
            if name.rsplit(".", 2)[0] in stems:
                with contextlib.suppress(OSError), locks.open_locked(name, 0):  # a live one holds its lock
                    os.unlink(name)


def _remove_own(temporary: str, process: int) -> None:
    if process == os.getpid():
        with contextlib.suppress(OSError):
            os.unlink(temporary)


def _temporary_stem(target: str) -> str:
    """Hidden from globs, and short whatever the target's name."""
    folder, name = os.path.split(target)
    return os.path.join(folder, f".evalue-{crc32(os.fsencode(name)):08x}")


def is_durable(sync: bool | str, output: Output) -> bool:
    return output.replaces if sync == "auto" else bool(sync)


def check_sync(sync: object) -> None:
    if sync not in (True, False, "auto"):
        raise ValueError(f"sync must be True, False or 'auto', not {sync!r}")


def _sync_folder(folder: str) -> None:
    """Make a new name durable, where the system allows that."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
