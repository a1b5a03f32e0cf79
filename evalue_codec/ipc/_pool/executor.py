"""The public face of the pool, with the interface of `ProcessPoolExecutor`."""

import concurrent.futures
import functools
import itertools
import multiprocessing
import os
import signal
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ParamSpec, TypeVar

from ..._helpers.public import public
from .pool import Pool
from .runner import Launch, Task

P = ParamSpec("P")
T = TypeVar("T")


@public
class Executor(concurrent.futures.Executor):
    """A replacement for `ProcessPoolExecutor` that passes arrays and tensors through shared memory.

    It takes whatever the standard pool can pickle. The arrays and tensors inside any such object stay out
    of the pickle. A task works on its own copy of them, except for tensors that are already in shared
    memory, as after `share_memory_()`.

    Args:
        max_workers: How many processes; by default, one for each core that this process may use.
        mp_context: A context of multiprocessing, which says how they are started.
        initializer, initargs: Called in each worker when it starts. If that fails, the pool is broken.
        max_tasks_per_child: After so many tasks, a new worker takes the place of the old. Not with "fork".

    Raises:
        BrokenProcessPool: From `submit` and from every unfinished Future, once a worker has died.

    >>> with ev.ipc.Executor(2) as pool:
    ...     list(pool.map(np.flip, [np.arange(3), np.arange(2)]))
    [array([2, 1, 0]), array([1, 0])]
    """

    def __init__(
        self,
        max_workers: int | None = None,
        mp_context: Any = None,
        initializer: Callable[..., object] | None = None,
        initargs: tuple[Any, ...] = (),
        *,
        max_tasks_per_child: int | None = None,
    ) -> None:
        if max_workers is not None and max_workers <= 0:
            raise ValueError("max_workers must be greater than 0")
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        context = mp_context or multiprocessing.get_context(None if max_tasks_per_child is None else "spawn")
        if max_tasks_per_child is not None:
            _check_tasks_per_child(max_tasks_per_child, context)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._max_workers = max_workers or cores  # Dask reads this attribute of the standard pools
        self._pool = Pool(Launch(context, initializer, initargs), self._max_workers, max_tasks_per_child)
        weakref.finalize(self, self._pool.stop).atexit = False

    def submit(
        self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> concurrent.futures.Future[T]:
        """Have a worker call `fn(*args, **kwargs)`. Do not change the arguments until that is done."""
        future: concurrent.futures.Future[T] = concurrent.futures.Future()
        self._pool.add(Task(future, fn, args, kwargs))
        return future

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Iterator[T]:
        """Like the built-in `map`, in the workers, which take `chunksize` calls at a time.

        `timeout` counts from this call. `buffersize` needs Python 3.14, as in the standard library.
        """
        if chunksize < 1:
            raise ValueError("chunksize must be at least 1")
        options: dict[str, Any] = {"timeout": timeout} | ({"buffersize": buffersize} if buffersize else {})
        if chunksize == 1:
            return super().map(fn, *iterables, **options)
        calls = zip(*iterables, strict=False)
        chunks = iter(lambda: list(itertools.islice(calls, chunksize)), [])
        return _one_by_one(super().map(functools.partial(_call_each, fn), chunks, **options))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Take no more tasks, and end the workers when done. `cancel_futures` drops those not begun."""
        self._pool.stop(cancel=cancel_futures)
        if wait:
            self._pool.join()

    def terminate_workers(self) -> None:
        """Shut down at once, by SIGTERM."""
        self.shutdown(wait=False, cancel_futures=True)
        self._pool.signal_workers(signal.SIGTERM)

    def kill_workers(self) -> None:
        """Shut down at once, by SIGKILL."""
        self.shutdown(wait=False, cancel_futures=True)
        self._pool.signal_workers(signal.SIGKILL)


def _check_tasks_per_child(count: int, context: Any) -> None:
    if not isinstance(count, int):
        raise TypeError("max_tasks_per_child must be an integer")
    if count <= 0:
        raise ValueError("max_tasks_per_child must be at least 1")
    if context.get_start_method() == "fork":
        raise ValueError(
            "max_tasks_per_child needs another start method than 'fork', since the pool has threads"
        )


def _call_each(function: Callable[..., T], calls: list[tuple[Any, ...]]) -> list[T]:
    return [function(*arguments) for arguments in calls]  # `starmap` would swallow a StopIteration


def _one_by_one(chunks: Iterator[list[T]]) -> Iterator[T]:
    """Yield the results in each chunk, and keep none that has been yielded."""
    for chunk in chunks:
        chunk.reverse()
        while chunk:
            yield chunk.pop()
