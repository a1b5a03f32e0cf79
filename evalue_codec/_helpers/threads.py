"""Sharing work with other cores."""

import collections
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

_REQUESTS = 16
_BYTES_AHEAD = 64 << 20


def spare_threads() -> int:
    """How many threads are worth starting. It is 0 once the interpreter is exiting, when none can start."""
    if not threading.main_thread().is_alive():
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 4) - 1


def on_two_cores(jobs: Iterator[T], new_worker: Callable[[], Callable[[T], None]]) -> None:
    """Do the jobs here and on another thread. Once this returns or raises, that one touches nothing more.

    A thread pool's locks can be left held by Ctrl-C, and these plain ones cannot.
    """
    taking = threading.Lock()
    helping = threading.Lock()
    endings: list[BaseException | None] = []

    def work() -> None:
        do = new_worker()
        while not endings:
            with taking:
                job = next(jobs, None)
            if job is None:
                return
            do(job)

    def help_out() -> None:
        with helping:
            try:
                work()
            except BaseException as error:
                endings.append(error)

    try:
        threading.Thread(target=help_out, daemon=True).start()
        work()
        with helping:  # an interrupt may end this wait, so there is another below
            pass
    finally:
        endings += [None]
        with helping:
            pass
    for error in filter(None, endings):
        raise error


def in_order(jobs: Iterable[tuple[int, Callable[[], T]]], *, side_by_side: bool = True) -> Iterator[T]:
    """The results of jobs, in order. `side_by_side` runs them ahead of the caller, as suits a network.

    Each comes with the bytes that it brings, which bounds how far ahead.
    """
    if not side_by_side:
        yield from (job() for _, job in jobs)
        return
    from concurrent.futures import Future

    waiting: queue.SimpleQueue[tuple[Future[T], Callable[[], T]] | None] = queue.SimpleQueue()
    started: collections.deque[tuple[int, Future[T]]] = collections.deque()
    held = 0
    try:
        for number, (size, job) in enumerate(jobs):
            while started and (held + size > _BYTES_AHEAD or len(started) >= 4 * _REQUESTS):
                held -= started[0][0]
                yield started.popleft()[1].result()
            started.append((size, Future()))
            waiting.put((started[-1][1], job))
            held += size
            if number < _REQUESTS:  # a daemon, or Ctrl-C would leave the program waiting for a silent server
                threading.Thread(target=_do_jobs, args=(waiting,), name="evalue read", daemon=True).start()
        while started:
            yield started.popleft()[1].result()
    finally:
        for _, future in started:
            future.cancel()
        waiting.put(None)


def _do_jobs(waiting: "queue.SimpleQueue[Any]") -> None:
    for future, job in iter(waiting.get, None):
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)
        del future, job  # or its bytes would stay until the next job
    waiting.put(None)  # for the next thread
