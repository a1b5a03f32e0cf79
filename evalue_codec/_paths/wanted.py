"""What the options `fields` and `drop` ask for together."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .._format.paths import Steps
from .._helpers import spelling
from .names import is_users_name
from .parse import parse_path, split_paths
from .resolve import STORED, Resolver
from .trim import only, without

Paths = str | Iterable[Any]
"""Paths, of which each text may have several between commas. An item that is not text is one key."""

_BARE_KEY = re.compile(r"""[^][."'?*]+""")  # such as content-type, which can mean nothing but a key


class NamedPath(NamedTuple):
    """A path, and the option that it was given to."""

    option: str
    steps: Steps
    text: str = ""  # as it was typed
    is_optional: bool = False  # no record need have it


class Wanted:
    """The parts of each record that remain. With None as `fields`, those are all that are not dropped."""

    def __init__(self, fields: Paths | None = None, drop: Paths | None = None) -> None:
        self.paths = [*_parsed("fields", fields), *_parsed("drop", drop)]
        self.kept = None if fields is None else [one.steps for one in self.paths if one.option == "fields"]
        self.dropped = [one.steps for one in self.paths if one.option == "drop"]
        if () in self.dropped:
            raise ValueError(f"{spelling.option('drop')} cannot remove the whole record")

    def of(self, record: Any, resolver: Resolver = STORED) -> Any:
        """Trim a stored record. Dropping comes first, so its indices count in the record as it is stored."""
        if self.dropped:
            record = without(record, self.dropped, resolver)
        return record if self.kept is None else only(record, self.kept, resolver)

    def takes_apart_a_class(self, record: Any) -> bool:
        """Whether trimming enters a registered class, whose annotations say what its fields are loaded as."""
        self.of(record, watcher := _ClassWatcher())
        return watcher.has_seen_class


class _ClassWatcher(Resolver):
    has_seen_class = False

    def stored(self, node: Any, step: Any = None) -> Any:
        self.has_seen_class |= is_users_name(node)
        return node


def _parsed(option: str, items: Paths | None) -> Iterator[NamedPath]:
    for item in [items] if isinstance(items, str) else items or ():
        if not isinstance(item, str):
            yield NamedPath(option, (item,))
            continue
        for typed in split_paths(item):
            text = typed.removesuffix("?").strip() or typed
            steps = (text,) if _BARE_KEY.fullmatch(text) else parse_path(text)
            yield NamedPath(option, steps, text, is_optional=text != typed)
