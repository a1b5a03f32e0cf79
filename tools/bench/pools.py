"""A value goes to a worker of a pool and comes back. Every pool has two workers, which are forked."""

import contextlib
import dataclasses
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.multiprocessing
from joblib.externals import loky

import evalue_codec as ev

from .measuring import OURS, Comparison, Effort, interleave, once

_STANDARD = "ProcessPoolExecutor"


@dataclasses.dataclass
class Batch:
    """A user's own class, which is not registered."""

    images: np.ndarray
    labels: list[int]


# Each value, how many of it go in one sample, and the target against the standard pool
_VALUES: dict[str, tuple[Callable[[], Any], int, float]] = {
    "a tiny task": (lambda: {"id": 7, "text": "hello"}, 1000, 2),
    "0.6 MB": (lambda: np.ones((3, 224, 224), "f4"), 200, 3),
    "19 MB": (lambda: {"images": np.ones((32, 3, 224, 224), "f4"), "labels": list(range(32))}, 8, 10),
    "19 MB in a dataclass": (lambda: Batch(np.ones((32, 3, 224, 224), "f4"), list(range(32))), 8, 10),
    # The standard pool pickles no such tensor: torch moves it into shared memory, and the way back is free.
    "19 MB of torch's": (lambda: {"images": torch.ones(32, 3, 224, 224)}, 8, 1),
}


def echo(value: Any) -> Any:
    return value


class TorchPool:
    """torch.multiprocessing's pool, with the same methods. It moves torch's tensors into shared memory."""

    def __init__(self) -> None:
        self._pool = torch.multiprocessing.get_context("fork").Pool(2)

    def map(self, function: Any, values: Any) -> Any:
        return self._pool.imap(function, values)

    def call(self, value: Any) -> Any:
        return self._pool.apply(echo, (value,))

    def shutdown(self) -> None:
        self._pool.close()
        self._pool.join()


def run(effort: Effort, folder: Path) -> Iterator[Comparison]:
    with _pools() as pools:
        for name, (make, count, target) in _VALUES.items():
            for pool in pools.values():
                result, expected = _one_at_a_time(pool, [make()]), make()
                assert type(result) is type(expected)
                assert ev.diff(result, expected) == []
            for way, action in (("one at a time", _one_at_a_time), ("all submitted at once", _all_at_once)):
                timers = {key: _timer(action, pool, make, effort.sized(count)) for key, pool in pools.items()}
                times = interleave(timers, 1 + effort.rounds // 2)
                yield Comparison(f"a pool, {way}: {name}", times, target, _STANDARD)
                others = {key: samples for key, samples in times.items() if key != _STANDARD}
                yield Comparison(f"a pool, {way}, against the best other: {name}", others, 1)


@contextlib.contextmanager
def _pools() -> Iterator[dict[str, Any]]:
    fork = multiprocessing.get_context("fork")
    pools = {
        "torch.multiprocessing": TorchPool(),
        _STANDARD: ProcessPoolExecutor(2, fork),
        OURS: ev.ipc.Executor(2, fork),
        "loky": loky.ProcessPoolExecutor(2),
    }
    try:
        yield pools
    finally:
        for pool in pools.values():
            pool.shutdown()


def _timer(action: Callable[[Any, list[Any]], Any], pool: Any, make: Callable[[], Any], count: int) -> Any:
    """The values are new each time, since one that torch has shared once would cost it nothing again."""

    def timer() -> float:
        values = [make() for _ in range(count)]
        return once(lambda: action(pool, values)) / count

    return timer


def _one_at_a_time(pool: Any, values: list[Any]) -> Any:
    for value in values:
        result = pool.call(value) if isinstance(pool, TorchPool) else pool.submit(echo, value).result()
    return result


def _all_at_once(pool: Any, values: list[Any]) -> list[Any]:
    return list(pool.map(echo, values))
