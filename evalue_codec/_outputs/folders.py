"""Several files that appear in a folder together, or not at all."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from .._format.errors import UserError
from .._helpers.interrupts import to_the_end, try_call
from .._storage.locations import local_path
from .._storage.locks import LockedFile
from .._storage.permissions import copy_access

_STAGE = ".evalue-staging"  # of a fixed name, so that the next run finds what a killed one left


@contextlib.contextmanager
def filling_folder(name: str, stale: tuple[str, ...]) -> Iterator[Callable[[str], IO[bytes]]]:
    """Gives a function that creates a file. The files appear together, if the block ends without an error.

    No other file whose name ends as in `stale` may be left among them.
    """
    if (path := local_path(name)) is None:
        raise UserError("a folder of raw files must be local; write it here, and then copy it")
    stage = _Stage(Path(path))
    try:
        stage.open()
        yield lambda entry: (stage.new / entry).open("xb")
        stage.publish(stale)
        stage.close()
    except BaseException:
        to_the_end(stage.close)
        raise


class _Stage:
    """All old files move out before any new one moves in, so that not even a kill leaves a mixture."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._root = folder / _STAGE
        self.new = self._root / "new"
        self._old = self._root / "old"
        self._lock = LockedFile()
        self._made = [one for one in (folder, *folder.parents) if not os.path.lexists(one)]
        self._moving: list[str] = []  # the names of the files, while the move may be half done
        self._is_anothers = False

    def open(self) -> None:
        self._root.mkdir(0o700, parents=True, exist_ok=True)
        opened = self._lock.try_open(str(self._root / "lock"), os.O_CREAT)
        if isinstance(opened, BlockingIOError):
            self._is_anothers = True
            raise UserError(f"another command is writing to {self._folder}")
        if isinstance(opened, OSError):
            raise opened
        for part in (self.new, self._old):
            shutil.rmtree(part, ignore_errors=True)
            part.mkdir()

    def publish(self, stale: tuple[str, ...]) -> None:
        entries = sorted(os.listdir(self.new))
        old = {entry for entry in os.listdir(self._folder) if entry.endswith(stale)}
        if others := sorted(old.difference(entries)):
            raise UserError(
                f"{self._folder} already has {others[0]}, which would be taken for one of these files"
            )
        if folders := sorted(entry for entry in old if not (self._folder / entry).is_file()):
            raise UserError(f"{self._folder / folders[0]} is not a file, so it cannot be replaced by one")
        model = min(old, default=None)  # for files that have no old one of their own
        for entry in entries if model else ():
            copy_access(str(self._folder / (entry if entry in old else str(model))), str(self.new / entry))
        self._moving = entries
        for entry in old:
            os.replace(self._folder / entry, self._old / entry)
        for entry in entries:
            os.replace(self.new / entry, self._folder / entry)
        self._moving = []

    def close(self) -> None:
        """Undo a move that is half done, and leave nothing else behind. It can be repeated."""
        for entry in self._moving:
            if not (self.new / entry).exists():
                os.rename(self._folder / entry, self.new / entry)
            if os.path.lexists(self._old / entry):
                os.rename(self._old / entry, self._folder / entry)
        self._moving = []
        if not self._is_anothers:
            shutil.rmtree(self._root, ignore_errors=True)
        self._lock.close()
        for folder in self._made:
            try_call(os.rmdir, folder)  # which fails if it has the files
