"""Removes columns from the descriptions that other libraries put into a table's metadata.

pandas, Hugging Face's datasets, Spark, GeoParquet and Avro each describe the columns in JSON. Their documents
differ, but all have *listings*: a dict with a member for each column, or a list of dicts that name one each.
The member for a struct may have a listing of its fields.

A part that is removed from the records loses its member in each listing. If the rest of the text still
mentions that part, nobody can tell what else is about it, and the text cannot be kept.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from ..._file_formats import TABLE_KEYS

Names: TypeAlias = "dict[str, Names]"
"""The keys of the dicts at one place, each with the keys below it. Lists on the way do not count."""

Listing = dict[str, Any] | list[Any]

# A column may have one of these names by chance. In a document with a listing, they mention nothing.
_KEYWORDS = frozenset(
    {"name", "type", "fields", "columns", "metadata", "attributes", "creator", "library", "version", "kind"}
    | {"start", "stop", "step", "encoding", "info", "features", "feature", "fingerprint", "length", "dtype"}
    | {"id", "nullable", "namespace", "struct", "array", "map", "record", "range", "unicode", "string"}
    | {"object", "str", "int64", "pyarrow", "UTF-8", "index_columns", "column_indexes", "field_name"}
    | {"pandas_type", "numpy_type", "pandas_version", "num_categories", "primary_column", "_type"}
)
_LIBRARIES_KEYS = ("org.apache.", "parquet.", "writer.model.", "content_defined_chunking", *TABLE_KEYS)


class CannotTrim(Exception):
    """An entry of metadata may describe a removed part, and something else too."""


class Trimmer:
    """Removes from entries of metadata what a query removes from the records."""

    def __init__(self, names: Names, left_of: Callable[[Names], Names], *, are_all: bool) -> None:
        """`left_of` applies the query. Without `are_all`, the records may have more names than these."""
        self._names = names
        self._left_of = left_of
        self._are_all = are_all

    def trimmed(self, key: str, text: str) -> str | None:
        """Return an entry's new text, or None if it describes only what is removed."""
        try:
            return self._trimmed(key, text)
        except RecursionError:
            raise CannotTrim from None

    def _trimmed(self, key: str, text: str) -> str | None:
        document = _parsed(text)
        before: Names = {name: {} for name in self._further_names(document)} | self._names
        change = _Change(before, self._left_of(before), guessed=before.keys() - self._names.keys())
        listings = _listings_in(document, before)
        if change.is_named_in(key) or (isinstance(document, dict) and not before):
            raise CannotTrim
        if not change.removed:
            return text
        if change.apply_to(document, before, change.after):
            return text if document == _parsed(text) else json.dumps(document)
        if listings and not any(listings):
            return None
        raise CannotTrim

    def _further_names(self, document: Any) -> Iterator[str]:
        """Give columns that only the document knows of. pandas keeps an index that counts up nowhere else."""
        for listing in _listings_in(document, self._names):
            if not (self._are_all if isinstance(listing, dict) else _has_bare_names(listing)):
                yield from filter(None, (name for name, _ in _members_of(listing)))
        for part in _parts_of(document):
            if isinstance(part, dict) and part.get("kind") == "range" and isinstance(part.get("name"), str):
                yield part["name"]


class _Change:
    """The names that the records have before a query, and after it."""

    def __init__(self, before: Names, after: Names, *, guessed: set[str]) -> None:
        """The `guessed` names may be no columns, so what is said under them is searched like other text."""
        self._guessed = guessed
        self.before = before
        self.after = after
        self.removed = set(filter(None, _removed_names(before, after)))
        self._kept = set(_removed_names(after, {})) - guessed
        self._mention = _mention_of(self.removed)

    def is_named_in(self, key: str) -> bool:
        """Say whether a key of metadata, such as `age_max`, has the name of a removed part in it."""
        if not self.removed or key in self._kept or key.startswith(_LIBRARIES_KEYS):
            return False
        return bool(self._mention.search(key))

    def apply_to(self, node: Any, before: Names, after: Names) -> bool:
        """Trim the listings in a place's description. Return whether it then mentions nothing removed."""
        listings = _listings_in(node, before)
        if all(map(_has_bare_names, listings)):
            listings = []  # since their positions may matter to another list
        harmless = self._kept | _KEYWORDS if listings else self._kept
        if not all(self._trim_listing(listing, before, after) for listing in listings):
            return False
        columns = before.keys() - self._guessed
        others = [member for listing in listings for member in _other_members(listing, columns)]
        texts = (text for part in (node, *others) for text in _texts_in(part, listings))
        return not any(self._mention.search(text) for text in texts if text not in harmless)

    def _trim_listing(self, listing: Listing, before: Names, after: Names) -> bool:
        gone = []
        for at, (name, member) in enumerate(_members_of(listing)):
            if name is None or name not in before:
                continue
            if name not in after:
                gone.append(at)
            elif self._is_copy_of_removed(member, name):
                return False
            elif before[name] == after[name]:
                self._remove_references(member)
            elif not self.apply_to(member, before[name], after[name]):
                if _listings_in(member, after[name]):  # a reader may see only the fields that are listed
                    return False
                gone.append(at)
        keys: list[Any] = list(listing if isinstance(listing, dict) else range(len(listing)))
        for at in reversed(gone):
            del listing[keys[at]]
        return True

    def _is_copy_of_removed(self, member: Any, column: str) -> bool:
        """pandas stores an index under another name if a column has its name, and usually its values too."""
        name = member.get("name") if isinstance(member, dict) else None
        return isinstance(name, str) and name != column and name in self.removed - self._kept

    def _remove_references(self, member: Any) -> None:
        """Remove what refers to a removed field by its path, as a geometry refers to its bounding box."""
        for key in list(member) if isinstance(member, dict) else ():
            paths = (part for part in _parts_of(member[key]) if isinstance(part, list) and len(part) > 1)
            if any(has_path(self.before, path) and not has_path(self.after, path) for path in paths):
                del member[key]


