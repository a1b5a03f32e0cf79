"""Noticing that a row of numbered shards lacks one in the middle."""

import collections
import errno
import fnmatch
import itertools
import math
import re
from collections.abc import Iterable

from .locations import without_secrets

_NUMBER = re.compile(r"(?<![0-9])[0-9]{5}(?![0-9])")  # as `ShardWriter` and others write it
_LONG_ROW = 256  # files


class MissingShard(FileNotFoundError):
    """A folder or a glob has a gap in its shards' numbers."""


def refuse_gaps(names: Iterable[str], pattern: str) -> None:
    """Raise if a shard is missing between two others, and `pattern` would have matched its file name."""
    for (folder, before, after), numbers in _rows(names).items():
        if not _are_shards(numbers):
            continue
        for earlier, later in itertools.pairwise(numbers):
            absent = (f"{before}{number:05}{after}" for number in range(earlier + 1, later))
            missing = [name for name in absent if fnmatch.fnmatchcase(name, pattern)]
            if missing:
                raise _gap(folder, missing)


def _rows(names: Iterable[str]) -> dict[tuple[str, str, str], list[int]]:
    """The numbers in the names that are alike but for one number, by their folder and the rest."""
    rows = collections.defaultdict(list)
    for name in names:
        cut = max(name.rfind("/"), name.rfind("\\")) + 1
        folder = name[:cut]
        file = name[cut:]
        for found in _NUMBER.finditer(file):
            rows[folder, file[: found.start()], file[found.end() :]].append(int(found[0]))
    return {key: sorted(numbers) for key, numbers in rows.items()}


def _are_shards(numbers: list[int]) -> bool:
    """Whether these numbers count shards, and are not process ids or a training run's round steps."""
    are_round = math.gcd(*(number - numbers[0] for number in numbers)) % 10 == 0
    return not are_round and (numbers[0] < 10_000 or len(numbers) > _LONG_ROW)


def _gap(folder: str, missing: list[str]) -> MissingShard:
    what = "a shard is" if len(missing) == 1 else f"the shards from this one to {missing[-1]} are"
    reason = f"{what} missing between others; to read the rest, name each file, or use a narrower glob"
    return MissingShard(errno.ENOENT, reason, without_secrets(folder + missing[0]))
