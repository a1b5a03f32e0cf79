"""Sharing work with other cores."""

import _thread
import collections
import functools
import operator
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from .interrupts import try_and_keep

T = TypeVar("T")

_REQUESTS = 16
_WORTH_A_THREAD = 16 << 20  # bytes
_BYTES_AHEAD = 64 << 20


class NoThreadError(RuntimeError):
    """No thread can be started, as when the interpreter is exiting."""


def spare_threads() -> int:
    """How many threads are worth starting. It is 0 once the interpreter is exiting, when none can start."""
    if not threading.main_thread().is_alive():
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 4) - 1


def start_thread(work: Callable[[], None], name: str, *, daemon: bool = True) -> threading.Thread:
    """Start a thread, in a way that an interrupt cannot spoil.

    `Thread.start` waits on a lock, which an interrupt can leave held or release twice. Handlers run only on
    the main thread, so a bare thread, which starts in one step, makes that call.

    Raises:
        NoThreadError: The system or the interpreter refuses another thread.
    """
    thread = threading.Thread(target=work, name=name, daemon=daemon)
    outcome: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()

    def start() -> None:
        try:
            thread.start()
        except Exception as error:
            outcome.put(error)
        else:
            outcome.put(None)

    failure = try_and_keep([], RuntimeError, _thread.start_new_thread, start, ()) or outcome.get()
    if isinstance(failure, RuntimeError):
        raise NoThreadError(*failure.args) from failure
    if failure:
        raise failure
    return thread


def on_two_cores(jobs: Iterator[T], new_worker: Callable[[], Callable[[T], object]]) -> None:
    """Do the jobs here and on another thread. Once this returns or raises, that one touches nothing more.

    A thread pool's locks can be left held by Ctrl-C. Plain locks and a bare thread have no such moment.
    """
    taking = threading.Lock()
    helping = threading.Lock()
    started: queue.SimpleQueue[None] = queue.SimpleQueue()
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
        started.put(None)
        with helping:
            try:
                work()
            except BaseException as error:
                endings.append(error)

    try:
        _thread.start_new_thread(help_out, ())  # `start_thread` starts two, which slows a short job
        started.get()  # or the helper may come too late for a short job
        work()
        with helping:  # an interrupt may end this wait, so there is another below
            pass
    finally:
        endings += [None]
        with helping:
            pass
    for error in filter(None, endings):
        raise error


def on_all_cores(jobs: Iterator[Callable[[], object]], size: int) -> None:
    """Call each job, on two threads if their bytes are worth it and there is a second core."""
    if size >= _WORTH_A_THREAD and spare_threads():
        on_two_cores(jobs, lambda: operator.call)
        return
    for job in jobs:
        job()


def in_order(
    jobs: Iterable[tuple[int, Callable[[], T]]], *, side_by_side: bool = True, threads: int = _REQUESTS
) -> Iterator[T]:
    """The results of jobs, in order. `side_by_side` runs them ahead of the caller, on so many threads.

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
            if number < threads:  # a daemon, or Ctrl-C would leave the program waiting for a silent server
                start_thread(functools.partial(_do_jobs, waiting), "evalue read")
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
