"""Doing something last in a process, and knowing whether that process is failing.

Python has no one hook for either. A worker of `multiprocessing` may leave without running `atexit`, and keeps
its exception to itself.
"""

import atexit
import contextlib
import os
import sys
import threading
import traceback
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, TextIO

from .threads import start_thread

if TYPE_CHECKING:
    from multiprocessing.util import Finalize

_AFTER_ALL_OTHERS = -(1 << 30)  # as a priority among multiprocessing's finalizers
_LAUNCHERS = ("spawn_main", "_launch", "_serve_one")  # what starts a worker under spawn, fork and forkserver

_worker_frames: list[FrameType] = []
"""multiprocessing's own part of the main thread's stack, innermost first. It is empty in no worker."""


class AtExit:
    """Calls `action` when a process that has called `arm` ends, after the program's `atexit` functions."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def arm(self) -> None:
        """Call this in each process that needs the action. Further calls do nothing."""
        _hook.add(self._action)


class _ExitHook:
    """Runs every exit action of the process.

    There is only one hook, because it waits for all other threads. Two hooks would wait for each other.
    """

    def __init__(self) -> None:
        self._actions: dict[Callable[[], None], None] = {}  # an ordered set
        self._installed_in: int | None = None
        self.failed_in: int | None = None  # the process that must end with a failing status
        self._forked_worker: int | None = None  # this process, if it is a worker under fork or forkserver
        self._finalizer: Finalize[None] | None = None
        self._waiters: dict[int, object] = {}  # by process, the claim of the one thread that waits there

    def add(self, action: Callable[[], None]) -> None:
        self._actions[action] = None
        if self._installed_in == os.getpid():
            return
        atexit.register(id, _ActsWhenDropped(self._run_actions))
        if util := sys.modules.get("multiprocessing.util"):  # which every worker has imported
            self._install_in_worker()
            # A worker that is still importing its main module will yet forget its finalizers.
            util.register_after_fork(self, _ExitHook._install_in_worker)
        self._installed_in = os.getpid()

    def _install_in_worker(self) -> None:
        _worker_frames[:] = _multiprocessing_frames()
        launchers = [frame.f_code.co_name for frame in _worker_frames if frame.f_code.co_name in _LAUNCHERS]
        if not launchers or launchers[0] == "spawn_main":  # a spawned worker ends as any program does
            return
        self._forked_worker = os.getpid()
        util = sys.modules["multiprocessing.util"]
        if self._finalizer:
            self._finalizer.cancel()
        self._finalizer = util.Finalize(None, self._run_after_threads, exitpriority=_AFTER_ALL_OTHERS)
        if util.is_exiting() and not _is_main_thread():  # the finalizers may have run already
            self._run_after_threads()

    def _run_after_threads(self) -> None:
        """Run the actions once the other threads have ended. A worker may run its finalizers before that."""
        claim = object()
        if self._waiters.setdefault(os.getpid(), claim) is not claim:
            return
        if _other_lasting_threads() or not _is_main_thread():
            start_thread(self._wait_and_run, "evalue exit", daemon=False)
        else:
            self._run_actions()

    def _wait_and_run(self) -> None:
        while others := _other_lasting_threads():
            others[0].join()
        self._run_actions()

    def _run_actions(self) -> None:
        """Run the actions, newest first. Each runs even if an earlier one raises."""
        with contextlib.ExitStack() as stack:
            stack.callback(self._set_status)
            for action in list(self._actions):
                stack.callback(action)

    def _set_status(self) -> None:
        if self.failed_in != os.getpid() or is_failing():
            return
        if self._forked_worker != os.getpid():
            sys.stderr = _FailsToFlush(sys.stderr)
            return
        # Such a worker has chosen its status, and its next step would be `os._exit` in any case.
        for stream in (sys.stdout, sys.stderr):
            if stream and not stream.closed:
                stream.flush()
        os._exit(1)


class _FailsToFlush:
    """Stands in for standard error once the exit actions have run.

    By then Python has chosen the exit status, and changes it only if a standard stream cannot be flushed.
    Unlike `os._exit`, this lets the shutdown go on, so the program's open files are still written out.
    """

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def flush(self) -> None:
        if self._stream is not None:
            self._stream.flush()
        raise OSError("the process failed to save its data")


class _ActsWhenDropped:
    """`atexit` drops its functions' arguments after the last function, whenever each was registered."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action
        self._process = os.getpid()

    def __del__(self) -> None:
        if self._process == os.getpid():
            self._action()


_hook = _ExitHook()


def fail_exit() -> None:
    """From an exit action, make the process end with a failing status: 120, or 1 in a forked worker."""
    _hook.failed_in = os.getpid()


def is_failing() -> bool:
    """Whether this process is ending because of an exception that nothing caught."""
    trace = getattr(sys, "last_traceback", None)
    is_interactive = hasattr(sys, "ps1")
    if trace is not None and trace.tb_frame.f_back is None and not is_interactive:
        return True
    return _has_worker_failed()


def is_failure(error: BaseException | None) -> bool:
    """Whether an exception means that something went wrong, which `sys.exit()` does not."""
    return error is not None and not (isinstance(error, SystemExit) and not error.code)


def is_daemon_worker() -> bool:
    """Whether this is a worker that its parent ends with SIGTERM as a matter of course, as a `Pool` does."""
    process = sys.modules.get("multiprocessing.process")
    return process is not None and bool(process.current_process().daemon)


def _has_worker_failed() -> bool:
    """Whether this `multiprocessing` worker is ending on an exception.

    Before Python 3.12.4, finalizers run while the exception is on its way. Later it has become an `exitcode`.
    """
    error = sys.exception()
    if error is not None and error.__traceback__ and error.__traceback__.tb_frame in _worker_frames:
        return is_failure(error)
    return any(frame.f_locals.get("exitcode") for frame in _worker_frames)


def _multiprocessing_frames() -> list[FrameType]:
    main = sys._current_frames().get(threading.main_thread().ident or 0)
    frames = [frame for frame, _ in traceback.walk_stack(main)]
    return [frame for frame in frames if frame.f_code.co_name in ("_bootstrap", *_LAUNCHERS)]


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _other_lasting_threads() -> list[threading.Thread]:
    others = (thread for thread in threading.enumerate() if thread is not threading.current_thread())
    return [thread for thread in others if not thread.daemon and thread.is_alive()]
