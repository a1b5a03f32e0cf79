"""What looks after a writer's log: it takes callers in turn, writes records out in time, and closes it."""

import contextlib
import functools
import math
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any, Protocol

from .._frames.encoder import EncodedRecord
from .._frames.small_frames import Backlog
from .._helpers.exits import AtExit, is_daemon_worker, is_failing
from .._helpers.forks import ForkAware
from .._helpers.threads import NoThreadError, start_thread
from .._helpers.timers import call_later
from .._storage.outputs import Output

_INHERITED = "this writer belongs to the process that opened it; a forked child must open a file of its own"
_REENTERED = "a signal handler cannot use a writer in the middle of a write; set a flag there, or raise"
_SOON = 0.01  # seconds


class Log(Protocol):
    """Where a writer's frames go: a `FrameLog`, or a row of them."""

    @property
    def backlog(self) -> Backlog: ...
    @property
    def output(self) -> Output: ...
    @property
    def accepted(self) -> int: ...
    def lost(self) -> list[range]: ...
    def append(self, frame: EncodedRecord) -> None: ...
    def write_out(self) -> None: ...
    def flush(self) -> None: ...
    def close(self, *, finish: bool) -> None: ...
    def discard(self) -> None: ...


def check_flush_every(seconds: float | None) -> None:
    if seconds is not None and not seconds >= 0:
        raise ValueError(f"flush_every must be 0 or more seconds, or None, not {seconds!r}")


