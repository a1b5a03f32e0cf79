"""What the jobs that are given a `Reader` need to know of it, beyond its public interface."""

from typing import IO, Any

from .._codec.registry import Registry
from .._sources.base import Records
from .reader import Reader


def records_of(reader: Reader[Any]) -> Records:
    """Give the source behind a Reader."""
    return reader._records


def stored_records(reader: Reader[Any], *, needs_index: bool = False) -> Records:
    """Give all of a Reader's records in stored form, whatever its `type`, `framework` and `registry` are."""
    return reader._stored_records(needs_index=needs_index)


def unread_records(reader: Reader[Any]) -> Records:
    """Give the source behind a Reader, for a job that goes through all of its records."""
    return reader._unread_records()


def files_behind(reader: Reader[Any]) -> list[str | IO[bytes]]:
    """Give the file object that a Reader was given, or else the absolute names of its files."""
    return reader._files


def followed_by(reader: Reader[Any]) -> str | None:
    """Give the file, folder or glob that a Reader follows, if it does."""
    return str(reader._reopened) if reader._follows else None


def registry_of(reader: Reader[Any]) -> Registry | None:
    registry: Registry | None = reader._options["registry"]
    return registry


def has_tensor_lists(reader: Reader[Any]) -> bool:
    return bool(reader._options["tensor_lists"])


def has_type(reader: Reader[Any]) -> bool:
    return reader._options["type"] is not None
