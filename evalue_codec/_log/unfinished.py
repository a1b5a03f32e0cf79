"""A file with no index at its end. Its last records may be missing, so it is read only if that is known."""

import warnings

from .._format.errors import DecodeError, TruncatedError, UnfinishedWarning
from .._storage.sources import Source
from .record_table import RecordTable, read_record_table

_LOOKS = 3  # at a file that keeps growing


def cut_short(size: int, torn: DecodeError | None = None) -> TruncatedError:
    """The error for a file of `size` bytes that is unfinished, and has no writer. It may end in a frame."""
    if not size:
        return TruncatedError("the file is empty", 0)
    cause = torn.reason if torn else "there is no index after some of its records"
    error = TruncatedError(
        f"{cause}, so the file is unfinished: it was cut short, or its writer was stopped. "
        "Give unfinished=True to read what it has, or finish it with `evalue recover`",
        torn.offset if torn else size,
    )
    error.record = torn.record if torn else None
    return error


def latest_table(source: Source) -> tuple[RecordTable, bool]:
    """The file's table, and whether it is cut short: unfinished, with no writer at work."""
    table = read_record_table(source)
    for _ in range(_LOOKS):
        if table.finished or table.damage or source.has_writer():
            return table, False
        if not source.catch_up():  # a writer may have finished since the file was opened
            break
        table = read_record_table(source)
    return table, not (table.finished or table.damage)


def accepted_table(source: Source, *, unfinished: bool) -> RecordTable:
    """The file's table. Raise if it is cut short, unless the user has said that it may be."""
    table, is_cut = latest_table(source)
    if is_cut and not unfinished:
        raise cut_short(source.size, table.torn)
    return table


def warn_of_writer(name: str | None, stacklevel: int) -> None:
    """Say that a file's records are only those so far."""
    text = "the file is unfinished: its writer is still at work"
    warnings.warn(f"{name}: {text}" if name else text, UnfinishedWarning, stacklevel)