class Keeper(ForkAware):
    """Lets one caller at a time at a log, and none that could not be served safely.

    Small records enter the log's backlog without passing here, but only while it has room. It gets room only
    in a turn, so each turn first sets the timer that will write them out and take the room away.
    Records wait for a stream only if the log `packs` them.
    """

    def __init__(self, log: Log, name: str, flush_every: float | None, *, packs: bool) -> None:
        self.is_closed = False
        self._log = log
        self._name = name
        self._lock = threading.RLock()
        self._is_busy = False
        self._is_inherited = False
        self._has_timer = False
        self._is_first_turn = True
        self._packs = packs
        self._failure: Exception | None = None  # of a timed write to a stream, until a caller gets it
        self._delay = _delay_for(flush_every)

    def watch(self, writer: object) -> None:
        """Close the log when `writer` is dropped, or when the process ends."""
        _at_exit.arm()
        _open_keepers.add(self)
        self._finalizer = weakref.finalize(writer, self._close_dropped)
        self._finalizer.atexit = False  # which would come before some of the program's own functions

    def run(self, action: Callable[..., None], *arguments: Any) -> None:
        """Do something with the log that may leave records waiting in memory."""
        self._in_turn(self._run_timed, action, *arguments)

    def repeat(self, action: Callable[[], float], seconds: float) -> None:
        """Run an action in turn after so long, and again after the time that it returns, until closed.

        It may take as long as an upload does, so it gets a thread of its own.
        """
        self._repeated = action
        self._period = seconds
        self._repeat_after(seconds)

    def close(self, failure: BaseException | None = None) -> None:
        """Close the log. It is finished unless `failure` is given, which then gets a note on the records."""
        self._close(finish=failure is None, failure=failure)

    def close_log(self, *, finish: bool) -> None:
        """Close the log in turn, for a caller that reports a failure itself."""
        with self._lock:
            self._forget()
            self._log.close(finish=finish and self._failure is None)
        if finish and self._failure:
            raise self._failure

    def close_unattended(self) -> None:
        """Close it for a program that has not. With no record at all, it never replaces an old file."""
        would_only_erase = self._log.output.replaces and not self._log.accepted
        self._close(finish=not (is_failing() or would_only_erase))

    def discard(self) -> None:
        """Close a log that has no record, and leave no file of its making."""
        if not self._is_inherited:
            self._in_turn(self._log.discard)
            self._close(finish=False)

    def after_fork(self) -> None:
        self._lock = threading.RLock()  # another thread of the parent may have held it
        self._is_busy = True
        self._is_inherited = True

    def _in_turn(self, action: Callable[..., None], *arguments: Any) -> None:
        with self._lock:
            if self._is_busy:
                raise RuntimeError(_INHERITED if self._is_inherited else _REENTERED)
            try:
                self._is_busy = True
                action(*arguments)
            finally:
                self._is_busy = self._is_inherited

    def _run_timed(self, action: Callable[..., None], *arguments: Any) -> None:
        if failure := self._failure:
            self._failure = None
            raise failure
        may_wait = self._has_timer or self._set_timer()
        try:
            action(*arguments)
            if not may_wait and self._packs:
                self._log.write_out()
        finally:
            if not may_wait:
                self._log.backlog.room = 0

    def _set_timer(self) -> bool:
        """Say whether records may wait in memory."""
        output = self._log.output
        if self._delay == math.inf or not (output.can_rewind or (self._packs and output.is_in_place)):
            return True
        # A log's first frame is written at once anyway, so a file of one record needs no timer.
        is_needless = self._is_first_turn and not self._packs
        self._is_first_turn = False
        if self._delay and not is_needless:
            on_time = _while_alive(self._on_time if output.can_rewind else self._on_time_for_stream)
            with contextlib.suppress(NoThreadError):
                call_later(self._delay, on_time)
                self._has_timer = True
        return self._has_timer

    def _on_time(self) -> None:
        """Write the waiting records, from the timer's thread.

        If that fails they go on waiting, and the program's next call meets the error.
        """
        if not self._lock.acquire(blocking=False):  # other writers' timers must not wait for this one
            call_later(_SOON, _while_alive(self._on_time))
            return
        try:
            self._has_timer = False
            if self._log.backlog.room or self._log.backlog.used:
                self._in_turn(self._log.write_out)
        except OSError:
            self._set_timer()
        except ValueError:  # it has been closed meanwhile
            pass
        finally:
            self._lock.release()

    def _on_time_for_stream(self) -> None:
        """A write to a pipe may block, so it gets a thread of its own, and other writers' timers go on."""
        try:
            start_thread(self._write_to_stream, "evalue flush")
        except NoThreadError:
            self._write_to_stream()

    def _write_to_stream(self) -> None:
        """Write the waiting records. A stream cannot take them twice, so the next call gets any error."""
        with self._lock:
            self._has_timer = False
            if self.is_closed:
                return
            try:
                self._in_turn(self._log.write_out)
            except Exception as error:
                self._failure = error

    def _repeat_after(self, seconds: float) -> None:
        with contextlib.suppress(NoThreadError):
            call_later(seconds, functools.partial(_start_if_possible, _while_alive(self._on_period)))

    def _on_period(self) -> None:
        """If the action fails, the program's next call meets the error, or `close` names what is lost."""
        waits = [self._period]
        with self._lock:
            if self.is_closed:
                return
            with contextlib.suppress(Exception):
                self._in_turn(lambda: waits.append(self._repeated()))
        self._repeat_after(waits[-1])

    def _close_dropped(self) -> None:
        if self.is_closed:
            return
        with self._lock:
            if self._is_busy and not self._is_inherited:  # the collector has run in the middle of a turn
                call_later(_SOON, lambda: _close_reporting(self))
            else:
                _close_reporting(self)

    def _close(self, *, finish: bool, failure: BaseException | None = None) -> None:
        if self._is_inherited:
            return
        try:
            self._in_turn(self._close_log, finish, failure)
        except BaseException as error:  # an interrupt may have come before the closing began
            self._in_turn(self._close_log_after, error, finish)
            raise

    def _close_log(self, finish: bool, failure: BaseException | None) -> None:
        """Close the log. If an accepted record is not where the user asked for it, an exception says so."""
        if self.is_closed:
            return
        self._log.close(finish=finish)
        self._forget()
        if self._log.lost() and failure is None:
            raise self._loss(None)
        if failure is not None and (note := self._whereabouts()):
            failure.add_note(note)

    def _close_log_after(self, error: BaseException, finish: bool) -> None:
        """Close the log after the first attempt has raised. If records are lost, `error` is the cause."""
        if self.is_closed or not isinstance(error, Exception):
            self._close_log(finish, error)
            return
        try:
            self._log.close(finish=finish)
        except Exception as second_error:
            if not self._log.lost():
                raise
            error = second_error
        self._forget()
        if self._log.lost():
            raise self._loss(self._failure or error) from self._failure or error
        if note := self._whereabouts():
            error.add_note(note)

    def _forget(self) -> None:
        self.is_closed = True
        _open_keepers.discard(self)

    def _loss(self, cause: Exception | None) -> OSError:
        text = self._whereabouts() + (f", because of: {cause}" if cause else "")
        code = getattr(cause, "errno", None)
        return OSError(code, text) if isinstance(code, int) else OSError(text)

    def _whereabouts(self) -> str:
        notes = []
        if lost := self._log.lost():
            notes.append(f"of what was written to {self._name}, {_numbers_text(lost)} lost")
        if kept_at := self._log.output.kept_at:
            notes.append(f"{self._name} is as it was, and the new records are in {kept_at!r}")
        return "; ".join(notes)


def _delay_for(flush_every: float | None) -> float:
    """How long a record may wait before the timer writes it out."""
    if flush_every is None:
        return math.inf
    if is_daemon_worker():  # which its parent ends without warning
        return 0
    return flush_every / 2  # the timer's thread may have to wait for its turn


def _numbers_text(runs: list[range]) -> str:
    listed = ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"records {listed} are" if sum(map(len, runs)) > 1 else f"record {listed} is"


def _while_alive(method: Callable[[], None]) -> Callable[[], None]:
    """A timer must not keep a closed writer's memory."""
    reference = weakref.WeakMethod(method)

    def call() -> None:
        if alive := reference():
            alive()

    return call


def _start_if_possible(work: Callable[[], None]) -> None:
    with contextlib.suppress(NoThreadError):
        start_thread(work, "evalue shards")


def _close_reporting(keeper: Keeper) -> None:
    """There is no caller to raise to, so an error is printed."""
    try:
        keeper.close_unattended()
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)


def _close_all() -> None:
    for keeper in list(_open_keepers):
        _close_reporting(keeper)


_open_keepers: set[Keeper] = set()
_at_exit = AtExit(_close_all)
