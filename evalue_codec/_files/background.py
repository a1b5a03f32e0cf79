"""Saves that go on while the program does. They run one at a time, in order, and the exit waits for them."""

import collections
import fnmatch
import os
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, NamedTuple

from .._helpers.exits import AtExit, fail_exit
from .._helpers.forks import ForkAware
from .._helpers.threads import start_thread
from .._storage import pending
from .._storage.locations import File, place_of

_MOST_WAITING = 2  # snapshots, once they hold more than the bytes below
_MOST_BYTES = 1 << 30


class Outcome(Future[None]):
    """A Future whose failure is printed if nobody has asked for it when it is dropped, or at the exit.

    Unless a later save to the same place succeeds, such a failure also gives the process a failing status.
    """

    def __init__(self, name: str, place: Hashable) -> None:
        super().__init__()
        self._place = place
        self._token = object()
        self._name = name
        self._unreported: BaseException | None = None
        self._is_asked = False
        self.set_running_or_notify_cancel()  # a later save may rely on this one's place in the order

    def result(self, timeout: float | None = None) -> None:
        self.exception(timeout)
        return super().result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        error = super().exception(timeout)
        self._is_asked = True
        if _unnoticed.get(self._place) is self._token:
            _unnoticed.pop(self._place, None)
        return error

    def note(self, error: BaseException | None) -> None:
        """Record how the save ended, before the next one to its place can begin."""
        if error:
            _unnoticed[self._place] = self._token
        else:
            _unnoticed.pop(self._place, None)

    def fail(self, error: BaseException) -> None:
        traceback.clear_frames(error.__traceback__)  # which hold the snapshot
        self._unreported = error
        _failed.add(self)
        self.set_exception(error)

    def report(self) -> None:
        if (error := self._unreported) and not self._is_asked:
            self._is_asked = True
            error.add_note(f"{self._name} was not saved, and nothing asked the Future of save_async about it")
            sys.excepthook(type(error), error, error.__traceback__)

    __del__ = report


class _Job(NamedTuple):
    place: Hashable
    size: int
    done: threading.Lock  # held until it is. Unlike an Event, a lock is waited for in one step.
    thread: list[int]  # the identifier of the one that does it, once that has begun


class _Queue(ForkAware):
    """Each job has a thread of its own, which waits for the job before. None is a daemon, so Python waits."""

    def __init__(self) -> None:
        self.after_fork()

    def after_fork(self) -> None:
        self._jobs: collections.deque[_Job] = collections.deque()
        self._adding = threading.RLock()
        for outcome in list(_failed):
            outcome.exception()  # it is the parent's to report
        _unnoticed.clear()

    def make_room(self) -> None:
        """If the disk cannot keep up, the program waits, so that snapshots do not fill the memory."""
        while len(jobs := list(self._jobs)) >= _MOST_WAITING and sum(job.size for job in jobs) > _MOST_BYTES:
            _wait_for(jobs[0])

    def wait_for(self, place: Hashable) -> None:
        """Wait for the pending saves to a place, to a file inside it, or to a folder that contains it."""
        for job in list(self._jobs):
            if job.thread == [threading.get_ident()]:  # a save that reads must not wait for itself
                return
            if _overlap(job.place, place):
                _wait_for(job)

    def wait_for_file(self, file: File) -> None:
        if self._jobs:  # finding a file's place takes a system call for each folder in its path
            self.wait_for(place_of(file))

    def submit(self, work: Callable[[], None], place: Hashable, name: str, size: int) -> Outcome:
        _at_exit.arm()
        outcome = Outcome(name, place)
        job = _Job(place, size, threading.Lock(), [])
        job.done.acquire()
        task: list[Any] = [work, outcome]  # which the thread empties, so that it keeps neither alive
        with self._adding:
            self._start(job, task, self._jobs[-1] if self._jobs else None)
        return outcome

    def _start(self, job: _Job, task: list[Any], before: _Job | None) -> None:
        """The thread enters its own job, so an interrupt cannot leave one that nothing will do."""
        entered = threading.Lock()
        entered.acquire()

        def run() -> None:
            job.thread.append(threading.get_ident())
            self._jobs.append(job)
            entered.release()
            if before:
                _wait_for(before)
            error = _attempt(task.pop(0))
            task[0].note(error)
            self._jobs.remove(job)
            job.done.release()
            _settle(task.pop(), error)

        if threading.main_thread().is_alive():  # or else Python has stopped waiting for threads
            try:
                start_thread(run, "evalue save", daemon=False)
            except RuntimeError:  # no thread can be started, so this one saves
                pass
            else:
                entered.acquire()
                return
        run()


def _overlap(saved: Hashable, wanted: Hashable) -> bool:
    """Whether one of two places is the other or lies inside it. The wanted one may be a glob."""
    if not (isinstance(saved, str) and isinstance(wanted, str)):
        return saved == wanted
    one, other = (place.replace(os.sep, "/").rstrip("/") + "/" for place in (saved, wanted))
    return one.startswith(other) or other.startswith(one) or fnmatch.fnmatchcase(one, other)


def _wait_for(job: _Job) -> None:
    with job.done:
        pass


def _attempt(work: Callable[[], None]) -> BaseException | None:
    try:
        work()
    except BaseException as error:
        del work
        return error
    return None


def _settle(outcome: Outcome, error: BaseException | None) -> None:
    if error:
        outcome.fail(error)
    else:
        outcome.set_result(None)


def _report_all() -> None:
    for outcome in list(_failed):
        outcome.report()
    if _unnoticed:
        fail_exit()


_failed: weakref.WeakSet[Outcome] = weakref.WeakSet()
_unnoticed: dict[Hashable, object] = {}  # the places whose last save failed, and the token of its Outcome
_at_exit = AtExit(_report_all)
saves = _Queue()
pending.waiters.append(saves.wait_for_file)
