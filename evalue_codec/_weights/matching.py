"""Pairs the keys of a stored dict with the keys of the target."""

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


class Fitting(NamedTuple):
    """How far the file may differ from the target."""

    cast: bool
    rename: Rename
    optional: tuple[str, ...]
    ignore: tuple[str, ...]

    def renamed(self, key: Any) -> Any:
        """Apply `rename` to a stored key. The longest prefix decides, and may follow a wrapper's prefix."""
        if not isinstance(key, str) or not self.rename:
            return key
        if callable(self.rename):
            return self.rename(key)
        for name in (key, bare(key)):
            if prefixes := [
                prefix for prefix in self.rename if name.startswith(prefix) and (prefix or name == bare(key))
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
    for form in (_as_it_is, bare):
        if len(pairs) == len(mine):
            break
        taken = set(pairs.values())
        stored = _by_name((form(name), key) for key, name in theirs.items() if key not in taken)
        wanted = _by_name((form(key), key) for key in mine if key not in pairs)
        pairs |= {key: stored[name] for name, key in wanted.items() if name in stored}
    return {key: pairs[key] for key in mine if key in pairs}


def paired_modules(mine: Collection[str], theirs: Mapping[str, str]) -> dict[str, str]:
    """Like `paired`, for the key prefixes of submodules.

    A wrapper has the same bare prefix as the module in it. Where the wrappers differ, the innermost modules
    are paired.
    """
    stored = _grouped((bare(name), key) for key, name in theirs.items())
    pairs: dict[str, str] = {}
    for name, own in _grouped((bare(prefix), prefix) for prefix in mine).items():
        keys = stored.get(name, [])
        if sorted(own) == sorted(theirs[key] for key in keys):
            pairs |= {theirs[key]: key for key in keys}
        elif keys:
            pairs[max(own, key=len)] = max(keys, key=len)
    return pairs


def _grouped(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    keys = collections.defaultdict(list)
    for name, key in pairs:
        keys[name].append(key)
    return keys


def _by_name(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    return {name: found[0] for name, found in _grouped(pairs).items() if len(found) == 1}


def _as_it_is(key: Any) -> Any:
    return key


def bare(key: Any) -> Any:
    """A key without the parts that wrappers add to it."""
    return _WRAPPERS.sub("", key) if isinstance(key, str) else key


def _matches(steps: Steps, patterns: tuple[str, ...]) -> bool:
    """A pattern may name a key alone, or with the keys that lead to it, joined by dots."""
    if not patterns:
        return False
    names = [
        ".".join(str(form(step)) for step in steps[start:])
        for start in range(len(steps))
        for form in (str, bare)
    ]
    return any(fnmatch.fnmatchcase(name, pattern) for name in names for pattern in patterns)
