"""The files of a live log, as they appear, are renamed and vanish.

A file is known by its inode, and not by its name, so a log that is renamed is not read again. The files that
changed last stay open, so the end of one that is renamed out of sight is not lost.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence

from .._storage.finding import find_files, is_several
from .._storage.gaps import MissingShard
from .growing import Found, Growing, Inode

_MOST_OPEN = 64
_MOST_VANISHED = 1024  # files that are remembered, since a listing can miss one while it is renamed


class LiveFiles:
    """The files that have been seen, in the order in which they appeared."""

    def __init__(self, path: str, notify: Callable[[str], object]) -> None:
        self._path = path
        self._is_several = is_several(path)
        self._notify = notify
        self._known: dict[Inode, Growing] = {}
        self._open: dict[Inode, None] = {}  # the one that changed last comes last
        self._has_looked = False
        self.is_closed = False
        self.has_skipped = False  # whether a frame of a skippable kind has been passed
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

    def changed(self) -> Iterator[Growing]:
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

    def close(self) -> None:
        """Let go of the open files. Another thread may be reading one, which then closes after that."""
        self.is_closed = True
        for file in list(self._known.values()):
            file.release()

    def _add_new(self, found: dict[Inode, Found]) -> None:
        new = [one for inode, one in found.items() if not self._is_known(inode, one)]
        if self._has_looked:
            new.sort(key=lambda one: one.status.st_mtime_ns)
        for one in new:
            if self._has_looked and one.path == self._path:
                self._notify(f"{one.path} has been replaced; following the new file from its start")
            self._known.pop(one.inode, None)
            self._known[one.inode] = Growing(one)
        self._has_looked = True

    def _is_known(self, inode: Inode, found: Found) -> bool:
        """The inode of a removed file may have gone to a new one, unless the old one is still open here."""
        file = self._known.get(inode)
        return file is not None and (inode in self._open or file.may_be(found))

    def _rotated_away(self, present: dict[Inode, Found]) -> dict[Inode, Found]:
        """Find the logs that were both begun and renamed out of sight since the last look.

        They are named as the log before them was: `log.ev.8` comes after `log.ev.7`.
        """
        missed: dict[Inode, Found] = {}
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

    def _forget_vanished(self, present: dict[Inode, Found]) -> None:
        vanished = [inode for inode in self._known if inode not in present]
        for inode in vanished:
            self._known[inode].is_listed = False
            if inode in self._open and self._known[inode].is_over():
                self._release(inode)  # so that the space of a removed file is freed
        for inode in vanished[:-_MOST_VANISHED]:
            if inode not in self._open:
                del self._known[inode]


def _by_inode(paths: Sequence[str]) -> dict[Inode, Found]:
    found = {}
    for path in paths:
        with contextlib.suppress(FileNotFoundError):  # old shards may be removed at any moment
            one = Found(path, os.stat(path))
            found[one.inode] = one
    return found


def _named_alike(folder: str, inode: Inode) -> dict[Inode, Found]:
    """The files of a folder whose names differ only in their digits from that of the file with this inode."""
    with os.scandir(folder or ".") as entries:
        inodes = {entry.name: entry.inode() for entry in entries}
    shapes = {name: re.sub(r"\d+", "0", name) for name in inodes}
    wanted = {shapes[name] for name in inodes if inodes[name] == inode[1]}
    return _by_inode([os.path.join(folder, name) for name in sorted(inodes) if shapes[name] in wanted])
