"""Which metadata applies to which records.

A file can have several metadata frames, after an append or a `cat`, and each shard has its own. To say what
is true of some chosen records, one must know where each entry came.
"""

import bisect
import dataclasses
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from .._file_formats import ARROW_SCHEMA

Metadata = dict[str, Any]


@dataclasses.dataclass(eq=False, slots=True)
class Span:
    """The metadata of the records from number `start` on, up to the next span."""

    start: int
    metadata: Metadata
    file: str
    losses: tuple[str, ...] = ()  # what a query had to leave out of the metadata


class Section(NamedTuple):
    """Records that have the same metadata, on their way to an output."""

    span: Span
    records: Iterator[Any]


class _Version(NamedTuple):
    start: int  # how many records precede its frame
    value: Any


class History:
    """The values that each key of one file's metadata has had."""

    def __init__(self) -> None:
        self._versions: dict[str, list[_Version]] = {}

    def add(self, records_before: int, entries: Metadata) -> None:
        for key, value in entries.items():
            self._versions.setdefault(key, []).append(_Version(records_before, value))

    def merged(self) -> Metadata:
        """The file's metadata, in which the last value of each key wins."""
        return {key: versions[-1].value for key, versions in self._versions.items()}

    def at(self, number: int, count: int) -> Metadata:
        """The metadata of one of `count` records.

        That is the file's, except for a key that was given another value for later records.
        """
        return {key: _value_at(versions, number, count) for key, versions in self._versions.items()}

    def spans(self, count: int, file: str) -> list[Span]:
        starts = {version.start for versions in self._versions.values() for version in versions[1:]}
        spans: list[Span] = []
        for start in sorted({0} | {start for start in starts if start < count}):
            extend(spans, Span(start, self.at(start, count), file))
        return spans


def extend(spans: list[Span], span: Span) -> None:
    """Append a span, unless the last one is of the same file and says the same."""
    if not (spans and spans[-1].file == span.file and not differing_keys([spans[-1], span])):
        spans.append(span)


def without_schema(metadata: Metadata) -> Metadata:
    """Return the entries that a user gave, without the note of the types that a table's columns had."""
    return {key: value for key, value in metadata.items() if key != ARROW_SCHEMA}


def conflicting_keys(spans: Sequence[Span]) -> list[str]:
    """Return the `differing_keys` that matter. The schemas of tables are all kept."""
    return [key for key in differing_keys(spans) if key != ARROW_SCHEMA]


def differing_keys(spans: Sequence[Span]) -> list[str]:
    """The keys that some of the spans lack, or give another value."""
    keys = dict.fromkeys(key for span in spans for key in span.metadata)
    return [key for key in keys if not _is_shared(key, spans)]


def shared_metadata(spans: Sequence[Span]) -> Metadata:
    """The entries that all of the spans have, and the schemas of all tables that they came from."""
    differing = set(differing_keys(spans))
    shared = {key: value for key, value in spans[0].metadata.items() if key not in differing}
    if ARROW_SCHEMA in differing:
        schemas = (schema for span in spans for schema in str(span.metadata.get(ARROW_SCHEMA, "")).split())
        shared[ARROW_SCHEMA] = " ".join(dict.fromkeys(schemas))
    return shared


def values_of(key: str, spans: Iterable[Span]) -> list[tuple[Any, list[str]]]:
    """Each distinct value of a key, with the files that have it. The metadata must be in stored form."""
    from .._frames.codec import dumps

    found: dict[bytes, tuple[Any, list[str]]] = {}
    for span in spans:
        if key in span.metadata:
            value = span.metadata[key]
            found.setdefault(dumps(value), (value, []))[1].append(span.file)
    return list(found.values())


def _is_shared(key: str, spans: Sequence[Span]) -> bool:
    if any(key not in span.metadata for span in spans):
        return False
    first = spans[0].metadata[key]  # the spans of one file share their objects, which then need no encoding
    return all(span.metadata[key] is first for span in spans) or len(values_of(key, spans)) == 1


def _value_at(versions: list[_Version], number: int, count: int) -> Any:
    following = max(1, bisect.bisect(versions, number, key=operator.attrgetter("start")))
    is_replaced_for_others = following < len(versions) and versions[following].start < count
    return versions[following - 1 if is_replaced_for_others else -1].value
