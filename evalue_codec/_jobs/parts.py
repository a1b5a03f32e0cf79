"""The part at one path, of each record."""

from collections.abc import Iterable, Iterator
from typing import Any

from .._format.errors import PathError, RecordError
from .._format.paths import Steps
from .._helpers.spelling import either
from .._paths.parse import parse_path
from .._paths.resolve import follow
from .._query.columns import Column
from .._sources.base import Records, about
from .._sources.choice import Choice


def parts_at(records: Records, choice: Choice, path: str, *, is_several: bool) -> Iterator[Any]:
    """Give the part of each chosen record. Every one of them must have it."""
    steps = parse_path(path)
    with about(records.name):
        if not steps:
            yield from records.each(choice)
            return
        for number, record in records.numbered(choice, in_part=True):
            try:
                part = follow(record, steps)
            except PathError as error:
                if not is_several:
                    raise
                advice = either(
                    python=f"Pick records with record=N, or with where={f'has({path})'!r}",
                    command=f"Pick records with --record N, or with --where 'has({path})'",
                )
                failure = RecordError(f"{error}. {advice}", number)
                records.add_line(failure, number)
                raise failure from None
            yield part


def having_path(batches: Iterable[Column], steps: Steps) -> Iterator[Column]:
    """Pass the records on, and raise at the end if none of them had the path."""
    failure = None
    is_found = False
    for batch in batches:
        if not is_found and batch.values:
            is_found = bool(batch.at(steps).values)
            failure = failure or _failure(batch.values[0], steps)
        yield batch
    if failure and not is_found:
        raise failure


def _failure(record: Any, steps: Steps) -> PathError | None:
    try:
        follow(record, steps)
    except PathError as error:
        return error
    return None
