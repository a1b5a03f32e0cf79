"""A file with no index at its end. Its last records may be missing, so it is read only if that is known."""

from .._format.errors import DecodeError, TruncatedError
from .._helpers.spelling import either, option
from .._storage.sources import Source
from .record_table import RecordTable, read_record_table

UNFINISHED = "the file is unfinished: it was cut short, or its writer was stopped or is still at work"

_LOOKS = 3  # at a file that keeps growing


def cut_short(size: int, torn: DecodeError | None = None) -> TruncatedError:
    """The error for a file of `size` bytes that is unfinished, and has no writer. It may end in a frame."""
    if not size:
        return TruncatedError("the file is empty", 0)
    cause = torn.reason if torn else "there is no index after some of its records"
    recover = either(python="ev.recover", command="evalue recover")
    error = TruncatedError(
        f"{cause}, so the file is unfinished: it was cut short, or its writer was stopped. "
        f"Give {option('unfinished', True)} to read what it has, or finish it with `{recover}`",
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
