"""One thread that calls functions when their time has come. It runs only while some are waiting."""

import heapq
import itertools
import queue
import threading
import time
from collections.abc import Callable

from .forks import ForkAware
from .threads import start_thread

_Timer = tuple[float, int, Callable[[], None]]  # when, a number that breaks ties, and what


class _Clock(ForkAware):
    """Runs every timer of the process on one thread.

    It has no lock that an interrupt could leave held. A race may start two threads, which does no harm.
    """

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self.after_fork()

    def after_fork(self) -> None:
        self._new: queue.SimpleQueue[_Timer] = queue.SimpleQueue()
        self._is_running = False

    def call_later(self, seconds: float, action: Callable[[], None]) -> None:
        """Have `action` called on another thread. It must be quick, and raise nothing.

        Raises:
            NoThreadError: No thread can be started, as when the interpreter is exiting.
        """
        self._new.put((time.monotonic() + seconds, next(self._numbers), action))
        if not self._is_running:
            start_thread(self._run, "evalue timers")

    def _run(self) -> None:
        # Whoever adds a timer after the last look at the queue sees that no thread is running.
        while not self._new.empty():
            self._is_running = True
            try:
                self._serve_until_idle()
            finally:
                self._is_running = False

    def _serve_until_idle(self) -> None:
        waiting: list[_Timer] = []
        while waiting or not self._new.empty():
            seconds = waiting[0][0] - time.monotonic() if waiting else 0
            if waiting and seconds <= 0:
                heapq.heappop(waiting)[2]()
                continue
            try:
                heapq.heappush(waiting, self._new.get(timeout=min(seconds, threading.TIMEOUT_MAX)))
            except queue.Empty:
                continue


call_later = _Clock().call_later
