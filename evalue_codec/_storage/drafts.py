"""The names of a *draft*: a file that is written beside its target, and then takes the target's place."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterator

from zlib_ng.zlib_ng import crc32

from .._helpers.interrupts import try_call
from .locks import LockedFile

_PLACES_CHECKED = 4  # even if they are empty, since a later one may not be
_HIDDEN_ENDING = b".%d.tmp"
_CHECKED_ENDINGS = [_HIDDEN_ENDING % number for number in range(_PLACES_CHECKED)]
_LONGEST_STEM = 200  # bytes, which leaves room for the suffix in a name of 255


def hidden_names(target: str) -> Iterator[str]:
    """Names for a draft that is worth nothing unless it is finished. The first that is free will do.

    They are few and fixed, so that the next save finds what a killed one left without listing the folder.
    """
    stem = _hidden_stem(os.fsencode(target))
    return (os.fsdecode(stem + _HIDDEN_ENDING % number) for number in itertools.count())


def checked_names(target: bytes) -> list[bytes]:
    """Return the first of the `hidden_names`: those at which every save looks for an abandoned draft."""
    return list(map(_hidden_stem(target).__add__, _CHECKED_ENDINGS))


def _hidden_stem(target: bytes) -> bytes:
    name = os.path.basename(target)
    return b"%s.evalue-%08x" % (target.removesuffix(name), crc32(name))


def visible_names(target: str) -> Iterator[str]:
    """Names for a Writer's draft, which holds records that its user may want even if the run fails."""
    folder, name = os.path.split(target)
    while len(os.fsencode(name)) > _LONGEST_STEM:
        name = name[:-1]
    stem = os.path.join(folder, f"{name}.unfinished-{time.strftime('%Y%m%d-%H%M%S')}")
    return (f"{stem}-{number}" for number in itertools.count(1))


def remove_abandoned(target: str) -> None:
    """Remove the hidden drafts of `target` whose process was killed."""
    for number, path in enumerate(hidden_names(target)):
        if os.access(path, os.F_OK):
            remove_if_unused(path)
        elif number >= _PLACES_CHECKED - 1:
            return


def remove_if_unused(path: str, *, only_empty: bool = False) -> None:
    """Remove a file if its lock shows that nobody has it open. Where there are no locks, it stays."""
    with contextlib.closing(LockedFile()) as locked:
        if locked.open_if_unused(path) and not (only_empty and locked.size()):
            try_call(os.unlink, path)
