"""The workers, and the tasks that wait for one. It refers to no `Executor`, so that one can be dropped."""

import contextlib
import copy
import functools
import multiprocessing.util
import os
import queue
import threading
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from ..._helpers.forks import ForkAware
from ..._helpers.threads import start_thread
from .outcomes import without_frames
from .runner import PATIENCE, Launch, Runner, Task

_BEFORE_CHILDREN_ARE_JOINED = 20  # as a priority among multiprocessing's finalizers


class Pool(ForkAware):
    """Hands tasks to workers, each of which has a thread here.

    Callers only add to a queue. Everything else happens on those threads, where no Ctrl-C can arrive.
    """

    def __init__(self, launch: Launch, size: int, tasks_each: int | None) -> None:
        self._launch: Launch | None = launch  # until no more workers can be needed
        self._size = size
        self._tasks_each = tasks_each
        self._owner = os.getpid()
        self._lock = threading.RLock()
        self._waiting: queue.SimpleQueue[Task | None] = queue.SimpleQueue()  # None means to stop
        self._unfinished: set[Future[Any]] = set()
        self._runners: set[Runner] = set()
        self._threads: list[threading.Thread] = []
        self._threads_ended = 0
        self._at_exit: multiprocessing.util.Finalize[None] | None = None
        self._is_stopping = False
        self._broken: BrokenProcessPool | None = None

    def after_fork(self) -> None:
        self._lock = threading.RLock()
        self._waiting = queue.SimpleQueue()
        self._runners = set()
        self._threads = []

    def add(self, task: Task) -> None:
        with self._lock:
            if self._broken:
                raise self._breakage()
            if self._is_stopping:
                raise RuntimeError("cannot schedule new futures after shutdown")
            if os.getpid() != self._owner:
                raise RuntimeError(
                    "this pool belongs to the process that made it; a child needs one of its own"
                )
            if len(self._threads) < self._size:
                self._start_workers()
            self._unfinished.add(task.future)
            self._waiting.put(task)

    def stop(self, *, cancel: bool = False) -> None:
        """Take no more tasks. The workers end once those that wait are done, or are cancelled."""
        with self._lock:
            self._is_stopping = True
            cancelled = self._take_waiting() if cancel else []
            self._waiting.put(None)
            self._release_if_ended()
        for task in cancelled:
            task.future.cancel()
            task.future.set_running_or_notify_cancel()

    def join(self) -> None:
        """Take no more tasks, and wait until the workers have ended."""
        self.stop()
        for thread in self._threads:
            if thread is not threading.current_thread():  # as in a Future's callback
                thread.join()

    def signal_workers(self, number: int) -> None:
        for runner in list(self._runners):
            with contextlib.suppress(ProcessLookupError):
                if runner.process.pid and runner.process.exitcode is None:
                    os.kill(runner.process.pid, number)

    def _start_workers(self) -> None:
        """Start the workers that are needed now. Forked ones all start at once, before there is a thread."""
        assert self._launch
        is_forked = self._launch.context.get_start_method() == "fork"
        wanted = self._size if is_forked else len(self._unfinished) + 1
        self._at_exit = self._at_exit or multiprocessing.util.Finalize(
            None, self.join, exitpriority=_BEFORE_CHILDREN_ARE_JOINED
        )
        runners = [Runner(self._launch) for _ in range(len(self._threads), wanted)]
        for runner in runners:
            self._runners.add(runner)
            self._threads.append(start_thread(functools.partial(self._keep, runner), "evalue pool"))

    def _keep(self, runner: Runner) -> None:
        """Serve a worker, and then each one that takes its place. This is the worker's thread."""
        try:
            while self._serve(runner):
                self._retire(runner)
                assert self._launch
                runner = Runner(self._launch)
                self._runners.add(runner)
        except BaseException as error:
            self._break(error)
        finally:
            self._retire(runner)
            with self._lock:
                self._threads_ended += 1
                self._release_if_ended()

    def _release_if_ended(self) -> None:
        """After the last worker, drop the `initargs`, and the exit hook that keeps this object alive."""
        if self._threads_ended >= len(self._threads):
            self._launch = None
            if self._at_exit:
                self._at_exit.cancel()

    def _retire(self, runner: Runner) -> None:
        runner.stop(is_gentle=not self._broken)
        self._runners.discard(runner)

    def _serve(self, runner: Runner) -> bool:
        """Give a worker tasks, and say whether another is to take its place."""
        runner.wait_until_ready()
        while runner.tasks_done != self._tasks_each:
            if not self._do_next(runner):
                self._waiting.put(None)  # for the next thread
                return False
        return not self._broken and (not self._is_stopping or bool(self._unfinished))

    def _do_next(self, runner: Runner) -> bool:
        try:
            task = self._waiting.get(timeout=PATIENCE)
        except queue.Empty:
            runner.require_alive()
            return True
        if task is None:
            return False
        if task.future.set_running_or_notify_cancel():
            self._do(runner, task)
        else:
            self._unfinished.discard(task.future)
        return True

    def _do(self, runner: Runner, task: Task) -> None:
        try:
            result, failure = runner.run(task)
        except BrokenProcessPool as error:
            self._break(error)
            task.future.set_exception(self._breakage())
            raise
        except Exception as error:  # such as a shortage of memory or of descriptors
            result, failure = None, without_frames(error)
        self._unfinished.discard(task.future)
        if failure is None:
            task.future.set_result(result)
        else:
            task.future.set_exception(failure)

    def _break(self, cause: BaseException) -> None:
        """Fail every task that waits, and end the other workers, whose threads then fail theirs."""
        with self._lock:
            if self._broken:
                return
            self._broken = _broken_by(cause)
            failed = self._take_waiting()
            self._waiting.put(None)
        for runner in list(self._runners):
            runner.abandon()
        for task in failed:
            if task.future.set_running_or_notify_cancel():
                task.future.set_exception(self._breakage())

    def _breakage(self) -> BaseException:
        """Make a new error for each caller, since a shared one would gather all of their tracebacks."""
        assert self._broken
        error = copy.copy(self._broken)
        error.__cause__ = self._broken.__cause__
        return error

    def _take_waiting(self) -> list[Task]:
        tasks = []
        with contextlib.suppress(queue.Empty):
            while True:
                tasks.append(self._waiting.get_nowait())
        self._unfinished.difference_update(task.future for task in tasks if task)
        return [task for task in tasks if task]


def _broken_by(cause: BaseException) -> BrokenProcessPool:
    """Make the pool's lasting error. It has no frames, which would keep the workers' descriptors open."""
    if isinstance(cause, BrokenProcessPool):
        error, reason = BrokenProcessPool(*cause.args), cause.__cause__
    else:
        error, reason = BrokenProcessPool(f"the pool cannot go on: {cause!r}"), cause
    error.__cause__ = without_frames(reason) if reason is not None and reason.__traceback__ else reason
    return error
