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
_LONGEST_STEM = 200  # bytes, which leaves room for the suffix in a name of 255


def hidden_names(target: str) -> Iterator[str]:
    """Names for a draft that is worth nothing unless it is finished. The first that is free will do.

    They are few and fixed, so that the next save finds what a killed one left without listing the folder.
    """
    folder, name = os.path.split(target)
    stem = os.path.join(folder, f".evalue-{crc32(os.fsencode(name)):08x}")
    return (f"{stem}.{number}.tmp" for number in itertools.count())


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
