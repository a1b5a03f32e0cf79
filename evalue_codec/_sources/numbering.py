"""The records of several files, numbered in one sequence."""

import bisect
from collections.abc import Iterable, Iterator

import numpy as np

from .._format.dtypes import Array


class Numbering:
    """Made from each file's count of records. A file is known by its place in that row."""

    def __init__(self, counts: Iterable[int]) -> None:
        self.starts = np.cumsum([0, *counts])
        self.count = int(self.starts[-1])

    def locate(self, number: int) -> tuple[int, int]:
        """The file that has a record, and the record's number in it."""
        file = int(self.starts.searchsorted(number, "right")) - 1
        return file, number - self.starts.item(file)

    def files_of(self, numbers: Array) -> Array:
        """The file that has each of those records."""
        return self.starts.searchsorted(numbers, "right") - 1

    def split(self, numbers: range) -> Iterator[tuple[int, range]]:
        """Each file that has some of those records, with their numbers in it."""
        files = range(self.locate(numbers[0])[0], self.locate(numbers[-1])[0] + 1) if numbers else ()
        for file in files:
            start = self.starts.item(file)
            end = self.starts.item(file + 1)
            inside = numbers[bisect.bisect_left(numbers, start) : bisect.bisect_left(numbers, end)]
            if inside:
                yield file, range(inside.start - start, inside.stop - start, inside.step)
