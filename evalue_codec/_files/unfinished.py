"""A file with no index at its end. Its last records may be missing, so it is read only if that is known."""

import warnings

from .._format.errors import DecodeError, TruncatedError, UnfinishedWarning
from .directory import Directory, read_directory
from .sources import Source

_LOOKS = 3  # at a file that keeps growing


def cut_short(size: int, torn: DecodeError | None = None) -> TruncatedError:
    """The error for a file of `size` bytes that is unfinished, and has no writer. It may end in a frame."""
    if not size:
        return TruncatedError("the file is empty", 0)
    cause = torn.reason if torn else "there is no index at the end"
    error = TruncatedError(
        f"{cause}, so the file is unfinished: it was cut short, or its writer was stopped. "
        "Give unfinished=True to read what it has, or finish it with `evalue recover`",
        torn.offset if torn else size,
    )
    error.record = torn.record if torn else None
    return error


def latest_directory(source: Source) -> tuple[Directory, bool]:
    """The file's directory, and whether it is cut short: unfinished, with no writer at work."""
    directory = read_directory(source)
    for _ in range(_LOOKS):
        if directory.finished or directory.damage or source.has_writer():
            return directory, False
        if not source.catch_up():  # a writer may have finished since the file was opened
            break
        directory = read_directory(source)
    return directory, not (directory.finished or directory.damage)


def accepted_directory(source: Source, *, unfinished: bool) -> Directory:
    """The file's directory. Raise if it is cut short, unless the user has said that it may be."""
    directory, is_cut = latest_directory(source)
    if is_cut and not unfinished:
        raise cut_short(source.size, directory.torn)
    return directory


def warn_of_writer(name: str | None, stacklevel: int) -> None:
    """Say that a file's records are only those so far."""
    text = "the file is unfinished: its writer is still at work"
    warnings.warn(f"{name}: {text}" if name else text, UnfinishedWarning, stacklevel)
