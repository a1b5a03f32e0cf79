"""Checks every byte of .ev files: `ev.verify` and `evalue verify`."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import IO, Any

from .._format.errors import DecodeError, UserError
from .._format.faults import plural
from .._format.limits import DEFAULT_LIMITS, Limits
from .._format.lines import Line
from .._helpers.public import public
from .._helpers.spelling import option
from .._log.recovery import Survey
from .._log.unfinished import UNFINISHED
from .._sources.choice import Choice, Pick, as_slice, choice_of, runs_of
from .._sources.one_file import shown_name
from .._sources.opening import Input, files_of, query_for, reopenable
from .._sources.options import SourceOptions
from .._storage.finding import is_several
from .._storage.gaps import MissingShard
from .._storage.locations import StorageOptions
from .._storage.pending import wait_for_saves
from .damage import Observer, Problem, Report
from .inputs import InputOptions, name_or_object


@dataclasses.dataclass(frozen=True)
class VerifiedFile:
    """The result for one file. It is true if the file is whole."""

    file: str
    intact_records: int
    problems: list[Problem]

    def __bool__(self) -> bool:
        return not self.problems

    def as_dict(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "whole": bool(self),
            "intact_records": self.intact_records,
            "problems": [problem.as_dict() for problem in self.problems],
        }

    def lines(self) -> Iterator[Line]:
        verdict = ("whole", "green") if self else ("not whole", "red")
        intact = plural(self.intact_records, "intact record")
        yield [(self.file, "bold"), (": ", ""), verdict, (f", {intact}", "")]
        yield from ([(f"  {problem.message}", "")] for problem in self.problems)


@public
@dataclasses.dataclass(frozen=True, repr=False)
class VerifyReport(Report):
    """What `verify` found. It is true if every file is whole, and it prints as `evalue verify` does.

    Attributes:
        files: For each file, its name as `file`, its number of `intact_records`, and its `problems`. Each
            problem has a `message`, and as `error` the exception that reading raises there, if any.

    >>> ev.save(1, "one.ev")
    >>> report = ev.verify("one.ev")
    >>> bool(report), report.files[0].intact_records
    (True, 1)
    """

    files: list[VerifiedFile]

    def __bool__(self) -> bool:
        return all(self.files)

    def lines(self) -> Iterator[Line]:
        """Give the lines that the command prints, as pieces of text with their styles."""
        return (line for file in self.files for line in file.lines())

    @property
    def data(self) -> list[dict[str, Any]]:
        """What the command prints with `--json`."""
        return [file.as_dict() for file in self.files]


@public
def verify(
    source: Input,
    *,
    record: Pick | Iterable[Pick] | None = None,
    where: str | Iterable[str] | None = None,
    check: bool = True,
    limits: Limits | None = None,
    storage_options: StorageOptions = None,
) -> VerifyReport:
    """Check every byte of .ev files, and name each damaged record and tensor, as `evalue verify` does.

    It goes on past damage. A file that is unfinished, empty, missing or unreadable is not whole either.

    Args:
        source: A path, a folder, a glob, a URL, a list of those, or a binary file object.
        record: Check only these records: an int, a slice, or a list of those.
        where: Check only the records that meet this condition.
        check: Raise unless every file is whole. With False, test the report instead.
        limits, storage_options: As for `load`.

    Raises:
        DamageError: A file is not whole, and `check` is set. Its `report` covers all of the files.

    >>> ev.save({"x": np.zeros(3)}, "x.ev")
    >>> ev.verify("x.ev")
    x.ev: whole, 1 intact record
    """
    options = SourceOptions("ev", unfinished=True, storage_options=storage_options)
    how = InputOptions(options, choice_of(record), query_for(where), limits or DEFAULT_LIMITS)
    given = reopenable(source)[0]
    inputs = given if isinstance(given, list) else [given]
    if not inputs:
        raise ValueError("the list of files is empty")
    if len(inputs) > 1 and record is not None:
        raise ValueError("record= is for one file, folder or glob, and not for a list")
    files = (name_or_object(file, "read") for file in inputs)
    report = VerifyReport([found for file in files for found in verify_each(file, how, Observer())])
    return report.check() if check else report


def verify_each(source: str | IO[bytes], how: InputOptions, observer: Observer) -> Iterator[VerifiedFile]:
    """Check one file, or each file of a folder or a glob, and give each result as soon as it is known."""
    try:
        parts = list(_chosen_files(source, how))
    except MissingShard as gap:
        yield VerifiedFile(shown_name(source), 0, [observer.problem(gap)])
        return
    yield from (_verify_file(file, choice, how, observer) for file, choice in parts)


def _chosen_files(source: str | IO[bytes], how: InputOptions) -> Iterator[tuple[str | IO[bytes], Choice]]:
    """Give the files of an input, each with the records to check in it."""
    if not isinstance(source, str):
        if how.query:
            raise UserError(f"{option('where')} would read {shown_name(source)} twice; give a file")
        yield source, how.record
        return
    wait_for_saves(source)
    is_one_file = not is_several(source, how.source.storage_options)
    if how.query is None and (how.record is None or is_one_file):
        yield from ((file, how.record) for file in files_of(source, how.source))
        return
    with contextlib.closing(how.open_indexed(source)) as records:
        parts = (part for run in runs_of(records.chosen(how.record)) for part in records.parts(run))
        for path, in_file in itertools.groupby(parts, lambda part: part[0].paths[0]):
            choice = tuple(slice(run.start, run.stop, run.step) for _, run in in_file)
            yield source if is_one_file else path, choice  # a URL in `paths` has lost its credentials


def _verify_file(
    file: str | IO[bytes], choice: Choice, how: InputOptions, observer: Observer
) -> VerifiedFile:
    problems: list[Problem] = []
    intact = 0
    try:
        with contextlib.closing(how.open_bytes(file)) as source, observer.progress(source.name, [source]):
            survey = Survey(source, how.limits)
            for finding in survey if choice is None else map(survey.record, _numbers(choice, survey)):
                problems += map(observer.problem, finding.errors)
                intact += finding.readable_count
        if choice is None and not survey.finished and not problems:
            problems.append(Problem(UNFINISHED if source.size else "the file is empty"))
    except (OSError, DecodeError) as error:
        problems.append(observer.problem(error))
    return VerifiedFile(shown_name(file), intact, problems)


def _numbers(choice: Iterable[Pick], survey: Survey) -> Iterator[int]:
    """Give the chosen records' numbers. One that is absent is a problem, since damage may hide it."""
    count = survey.table.record_count
    for pick in choice:
        if not (numbers := range(count)[as_slice(pick)]):
            which = pick if isinstance(pick, int) else "in that range"
            raise DecodeError(f"there is no record {which} among the {count} that can be found")
        yield from numbers
