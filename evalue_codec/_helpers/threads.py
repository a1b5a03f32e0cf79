"""Sharing work with other cores."""

import os
import queue
import threading
from collections.abc import Iterator
from typing import Any, TypeVar

T = TypeVar("T")


def spare_threads() -> int:
    """None once the interpreter is exiting, as in an `atexit` function: no thread starts then."""
    if not threading.main_thread().is_alive():
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 4) - 1


def ahead(items: Iterator[T], count: int = 2) -> Iterator[T]:
    """`items`, of which another thread makes up to `count` in advance, if there is a core for it.

    A thread pool's locks can be left held by Ctrl-C, and those of a `SimpleQueue` cannot.
    """
    if not spare_threads():
        yield from items
        return
    wanted: queue.SimpleQueue[bool] = queue.SimpleQueue()
    made: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def make() -> None:
        try:
            while wanted.get():
                made.put(next(items))
        except BaseException as error:
            made.put(error)

    try:
        threading.Thread(target=make, daemon=True).start()
        for _ in range(count):
            wanted.put(True)
        while not isinstance(item := made.get(), BaseException):
            wanted.put(True)
            yield item
    finally:
        wanted.put(False)
    if not isinstance(item, StopIteration):
        raise item
