"""Copies what is intact in a damaged .ev file to a new one."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from .._format.errors import UserError
from .._format.faults import plural
from .._format.lines import Line
from .._helpers.public import public
from .._helpers.spelling import either, option
from .._log.intact_copy import copy_intact
from .._log.recovery import Survey
from .._outputs.targets import Target, is_pattern, output_format, writing
from .._sources.base import about
from .._sources.choice import runs_of
from .._storage.finding import is_several
from .._storage.pending import wait_for_saves
from .damage import Observer, Problem, Report
from .inputs import InputOptions
from .overwriting import is_same_file


class Stretch(NamedTuple):
    """Bytes of the input in which something is wrong."""

    start: int
    size: int
    problem: Problem

    def as_dict(self) -> dict[str, Any]:
        return self.problem.as_dict() | {"start": self.start, "size": self.size}


@dataclasses.dataclass(frozen=True)
class UncertainRecord:
    """A record that was found by searching past a damaged header."""

    record: int  # its number in the output
    start: int  # of its frame or its pack, in the input
    size: int


@public
@dataclasses.dataclass(frozen=True, repr=False)
class RecoveryReport(Report):
    """What `recover` copied. It is true if nothing was lost, and it prints as `evalue recover` does.

    Attributes:
        recovered: The number of records in the new file.
        lost: Each stretch of the input that was left out, with its `start`, its `size` and its `problem`.
        uncertain: Each `record` of the new file that was found by searching past a damaged header. It may be
            part of a file that another record held.
        notes: Stretches like those of `lost`, whose problems cost no record.
        finished: Whether the input ended with an index. If not, its last records may be missing.

    >>> ev.save(1, "one.ev")
    >>> report = ev.recover("one.ev", "copy.ev")
    >>> report.recovered, report.lost
    (1, [])
    """

    recovered: int
    lost: list[Stretch]
    uncertain: list[UncertainRecord]
    notes: list[Stretch]
    finished: bool

    def __bool__(self) -> bool:
        return not self.lost

    @property
    def data(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return {
            "recovered": self.recovered,
            "lost": [stretch.as_dict() for stretch in self.lost],
            "uncertain": [dataclasses.asdict(found) for found in self.uncertain],
            "notes": [stretch.as_dict() for stretch in self.notes],
            "finished": self.finished,
        }

    def lines(self) -> Iterator[Line]:
        """Give the lines that the command prints, as pieces of text with their styles."""
        yield [(f"recovered {plural(self.recovered, 'record')}", "bold")]
        for start, size, problem in self.lost:
            yield [("lost", "red"), (f" {size} bytes from byte {start}: {problem.message}", "")]
        yield from ([("note", "yellow"), (f": {note.problem.message}", "")] for note in self.notes)
        if not self.finished:
            yield [("note", "yellow"), (": the file is unfinished, so its end may be missing", "")]
        for run in runs_of([found.record for found in self.uncertain]):
            which = f"record {run[0]}" if len(run) == 1 else f"records {run[0]} to {run[-1]}"
            text = f": {which} of the output, found by searching past a damaged header"
            yield [("uncertain", "yellow"), (text, "")]


def salvage(
    damaged: str | IO[bytes], target: Target, how: InputOptions, observer: Observer
) -> RecoveryReport:
    """Copy every intact record to a finished file, and report what was left out."""
    storage = how.source.storage_options
    if isinstance(damaged, str):
        wait_for_saves(damaged)
    _check_names(damaged, target, how)
    recovered = 0
    lost: list[Stretch] = []
    notes: list[Stretch] = []
    uncertain: list[UncertainRecord] = []
    with (
        contextlib.closing(how.open_bytes(damaged)) as source,
        observer.progress("recovering", [source]),
        about(source.name),
        writing(target, streams=True, storage_options=storage) as file,
    ):
        survey = Survey(source, how.limits)
        for finding in copy_intact(survey, file):
            for error in finding.errors:
                stretch = Stretch(finding.offset, finding.size, observer.problem(error))
                (lost if finding.lost else notes).append(stretch)
            if finding.uncertain:
                numbers = range(recovered, recovered + finding.record_count)
                uncertain += (UncertainRecord(number, finding.offset, finding.size) for number in numbers)
            recovered += finding.record_count
    return RecoveryReport(recovered, lost, uncertain, notes, survey.finished)


def _check_names(damaged: str | IO[bytes], target: Target, how: InputOptions) -> None:
    input_name = either(python="the source", command="IN")
    output_name = either(python="the target", command="OUT")
    in_place = option("in_place", True)
    if isinstance(damaged, str) and is_several(damaged, how.source.storage_options):
        raise UserError(
            f"{input_name} must be one file; {in_place} finishes the unfinished files of a folder"
        )
    if is_pattern(target):
        raise UserError(f"recover writes one file, so {output_name} cannot have a *")
    output_format(target, "ev")
    if target is damaged or (isinstance(target, str) and is_same_file(target, damaged)):
        raise UserError(
            f"{output_name} must be another file than {input_name}; {in_place} finishes a file where it is"
        )
