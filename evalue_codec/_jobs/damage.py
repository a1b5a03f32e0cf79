"""What `verify` and `recover` share: the problems that they find, their reports, and their error."""

import abc
import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

from .._format.errors import DecodeError
from .._format.lines import Line, plain_text
from .._helpers.public import public
from .._storage.sources import Source


@dataclasses.dataclass(frozen=True)
class Problem:
    """One thing that is wrong with a file. `error` is the exception that reading it raises, if any."""

    message: str
    error: Exception | None = dataclasses.field(default=None, compare=False, repr=False)

    def as_dict(self) -> dict[str, Any]:
        """Give the problem as `--json` prints it."""
        error = self.error
        if not isinstance(error, DecodeError):
            return {"message": self.message}
        return {"message": self.message, "record": error.record, "offset": error.offset, "path": error.path}


class Observer(NamedTuple):
    """How a caller shows a job's progress, and words the errors that go into its report."""

    progress: Callable[[str, Sequence[Source]], contextlib.AbstractContextManager[object]] = (
        lambda description, sources: contextlib.nullcontext()
    )
    explain: Callable[[BaseException], str] = str

    def problem(self, error: Exception) -> Problem:
        vars(error).pop("file_name", None)  # the report names the file
        # A traceback would keep the damaged record's bytes alive for as long as the report.
        return Problem(self.explain(error), error.with_traceback(None))


class Report(abc.ABC):
    """The result of a job. It prints as the command does, and is true if the command would exit with 0."""

    @abc.abstractmethod
    def __bool__(self) -> bool: ...

    @abc.abstractmethod
    def lines(self) -> Iterator[Line]:
        """Give the lines that the command prints, as pieces of text with their styles."""

    @property
    @abc.abstractmethod
    def data(self) -> Any:
        """What the command prints with `--json`."""

    def __repr__(self) -> str:
        return plain_text(self.lines())

    def check(self) -> Self:
        """Return the report if it is true, and otherwise raise a `DamageError`."""
        if not self:
            raise DamageError(self)
        return self


@public
class DamageError(DecodeError):
    """`verify` found a file that is not whole, or `recover` has done its work but could not keep everything.

    The message is the text of the report, and `report` is the report itself.

    >>> open("empty.ev", "wb").close()
    >>> try:
    ...     ev.verify("empty.ev")
    ... except ev.DamageError as error:
    ...     error.report.files[0].problems
    [Problem(message='the file is empty')]
    """

    def __init__(self, report: Report) -> None:
        super().__init__(repr(report))
        self.report: Any = report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.report,)
