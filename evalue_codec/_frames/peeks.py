"""What the core saw at one path of many records, without decoding them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from zlib_ng.zlib_ng import crc32

from .._format.dtypes import Array
from .small_frames import Run

ABSENT, NUMBER, TEXT, UNKNOWN = range(4)

Keys = tuple[str, ...]


class Peek(NamedTuple):
    """For each record, one of the four kinds; and a NUMBER exactly, or what `text_mark` gives for a TEXT."""

    kinds: Array
    numbers: Array


def peek_at(run: Run, paths: Sequence[Keys]) -> dict[Keys, Peek]:
    """Go through a run, which verifies its records, and decode none."""
    encoded = tuple(tuple(key.encode(errors="surrogatepass") for key in keys) for keys in paths)
    pairs = np.asarray(run.peek(encoded), np.float64).reshape(-1, len(paths), 2)
    return {keys: Peek(pairs[:, at, 0], pairs[:, at, 1]) for at, keys in enumerate(paths)}


def text_mark(text: str) -> int:
    """Texts with different marks are different."""
    return crc32(text.encode(errors="surrogatepass"))
