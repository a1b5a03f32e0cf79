"""What the sources have in common whose records arrive one after another: pipes and live logs."""

import abc
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from .._format.errors import DecodeError
from .._log.only_record import require_count_of_one
from .._query.columns import Column
from .base import Indexed, Records, about
from .choice import Choice, are_picked, as_slice, no_such_record
from .metadata import Section, Span


class OnePass(Records):
    """Records whose number is not known beforehand. A choice among them must satisfy `is_forward`."""

    is_endless = False
    count = 0  # of the records that have arrived
    _shared: Iterator[Any] | None = None

    @abc.abstractmethod
    def arrivals(self, *, in_part: bool) -> Iterator[Column]:
        """Give all further records, each as soon as it has arrived."""

    def batches(self, choice: Choice = None, *, in_part: bool = False) -> Iterator[Column]:
        choice = self.from_start(choice)
        stop = as_slice(choice[-1]).stop if choice else None
        with about(self.name):
            for batch in self.arrivals(in_part=in_part):
                self.count = batch.owners.item(-1) + 1
                yield batch.where(are_picked(batch.owners, choice)) if choice else batch
                if stop is not None and self.count >= stop:
                    break
        for pick in choice or ():
            if not range(self.count)[as_slice(pick)]:
                raise no_such_record(self.name, pick, self.count)

    def from_start(self, choice: Choice) -> Choice:
        """Give a choice with no negative numbers. Only a live log can count back from its end."""
        return choice

    def values(self) -> Iterator[Any]:
        """All callers share one pass."""
        self._shared = self._shared or SharedPass(lambda: self.each(None), can_resume=False)
        return self._shared

    def sections(self, choice: Choice) -> Iterator[Section]:
        """The last section has no records, and says what was known only at the end."""
        last = None
        for section in super().sections(choice):
            last = section.span
            yield section
        yield Section(self.final_span(last), iter(()))

    def final_span(self, span: Span | None) -> Span:
        """Complete the span of the last chosen record, once all metadata has arrived."""
        return span or self.spans()[-1]

    def known_count(self, choice: Choice) -> int:
        return self.count

    def indexed(self) -> Indexed:
        raise TypeError("len() and indexing need a file that can seek; a stream can only be iterated")

    def only_value(self) -> Any:
        values = list(itertools.islice(self.values(), 2))
        require_count_of_one(len(values))
        return values[0]


class SharedPass(Iterator[Any]):
    """One pass that several loops can take turns at. After an error it never seems to end cleanly.

    A `DecodeError` is raised again and again. So is any other exception, unless the pass `can_resume`, which
    means that `start` goes on from where the last pass was interrupted.
    """

    def __init__(self, start: Callable[[], Iterator[Any]], *, can_resume: bool) -> None:
        self._start = start
        self._can_resume = can_resume
        self._pass: Iterator[Any] | None = None
        self._failure: BaseException | None = None

    def __next__(self) -> Any:
        if self._failure:
            raise self._failure
        try:
            self._pass = self._pass or self._start()
            return next(self._pass)
        except StopIteration:
            raise
        except BaseException as error:
            self._pass = None
            if isinstance(error, DecodeError) or not self._can_resume:
                self._failure = error if isinstance(error, Exception) else _interrupted()
            raise


def _interrupted() -> RuntimeError:
    return RuntimeError("reading the stream was interrupted, and cannot go on without losing records")
