"""Doing something last in a process, and knowing whether that process is failing.

Python has no one hook for either. A worker of `multiprocessing` may leave without running `atexit`, and keeps
its exception to itself.
"""

import atexit
import os
import sys
import threading
import traceback
from collections.abc import Callable
from types import FrameType

from .threads import start_thread

_AFTER_ALL_OTHERS = -(1 << 30)  # as a priority among multiprocessing's finalizers
_LAUNCHERS = ("spawn_main", "_launch", "_serve_one")  # what starts a worker under spawn, fork and forkserver

_worker_frames: list[FrameType] = []
"""multiprocessing's own part of the main thread's stack, innermost first. It is empty in no worker."""


class AtExit:
    """Calls `action` when a process that has called `arm` ends, after the program's `atexit` functions."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action
        self._armed_in: int | None = None

    def arm(self) -> None:
        """Call it in each process that needs the action. Further calls do nothing."""
        if self._armed_in == os.getpid():
            return
        atexit.register(id, _ActsWhenDropped(self._action))
        if util := sys.modules.get("multiprocessing.util"):  # which every worker has imported
            self._arm_in_worker()
            # A worker that is still importing its main module will yet forget its finalizers.
            util.register_after_fork(self, AtExit._arm_in_worker)
        self._armed_in = os.getpid()

    def _arm_in_worker(self) -> None:
        _worker_frames[:] = _multiprocessing_frames()
        launchers = [frame.f_code.co_name for frame in _worker_frames if frame.f_code.co_name in _LAUNCHERS]
        if launchers and launchers[0] != "spawn_main":  # a spawned one ends as any program does
            finalize = sys.modules["multiprocessing.util"].Finalize
            finalize(None, self._act_after_threads, exitpriority=_AFTER_ALL_OTHERS)

    def _act_after_threads(self) -> None:
        """A worker may run its finalizers before it waits for its threads, which may have work left."""

        def wait_and_act() -> None:
            while others := _other_lasting_threads():
                others[0].join()
            self._action()

        if _other_lasting_threads():
            start_thread(wait_and_act, "evalue exit", daemon=False)
        else:
            self._action()


class _ActsWhenDropped:
    """`atexit` drops its functions' arguments after the last function, whenever each was registered."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action
        self._process = os.getpid()

    def __del__(self) -> None:
        if self._process == os.getpid():
            self._action()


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


def _other_lasting_threads() -> list[threading.Thread]:
    others = (thread for thread in threading.enumerate() if thread is not threading.current_thread())
    return [thread for thread in others if not thread.daemon and thread.is_alive()]