def _mention_of(names: set[str]) -> re.Pattern[str]:
    """Return a pattern that finds the names in a text, also where JSON has escaped them.

    Only ASCII letters and digits continue a word, since some scripts have no spaces. A number such as 3.1
    does not mention the columns 3 and 1.
    """
    spellings = sorted(names | {json.dumps(name)[1:-1] for name in names})
    return re.compile(
        rf"(?<![A-Za-z0-9])(?<!\d\.)(?:{'|'.join(map(re.escape, spellings))})(?![A-Za-z0-9]|\.\d)"
    )


def _parsed(text: str) -> Any:
    """Return the JSON document in a text, or else the text."""
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else text
    except ValueError:
        return text


def _listings_in(node: Any, names: Names, *, is_outermost: bool = True) -> list[Listing]:
    """Return the listings of these names, but for those inside another."""
    inner = [one for part in _inside(node) for one in _listings_in(part, names, is_outermost=False)]
    count = _known_members(node, names)
    if not count:
        return inner
    if isinstance(node, list):
        return [node]
    unknown = [member for name, member in node.items() if name not in names]
    if unknown and (is_outermost or not all(isinstance(member, dict) for member in unknown)):
        return inner
    # A column may be named like a key on the way to the listing, such as "features".
    is_on_the_way = any(_known_members(listing, names) >= count for listing in inner)
    return inner if is_on_the_way else [node]


def _has_bare_names(listing: Listing) -> bool:
    return isinstance(listing, list) and not any(isinstance(member, dict) for member in listing)


def _known_members(node: Any, names: Names) -> int:
    return sum(name in names for name, _ in _members_of(node)) if isinstance(node, dict | list) else 0


def _members_of(listing: Listing) -> list[tuple[str | None, Any]]:
    if isinstance(listing, dict):
        return list(listing.items())
    names = (one.get("field_name") or one.get("name") if isinstance(one, dict) else one for one in listing)
    return [(name if isinstance(name, str) else None, one) for name, one in zip(names, listing, strict=True)]


def _other_members(listing: Listing, names: set[str]) -> list[Any]:
    """Return the members of a listing that are about none of these names. Those of a dict keep their keys."""
    others = [(name, member) for name, member in _members_of(listing) if name not in names]
    return [dict(others)] if isinstance(listing, dict) else [member for _, member in others]


def _inside(node: Any) -> list[Any]:
    return list(node.values()) if isinstance(node, dict) else node if isinstance(node, list) else []


def _parts_of(node: Any) -> Iterator[Any]:
    yield node
    for part in _inside(node):
        yield from _parts_of(part)


def _texts_in(node: Any, listings: list[Listing]) -> Iterator[str]:
    """Give the keys and the strings of a document that lie outside these listings."""
    if any(node is listing for listing in listings):
        return
    yield from node if isinstance(node, dict) else [node] if isinstance(node, str) else ()
    for part in _inside(node):
        yield from _texts_in(part, listings)


def _removed_names(before: Names, after: Names) -> Iterator[str]:
    for name, below in before.items():
        if name not in after:
            yield name
        yield from _removed_names(below, after.get(name, {}))


def has_path(names: Names, path: list[Any]) -> bool:
    return not path or (isinstance(path[0], str) and path[0] in names and has_path(names[path[0]], path[1:]))
