"""The order of an epoch. Any part of it can be worked out alone, so a run can resume anywhere at once.

The dataset is cut into blocks of neighbouring records, which are shuffled. Each rank and worker takes a run
of the result, and mixes that a window at a time. A window has about 32 blocks, from all over the dataset.
"""

import hashlib
from collections.abc import Iterator

import numpy as np

from .._format.dtypes import Array

_BLOCKS_IN_A_WINDOW = 32
_BLOCK_BYTES = 256 << 10


def share(places: range, part: int, parts: int) -> range:
    return places[len(places) * part // parts : len(places) * (part + 1) // parts]


def share_in_batches(places: range, worker: int, workers: int, batch_size: int) -> range:
    """A worker's share, as whole batches but for one.

    A loader asks its workers in turn. So the first ones get a batch more, and whoever is asked last of all
    gets the short one.
    """
    batches = -(-len(places) // batch_size)
    sizes = [len(range(one, batches, workers)) * batch_size for one in range(workers)]
    sizes[(batches - 1) % workers] -= batches * batch_size - len(places)
    start = sum(sizes[:worker])
    return places[start : start + sizes[worker]]


def plain_windows(places: range, size: int) -> Iterator[Array]:
    return (np.arange(start, min(start + size, places.stop)) for start in places[::size])


class Shuffle:
    def __init__(self, count: int, mean_size: int, buffer_size: int, ranks: int, key: str) -> None:
        # Every rank needs many blocks. Small records get longer ones where there are enough, for fewer
        # requests.
        usual = min(count // (64 * ranks), buffer_size // _BLOCKS_IN_A_WINDOW)
        longer = min(count // (1024 * ranks), _BLOCK_BYTES // mean_size, buffer_size // 12)
        block = max(1, usual, longer)
        generator = np.random.RandomState(_seed(key))
        self._count = count
        self._key = key
        self._window = max(1, buffer_size, _BLOCKS_IN_A_WINDOW * longer)
        self._turn = generator.randint(count or 1)  # so that blocks begin elsewhere in each epoch
        self._starts = generator.permutation(np.arange(0, count, block))
        lengths = np.minimum(block, count - self._starts)
        self._places = np.cumsum(lengths) - lengths

    def numbers_at(self, places: Array) -> Array:
        """The numbers of the records at those places of the shuffled blocks."""
        blocks = self._places.searchsorted(places, "right") - 1
        numbers: Array = (self._starts[blocks] + places - self._places[blocks] + self._turn) % self._count
        return numbers

    def windows(self, places: range, done: int) -> Iterator[Array]:
        """The numbers of the records at those places, after the first `done`."""
        generator = np.random.RandomState(0)
        for window in plain_windows(places[done - done % self._window :], self._window):
            numbers = self.numbers_at(window)
            generator.seed(_seed(f"{self._key} {window[0]}"))
            generator.shuffle(numbers)
            yield numbers[max(0, places.start + done - window[0]) :]


def _seed(key: str) -> Array:
    """A seed for numpy's legacy generator, which alone promises the same numbers in every version."""
    return np.frombuffer(hashlib.blake2b(key.encode(), digest_size=16).digest(), "<u4")
