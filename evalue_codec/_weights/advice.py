"""Suggests the options that would make a file fit a target.

Following a suggestion must never leave a weight unloaded that the file holds under another name. So
`optional=` and `ignore=` are not suggested while a missing key could belong with an unused one.
"""

import collections
import fnmatch
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .matching import bare

_MOST_SUGGESTED = 4
_OTHER_NAMES = (
    "The unused tensors may be the missing ones under other names, which rename= can map. "
    "If a transformers model has to convert them, load it with from_pretrained()"
)


class Advice(NamedTuple):
    options: list[str]  # as they would be written in the call
    remark: str | None


def advice(
    lacking: Iterable[object],
    unused: Iterable[object],
    used: Iterable[object] | None,
    ignored: Iterable[object],
) -> Advice:
    """Advise on the keys that only the target has. The other arguments are the file's keys, by their fate.

    `used` is None if it is not known, as when other ranks load too.
    """
    missing, extra, kept = _names(lacking), _names(unused), _names(used or ())
    options = []
    if prefixes := _likely_rename(missing, extra, kept):
        old, new = prefixes
        options.append(f"rename={ {old: new} }")
        renamed = {new + key.removeprefix(old): key for key in extra if key.startswith(old)}
        settled = {renamed[key] for key in missing if key in renamed}
        missing = [key for key in missing if key not in renamed]
        extra = [key for key in extra if key not in settled]
        kept += settled
    if missing and (extra or _share_a_module(missing, _names(ignored))):
        return Advice(options, _OTHER_NAMES)
    if patterns := _patterns(missing, ()):
        options.append(f"optional={patterns}")
    if (used is not None or len(extra) <= _MOST_SUGGESTED) and (patterns := _patterns(extra, kept)):
        options.append(f"ignore={patterns}")
    return Advice(options, None)


def _names(keys: Iterable[object]) -> list[str]:
    return [bare(key) for key in keys if isinstance(key, str)]


def _share_a_module(keys: list[str], others: list[str]) -> bool:
    """Whether two keys lie in the same child of the model. A key of the model itself goes with any other."""
    children, other_children = ({_child_in(key) for key in side} for side in (keys, others))
    return bool(others) and ("" in children | other_children or not children.isdisjoint(other_children))


def _child_in(key: str) -> str:
    return key.partition(".")[0] if "." in key else ""


def _likely_rename(lacking: list[str], extra: list[str], kept: list[str]) -> tuple[str, str] | None:
    """The change of prefix that pairs the most keys, if that is most of one side and unpairs none."""
    endings = collections.defaultdict(list)
    for key in lacking:
        for prefix, rest in _cuts(key):
            endings[rest].append(prefix)
    votes = collections.Counter(
        (prefix, other) for key in extra for prefix, rest in _cuts(key) for other in endings.get(rest, ())[:8]
    )
    best = max(votes, key=lambda pair: (votes[pair], -len("".join(pair))), default=None)
    if best is None or any(key.startswith(best[0]) for key in kept):
        return None
    return best if 2 * votes[best] > min(len(lacking), len(extra)) else None


def _cuts(key: str) -> list[tuple[str, str]]:
    starts = [0, *(found.end() for found in re.finditer(r"\.", key))][:4]
    return [(key[:start], key[start:]) for start in starts]


def _patterns(keys: list[str], spared: Sequence[str]) -> list[str]:
    """A few patterns that match all the keys and none of those to be spared, or else no patterns."""
    candidates = (
        keys,
        [re.sub(r"(?<![^.])\d+(?![^.])", "*", key) for key in keys],
        [re.sub(r"(?<![^.])(\d+)\..*", r"\1.*", key) for key in keys],
    )
    for candidate in candidates:
        patterns = list(dict.fromkeys(candidate))
        if len(patterns) <= _MOST_SUGGESTED and not any(fnmatch.filter(spared, one) for one in patterns):
            return patterns
    return []
