"""Finishes, in place, the files that killed writers have left."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Literal

from .._files.writer import Writer
from .._format.errors import DecodeError, TruncatedError, UnfinishedWarning, UserError
from .._format.faults import plural
from .._format.lines import Line
from .._helpers.public import public
from .._helpers.spelling import either, option
from .._log.intact_copy import copy_intact
from .._log.record_table import RecordTable
from .._log.recovery import Survey
from .._log.unfinished import latest_table
from .._outputs.targets import about_output, writing
from .._sources.base import about
from .._sources.opening import files_of
from .._storage.locations import local_path
from .._storage.locks import can_lock
from .._storage.pending import wait_for_saves
from .._storage.sources import Source
from .damage import Observer, Problem, Report
from .inputs import InputOptions


@dataclasses.dataclass(frozen=True)
class UnfinishedFile:
    """What became of one file that was not finished. It is false if bytes were cut, or it is damaged."""

    file: str
    state: Literal["finished", "live", "damaged"]
    records: int = 0  # in a file that is now finished
    cut: int = 0  # bytes of an incomplete last frame
    problem: Problem | None = None  # of a damaged file

    def __bool__(self) -> bool:
        return not (self.cut or self.problem)

    def as_dict(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"file": self.file, "state": self.state}
        if self.problem:
            return facts | {"message": self.problem.message}
        return facts if self.state == "live" else facts | {"records": self.records, "cut": self.cut}

    def line(self) -> Line:
        if self.problem:
            copying = either(python="ev.recover(source, target)", command="evalue recover IN OUT")
            text = f"left as it is: {self.problem.message}. `{copying}` copies what is intact."
        elif self.state == "live":
            text = "left as it is, since its writer is still at work"
        else:
            cut = f"; cut {plural(self.cut, 'byte')} of an incomplete frame" if self.cut else ""
            text = f"finished with {plural(self.records, 'record')}{cut}. Later ones may be missing."
        return [(self.file, "bold"), (f": {text}", "red" if self.problem else "")]


@public
@dataclasses.dataclass(frozen=True, repr=False)
class InPlaceReport(Report):
    """What `recover` did with `in_place=True`. It is true unless bytes were cut, or a file is damaged.

    It prints as `evalue recover --in-place` does.

    Attributes:
        files: For each file that was not finished, its name as `file`, and its `state`. One that is now
            "finished" has its number of `records`, and the bytes that were `cut`. One that is "live" still
            has a writer. One that is "damaged" has a `problem`. Those two stay as they are.
        already_finished: The number of the other files.

    >>> ev.save(1, "one.ev")
    >>> ev.recover("one.ev", in_place=True)
    1 of 1 file had been finished already
    """

    files: list[UnfinishedFile]
    already_finished: int

    def __bool__(self) -> bool:
        return all(self.files)

    @property
    def data(self) -> list[dict[str, Any]]:
        """What the command prints with `--json`."""
        return [file.as_dict() for file in self.files]

    @property
    def summary(self) -> str:
        """The last line, which counts the files that needed nothing."""
        total = plural(self.already_finished + len(self.files), "file")
        return f"{self.already_finished} of {total} had been finished already"

    def lines(self) -> Iterator[Line]:
        """Give the lines that the command prints, as pieces of text with their styles."""
        yield from (file.line() for file in self.files)
        yield [(self.summary, "")]


def finish_in_place(
    name: object,
    how: InputOptions,
    observer: Observer,
    on_file: Callable[[UnfinishedFile], object] = lambda file: None,
) -> InPlaceReport:
    """Finish each file of a path, a folder or a glob that needs it. `on_file` gets each result at once."""
    if not isinstance(name, str) or local_path(name) is None:
        target = either(python="a target", command="OUT")
        raise UserError(f"{option('in_place', True)} is for files on a disk of this machine; give {target}")
    wait_for_saves(name)
    paths = files_of(name, how.source)
    files = []
    for path in paths:
        if (file := _finish(path, how, observer, was_named=path == name)) is not None:
            files.append(file)
            on_file(file)
    return InPlaceReport(files, len(paths) - len(files))


def _finish(path: str, how: InputOptions, observer: Observer, *, was_named: bool) -> UnfinishedFile | None:
    """Finish one file. Give None if it was finished already."""
    try:
        with (
            contextlib.closing(how.open_bytes(path)) as source,
            observer.progress(path, [source]),
            about(path),
        ):
            table, is_cut = latest_table(source)
            if table.damage:
                raise table.damage
            if is_cut and not was_named:
                _require_locks(path)
            if is_cut:
                return _add_index(path, source, table, how)
            return None if table.finished else UnfinishedFile(path, "live")
    except BlockingIOError:  # a writer has come meanwhile
        return UnfinishedFile(path, "live")
    except DecodeError as error:
        return UnfinishedFile(path, "damaged", problem=observer.problem(error))


def _require_locks(path: str) -> None:
    """Refuse a file that may have a writer. Without locks, only the user can know that it has none."""
    with open(path, "rb", buffering=0) as file:
        if not can_lock(file.fileno()):
            raise UserError(
                f"{path} is unfinished, and files cannot be locked here, so its writer may still be running. "
                "Once that has stopped, recover this file by its own name."
            )


def _add_index(path: str, source: Source, table: RecordTable, how: InputOptions) -> UnfinishedFile:
    """Append an index, which also verifies the records. Frames before another file's index need a rewrite."""
    # The Writer would warn of the cut, which the report states.
    with about_output(path), warnings.catch_warnings(action="ignore", category=UnfinishedWarning):
        if table.is_joined:
            _rewrite(path, source, how)
        else:
            Writer(path, "a", sync=True).close()
    cut = source.size - (table.torn.offset or 0) if table.torn else 0
    return UnfinishedFile(path, "finished", table.record_count, cut)


def _rewrite(path: str, source: Source, how: InputOptions) -> None:
    """Replace the file by a finished copy, unless it is damaged or has grown meanwhile."""
    with writing(path) as file:
        for finding in copy_intact(Survey(source, how.limits), file):
            for error in finding.errors:
                if not isinstance(error, TruncatedError):
                    raise error
        if source.catch_up():
            raise BlockingIOError
