"""What the sources have in common whose records arrive one after another: pipes and live logs."""

import abc
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

from .._engine import Exclusive
from .._format.errors import DecodeError
from .._helpers.interrupts import stopped_by
from .._log.only_record import require_count_of_one
from .._query.columns import Column
from .base import Indexed, Records, about
from .choice import Choice, are_picked, as_slice, no_such_record
from .metadata import Section, Span


class OnePass(Records):
    """Records whose number is not known beforehand. A choice among them must satisfy `is_forward`."""

    is_endless = False
    count = 0  # of the records that have arrived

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
        """Start the only pass. After an exception it never seems to end cleanly."""
        return Exclusive(self._remaining(), self._resume)

    def _remaining(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self._parts())

    def _parts(self) -> Iterator[Iterable[Any]]:
        """Give all further records, in iterables that are to be chained."""
        return (batch.values for batch in self.batches())

    def _resume(self, failure: BaseException) -> Iterator[Any]:
        """Give the records that follow an exception, or raise if any might be missing."""
        raise_again(failure)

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


def raise_again(failure: BaseException) -> NoReturn:
    """Refuse to go on with a pass that has failed. Damage is reported again as it was."""
    if isinstance(failure, DecodeError):
        raise failure
    raise stopped_by(type(failure)) from failure
