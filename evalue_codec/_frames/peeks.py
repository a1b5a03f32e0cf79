"""What the core sees at one path of many records, without decoding them."""

import enum
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32

from .._codec.decoding import rebuilt
from .._engine import Peeker
from .._format.dtypes import Array
from .._format.named import DATETIME, Named
from .small_frames import Run

Keys = tuple[str, ...]

Sought = dict[int, bytes | None]
"""Texts by their marks. None stands for several with one mark."""


class Kind(enum.IntEnum):
    """What lies at a path, and what its number is. A quantity is rounded to the nearest double."""

    UNKNOWN = 0
    ABSENT = 1
    NONE = 2
    NUMBER = 3  # itself, which a double holds exactly
    TEXT = 4  # its `text_mark`; with the mark of a text that is sought, it is that text
    UUID = 5  # the mark of its text
    PATH = 6  # the mark of a POSIX path's text
    DECIMAL = 7  # itself
    DATE = 8  # days since 1970
    TIME = 9  # microseconds since midnight, of a time of day with no zone
    LOCAL_TIME = 10  # microseconds since 1970, of a datetime with no zone
    INSTANT = 11  # microseconds since 1970 in UTC, of a datetime with a fixed offset
    ZONED = 12  # the same, in a zone that this system knows
    DATETIME64 = 13  # nanoseconds since 1970


class Peek(NamedTuple):
    """A `Kind` and a number for each record."""

    kinds: Array
    numbers: Array


def peek_at(run: Run, paths: Sequence[Keys], sought: Sought) -> dict[Keys, Peek]:
    """Go through a run, which verifies its records, and decode none."""
    encoded = tuple(tuple(key.encode(errors="surrogatepass") for key in keys) for keys in paths)
    peeker = Peeker(encoded, sought, _is_known_zone)
    run.peek(peeker)
    pairs = np.asarray(peeker.found, np.float64).reshape(-1, len(paths), 2)
    return {keys: Peek(pairs[:, at, 0].astype(np.uint8), pairs[:, at, 1]) for at, keys in enumerate(paths)}


def text_mark(text: str) -> int:
    """Return a number for a text. Texts with different marks are different."""
    return crc32(text.encode(errors="surrogatepass"))


def by_mark(texts: Iterable[str]) -> Sought:
    sought: Sought = {}
    for text in set(texts):
        mark = text_mark(text)
        sought[mark] = None if mark in sought else text.encode(errors="surrogatepass")
    return sought


def _is_known_zone(zone: str) -> bool:
    example = Named(DATETIME, ("2000-01-01T00:00:00+00:00", {"zone": zone, "label": None, "fold": False}))
    return not isinstance(rebuilt(example), Named)
