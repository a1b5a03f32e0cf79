"""Which stored key belongs to which of the target's, and what option would make the others fit."""

import collections
import fnmatch
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

from .._format.paths import Steps

Rename = Mapping[str, str] | Callable[[str], str] | None
Patterns = str | Iterable[str]

# What torch.compile, DDP, FSDP and activation checkpointing put into the names
_WRAPPERS = re.compile(
    r"^(?:module\.|_orig_mod\.)+|(?<![^.])_(?:orig_mod|(?:checkpoint|fsdp)_wrapped_module)\."
)
_MOST_SUGGESTED = 4


class Fitting(NamedTuple):
    """How far the file may differ from the target."""

    cast: bool
    rename: Rename
    optional: tuple[str, ...]
    ignore: tuple[str, ...]

    def renamed(self, key: Any) -> Any:
        """The longest prefix that fits decides. Failing that, it may follow a wrapper's own."""
        if not isinstance(key, str) or not self.rename:
            return key
        if callable(self.rename):
            return self.rename(key)
        for name in (key, _bare(key)):
            if prefixes := [
                prefix for prefix in self.rename if name.startswith(prefix) and (prefix or name == _bare(key))
            ]:
                prefix = max(prefixes, key=len)
                return self.rename[prefix] + name.removeprefix(prefix)
        return key

    def is_optional(self, steps: Steps) -> bool:
        return _matches(steps, self.optional)

    def is_ignored(self, steps: Steps) -> bool:
        return _matches(steps, self.ignore)


def fitting_for(cast: bool, rename: Rename, optional: Patterns, ignore: Patterns) -> Fitting:
    patterns = [(one,) if isinstance(one, str) else tuple(one) for one in (optional, ignore)]
    return Fitting(cast, rename, patterns[0], patterns[1])


def paired(mine: Collection[Any], theirs: Mapping[Any, Any]) -> dict[Any, Any]:
    """For each of the target's keys, the stored one. `theirs` has each stored key's name, once renamed.

    Names that are equal go first. The rest are paired if they are equal without their wrappers. A name that
    two keys share pairs neither.
    """
    pairs: dict[Any, Any] = {}
    for form in (_as_it_is, _bare):
        taken = set(pairs.values())
        stored = _by_name((form(name), key) for key, name in theirs.items() if key not in taken)
        wanted = _by_name((form(key), key) for key in mine if key not in pairs)
        pairs |= {key: stored[name] for name, key in wanted.items() if name in stored}
    return {key: pairs[key] for key in mine if key in pairs}


def advice(lacking: list[Any], extra: list[Any]) -> list[str]:
    """The options that would settle the keys that only the target has, and those that only the file has."""
    lacking = [_bare(key) for key in lacking if isinstance(key, str)]
    extra = [_bare(key) for key in extra if isinstance(key, str)]
    found = []
    if prefixes := _likely_rename(lacking, extra):
        found.append(f"rename={dict([prefixes])}")
        renamed = {
            prefixes[1] + key.removeprefix(prefixes[0]): key for key in extra if key.startswith(prefixes[0])
        }
        settled = {renamed[key] for key in lacking if key in renamed}
        lacking = [key for key in lacking if key not in renamed]
        extra = [key for key in extra if key not in settled]
    for option, keys in (("optional", lacking), ("ignore", extra)):
        if 0 < len(patterns := _patterns_for(keys)) <= _MOST_SUGGESTED:
            found.append(f"{option}={patterns}")
    return found


def _likely_rename(lacking: list[str], extra: list[str]) -> tuple[str, str] | None:
    """The change of prefix that pairs the most keys, if that is most of those on one side."""
    endings = collections.defaultdict(list)
    for key in lacking:
        for prefix, rest in _cuts(key):
            endings[rest].append(prefix)
    votes = collections.Counter(
        (prefix, other) for key in extra for prefix, rest in _cuts(key) for other in endings.get(rest, ())[:8]
    )
    best = max(votes, key=lambda pair: (votes[pair], -len("".join(pair))), default=None)
    return best if best and 2 * votes[best] > min(len(lacking), len(extra)) else None


def _cuts(key: str) -> list[tuple[str, str]]:
    starts = [0, *(found.end() for found in re.finditer(r"\.", key))][:4]
    return [(key[:start], key[start:]) for start in starts]


def _patterns_for(keys: list[str]) -> list[str]:
    """The keys themselves if they are few, or else with a wildcard for each number."""
    if len(keys) <= _MOST_SUGGESTED:
        return keys
    return list(dict.fromkeys(re.sub(r"(?<![^.])\d+(?![^.])", "*", key) for key in keys))


def _by_name(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    keys = collections.defaultdict(list)
    for name, key in pairs:
        keys[name].append(key)
    return {name: found[0] for name, found in keys.items() if len(found) == 1}


def _as_it_is(key: Any) -> Any:
    return key


def _bare(key: Any) -> Any:
    return _WRAPPERS.sub("", key) if isinstance(key, str) else key


def _matches(steps: Steps, patterns: tuple[str, ...]) -> bool:
    """A pattern may name a key alone, or with the keys that lead to it, joined by dots."""
    if not patterns:
        return False
    names = [
        ".".join(str(form(step)) for step in steps[start:])
        for start in range(len(steps))
        for form in (str, _bare)
    ]
    return any(fnmatch.fnmatchcase(name, pattern) for name in names for pattern in patterns)
